"""Score an answer against a reference. The task picks the grader, else the reference's shape."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from veroic.data.batches import map_concurrently
from veroic.data.dates import date_of
from veroic.data.follow_ups import answering_part
from veroic.data.matchers import MATCHERS, answer_of, is_hedged
from veroic.data.recording import Attempt, Recording
from veroic.data.tables import field_name
from veroic.data.units import amount_of, is_name
from veroic.errors import VeroicError
from veroic.text import sandbox
from veroic.text.answers import UNSPACED, stated_answer, visible_text
from veroic.text.chat import last_user_text
from veroic.text.choices import letter_of, options_of
from veroic.text.code import passes_tests
from veroic.text.conclusions import concluding_values, is_calculation
from veroic.text.matching import token_f1
from veroic.text.quantities import quantities
from veroic.text.verdicts import word_verdict

Grader = Literal[
    "numeric", "math", "code", "exact", "phrase", "boolean", "date", "choice", "literal", "prose"
]

_TASKS: dict[Grader, tuple[str, ...]] = {
    "numeric": ("gsm8k",),
    "math": ("math500",),
    "code": ("humaneval", "mbpp"),
    "exact": ("hotpotqa", "2wikimhqa", "2wikimultihopqa", "popqa"),
    "phrase": ("triviaqa",),
    "choice": ("multiple_choice",),
    "literal": ("cruxeval",),
    "prose": (),
}
GRADER_OF_TASK = {task: grader for grader, tasks in _TASKS.items() for task in (grader, *tasks)}

MAX_PHRASE_WORDS = 12
"""No answer would repeat a longer reference word for word."""

_MARK = re.compile(r"####|\\boxed\{")
_WORD = re.compile(rf"(?<![\\\w])[^\W\d_]{{3,}}+|{UNSPACED.pattern}")


class Grade(NamedTuple):
    score: float
    f1: float | None = None


def grader_for(row: Recording) -> Grader | None:
    """None for a row with no reference."""
    if isinstance(row.reference, dict):
        return "code" if row.reference else None
    if not (references := _references(row)):
        return None
    task = field_name(row.task or "")
    if (grader := GRADER_OF_TASK.get(task)) and task != "code":
        return grader
    options = options_of(_asked(row))
    if options and all(letter_of(text, options) in options for text in references):
        return "choice"
    if all(map(date_of, references)):
        return "date"
    if all(amount_of(t) and "^" not in t and not is_name(t, _asked(row)) for t in references):
        return "numeric"
    if all(word_verdict(text) is not None for text in references):
        return "boolean"
    if all(map(_is_long, references)):
        return "prose"
    return "math" if any(re.search(r"\\[a-z]|\^", text) for text in references) else "phrase"


def grade_answers(answers: Sequence[tuple[Recording, Attempt]]) -> list[Grade | None]:
    """One grade an answer, or None where its row has no reference, or one of prose."""
    graders = [grader_for(row) for row, _ in answers]
    code = [answer for answer, grader in zip(answers, graders, strict=True) if grader == "code"]
    if code:
        sandbox.require()
    passes = iter(map_concurrently(_passes, code))
    grades: list[Grade | None] = []
    for (row, attempt), grader in zip(answers, graders, strict=True):
        if grader is None or grader == "prose":
            grades.append(None)
        elif grader == "code":
            grades.append(Grade(float(next(passes))))
        else:
            reply = answering_part(attempt.text, _asked(row))
            is_right = any(MATCHERS[grader](reply, gold, _asked(row)) for gold in _references(row))
            if is_right and grader == "phrase":
                is_right = not is_hedged(reply, _references(row))
            grades.append(Grade(float(is_right), answer_f1(row, attempt)))
    return grades


def answer_f1(row: Recording, attempt: Attempt) -> float | None:
    """The best token F1 over the aliases, for rows whose answers are words."""
    if grader_for(row) not in ("exact", "phrase"):
        return None
    answer = answer_of(answering_part(attempt.text, _asked(row)))
    return max(token_f1(answer, reference) for reference in _references(row))


def _references(row: Recording) -> list[str]:
    values = row.reference if isinstance(row.reference, list) else [row.reference]
    values = [value for value in values if value is not None and str(value).strip()]
    if not all(isinstance(value, str | int | float) for value in values):
        raise VeroicError(
            f"row {row.id!r}: `reference` must be an answer, a list of answers, or {{tests}}"
        )
    texts = [str(value).strip() for value in values]
    if GRADER_OF_TASK.get(field_name(row.task or "")) in ("exact", "phrase", "literal", "prose"):
        if all(isinstance(value, bool) for value in values):
            return [word for value in values for word in (str(value), "yes" if value else "no")]
        return [(stated_answer(text) if _MARK.search(text) else None) or text for text in texts]
    return [_final(visible_text(text) or text, _asked(row)) for text in texts]


def _final(reference: str, question: str) -> str:
    """A worked solution stands for the answer that it states, or the number that it closes on."""
    answer = stated_answer(reference)
    is_worked = is_calculation(reference) and len(_WORD.findall(reference)) > 1
    # "The answer is that she makes $18 a day" stands for its number.
    is_sentence = answer and len(_WORD.findall(answer)) > 1 and "\\" not in answer
    is_closed = not answer or (is_sentence and quantities(answer))
    if is_worked and is_closed and (found := concluding_values(reference, question)):
        return str(found[0][0])
    return answer if answer and (_MARK.search(reference) or not _is_long(answer)) else reference


def _is_long(text: str) -> bool:
    """A Chinese or Japanese word has about two characters."""
    return len(text.split()) + len(UNSPACED.findall(text)) // 2 > MAX_PHRASE_WORDS


def _asked(row: Recording) -> str:
    return last_user_text(row.messages)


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
