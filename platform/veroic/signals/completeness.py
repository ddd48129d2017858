"""Checks that the draft is a whole answer: not cut off, empty, looping or without a result."""

import re

from veroic.signals.exchange import Exchange, vocabulary
from veroic.signals.types import Signals

_PROBE_CHARS = 16
_MAX_PERIOD = 4096
_MIN_REPEATS = 4
_MIN_LOOP_CHARS = 80
_MIN_LOOP_WORDS = 80
_MAX_REPETITION = 0.85
_ASKS_TO_REPEAT = vocabulary("repeat repeated repeating")

_ANSWER_MARKS = ('"answer":', "\\boxed")
_HASH_MARK = re.compile(r"#### ?[<\[{'\"`]")
_ASKS_FOR_AMOUNT = re.compile(r"ow m(?:any|uch)\b[^.?!\n]{0,200}+\?")
_SPELLED_NUMBERS = vocabulary(
    "no none zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty"
    " ninety hundred thousand million half dozen"
)


def measure(exchange: Exchange, signals: Signals) -> None:
    """Needs the `repetition` feature."""
    text, draft, checks = exchange.text, exchange.draft, signals.checks
    checks["finished"] = draft.finish_reason not in ("length", "content_filter", "abort", "error")
    checks["not_empty"] = bool(text or draft.tool_calls)
    if not text or draft.tool_calls:
        return
    is_looping = (
        _is_periodic(text, len(text))
        or _is_periodic(text, len(text) * 3 // 4)
        or (
            len(exchange.words) >= _MIN_LOOP_WORDS
            and signals.features["repetition"] > _MAX_REPETITION
        )
    )
    checks["not_looping"] = not is_looping or not _ASKS_TO_REPEAT.isdisjoint(
        exchange.question_vocabulary
    )

    asked = exchange.instructions
    if any(map(asked.__contains__, _ANSWER_MARKS)) or _HASH_MARK.search(asked):
        checks["has_answer"] = exchange.answer is not None
    elif len(exchange.question_numbers) > 1 and _ASKS_FOR_AMOUNT.search(exchange.question):
        checks["has_answer"] = bool(exchange.numbers or _SPELLED_NUMBERS & exchange.vocabulary)


def _is_periodic(text: str, end: int) -> bool:
    """Whether the text just before `end` is one passage several times over."""
    if end < _MIN_LOOP_CHARS:
        return False
    start = end - _PROBE_CHARS
    earlier = text.rfind(text[start:end], max(start - _MAX_PERIOD, 0), end - 1)
    period = start - earlier
    span = max(_MIN_REPEATS * period, _MIN_LOOP_CHARS)
    if (
        earlier < 0
        or span > end
        or text[end - span : end - period] != text[end - span + period : end]
    ):
        return False
    # Rules, table borders and rows of zeros repeat too, but not for most of a draft.
    if any(map(str.isalpha, text[end - period : end])):
        return True
    half = max(len(text) // 2, _MIN_LOOP_CHARS)
    return end >= half and text[end - half : end - period] == text[end - half + period : end]
