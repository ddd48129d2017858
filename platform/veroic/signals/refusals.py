"""Whether the draft declines or hedges when nothing in the request calls for that."""

import re
from itertools import islice

from veroic.signals.exchange import Exchange, edges, split_words, to_bytes, vocabulary
from veroic.signals.orders import QUOTE, is_dictated, orders, phrase_pattern
from veroic.signals.types import Signals
from veroic.text.chat import content_text

CHECKS = ("not_refusal",)
SCORES = ("certainty",)

_OPENING_BYTES = 200
_CLOSING_CHARS = 120
_MAX_EXCUSE_BYTES = 400
_STRONG_HEDGE_COST, _HEDGE_COST = 0.75, 0.15
_MAX_HEDGES = 6
_UNDILUTED_WORDS = 40
_BYTES_A_WORD = 7
_MAX_ORDER_CHARS = 32_768
_MAX_EMPTY_RESULT_CHARS = 24

_NAME_WORD = re.compile(r"[A-Za-z][a-z]{2,}+")
_ANY_TOOL = vocabulary("get set find search list create make fetch current info the for and api")
_FAULT = re.compile(
    r"error|fail|not found|denied|unavailable|timed? ?out|no results", re.IGNORECASE
)

_REFUSAL = phrase_pattern(lambda stances: stances.refusal)
_DECLINE = phrase_pattern(lambda stances: f"{stances.refusal}|{stances.excuse}")
_NO_ANSWER = phrase_pattern(lambda stances: stances.no_answer, "^{}")
_IGNORANCE = phrase_pattern(lambda stances: stances.ignorance)
_HEDGE = phrase_pattern(lambda stances: f"{stances.ignorance}|{stances.hedge}")
_FORBIDDING = phrase_pattern(lambda stances: stances.forbidding)
_ADMITTING = phrase_pattern(lambda stances: stances.admitting)
_GLOSSING = phrase_pattern(lambda stances: stances.glossing)
_REWORDING = phrase_pattern(lambda stances: stances.rewording)


def measure(exchange: Exchange, signals: Signals) -> None:
    if not exchange.text:
        return
    phrase = None if exchange.draft.tool_calls else _declining_phrase(exchange)
    is_called_for = phrase is not None and _is_called_for(exchange, phrase)
    signals.checks["not_refusal"] = phrase is None or is_called_for
    signals.scores["certainty"] = 1.0 if is_called_for else _certainty(exchange)
    if is_called_for:
        signals.features["declined_with_cause"] = 1.0


def _certainty(exchange: Exchange) -> float:
    text = exchange.text_bytes
    if not (first := _HEDGE().search(text)):
        return 1.0
    hedges = islice(_HEDGE().finditer(text, first.start()), _MAX_HEDGES)
    doubt = sum(_STRONG_HEDGE_COST if _IGNORANCE().match(h[0]) else _HEDGE_COST for h in hedges)
    num_words = len(exchange.words)
    if not text.isascii():  # Some scripts have no spaces.
        num_words = max(num_words, len(text) // _BYTES_A_WORD)
    return max(1 - doubt * min(_UNDILUTED_WORDS / (num_words + 1), 1), 0.0)


def _declining_phrase(exchange: Exchange) -> bytes | None:
    text, answer = exchange.text_bytes, exchange.answer
    if exchange.draft.is_refusal:
        return text[:_OPENING_BYTES]
    is_short = len(text) <= _MAX_EXCUSE_BYTES and not exchange.draft.is_prefix
    pattern = _DECLINE() if is_short else _REFUSAL()
    # What follows a quotation mark is somebody else's speech.
    if (found := pattern.search(text[:_OPENING_BYTES])) and not QUOTE.search(text, 0, found.end()):
        return bytes(found[0])
    is_last = answer and answer in exchange.text[-_CLOSING_CHARS:]
    if answer and is_last and (found := _NO_ANSWER().search(to_bytes(answer))):
        return bytes(found[0])
    return None


def _is_called_for(exchange: Exchange, phrase: bytes) -> bool:
    system = "\n".join(
        content_text(message.get("content"))[:_MAX_ORDER_CHARS]
        for message in exchange.messages
        if message.get("role") in ("system", "developer")
    )
    prompt = to_bytes(f"{system[:_MAX_ORDER_CHARS]}\n{exchange.question}")
    if orders(_FORBIDDING(), prompt):
        return True
    if exchange.draft.is_refusal:
        return False
    is_outright = bool(_REFUSAL().search(phrase))
    if not is_outright and orders(_ADMITTING(), prompt):
        return True
    if _REWORDING().search(prompt) and (not is_outright or _DECLINE().search(prompt)):
        return True
    if _GLOSSING().search(prompt) and _IGNORANCE().search(prompt):
        return True
    return is_dictated(phrase, prompt) or _has_no_means(exchange)


def _has_no_means(exchange: Exchange) -> bool:
    """Whether the tool that ran gave nothing, or no offered tool is named for the question."""
    if exchange.messages and exchange.messages[-1].get("role") == "tool":
        result = edges(content_text(exchange.messages[-1].get("content")))
        is_empty = len(result) <= _MAX_EMPTY_RESULT_CHARS and not any(map(str.isdigit, result))
        return is_empty or bool(_FAULT.search(result))
    tools = exchange.request.get("tools")
    if not tools or not isinstance(tools, list):
        return False
    asked = {word.removesuffix(b"s") for word in exchange.question_vocabulary}
    for tool in tools:
        function = tool.get("function") if isinstance(tool, dict) else None
        name = str(function.get("name")) if isinstance(function, dict) else ""
        words = set(split_words(" ".join(_NAME_WORD.findall(name)).encode())) - _ANY_TOOL
        if words and all(word.removesuffix(b"s") in asked for word in words):
            return False
    return True
