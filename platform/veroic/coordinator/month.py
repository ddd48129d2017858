"""A tenant's money in this calendar month (UTC), and where that leads. Stored with its ledger."""

from msgspec import Struct

from veroic.control.limit import period_bounds
from veroic.coordinator.counters import Counters

SOURCES = ("default", "enhanced", "signals")
"""What money is spent on."""

MIN_FORECAST_SECONDS = 60


class Month(Struct, frozen=True):
    since: float = 0.0
    """The month's start or, with no traffic in the month before, its first request."""
    drafts: float = 0.0
    paid: float = 0.0
    """For the large model and paid signals, which a `limit` caps."""

    def at(self, now: float) -> "Month":
        start, _ = period_bounds("month", now)
        if self.since >= start:
            return self
        last_start, _ = period_bounds("month", start - 1)
        return Month(start if self.since >= last_start else now)

    def plus(self, counters: Counters, now: float) -> "Month":
        drafts, enhanced, signals = (counters.get(("money", source), 0.0) for source in SOURCES)
        if not (drafts or enhanced or signals):
            return self
        month = self.at(now)
        return Month(month.since, month.drafts + drafts, month.paid + enhanced + signals)

    def rest(self, now: float) -> "Month | None":
        """What the rest of the month costs at the rate so far. None while it is too soon to say."""
        if now - self.since < MIN_FORECAST_SECONDS:
            return None
        _, end = period_bounds("month", now)
        ratio = (end - now) / (now - self.since)
        return Month(now, self.drafts * ratio, self.paid * ratio)
