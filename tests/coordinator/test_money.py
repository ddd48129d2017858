from datetime import UTC, datetime

import pytest

from veroic.control.limit import DAY_SECONDS as DAY
from veroic.coordinator import money
from veroic.coordinator.month import Month

APRIL = datetime(2027, 4, 1, tzinfo=UTC).timestamp()
A_DAY = {("money", "default"): 1.0, ("money", "enhanced"): 3.0, ("money", "signals"): 1.0}


def after(days):
    month = Month()
    for day in days:
        month = month.plus(A_DAY, APRIL + day * DAY)
    return month


def forecast(day, *tenants, gateway=None):
    return money.forecast(tenants, gateway, APRIL + day * DAY)


def test_drafts_count_against_the_saving():
    figures = money.figures(A_DAY | {("all_large",): 4.0})
    assert (figures["spent"]["total"], figures["saved"], figures["chosen_share"]) == (5, -1, None)


def test_a_gateway_that_began_in_mid_month_is_forecast_at_its_own_rate():
    month = after([20, 21])
    assert forecast(22, (month, None)) == {"spent": 10, "since": APRIL + 20 * DAY, "forecast": 50}


def test_the_first_seconds_give_no_forecast():
    assert forecast(20.0001, (after([20]), None))["forecast"] is None
    assert forecast(20, (Month(), None))["forecast"] is None


def test_a_new_month_starts_from_nothing_on_its_first_day():
    assert forecast(1, (after([-3, -2]), None))["spent"] == 0
    assert forecast(3, (after([-3, 2]), None)) == {"spent": 5, "since": APRIL, "forecast": 50}


@pytest.mark.parametrize(
    ("limit", "paid"),
    [
        ({"amount": 50, "used": 40, "ends": APRIL + 30 * DAY}, 10),
        ({"amount": 2, "used": 1, "ends": APRIL + 11 * DAY}, 1 + 19 * 2),
        ({"amount": 500, "used": 40, "ends": APRIL + 30 * DAY}, 80),
    ],
)
def test_a_limit_bounds_the_forecast_but_for_the_drafts(limit, paid):
    month = after(range(10))
    assert forecast(10, (month, limit))["forecast"] == 50 + 20 + paid
    assert forecast(10, (month, None), gateway=limit)["forecast"] == 50 + 20 + paid
    assert forecast(10, (month, limit), (month, None))["forecast"] == 50 + 20 + paid + 150
