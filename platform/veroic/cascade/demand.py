"""What one replica asks of the enhanced pool, for autoscaling. The caller brings the clock.

A call that a cold or full pool turns away spends nothing, so the ledger would let the next one try
too. It is demand only as far as `budget` and `spend` could both have paid for it, so it draws on a
copy of its tenant's earnings here. Rare calls are saved up for, so a few calls' worth is carried
from one report to the next.
"""

from collections import defaultdict
from dataclasses import dataclass

SMOOTHING = 0.1
MAX_SAVED_CALLS = 4
MIN_REPORT_SECONDS = 0.1


@dataclass(slots=True)
class _Purse:
    credits: float = 0
    money: float = 0
    num_unmet: int = 0
    unmet_cost: float = 0
    usual_cost: float = 0

    def take_affordable(self) -> float:
        """How many of the calls that were turned away could have been paid for."""
        credits, money = max(self.credits, 0), max(self.money, 0)
        share = min(
            1,
            credits / self.num_unmet if self.num_unmet else 1,
            money / self.unmet_cost if self.unmet_cost else 1,
        )
        num_calls = share * self.num_unmet
        self.credits = min(credits - num_calls, MAX_SAVED_CALLS)
        self.money = min(money - share * self.unmet_cost, MAX_SAVED_CALLS * self.usual_cost)
        self.num_unmet, self.unmet_cost = 0, 0
        return num_calls


class Demand:
    def __init__(self, now: float) -> None:
        self._reported_at = now
        self._purses: defaultdict[str, _Purse] = defaultdict(_Purse)
        self._num_met = 0
        self._num_ended = 0
        self._ended_s = self._service_time_s = 0.0

    def count_earned(self, tenant: str, credits: float, money: float) -> None:
        purse = self._purses[tenant]
        purse.credits += credits
        purse.money += money

    def count_call(self) -> None:
        """By any route."""
        self._num_met += 1

    def count_spent(self, tenant: str, cost: float) -> None:
        """For a call that a credit pays for."""
        self.count_earned(tenant, -1, -cost)
        purse = self._purses[tenant]
        purse.usual_cost = _smooth(purse.usual_cost, cost)

    def count_unmet(self, tenant: str, cost: float) -> None:
        purse = self._purses[tenant]
        purse.num_unmet += 1
        purse.unmet_cost += cost
        purse.usual_cost = _smooth(purse.usual_cost, cost)

    def count_duration(self, seconds: float) -> None:
        self._num_ended += 1
        self._ended_s += seconds

    def take_stats(self, now: float) -> dict[str, float]:
        """The rates of calls since the last report, and how long one takes, once that is known."""
        num_unmet = sum(purse.take_affordable() for purse in self._purses.values())
        seconds = max(now - self._reported_at, MIN_REPORT_SECONDS)
        stats = {
            "escalations_per_s": (self._num_met + num_unmet) / seconds,
            "unmet_per_s": num_unmet / seconds,
        }
        if self._num_ended:  # They weigh alike, or a long call that ended last would stand for all.
            mean_s = self._ended_s / self._num_ended
            self._service_time_s = _smooth(self._service_time_s, mean_s, self._num_ended)
        self._reported_at, self._num_met, self._num_ended, self._ended_s = now, 0, 0, 0
        if self._service_time_s:
            stats["service_time_s"] = self._service_time_s
        return stats


def _smooth(mean: float, value: float, count: int = 1) -> float:
    return value + (1 - SMOOTHING) ** count * (mean - value) if mean else value
