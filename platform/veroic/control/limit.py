"""`limit`: money for a calendar day or month (UTC). The caller gives the time, in Unix seconds."""

import calendar
import math
import time
from typing import Literal

from msgspec import Struct

from veroic.control.purse import Money

Period = Literal["day", "month"]

DAY_SECONDS = 86_400
STIFFNESS = 8
"""With a tenth less money left than time, the pace is 0.43. With a quarter less, 0.1."""


def period_bounds(period: Period, now: float) -> tuple[float, float]:
    """The start and the end of the day or month that holds `now`."""
    today = now // DAY_SECONDS * DAY_SECONDS
    if period == "day":
        return today, today + DAY_SECONDS
    date = time.gmtime(now)
    start = today - (date.tm_mday - 1) * DAY_SECONDS
    return start, start + calendar.monthrange(date.tm_year, date.tm_mon)[1] * DAY_SECONDS


class Limit(Struct):
    """How one limit stands at a moment. `coordinator/spending.py` keeps the books."""

    amount: Money
    period: Period
    spent: Money
    reserved: Money
    """The worst cases of open calls."""
    ends_at: float
    """Of the period."""

    @property
    def left(self) -> float:
        return max(self.amount - self.spent - self.reserved, 0.0)

    def pace(self, now: float, spent_today: float | None = None) -> float:
        """The share of its usual outlay that a ledger should aim at: 1 unless ahead of time.

        Each day may have an even share of what is left, so one dear day does not stop the next.
        """
        start, end = period_bounds(self.period, now)
        time_left = 1 - (now - start) / (end - start)
        money_left = max(1 - self.spent / self.amount, 0.0) if self.amount else 0.0
        pace = min(money_left / time_left, 1.0) ** STIFFNESS
        if pace == 1 or spent_today is None or self.period == "day":
            return pace
        num_days = max(math.ceil((self.ends_at - now) / DAY_SECONDS), 1)
        share = max(self.amount - self.spent + spent_today, 0.0) / num_days
        today = Limit(share, "day", spent_today, 0.0, period_bounds("day", now)[1])
        return max(pace, today.pace(now))
