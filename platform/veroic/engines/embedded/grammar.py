"""Holds a reply to a JSON schema or to the syntax of tool calls, through llguidance."""

import json

from llguidance import LLMatcher, LLTokenizer

from veroic.engines.embedded.request import Request, Tool, refusal
from veroic.engines.embedded.tools import CALL_TAG
from veroic.text.chat import Json

# Given unbounded white space, a small model can fill its whole reply with it.
_LAYOUT = {"whitespace_pattern": r"[ \n]{1,20}", "coerce_one_of": True}
_PLAIN_OBJECT = {"type", "properties", "required", "title", "description", "$defs", "$schema"}


def opening_matcher(request: Request, vocabulary: LLTokenizer) -> LLMatcher | None:
    """The grammar that holds from the reply's first token, if any does."""
    if request.must_call:
        return call_matcher(request, vocabulary)
    if request.schema is None:
        return None
    rules = [f"answer: {_json_rule(request.schema, lenient=False)}"]
    if request.functions:
        rules += [f"start: answer | {json.dumps(CALL_TAG)} calls", *_call_rules(request)]
    else:
        rules += ["start: answer"]
    return _compile(rules, vocabulary, "response_format")


def call_matcher(request: Request, vocabulary: LLTokenizer) -> LLMatcher:
    """The grammar of what follows the tag that opens tool calls."""
    return _compile(["start: calls", *_call_rules(request)], vocabulary, "tools")


def _call_rules(request: Request) -> list[str]:
    several = request.parallel_tool_calls and not isinstance(request.tool_choice, Tool)
    more = '("," SPACE? call)*' if several else ""
    rules = [
        f'calls: SPACE? (call | "[" SPACE? call {more} SPACE? "]")',
        r"SPACE: /[ \n]{1,4}/",
        "call: " + " | ".join(f"call_{index}" for index in range(len(request.functions))),
    ]
    for index, function in enumerate(request.functions):
        opening = f'{{"name": {json.dumps(function.name)}, "arguments": '
        schema: Json = {"type": "object"} | (function.parameters or {"properties": {}})
        rules.append(f'call_{index}: {json.dumps(opening)} arguments_{index} "}}"')
        rules.append(f"arguments_{index}: {_json_rule(schema, lenient=not function.strict)}")
    return rules


def _json_rule(schema: Json, *, lenient: bool) -> str:
    """`lenient` passes over the keywords that llguidance cannot enforce, instead of refusing."""
    listed, required = schema.get("properties"), schema.get("required", [])
    if (
        schema.keys() <= _PLAIN_OBJECT
        and isinstance(listed, dict)
        and isinstance(required, list)
        and all(isinstance(name, str) and name in listed for name in required)
    ):
        # The schema allows other properties too, but its author does not want invented ones.
        schema = schema | {"additionalProperties": False}
    return "%json " + json.dumps(schema | {"x-guidance": _LAYOUT | {"lenient": lenient}})


def _compile(rules: list[str], vocabulary: LLTokenizer, param: str) -> LLMatcher:
    matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_lark("\n".join(rules)), log_level=0)
    if matcher.is_error():
        cause = matcher.get_error().splitlines()[0]
        raise refusal(f"the embedded engine cannot enforce the schema in {param}: {cause}", param)
    return matcher
