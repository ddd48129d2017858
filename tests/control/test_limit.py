from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


@given(
    st.lists(
        st.tuples(st.booleans(), st.floats(0, 6), st.floats(0, 1), st.integers(0, 20_000)),
        max_size=80,
    )
)
def test_no_day_costs_more_than_the_limit(steps):
    limit, now, in_flight, by_day = Limit(10, "day"), at(2027, 1, 31), [], {}
    for is_new, worst_case, share, seconds in steps:
        now += seconds
        if is_new and limit.reserve(worst_case, now):
            in_flight.append(worst_case)
        elif in_flight:
            reserved, day = in_flight.pop(0), now // DAY_SECONDS
            limit.settle(reserved, reserved * share, now)
            by_day[day] = by_day.get(day, 0) + reserved * share
            assert by_day[day] <= 10 + 1e-9
        assert 0 <= limit.pace(now) <= 1
        limit = msgspec.json.decode(msgspec.json.encode(limit), type=Limit)


def test_a_clock_that_steps_back_brings_no_money():
    limit = Limit(10, "day")
    limit.settle(0, 10, at(2027, 1, 2))
    assert (limit.left(at(2027, 1, 1)), limit.left(at(2027, 1, 3))) == (0, 10)


@pytest.mark.parametrize("are_tied", [False, True])
def test_ten_times_the_demand_lasts_the_month(are_tied):
    rng, start, size, cost = np.random.default_rng(0), at(2027, 4, 1), 6000, 1e-3
    worths = np.full(size, 0.5) if are_tied else rng.random(size)
    pricing = Pricing.from_worths(worths, min_gain=0.01)
    ledger = Ledger(pricing, budget=1, spend=0.5, burst=10, credits=10)
    limit, escalated = Limit(0.05 * size * cost, "month"), np.zeros(size, bool)
    for index, worth in enumerate(worths.tolist()):
        now = start + index / size * 30 * DAY_SECONDS
        ledger.pace = limit.pace(now)
        price, money_price = ledger.prices()
        ledger.earn(1, [worth], [cost])
        if worth >= price + money_price * cost and limit.left(now) >= cost and ledger.reserve(cost):
            escalated[index] = limit.reserve(cost, now)
            limit.settle(cost, cost, now)
    by_tenth = escalated.reshape(10, -1).sum(axis=1) * cost / limit.amount
    assert by_tenth[0] < 0.4
    assert by_tenth.min() > 0.04
    assert 0.95 < by_tenth.sum() <= 1
    assert are_tied or worths[escalated].mean() > 0.9
