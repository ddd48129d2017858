"""What is known of each answer's quality, from the best source that the row has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from veroic.data.agreement import Agreement, agreements, is_prose
from veroic.data.batches import batched
from veroic.data.graders import Grade, answer_f1, grade_answers, grader_for
from veroic.data.recording import Attempt, Preference, Recording

Source = Literal["verdict", "reference", "feedback", "agreement", "judge"]


@dataclass(slots=True, frozen=True)
class Label:
    """Scores from 0 to 1. None where there is no answer, or nothing to judge it by."""

    default: float | None = None
    enhanced: float | None = None
    source: Source | None = None
    """Of the draft's score."""
    default_f1: float | None = None
    enhanced_f1: float | None = None
    uses_agreement: bool = False
    """Whether either score rests on agreement."""
    uses_judge: bool = False
    """Whether either score rests on a judge's preference."""
    needs_judge: bool = False
    """Whether a score is missing that only a judge could give."""


def label_rows(rows: Iterable[Recording]) -> list[Label]:
    """One label a row: its verdicts or feedback, else its reference, else agreement or a judge."""
    return [label for _, label in with_labels(rows)]


def with_labels(rows: Iterable[Recording]) -> Iterator[tuple[Recording, Label]]:
    """`label_rows` as a stream."""
    for batch in batched(rows):
        labels = _known_labels(batch)
        unknown = {
            index: row
            for index, (row, label) in enumerate(zip(batch, labels, strict=True))
            if None in (label.default, label.enhanced) and all(_answers(row))
        }
        for index, agreement in zip(unknown, agreements(list(unknown.values())), strict=True):
            row, label = batch[index], labels[index]
            if row.preference and is_for_judge(row):
                labels[index] = _prefer(label, row.preference)
            elif agreement is not None:
                labels[index] = _complete(label, agreement)
            else:
                labels[index] = replace(label, needs_judge=is_for_judge(row))
        yield from zip(batch, labels, strict=True)


def is_for_judge(row: Recording) -> bool:
    """Whether the row has two answers, and nothing cheaper than a judge scores them both."""
    answers = _answers(row)
    return (
        all(answers)
        and None in map(_verdict, answers)
        and grader_for(row) in (None, "prose")
        and is_prose(row)
    )


def _answers(row: Recording) -> tuple[Attempt | None, Attempt | None]:
    return row.answer("default"), row.answer("enhanced")


def _verdict(attempt: Attempt | None) -> float | None:
    if attempt is None:
        return None
    if attempt.score is not None:
        return attempt.score
    return None if attempt.correct is None else float(attempt.correct)


def _known_labels(rows: list[Recording]) -> list[Label]:
    unjudged = [
        (row, attempt)
        for row in rows
        for attempt in _answers(row)
        if attempt and _verdict(attempt) is None
    ]
    graded = iter(grade_answers(unjudged))

    def grade(row: Recording, attempt: Attempt | None) -> Grade | tuple[None, None]:
        if attempt is None:
            return None, None
        if (verdict := _verdict(attempt)) is not None:
            return Grade(verdict, answer_f1(row, attempt))
        return next(graded) or (None, None)

    labels = []
    for row in rows:
        draft, answer = _answers(row)
        default, default_f1 = grade(row, draft)
        enhanced, enhanced_f1 = grade(row, answer)
        source: Source | None = None if default is None else "reference"
        if _verdict(draft) is not None:
            source = "feedback" if row.decision else "verdict"
        labels.append(Label(default, enhanced, source, default_f1, enhanced_f1))
    return labels


def _complete(label: Label, agreement: Agreement) -> Label:
    """Score the answers that nothing judged.

    Answers that agree share a score. Of two that differ, at most one is right, and that is taken
    to be the enhanced one unless a verdict says otherwise.
    """
    default, enhanced = label.default, label.enhanced
    if agreement == "both_wrong":
        default, enhanced = default or 0.0, enhanced or 0.0
    elif default is not None:
        enhanced = agreement * default + (1 - agreement) * (1 - default)
    else:
        enhanced = 1.0 if enhanced is None else enhanced
        default = agreement * enhanced
    source = label.source or "agreement"
    return replace(label, default=default, enhanced=enhanced, source=source, uses_agreement=True)


def _prefer(label: Label, preference: Preference) -> Label:
    """Where one answer has a verdict, the judge says only how far the other is from it."""
    default, enhanced = label.default, label.enhanced
    lead = preference.enhanced - preference.default
    if default is not None:
        enhanced = min(1.0, max(0.0, default + lead))
    elif enhanced is not None:
        default = min(1.0, max(0.0, enhanced - lead))
    else:
        default, enhanced = preference.default, preference.enhanced
    source = label.source or "judge"
    return replace(label, default=default, enhanced=enhanced, source=source, uses_judge=True)
