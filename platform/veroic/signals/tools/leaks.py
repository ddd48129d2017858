"""Find a tool call that the server's parser missed, so that it reached the text."""

import re
from collections.abc import Container

from veroic.signals.exchange import Exchange, edges
from veroic.signals.tools import phrases
from veroic.signals.tools.words import says

_MAX_LEAD_CHARS = 500
"""After this much prose, a call with no markup illustrates an explanation."""
_MARKUP = re.compile(
    r"</?(?:\w{1,12}:)?(?:tool_calls?|toolcall|tool_use|function_?calls?|longcat_tool_call)>"
    r"|<function(?:=| name=)|<invoke name=|<arg_key>|<start_function_call>"
    r"|<\|(?:python_tag|python_start|tool_call\w{0,16}|action_start|start_action|function_call)\|?>"
    r"|<｜(?:tool▁call|dsml｜)|\[tool_(?:calls|request)\]|functools\[|```tool_(?:code|call)"
    r"|to=functions\.|✿function✿"
)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]{1,200}+`(?!`)")
_NAME = r"(?:functions\.|default_api\.)?([\w.-]{1,128}+)"
_NAMED = re.compile(
    rf"""["'](?:name|tool|tool_name|function|function_name|action|recipient_name)["']"""
    rf"""\s{{0,8}}:\s{{0,8}}["']{_NAME}["']"""
)
_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args|params|input|\w{4,6}_input)["']\s?:""")
_DEFINITION = re.compile(r"""["']properties["']\s?:""")
_OPENING = re.compile(
    rf"(?:```\w{{0,12}}\s{{1,8}})?(?:\[|print\(|\{{\s{{0,8}}\")?{_NAME}"
    r"(?:\((?:\w{1,64} ?=|[)\"'{])|(?:\":)?\s?\{\s{0,8}\")"
)
_CLOSING = re.compile(rf"\[?{_NAME}(?:\(\w{{1,64}} ?=|\(?\{{\")")
_TAGGED = re.compile(rf"^(?:Action: ?|<){_NAME}(?:\s{{1,4}}Action Input:|>\s{{0,8}}[<{{])", re.M)


def has_call_as_text(exchange: Exchange, names: Container[str]) -> bool:
    """Whether the text holds a model family's call markup, or a call of one of `names`."""
    text = edges(exchange.text)
    prose = _INLINE_CODE.sub("", text).lower()
    if (match := _MARKUP.search(prose)) and match[0] not in exchange.question.lower():
        before = prose[: match.start()]
        is_in_code = before.count("```") % 2 and before.rpartition("\n")[2].strip()
        if not is_in_code and not (before and _wants_example(exchange)):
            return True
    found = _TAGGED.findall(text) if "<" in text or "Action" in text else []
    if closing := _CLOSING.match(text.rpartition("\n")[2]):
        found.append(closing[1])
    if opening := _OPENING.match(text):
        found.append(opening[1])
    if "{" in text and _ARGUMENTS.search(text) and not _DEFINITION.search(text):
        found += _NAMED.findall(text)
    if not any(name in names for name in found):
        return False
    lead = text.partition("{")[0].partition("(")[0]
    is_shown = _wants_example(exchange) or says(lead, phrases.EXAMPLES)
    return text[0] in "[{<" or not (is_shown or text.find("{") > _MAX_LEAD_CHARS)


def _wants_example(exchange: Exchange) -> bool:
    return says(exchange.question, phrases.EXAMPLES)
