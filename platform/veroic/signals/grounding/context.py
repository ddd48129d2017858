"""The share of an answer that the request holds, where the prompt speaks of a context."""

import re

from veroic.signals.exchange import Exchange, split_words, to_bytes, vocabulary
from veroic.signals.grounding.given import MAX_GIVEN_CHARS
from veroic.text.chat import content_text

_CONTEXT_CUES = vocabulary("context passage passages document documents article excerpt paragraph")
_MIN_CONTEXT_BYTES = 120
_MAX_CLAIMS = 8
_NAME = re.compile(rb" (?<=[a-z,] )([A-Z][a-z]{2,}+|\d{3,}+)")
_FILLERS = vocabulary("the and yes not was are were has have had that this with for from")


def context_support(exchange: Exchange) -> float | None:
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
    if sum(map(len, sources)) > MAX_GIVEN_CHARS:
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
