"""The price of money: the dual variable of `spend`, kept online.

Recent requests are ranked by their worth, less the price of a call, for their cost. The price is
the rank at which they would have used up the money: what they earned, corrected by how far the
balance stands from a small reserve. It is 0 where the money outlasts the requests worth buying.
"""

import math
from array import array
from bisect import bisect_left, bisect_right

import numpy as np

from veroic.control.purse import REPAID_SHARE, Purse

WINDOW_CALLS = 150
"""The window holds as many requests as earn this many average calls."""
MIN_WINDOW, MAX_WINDOW = 300, 20_000
MIN_REQUESTS = 10
"""Fewer say nothing of a price, so a new ledger's first credits go by the price of a call."""
NUM_RANKINGS = 24
"""How often the window is ranked anew while it turns over once."""
GAIN = 1.5
"""A surplus or a shortfall is evened out this many times over in one window."""
RESERVE_CALLS = 2.0
"""The balance aimed at, in calls of the size that the money goes to."""
MEAN_SHARE = 0.6
"""That size counts as at least this part of the average, so a surveyed call can be paid."""
STALE_CALLS = 20.0
"""A balance of this many such calls, or a full one, shows that the window has gone stale."""
SHORT_SHARE = 1 / 24
"""The window then loses its oldest quarter at each ranking, down to this share of its size."""
NUM_OUTLIERS = 2
"""The dearest requests count as no dearer than the next, since their like may never return."""
_HAIR = 1e-9
_OUT_OF_REACH = 1e3
_GOLDEN = (math.sqrt(5) - 1) / 2


class MoneyPriceRule:
    def __init__(self, spend: float) -> None:
        self._requests = array("d")
        """Each one's worth, cost and bill. The window is the last `_num_requests`."""
        self._num_requests = 0
        self.set_spend(spend)
        self._num_seen = 0
        self._paid = 0.0
        """For signals, over about one window."""
        self._ranks: list[float] = []
        """Minus each candidate's worth for its cost, so that the best comes first."""
        self._outlays: list[float] = [0.0]
        """The cost of the candidates before each."""
        self._earned = self._usual_cost = 0.0

    def set_spend(self, spend: float) -> None:
        self._spend = spend
        self._size = round(min(max(WINDOW_CALLS / (spend or 1.0), MIN_WINDOW), MAX_WINDOW))
        self._num_requests = min(self._num_requests, self._size)
        self._ranked_at: int | None = None

    def observe(self, worth: float, cost: float, bill: float) -> None:
        if self._num_requests < self._size:
            self._num_requests += 1
        else:
            self._paid *= 1 - 1 / self._size
        self._requests.extend((worth, cost, bill))
        if len(self._requests) > 6 * self._size:
            del self._requests[: -3 * self._size]
        self._num_seen += 1

    def observe_paid(self, cost: float) -> None:
        self._paid += cost

    def price(self, call_price: float, purse: Purse, burst: float, pace: float) -> float:
        """A `limit` allows `pace` of what would otherwise be spent."""
        if not self._requests or (pace >= 1 and not self._spend):
            return 0.0  # With nothing to earn, what was saved goes by the price of a call.
        if pace >= 1 and self._num_seen < min(burst, MIN_REQUESTS):
            return 0.0
        if (
            self._ranked_at is None
            or self._num_seen - self._ranked_at > self._num_requests // NUM_RANKINGS
        ):
            is_piling = purse.is_full(burst) or purse.balance > STALE_CALLS * self._usual_cost > 0
            if is_piling and pace >= 1:
                self._forget()
            self._rank(call_price)
        ranks, outlays = self._ranks, self._outlays
        reserve = RESERVE_CALLS * self._usual_cost * (1 - self._spend)
        earned = self._earned * (1 - REPAID_SHARE if purse.deferred else 1.0)
        money = earned - self._paid + GAIN * (purse.balance - reserve)
        money = max(min(money, outlays[-1]), 0.0) * pace
        if money >= outlays[-1] * (1 - _HAIR):
            return 0.0
        rank = ranks[bisect_right(outlays, money) - 1]
        if pace < 1:
            # No balance stops requests that tie at the price, so they take turns.
            start, end = outlays[bisect_left(ranks, rank)], outlays[bisect_right(ranks, rank)]
            if self._num_seen * _GOLDEN % 1 * (end - start) >= money - start:
                return -rank * (1 + _HAIR if start else _OUT_OF_REACH)
        return -rank * (1 - _HAIR)

    def _forget(self) -> None:
        size = self._num_requests
        if size > self._size * SHORT_SHARE:
            self._num_requests -= size // 4
            self._paid *= self._num_requests / size

    def _rank(self, call_price: float) -> None:
        self._ranked_at = self._num_seen
        worths, costs, bills = np.array(self._requests[-3 * self._num_requests :]).reshape(-1, 3).T
        weights = _without_outliers(costs)
        self._earned = self._spend * float(_without_outliers(bills).sum())
        mean_cost = float(weights.mean())
        is_candidate = (worths > call_price) & (weights > 0)
        ranks = (call_price - worths[is_candidate]) / costs[is_candidate]
        order = np.argsort(ranks)
        weights = weights[is_candidate][order]
        outlays = np.concatenate([[0.0], weights.cumsum()])
        self._ranks, self._outlays = ranks[order].tolist(), outlays.tolist()
        bought = weights[: np.searchsorted(outlays, self._earned, side="right")]
        call_cost = float(bought.dot(bought) / bought.sum()) if len(bought) else 0.0
        self._usual_cost = max(call_cost, MEAN_SHARE * mean_cost)


def _without_outliers(amounts: np.ndarray) -> np.ndarray:
    clipped: np.ndarray = np.minimum(amounts, np.sort(amounts)[-NUM_OUTLIERS - 1 :][0])
    return clipped
