"""The price of a credit: the dual variable of the budget constraint (Eq. 9), kept online.

The price that spends a share `s` of requests is the worth that a share `s` of them reach. So the
rule works on ranks among recent worths, and follows any change in their scale. The balance, which
is the running sum of the constraint's subgradient, sets the share: below the budget while credits
are scarce, above it while they pile up.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

SHARES = (0.0, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0)

STEADY_FILL = 0.25
"""The fill of the bucket at which spending equals the budget."""
STEEPNESS = 3.0
MAX_BOOST = 3.0
"""The odds of being a candidate never pass this multiple of the budget's."""
FRESH_FILL = 0.75
FRESH_BOOST = 10.0
"""But for a new ledger that is nearly full: what it earns while it waits would be clipped."""
LONG_CREDITS = 30
SHORT_CREDITS = 3
"""The two windows hold as many requests as earn this many credits."""
MIN_PERIOD = 10
"""Requests a credit, for the windows' sizes: a large budget still needs enough worths to rank."""
MAX_WINDOW = 20_000
SHORT_FILL = (0.4, 0.7)
"""Over these fills a lower price in the short window takes over: traffic has become easier."""
RESERVE_FILL = 0.7
RESERVE_PULL = 0.2
"""Below this fill the price climbs, by up to this part of the way to the candidates' mean worth.
So the last credits wait for drafts that stand far above the rest, even if all the rest tie."""


class Pricing(Struct, frozen=True):
    """What a ledger needs from a bundle."""

    curve: Annotated[tuple[float, ...], Meta(min_length=len(SHARES), max_length=len(SHARES))]
    """The price that spends each of `SHARES`. It holds until enough live worths are seen."""
    min_gain: float
    frozen: float | None = None
    """A price that never moves, as in the paper."""

    @classmethod
    def from_worths(cls, worths: Iterable[float], *, min_gain: float) -> Self:
        curve = np.quantile(np.fromiter(worths, float), 1 - np.array(SHARES))
        return cls(tuple(curve.tolist()), min_gain)

    def at(self, share: float) -> float:
        return float(np.interp(share, SHARES, self.curve))


class _Window:
    """The latest worths, in order of arrival and of size."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.arrived: deque[float] = deque()
        self._sorted: list[float] = []

    def add(self, worth: float) -> None:
        self.arrived.append(worth)
        insort(self._sorted, worth)
        if len(self.arrived) > self.size:
            del self._sorted[bisect_left(self._sorted, self.arrived.popleft())]

    def at(self, share: float) -> float:
        """The worth that the next request reaches with chance `share`."""
        worths = self._sorted
        last = len(worths) - 1
        rank = min(max((1.0 - share) * (last + 2) - 1.0, 0.0), last)
        below = int(rank)
        return worths[below] + (rank - below) * (worths[min(below + 1, last)] - worths[below])

    def mean_excess(self, price: float) -> float:
        """How far the worths that reach `price` lie above it, on average."""
        reached = self._sorted[bisect_left(self._sorted, price) :]
        return min(sum(reached) / len(reached), reached[-1]) - price if reached else 0.0


class PriceRule:
    def __init__(self, pricing: Pricing, budget: float, worths: Sequence[float] = ()) -> None:
        self.pricing = pricing
        # A budget of 0 earns nothing, but saved credits still go to the best requests.
        self._pace = budget or 0.05
        period = min(max(1 / self._pace, MIN_PERIOD), MAX_WINDOW / LONG_CREDITS)
        self._long = _Window(math.ceil(LONG_CREDITS * period))
        self._short = _Window(math.ceil(SHORT_CREDITS * period))
        self.observe(worths)

    @property
    def worths(self) -> list[float]:
        return list(self._long.arrived)

    def observe(self, worths: Iterable[float]) -> None:
        for worth in worths:
            self._long.add(worth)
            self._short.add(worth)

    def price(self, fill: float) -> float:
        """The price when the bucket is `fill` full."""
        pricing = self.pricing
        if pricing.frozen is not None:
            return pricing.frozen
        if self._pace == 1:
            return pricing.min_gain
        is_fresh = fill > FRESH_FILL and len(self._short.arrived) < self._short.size
        odds = self._pace * min(
            FRESH_BOOST if is_fresh else MAX_BOOST, math.exp(STEEPNESS * (fill - STEADY_FILL))
        )
        share = odds / (odds + 1.0 - self._pace)
        price = self._long_price(share)
        start, end = SHORT_FILL
        if fill > start and len(self._short.arrived) == self._short.size:
            # In this form the price lands exactly on a tied worth, and not a rounding above it.
            recent, patience = self._short.at(share), max(0.0, (end - fill) / (end - start))
            price = min(price, recent + patience * (price - recent))
        price = max(pricing.min_gain, price)
        if fill < RESERVE_FILL:
            scarcity = 1 - max(fill, 0.0) / RESERVE_FILL
            price += RESERVE_PULL * scarcity**3 * self._long.mean_excess(price)
        return price

    def _long_price(self, share: float) -> float:
        """The bundle's price gives way to the live one while the short window fills."""
        trust = len(self._long.arrived) / self._short.size
        if trust >= 1:
            return self._long.at(share)
        seed = self.pricing.at(share)
        return seed + trust * (self._long.at(share) - seed) if trust else seed

    def summary(self) -> Pricing:
        """The pricing from which a new rule resumes where this one stands."""
        curve = tuple(self._long_price(share) for share in SHARES)
        return Pricing(curve, self.pricing.min_gain, self.pricing.frozen)
