"""Checks of what the system prompt and the user ask of an answer's form and language.

`phrases` holds the words, `lexicon` tags a sentence with them, `grammar` reads constraints from the
tags, `reading` picks the sentences and turns, and `counting` tests a draft.
"""

from collections.abc import Sequence
from math import log1p

from veroic.signals.constraints.counting import Constraint
from veroic.signals.constraints.reading import read_instructions
from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals
from veroic.text.answers import visible_text
from veroic.text.chat import Json, content_text
from veroic.text.identification import language_shares

CHECKS = ("constraints_met", "language_matches")
SCORES: tuple[str, ...] = ()

_MIN_DRAFT_CHARS = 80
_MIN_QUESTION_CHARS = 24
_ASK_CHARS = 160
_MAX_STRAY_SHARE = 0.1


def measure(exchange: Exchange, signals: Signals) -> None:
    if exchange.draft.tool_calls or not exchange.text:
        return
    instructions = read_instructions(exchange.messages)
    if instructions.num_unchecked:
        signals.features["request_unchecked"] = log1p(min(instructions.num_unchecked, 8))
    if instructions.constraints:
        _measure_constraints(exchange, instructions.constraints, signals)
    if not instructions.names_language and len(exchange.text) >= _MIN_DRAFT_CHARS:
        _measure_language(exchange, signals)


def broken_by_prefix(messages: Sequence[Json], prefix: str) -> Constraint | None:
    """A stated constraint that every draft starting with `prefix` breaks, if there is one."""
    text = visible_text(prefix).lstrip()
    if "<think>".startswith(text):
        return None
    constraints = read_instructions(messages).constraints
    return next((each for each in constraints if each.is_broken_by_prefix(text)), None)


def _measure_constraints(
    exchange: Exchange, constraints: Sequence[Constraint], signals: Signals
) -> None:
    misses = [constraint.misses(exchange.text) for constraint in constraints]
    firm = [best for (best, _), each in zip(misses, constraints, strict=True) if not each.is_loose]
    if firm:
        signals.checks["constraints_met"] = not any(firm)
    signals.features["request_constraints"] = log1p(min(len(constraints), 8))
    signals.features["constraint_miss"] = max(best for best, _ in misses)
    signals.features["constraint_doubt"] = float(any(worst for _, worst in misses))


def _measure_language(exchange: Exchange, signals: Signals) -> None:
    """With no language named, the draft may be in any that the user or the system wrote in."""
    question = exchange.question
    if len(exchange.question_bytes) < _MIN_QUESTION_CHARS or "```" in exchange.text:
        return
    if exchange.request.get("tools"):  # Their descriptions set a language too.
        return
    if b"the" in exchange.question_vocabulary and b"the" in exchange.vocabulary:
        signals.checks["language_matches"] = True  # The commonest case needs no detector.
        return
    if not (asked := language_shares(question)) or not (said := language_shares(exchange.text)):
        return
    if asked.keys().isdisjoint(said):
        if sum(map(str.isalpha, exchange.text[:_MIN_DRAFT_CHARS])) < _MIN_DRAFT_CHARS / 2:
            return  # Formulas and data are in no language.
        # The question itself may be a short line beside a long text in another language.
        lines = question.strip().splitlines()
        others = [
            content_text(m.get("content")) for m in exchange.messages[:1] + exchange.messages[-3:]
        ]
        for text in (lines[0][:_ASK_CHARS], lines[-1][-_ASK_CHARS:], *others):
            asked |= language_shares(text)
    share = sum(said.get(language, 0.0) for language in asked)
    signals.checks["language_matches"] = share > _MAX_STRAY_SHARE
