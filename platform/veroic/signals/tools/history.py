"""Signals from the calls made since the user last spoke: loops, and errors in their results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from veroic.signals.exchange import Exchange
from veroic.signals.tools import phrases
from veroic.signals.tools.calls import Call, get, objects, read_calls
from veroic.signals.tools.words import name_stems, says, stems
from veroic.signals.types import Signals
from veroic.text.chat import Json, content_text

_MAX_STEPS = 24
_MAX_CALLS = 64
_MAX_REPEATS = 3
"""A call that has had the same result this many times in a loop is not worth making again."""
_MAX_WAITS = 10
"""The same for a tool that polls or moves on."""
_MAX_PERIOD = 4
_HEAD_CHARS = 160
_WAITING = stems(set(phrases.WAITING.split()))
_ERROR = re.compile(
    rf"^\W{{0,4}}(?:<?\w{{1,12}}_)?(?:{phrases.ERRORS})(?![a-z])"
    rf"|^\W{{0,4}}(?!class |import |except |raise )(?:[\w./']{{1,60}}+:? ){{0,3}}[\w.]{{0,30}}"
    rf"(?:{phrases.ERRORS})(?:[:：.!。し]|$| (?:to|with|for|after|exceeded|occurred)\b)"
    r"""|["']error["']: ?(?:["'][^"']|\{["'\s]|true)|["'](?:success|ok)["']: ?false"""
    r"""|["']status["']: ?["'](?:error|fail)|["']status(?:_code)?["']: ?[45]\d\d\b"""
    r"|exit (?:code|status):? [1-9]|command not found|no such file|permission denied"
)
_NO_ERROR = re.compile(
    r"""\b(?:no|0|without) (?:error|fail)|error["']: ?(?:null|none|false|0|"")"""
)


@dataclass(slots=True)
class _Step:
    raw_call: Json
    result: str


def measure(exchange: Exchange, calls: list[Call], signals: Signals) -> None:
    earlier, features = _steps(exchange.messages), signals.features
    steps = list(islice(earlier, 2 * _MAX_PERIOD))
    if any(new.result == old.result for new, old in zip(steps, steps[1::2], strict=False)):
        steps += earlier  # Only a cycle needs the rest.
    calls = calls[:_MAX_CALLS]
    if calls:
        num_copies = [calls.count(call) for call in calls]
        features["tool_duplicates"] = float(max(num_copies) > 1)
        signals.checks["no_call_loop"] = not any(
            (count > _MAX_REPEATS and count > _limit(call)) or _is_stuck(call, steps)
            for call, count in zip(calls, num_copies, strict=True)
        )
    if not steps:
        return
    last = steps[0]
    has_failed = _is_error(last.result)
    features["request_tool_errors"] = (
        has_failed + sum(_is_error(s.result) for s in steps[1:3])
    ) / 3
    if calls:
        is_repeat = any(_is_same(call, last) for call in calls)
        features["tool_repeated"] = float(is_repeat)
        features["tool_error_repeated"] = float(is_repeat and has_failed)
    elif has_failed:
        admissions = f"{phrases.ADMISSIONS}|{phrases.ERRORS}"
        features["tool_error_ignored"] = float(not says(exchange.text[:1024], admissions))


def _steps(messages: list[Json]) -> Iterator[_Step]:
    """Newest first. A call's id is unique only within its message, with some servers."""
    num_steps = 0
    results: list[Json] = []
    for message in reversed(messages):
        role = message.get("role")
        if role == "user" or num_steps >= _MAX_STEPS:
            break
        if role == "tool":
            results.append(message)
        elif role == "assistant":
            by_id = {str(result.get("tool_call_id")): result for result in results}
            for call in reversed(objects(message.get("tool_calls"))[-_MAX_STEPS:]):
                if result := by_id.get(str(call.get("id"))):
                    num_steps += 1
                    yield _Step(call, content_text(result.get("content")))
            results = []


def _is_same(call: Call, step: _Step) -> bool:
    is_named = get(step.raw_call, "function", "name") == call.name
    return is_named and read_calls([step.raw_call]) == [call]


def _limit(call: Call) -> int:
    return _MAX_WAITS if name_stems(call.name) & _WAITING else _MAX_REPEATS


def _is_stuck(call: Call, steps: list[_Step]) -> bool:
    """Whether `call` goes once more round a cycle in which no call and no result has changed.

    Running the same tests after each of several different edits is not such a cycle.
    """
    for period in range(1, min(_MAX_PERIOD, len(steps) // _MAX_REPEATS) + 1):
        if steps[period - 1].result != steps[2 * period - 1].result:
            continue
        if _is_same(call, steps[period - 1]):
            span = min(period * _limit(call), _MAX_STEPS)
            if len(steps) >= span and all(
                new.result == old.result
                and read_calls([new.raw_call]) == read_calls([old.raw_call])
                for new, old in zip(steps, steps[period:span], strict=False)
            ):
                return True
    return False


def _is_error(result: str) -> bool:
    head = result[:_HEAD_CHARS].lower()
    return _ERROR.search(head) is not None and not _NO_ERROR.search(head)
