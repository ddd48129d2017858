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
    """It is never passed, so long as no call costs more than the worst case that it reserved.

    A call counts in the period in which it is settled. Its reservation is held until then.
    """

    amount: Money
    period: Period
    spent: Money = 0.0
    reserved: Money = 0.0
    ends_at: float = 0.0
    """Of the period that `spent` is for. A clock that steps back does not reopen an earlier one."""

    def left(self, now: float) -> float:
        self._turn(now)
        return max(self.amount - self.spent - self.reserved, 0.0)

    def reserve(self, worst_case: float, now: float) -> bool:
        if worst_case > self.left(now):
            return False
        self.reserved += worst_case
        return True

    def settle(self, worst_case: float, cost: float, now: float) -> None:
        """Release a reservation. A call that did no work costs 0."""
        self._turn(now)
        self.reserved = max(self.reserved - worst_case, 0.0)
        self.spent += cost

    def pace(self, now: float, spent_today: float | None = None) -> float:
        """The share of its usual outlay that a ledger should aim at: 1 unless ahead of time.

        Each day may have an even share of what is left, so one dear day does not stop the next.
        """
        time_left = 1 - self._elapsed(now)
        money_left = max(1 - self.spent / self.amount, 0.0) if self.amount else 0.0
        pace = min(money_left / time_left, 1.0) ** STIFFNESS
        if pace == 1 or spent_today is None or self.period == "day":
            return pace
        num_days = max(math.ceil((self.ends_at - now) / DAY_SECONDS), 1)
        share = max(self.amount - self.spent + spent_today, 0.0) / num_days
        today = Limit(share, "day", spent_today, ends_at=period_bounds("day", now)[1])
        return max(pace, today.pace(now))

    def forecast(self, now: float) -> float:
        """What the period will have cost if it goes on as it began."""
        elapsed = self._elapsed(now)
        return min(self.spent / elapsed, max(self.amount, self.spent)) if elapsed else self.spent

    def _elapsed(self, now: float) -> float:
        self._turn(now)
        start, end = period_bounds(self.period, self.ends_at - 1)
        return max(now - start, 0.0) / (end - start)

    def _turn(self, now: float) -> None:
        if now >= self.ends_at:
            self.spent = 0.0
            _, self.ends_at = period_bounds(self.period, now)
