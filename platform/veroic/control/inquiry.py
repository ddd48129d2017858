"""Paid signals, one purchase at a time: what each says, and what the next one is worth.

A request is one of four `CASES`, and the free signals give each a chance. A purchase returns a
score, which falls in one of a few levels. In each case the levels follow a Pólya urn, so samples
that repeat each other say less and less. Bayes' rule then gives the belief after any purchases,
and the same urns foretell the next one. As both come from one model, a purchase is never expected
to move the belief one way. It has value only where it could change the route.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import mul
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from veroic.control.logistic import MAX_LOG_ODDS, sigmoid
from veroic.control.network import Layer
from veroic.control.observation import Evidence
from veroic.signals.types import PAID_SIGNALS, Purchases

CASES = ("rescued", "both wrong", "spoiled", "both right")
MAX_PURCHASES = 6
"""Of one signal. The client waits for each in turn."""
MAX_LEVELS = 4
MAX_LOOKAHEAD = 4


class Source(Struct, frozen=True):
    """One paid signal."""

    name: str
    max_count: Annotated[int, Meta(ge=1, le=MAX_PURCHASES)]
    cuts: Annotated[tuple[float, ...], Meta(min_length=1, max_length=MAX_LEVELS - 1)]
    """The scores at which the next level begins."""
    urns: Layer
    """From the free log-odds to the log of each urn's weights, levels by cases. So what the free
    signals foretold of a score is not counted twice."""

    def __post_init__(self) -> None:
        if self.name not in PAID_SIGNALS:
            raise ValueError(f"paid signals must be among {PAID_SIGNALS}")
        if self.urns.weights.shape != (1, (len(self.cuts) + 1) * len(CASES)):
            raise ValueError(f"the urns of {self.name} do not fit its levels")

    def urn(self, free: Evidence) -> "Urn":
        logs = self.urns(np.array([free.log_odds])).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        weights = np.exp(logs).reshape(-1, len(CASES))
        counts = [0] * len(weights)
        return Urn(weights.tolist(), weights.sum(axis=0).tolist(), counts, self.max_count)

    def level(self, score: float) -> int:
        return bisect_right(self.cuts, score)


@dataclass(slots=True)
class Urn:
    """One request's draws from one source."""

    weights: list[list[float]]
    totals: list[float]
    counts: list[int]
    max_count: int

    def chances(self, level: int) -> list[float]:
        """That the next draw has this level, in each case."""
        count, num_drawn = self.counts[level], sum(self.counts)
        pairs = zip(self.weights[level], self.totals, strict=True)
        return [(weight + count) / (total + num_drawn) for weight, total in pairs]

    @property
    def is_spent(self) -> bool:
        return sum(self.counts) >= self.max_count


class Inquiry(Struct, frozen=True):
    sources: Annotated[tuple[Source, ...], Meta(min_length=1, max_length=len(PAID_SIGNALS))]
    lookahead: Annotated[int, Meta(ge=1, le=MAX_LOOKAHEAD)]
    """How many purchases ahead it plans. One alone may be unable to change the route."""

    def update(self, free: Evidence, bought: Purchases) -> Evidence:
        """The evidence of the free signals and these purchases together."""
        odds = [free.rescue, 1 - free.rescue, free.spoil, 1 - free.spoil]
        for source in self.sources:
            urn = source.urn(free)
            for level in map(source.level, bought.get(source.name, ())[: source.max_count]):
                odds = list(map(mul, odds, urn.chances(level)))
                urn.counts[level] += 1
        rescued, both_wrong, spoiled, both_right = odds
        return replace(
            free,
            log_odds=free.log_odds + math.log((rescued + both_wrong) / (spoiled + both_right)),
            rescue=sigmoid(math.log(rescued / both_wrong)),
            spoil=sigmoid(math.log(spoiled / both_right)),
            bought=bought,
            free=free,
        )

    def values(
        self, evidence: Evidence, risk: float, price: float, charges: Mapping[str, float]
    ) -> dict[str, float]:
        """What buying each signal next is expected to add, less its charge, over deciding now.

        `price` is that of escalating, and `charges` are of one purchase each, all in accuracy.
        """
        offers = {}
        for source in self.sources:
            if source.name in charges:
                urn = source.urn(evidence.free or evidence)
                for score in evidence.bought.get(source.name, ()):
                    urn.counts[source.level(score)] += 1
                offers[source.name] = urn, charges[source.name]
        rescue, spoil = evidence.rescue, evidence.spoil
        cases = [risk * rescue, risk * (1 - rescue), (1 - risk) * spoil, (1 - risk) * (1 - spoil)]
        plan = _Plan(list(offers.values()), price)
        now = plan.best(cases, 0)
        return {
            name: plan.buying(urn, charge, cases, self.lookahead) - now
            for name, (urn, charge) in offers.items()
            if not urn.is_spent
        }


@dataclass(slots=True)
class _Plan:
    """Backward induction. `cases` are joint chances with the draws so far, so values just add."""

    offers: Sequence[tuple[Urn, float]]
    price: float

    def best(self, cases: Sequence[float], depth: int) -> float:
        rescued, _, spoiled, _ = cases
        value = max(0.0, rescued - spoiled - self.price * sum(cases))
        for urn, charge in self.offers if depth else ():
            if not urn.is_spent:
                value = max(value, self.buying(urn, charge, cases, depth))
        return value

    def buying(self, urn: Urn, charge: float, cases: Sequence[float], depth: int) -> float:
        value = -charge * sum(cases)
        for level in range(len(urn.counts)):
            joint = list(map(mul, cases, urn.chances(level)))
            urn.counts[level] += 1
            value += self.best(joint, depth - 1)
            urn.counts[level] -= 1
        return value
