"""How far a draft agrees with the enhanced answer: the label where nothing better is known."""

from collections.abc import Sequence
from typing import Literal

from veroic.data.batches import map_concurrently
from veroic.data.calls import offered_tools, same_calls
from veroic.data.dates import find_dates, same_date
from veroic.data.follow_ups import answering_part
from veroic.data.recording import Recording
from veroic.text import matching, sandbox
from veroic.text.answers import final_answer, visible_text
from veroic.text.chat import last_user_text
from veroic.text.choices import chosen, options_of
from veroic.text.code import extract_code, passes_tests

Agreement = float | Literal["both_wrong"]
"""From 0 to 1, unless both answers fail the request's own tests."""


def agreements(rows: Sequence[Recording]) -> list[Agreement | None]:
    """One for each row. None for prose, and where there is no enhanced answer or it is empty."""
    found = list(map(_compare, rows))
    to_test = [row for row, result in zip(rows, found, strict=True) if result == "tests"]
    tested = iter(map_concurrently(_by_tests, to_test))
    results: list[Agreement | None] = []
    for row, result in zip(rows, found, strict=True):
        if result == "tests":
            results.append(next(tested))
        elif result == "prose":
            # Both chose to call no tool. Were such rows left out, the only labelled drafts with
            # no call would be those that lack one, and every such draft would look wrong.
            results.append(1.0 if offered_tools(row.options) else None)
        else:
            results.append(result)
    return results


def is_prose(row: Recording) -> bool:
    """Whether the row has two answers with nothing exact to compare."""
    return _compare(row) == "prose"


def _compare(row: Recording) -> float | Literal["tests", "prose"] | None:
    if row.enhanced is None:
        return None
    if row.default.tool_calls or row.enhanced.tool_calls:
        return float(same_calls(row.default, row.enhanced, row.options))
    draft, enhanced = (visible_text(a.text).strip() for a in (row.default, row.enhanced))
    if not enhanced:
        return None
    if not draft or draft == enhanced:
        return float(draft == enhanced)
    if row.visible_tests and sandbox.is_available():
        return "tests"
    score = _by_answer(draft, enhanced, last_user_text(row.messages))
    return "prose" if score is None else score


def _by_answer(draft: str, enhanced: str, question: str) -> float | None:
    """None for prose with nothing exact to compare."""
    texts = draft, enhanced = answering_part(draft, question), answering_part(enhanced, question)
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
        # Two sentences can say one thing in different words.
        return None if matching.answers_differ(draft, enhanced, question) is None else score
    if (code := extract_code(draft)) and (other := extract_code(enhanced)):
        return matching.token_f1(code, other)
    return None


async def _by_tests(row: Recording) -> Agreement:
    """Code differs where the enhanced answer passes the request's tests and the draft does not."""
    assert row.enhanced
    if await passes_tests(row.messages, row.default.text, row.visible_tests):
        return 1.0
    is_mended = await passes_tests(row.messages, row.enhanced.text, row.visible_tests)
    return 0.0 if is_mended else "both_wrong"
