"""Score an answer against a reference. The task picks the grader, else the reference's shape."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from veroic.data import symbolic
from veroic.data.batches import map_concurrently
from veroic.data.recording import Attempt, Recording
from veroic.data.tables import field_name
from veroic.errors import VeroicError
from veroic.text import sandbox
from veroic.text.answers import final_answer, last_number, visible_text
from veroic.text.chat import content_text
from veroic.text.code import passes_tests
from veroic.text.matching import normalize, numeric_value, same_answer, token_f1

Grader = Literal["numeric", "math", "code", "exact", "phrase", "choice", "literal"]

_TASKS: dict[Grader, tuple[str, ...]] = {
    "numeric": ("gsm8k",),
    "math": ("math500",),
    "code": ("humaneval", "mbpp"),
    "exact": ("hotpotqa", "2wikimhqa", "2wikimultihopqa", "triviaqa", "popqa"),
    "phrase": (),
    "choice": ("multiple_choice",),
    "literal": ("cruxeval",),
}
GRADER_OF_TASK = {task: grader for grader, tasks in _TASKS.items() for task in (grader, *tasks)}

_CHOICE = re.compile(r"\W{0,3}([A-Ja-j])(?:\W*$|[.:)])")
_NAMED_CHOICE = re.compile(r"(?i:answer|option|choice)(?: is)?\W{1,4}([A-J])\b")
_LATEX_SPACING = re.compile(r"\s|\$|\\left|\\right|\\[,!; ]")


class Grade(NamedTuple):
    score: float
    f1: float | None = None


def grader_for(row: Recording) -> Grader | None:
    """None for a row with no reference."""
    if row.reference in (None, "", [], {}):
        return None
    if isinstance(row.reference, dict):
        return "code"
    if grader := GRADER_OF_TASK.get(field_name(row.task or "")):
        return grader
    references = _references(row)
    if all(numeric_value(reference) is not None for reference in references):
        return "numeric"
    if all(re.fullmatch("[A-J]", reference) for reference in references):
        return "choice"
    return "math" if any(re.search(r"\\[a-z]|\^", text) for text in references) else "phrase"


def grade_answers(answers: Sequence[tuple[Recording, Attempt]]) -> list[Grade | None]:
    """One grade an answer, or None where its row has no reference."""
    graders = [grader_for(row) for row, _ in answers]
    code = [answer for answer, grader in zip(answers, graders, strict=True) if grader == "code"]
    if code:
        sandbox.require()
    passes = iter(map_concurrently(_passes, code))
    grades: list[Grade | None] = []
    for (row, attempt), grader in zip(answers, graders, strict=True):
        if grader is None:
            grades.append(None)
        elif grader == "code":
            grades.append(Grade(float(next(passes))))
        else:
            is_right = any(_MATCHERS[grader](attempt.text, gold, row) for gold in _references(row))
            grades.append(Grade(float(is_right), answer_f1(row, attempt)))
    return grades


def answer_f1(row: Recording, attempt: Attempt) -> float | None:
    """The best token F1 over the aliases, for rows whose answers are words."""
    if grader_for(row) not in ("exact", "phrase"):
        return None
    answer = _answer(attempt.text)
    return max(token_f1(answer, reference) for reference in _references(row))


def _references(row: Recording) -> list[str]:
    values = row.reference if isinstance(row.reference, list) else [row.reference]
    if not all(isinstance(value, str | int | float) for value in values):
        raise VeroicError(
            f"row {row.id!r}: `reference` must be an answer, a list of answers, or {{tests}}"
        )
    return [str(value).strip() for value in values]


def _answer(text: str) -> str:
    return final_answer(text) or visible_text(text).strip()


def _numeric(text: str, reference: str, _: Recording) -> bool:
    answer: str | None = _answer(text)
    if answer and numeric_value(answer) is None:
        answer = last_number(answer) or last_number(text)
    return answer is not None and same_answer(answer, reference)


def _math(text: str, reference: str, _: Recording) -> bool:
    answer = final_answer(text)
    if answer is None:
        return False
    plain_answer, plain_reference = (_LATEX_SPACING.sub("", x) for x in (answer, reference))
    if plain_answer == plain_reference:
        return True
    if all(re.fullmatch(r"0|-?[1-9]\d*", x) for x in (plain_answer, plain_reference)):
        return False
    return symbolic.is_equal(reference.strip("$"), answer.strip("$"))


def _exact(text: str, reference: str, _: Recording) -> bool:
    return normalize(_answer(text)) == normalize(reference)


def _phrase(text: str, reference: str, row: Recording) -> bool:
    """The answer holds the reference. One that the question offers must be the one asserted."""
    answer, wanted = f" {normalize(_answer(text))} ", f" {normalize(reference)} "
    question = f" {normalize(content_text(row.messages[-1].get('content')))} "
    if wanted.isspace():
        return _answer(text) == reference
    if wanted in question or wanted in (" yes ", " no "):
        return answer.startswith(wanted) or f" is{wanted}" in answer
    return wanted in answer


def _choice(text: str, reference: str, _: Recording) -> bool:
    if named := _NAMED_CHOICE.findall(visible_text(text)):
        return bool(named[-1] == reference.upper())
    match = _CHOICE.match(_answer(text))
    return match is not None and match[1].upper() == reference.upper()


def _literal(text: str, reference: str, _: Recording) -> bool:
    def value(source: str) -> Any:
        try:
            return ast.literal_eval(source[:10_000])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return source

    return value(reference) in (value(visible_text(text).strip()), value(_answer(text)))


async def _passes(answer: tuple[Recording, Attempt]) -> bool:
    row, attempt = answer
    tests = row.reference.get("tests") if isinstance(row.reference, dict) else None
    if isinstance(tests, list) and all(isinstance(test, str) for test in tests):
        tests = "\n".join(tests)
    if not tests or not isinstance(tests, str):
        raise VeroicError(f"row {row.id!r}: a code `reference` needs `tests`, as Python source")
    if re.search(r"^def check\(", tests, re.M) and not re.search(r"^check\(", tests, re.M):
        if not (entry_point := row.reference.get("entry_point")):
            raise VeroicError(f"row {row.id!r}: tests that define `check` need an `entry_point`")
        tests += f"\ncheck({entry_point})\n"
    return await passes_tests(row.messages, attempt.text, [tests])


_MATCHERS: dict[Grader, Callable[[str, str, Recording], bool]] = {
    "numeric": _numeric,
    "math": _math,
    "exact": _exact,
    "phrase": _phrase,
    "choice": _choice,
    "literal": _literal,
}
