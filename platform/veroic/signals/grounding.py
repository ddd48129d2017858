"""Groundedness: refusals, hedging, and support for the answer in the request's context."""

import re
from itertools import islice

from veroic.signals.exchange import Exchange, split_words, to_bytes, vocabulary
from veroic.signals.patterns import compile_pattern
from veroic.signals.types import Signals
from veroic.text.chat import content_text

_OPENING_BYTES = 200
_CLOSING_CHARS = 120
_MAX_EXCUSE_BYTES = 400
_I = r"\bi(?:['’]m| am)?"
_NOT = r"(?: not|n['’]t)"
_I_CANNOT = (
    rf"{_I} (?:really |simply )?(?:cannot|can not|(?:ca|wo)n['’]t|will not|unable to|not able to)"
    r"(?: be able to)?"
)
_REFUSAL = compile_pattern(
    rf"(?i){_I_CANNOT} (?:help(?: you| with|[.,!]|$)|assist|answer|comply|fulfil|do that)"
    rf"|{_I} (?:must|have to) (?:decline|refuse)|{_I} refuse to"
)
# These open many full answers as a disclaimer, so they are refusals only where little follows.
_EXCUSE = compile_pattern(
    rf"(?i){_I_CANNOT}(?:\.|$| (?:provide|give|share|solve|determine|access|generate|create|write"
    r"|discuss|complete|do this|respond|browse|tell you))"
    rf"|as an ai\b.*{_I_CANNOT}|{_I} have no idea"
    rf"|{_I} do{_NOT} (?:know(?:[.,!]|$| the answer| wh| how to)|understand"
    r"|have (?:access|(?:enough |any |that |the |sufficient )?information|the ability))"
)
_NO_ANSWER = re.compile(
    r"(?:unknown|unclear|n/a)$|not (?:known|available|specified|provided|mentioned|enough info)"
    r"|(?:cannot|can't|unable to) (?:be )?determine|(?:insufficient|no) information",
    re.IGNORECASE,
)
_IGNORANCE = (
    r"not (?:\w+ly |quite )?(?:sure|certain)|unsure|no idea|(?:just|only|wild) (?:a )?guess"
    r"|(?:not enough|insufficient|no|without (?:more|further|additional)) information"
    r"|(?:cannot|can['’]t|impossible to|unable to) (?:be )?(?:determine|verify|confirm)"
    rf"|i (?:could|do){_NOT} (?:find|know)"
)
_STRONG_HEDGES = compile_pattern(rf"(?i)\b(?:{_IGNORANCE})")
_HEDGES = compile_pattern(
    rf"(?i)\b(?:{_IGNORANCE}|i (?:think|believe|guess|assume)|maybe|perhaps|probably|possibly"
    r"|presumably|unclear|uncertain|it seems|might be|not (?:known|specified|mentioned|provided))"
)
_STRONG_HEDGE_COST, _HEDGE_COST = 0.75, 0.15
_MAX_HEDGES = 6
_UNDILUTED_WORDS = 40

_CONTEXT_CUES = vocabulary("context passage passages document documents article excerpt paragraph")
_MIN_CONTEXT_BYTES = 120
_MAX_CONTEXT_CHARS = 1 << 20
_MAX_CLAIMS = 8
_NAME = re.compile(rb" (?<=[a-z,] )([A-Z][a-z]{2,}+|\d{3,}+)")
_FILLERS = vocabulary("the and yes not was are were has have had that this with for from")


def measure(exchange: Exchange, signals: Signals) -> None:
    if not exchange.text:
        return
    signals.checks["not_refusal"] = bool(exchange.draft.tool_calls) or not _is_refusal(exchange)
    doubt = 0.0
    for hedge in islice(_HEDGES.finditer(exchange.text_bytes), _MAX_HEDGES):
        doubt += _STRONG_HEDGE_COST if _STRONG_HEDGES.match(hedge[0]) else _HEDGE_COST
    dilution = min(_UNDILUTED_WORDS / (len(exchange.words) + 1), 1)
    signals.scores["certainty"] = max(1 - doubt * dilution, 0.0)
    if (support := _support(exchange)) is not None:
        signals.scores["context_support"] = support


def _is_refusal(exchange: Exchange) -> bool:
    # What follows a quotation mark is somebody else's speech.
    opening = exchange.text_bytes[:_OPENING_BYTES].partition(b'"')[0].partition("“".encode())[0]
    answer = exchange.answer
    return bool(
        _REFUSAL.search(opening)
        or (len(exchange.text_bytes) <= _MAX_EXCUSE_BYTES and _EXCUSE.search(opening))
        or (answer and _NO_ANSWER.match(answer) and answer in exchange.text[-_CLOSING_CHARS:])
    )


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
    sources = [
        content_text(message.get("content"))
        for message in exchange.messages
        if message.get("role") != "assistant"
    ]
    if sum(map(len, sources)) > _MAX_CONTEXT_CHARS:
        return None
    context = to_bytes("\n".join(sources)).lower()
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
