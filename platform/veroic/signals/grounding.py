"""Groundedness: refusals, hedging, and support for the answer in the request's context."""

import re
from itertools import islice

from veroic.signals.exchange import Exchange, split_words, to_bytes, vocabulary
from veroic.signals.patterns import compile_pattern
from veroic.signals.types import Signals
from veroic.text.chat import content_text

_OPENING_BYTES = 200
_I = r"\bi(?:(?:'|’)m| am)?"
_NOT = r"(?: not|n(?:'|’)t)"
_REFUSAL = compile_pattern(
    rf"(?i){_I} (?:really |simply )?(?:cannot|can not|(?:ca|wo)n(?:'|’)t|will not|unable to|not able to)"
    r"(?: be able to)?(?: (?:help(?: you| with|[.,]|$)|assist|answer|provide|comply|fulfil|do that|do this"
    r"|give|share|solve|determine|find|access|generate|create|write|discuss|complete|tell you wh)|\.)"
    rf"|{_I} do{_NOT} (?:know(?:[.,]|$| the answer| wh)"
    r"|have (?:access|(?:enough |any |that |the |sufficient )?information|the ability))"
    rf"|{_I} must decline"
)
_NO_ANSWER = re.compile(
    r"(?:unknown|unclear|n/a|not (?:known|available|specified|provided|mentioned|enough|found)"
    r"|(?:cannot|can't|unable to) (?:be )?determine|insufficient|no information)",
    re.IGNORECASE,
)
_HEDGES = compile_pattern(
    r"(?i)\b(?:i think|i believe|i guess|i assume|not (?:entirely |completely )?(?:sure|certain|clear)"
    r"|maybe|perhaps|probably|possibly|presumably|unsure|unclear|uncertain|it seems|might be"
    r"|(?:not enough|insufficient|no|without (?:more|further|additional)) information"
    rf"|(?:cannot|can(?:'|’)t|impossible to|unable to) (?:be )?(?:determine|find|verify|confirm)"
    rf"|(?:could|do){_NOT} (?:find|know)|not (?:known|specified|mentioned|provided|given))"
)
_MAX_HEDGES = 4

_CONTEXT_CUES = vocabulary("context passage passages document documents article excerpt paragraph")
_MIN_CONTEXT_BYTES = 120
_MAX_CLAIMS = 10
_NAME = re.compile(rb" (?<=[a-z,] )([A-Z][a-z]{2,}+|\d{3,}+)")
_FILLERS = vocabulary("the and yes not was are were has have had that this with for from")


def measure(exchange: Exchange, signals: Signals) -> None:
    if not exchange.text:
        return
    text, answer = exchange.text_bytes, exchange.answer
    is_refusal = _REFUSAL.search(text[:_OPENING_BYTES]) or (answer and _NO_ANSWER.match(answer))
    signals.checks["not_refusal"] = not is_refusal or bool(exchange.draft.tool_calls)
    num_hedges = len(list(islice(_HEDGES.finditer(text), _MAX_HEDGES)))
    signals.scores["certainty"] = 1 / (1 + num_hedges * min(1, 60 / (len(exchange.words) + 1)))
    if (support := _support(exchange)) is not None:
        signals.scores["context_support"] = support


def _support(exchange: Exchange) -> float | None:
    """The share of the answer's words, or of a long draft's names and figures, in the context."""
    if not _has_context(exchange):
        return None
    if exchange.is_stated or len(exchange.words) <= 4:
        claims = [word for word in exchange.answer_words if len(word) > 2 and word not in _FILLERS]
    else:
        claims = [name.lower() for name in _NAME.findall(exchange.text_bytes)]
    if not claims:
        return None
    sources = (m.get("content") for m in exchange.messages if m.get("role") != "assistant")
    context = to_bytes("\n".join(map(content_text, sources))).lower()
    if len(context) < _MIN_CONTEXT_BYTES and exchange.messages[-1].get("role") != "tool":
        return None
    distinct = list(dict.fromkeys(claims))[:_MAX_CLAIMS]
    return sum(claim in context for claim in distinct) / len(distinct)


def _has_context(exchange: Exchange) -> bool:
    if exchange.messages and exchange.messages[-1].get("role") == "tool":
        return True
    system = exchange.instructions[: len(exchange.instructions) - len(exchange.question)]
    return not (
        _CONTEXT_CUES.isdisjoint(exchange.question_vocabulary)
        and _CONTEXT_CUES.isdisjoint(split_words(to_bytes(system)))
    )
