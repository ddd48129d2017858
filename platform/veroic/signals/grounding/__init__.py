"""Whether the text that a request gives supports the draft's words, names and figures.

A given text is told by its shape and by how much of the draft draws on it. Every feature is
between 0 and 1 and, but for `has_given_text`, higher where the draft is more likely wrong.
"""

import math

from veroic.signals.exchange import Exchange, edges
from veroic.signals.grounding.context import context_support
from veroic.signals.grounding.figures import compare_figures
from veroic.signals.grounding.given import (
    Given,
    is_open_ended,
    is_rewording,
    read_task,
    shows_working,
)
from veroic.signals.grounding.wording import Wording, compare_wording
from veroic.signals.types import Signals

CHECKS = ("figures_match",)
SCORES = ("context_support",)

_MIN_DRAWN_SHARE = 0.3
_MAX_SHORT_STEMS = 4
_MANY_WORDS = 100
_MIN_PASTED_CHARS = 200


def measure(exchange: Exchange, signals: Signals) -> None:
    if not exchange.text:
        return
    if (support := context_support(exchange)) is not None:
        signals.scores["context_support"] = support
    if (
        exchange.draft.tool_calls
        or shows_working(exchange)
        or (given := Given.read(exchange)) is None
    ):
        return
    is_passage = given.has_passage()
    has_figures = exchange.numbers and (exchange.question_numbers or len(given.spans) > 1)
    if not (is_passage or has_figures) or is_open_ended(task := read_task(exchange), exchange):
        return
    text = edges(exchange.text)
    figures = compare_figures(exchange, text, given)
    if figures.is_matching is not None:
        signals.checks["figures_match"] = figures.is_matching
    if not is_passage or is_rewording(task):
        return
    if _draws_on(wording := compare_wording(text, given.text), exchange, given):
        signals.features.update(
            has_given_text=1.0,
            unsupported_words=min(math.sqrt(wording.num_missing / _MANY_WORDS), 1.0),
            unsupported_share=wording.num_missing / max(wording.num_stems, 1),
            unsupported_names=1 - 0.5**wording.num_missing_names,
            unsupported_figures=1 - 0.5**figures.num_missing,
        )


def _draws_on(wording: Wording, exchange: Exchange, given: Given) -> bool:
    if wording.num_stems > _MAX_SHORT_STEMS:
        return _shares_enough(wording)
    if not wording.num_stems:
        return bool(exchange.numbers and given.has_results)
    if given.has_results or not wording.num_missing or len(exchange.question) >= _MIN_PASTED_CHARS:
        return True
    # A short answer is too short to tell, so see whether the question is about the text.
    asked = compare_wording(exchange.question, given.longest)
    return bool(asked.num_stems) and _shares_enough(asked)


def _shares_enough(wording: Wording) -> bool:
    return wording.num_missing <= (1 - _MIN_DRAWN_SHARE) * wording.num_stems
