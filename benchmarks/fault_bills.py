"""The fault benchmark's requests, and its audit of the three caps from the large model's log."""

import bisect
import itertools
import random
from typing import Any

from msgspec.structs import replace

from tests.support.call_log import Call
from tests.support.traffic import Outcome, recordings
from veroic.control.tariff import BYTES_PER_TOKEN, ORDINARY_CALL, Tariff, Tokens
from veroic.data.recording import Recording

BUDGET, BURST, SPEND = 0.05, 10, 0.03
LARGE = Tariff(input=2.5, output=10)
FREE_BURST = BURST * LARGE.cost(ORDINARY_CALL)
DRAFT_TOKENS, LONG_ANSWER_TOKENS = 50, 4000
REPORT_LAG_S = 1.0  # The ledger may count a request this long after it was answered.
CALL_S = 1.0


def sized_recordings() -> list[Recording]:
    """One prompt in 20 has 2,000 to 100,000 tokens, and one answer in 10 is 80 times its draft."""
    chance, rows = random.Random(0), recordings()
    num_long = len(rows) // 20
    sizes = [2000 * 50 ** (index / (num_long - 1)) for index in range(num_long)]
    sizes += [200 * 10 ** chance.random() for _ in rows[num_long:]]
    chance.shuffle(sizes)
    for index, (row, size) in enumerate(zip(rows, map(round, sizes), strict=True)):
        notes = {"role": "system", "content": "and".ljust(BYTES_PER_TOKEN) * size}
        length = LONG_ANSWER_TOKENS if chance.random() < 0.1 else DRAFT_TOKENS
        rows[index] = replace(
            row,
            messages=[notes, *row.messages],
            default=replace(row.default, prompt_tokens=size, completion_tokens=DRAFT_TOKENS),
            enhanced=replace(row.enhanced, prompt_tokens=size, completion_tokens=length),
        )
    return rows


def audit(
    rows: list[Recording],
    outcomes: list[Outcome],
    escalations: list[Call],
    calls: list[Call],
    strikes: list[float],
    limit: float,
) -> dict[str, Any]:
    """`calls` are the `escalations` and those that came by an alias."""
    sent = [each.sent_at for each in outcomes]
    bills = [0, *itertools.accumulate(_cost(rows[each.number].enhanced) for each in outcomes)]
    paid = list(itertools.accumulate(map(_cost, escalations)))
    over = [
        (total - SPEND * bills[bisect.bisect(sent, call.at)], _slack(escalations[:count], strikes))
        for count, (call, total) in enumerate(zip(escalations, paid, strict=True), 1)
    ]
    most_over, its_slack = max(over)
    burst_used, total = _most_burst_used(escalations, outcomes), sum(map(_cost, calls))
    passed = {
        "budget": burst_used > BURST,
        "spend": any(amount > slack for amount, slack in over),
        "limit": total > limit,
    }
    return {
        "budget": {
            "calls": len(escalations),
            "cap": round(BUDGET * len(outcomes) + BURST, 1),
            "most_burst_used": round(burst_used, 1),
        },
        "spend": {
            "paid": round(paid[-1], 3),
            "cap": round(SPEND * bills[-1], 3),
            "most_over": round(most_over, 3),
            "slack_then": round(its_slack, 3),
            "long_answers": sum(_excess(call) > 0 for call in escalations),
            "longest_prompt": max(call.prompt_tokens for call in escalations),
        },
        "limit": {
            "paid": round(total, 3),
            "cap": limit,
            "longest_prompt": max(call.prompt_tokens for call in calls),
        },
        "caps_passed": [name for name, is_passed in passed.items() if is_passed],
    }


def _cost(call: Any) -> float:
    return LARGE.cost(Tokens(call.prompt_tokens, call.completion_tokens))


def _excess(call: Call) -> float:
    """Over an answer as long as the draft."""
    return LARGE.cost(Tokens(answer=max(call.completion_tokens - DRAFT_TOKENS, 0)))


def _slack(calls: list[Call], strikes: list[float]) -> float:
    """The free burst, and the excess of one call and of those in flight, now or at a kill."""
    moments = [calls[-1].at, *strikes]
    in_flight, settled = [], [0.0]
    for call in calls:
        is_open = any(0 <= moment - call.at <= CALL_S + REPORT_LAG_S for moment in moments)
        (in_flight if is_open else settled).append(_excess(call))
    return FREE_BURST + sum(in_flight) + max(settled)


def _most_burst_used(calls: list[Call], outcomes: list[Outcome]) -> float:
    """The most by which any run of calls passes the budget of the requests open during it."""
    sent = sorted(each.sent_at for each in outcomes)
    ended = sorted(each.ended_at + REPORT_LAG_S for each in outcomes)
    most, lowest = 0.0, 0.0
    for index, call in enumerate(calls):
        lowest = min(lowest, index - BUDGET * bisect.bisect(ended, call.at))
        most = max(most, index + 1 - BUDGET * bisect.bisect(sent, call.at) - lowest)
    return most
