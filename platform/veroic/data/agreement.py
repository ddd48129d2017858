"""How far a draft agrees with the enhanced answer: the label where nothing better is known."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from veroic.data import semantic
from veroic.data.batches import map_concurrently
from veroic.data.choices import chosen, options_of
from veroic.data.dates import find_dates, same_date
from veroic.data.recording import Attempt, Recording
from veroic.text import matching, sandbox
from veroic.text.answers import final_answer, visible_text
from veroic.text.chat import last_user_text
from veroic.text.code import extract_code, passes_tests

Agreement = float | Literal["both_wrong"]
"""From 0 to 1, unless both answers fail the request's own tests."""


def agreements(rows: Sequence[Recording]) -> list[Agreement | None]:
    """One for each row. None where there is no enhanced answer, or it is empty."""
    results: list[Agreement | None] = [None] * len(rows)
    tested: dict[int, Recording] = {}
    open_ended: dict[int, tuple[str, str]] = {}
    for index, row in enumerate(rows):
        if row.enhanced is None:
            continue
        draft, enhanced = (visible_text(a.text).strip() for a in (row.default, row.enhanced))
        if row.default.tool_calls or row.enhanced.tool_calls:
            results[index] = float(_calls(row.default) == _calls(row.enhanced))
        elif not enhanced:
            continue
        elif not draft or draft == enhanced:
            results[index] = float(draft == enhanced)
        elif row.visible_tests and sandbox.is_available():
            tested[index] = row
        elif (by_answer := _by_answer(draft, enhanced, last_user_text(row.messages))) is not None:
            results[index] = by_answer
        else:
            open_ended[index] = draft, enhanced
    for index, agrees in zip(tested, map_concurrently(_by_tests, [*tested.values()]), strict=True):
        results[index] = agrees
    for index, score in zip(open_ended, semantic.likeness([*open_ended.values()]), strict=True):
        results[index] = score
    return results


def _by_answer(draft: str, enhanced: str, question: str) -> float | None:
    """None for prose with nothing exact to compare."""
    texts = draft, enhanced
    answers = [final_answer(text) or "" for text in texts]
    # A list in a request is not always a choice, so one reply at least must give a final answer.
    if any(answers) and (options := options_of(question)):
        first, second = (chosen(text, options) for text in texts)
        if first and second:
            return float(first == second)
    dates, other_dates = map(find_dates, answers)
    if len(dates) == len(other_dates) == 1:
        return float(same_date(dates[0], other_dates[0]))
    if (score := matching.answer_agreement(draft, enhanced, question)) is not None:
        return score
    if (code := extract_code(draft)) and (other := extract_code(enhanced)):
        return matching.token_f1(code, other)  # A sentence encoder finds all code alike.
    return None


async def _by_tests(row: Recording) -> Agreement:
    """Code differs where the enhanced answer passes the request's tests and the draft does not."""
    assert row.enhanced
    if await passes_tests(row.messages, row.default.text, row.visible_tests):
        return 1.0
    is_mended = await passes_tests(row.messages, row.enhanced.text, row.visible_tests)
    return 0.0 if is_mended else "both_wrong"


def _calls(attempt: Attempt) -> list[str]:
    """The calls without their ids, their order or the layout of their arguments."""
    calls = []
    for call in attempt.tool_calls:
        function: Any = call.get("function", call.get("custom"))
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            function = function | {"arguments": json.loads(function["arguments"])}
        calls.append(json.dumps(function, sort_keys=True))
    return sorted(calls)
