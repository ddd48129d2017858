from datetime import UTC, datetime

import numpy as np
import pytest

from veroic.control.ledger import Ledger
from veroic.control.limit import DAY_SECONDS, Limit, period_bounds
from veroic.control.price import Pricing


def at(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("period", "now", "start", "end"),
    [
        ("day", (2028, 2, 29, 23, 59, 59), (2028, 2, 29), (2028, 3, 1)),
        ("month", (2028, 2, 29, 12), (2028, 2, 1), (2028, 3, 1)),
        ("month", (2027, 12, 1), (2027, 12, 1), (2028, 1, 1)),
    ],
)
def test_periods_follow_the_calendar(period, now, start, end):
    assert period_bounds(period, at(*now)) == (at(*start), at(*end))


@pytest.mark.parametrize("are_tied", [False, True])
def test_ten_times_the_demand_lasts_the_month(are_tied):
    rng, start, size, cost = np.random.default_rng(0), at(2027, 4, 1), 6000, 1e-3
    worths = np.full(size, 0.5) if are_tied else rng.random(size)
    pricing = Pricing.from_worths(worths, min_gain=0.01)
    ledger = Ledger(pricing, budget=1, spend=0.5, burst=10, credits=10)
    limit, escalated = (
        Limit(0.05 * size * cost, "month", 0, 0, at(2027, 5, 1)),
        np.zeros(size, bool),
    )
    for index, worth in enumerate(worths.tolist()):
        now = start + index / size * 30 * DAY_SECONDS
        ledger.pace = limit.pace(now)
        price, money_price = ledger.prices()
        ledger.earn(1, [worth], [cost])
        if worth >= price + money_price * cost and limit.left >= cost and ledger.reserve(cost):
            escalated[index] = True
            limit.spent += cost
    by_tenth = escalated.reshape(10, -1).sum(axis=1) * cost / limit.amount
    assert by_tenth[0] < 0.4
    assert by_tenth.min() > 0.04
    assert 0.95 < by_tenth.sum() <= 1
    assert are_tied or worths[escalated].mean() > 0.9
