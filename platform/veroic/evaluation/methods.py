"""Ways to choose the rows that escalate. All but `Always` run online, under the same hard cap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from veroic.control.allowance import Allowance
from veroic.control.ledger import Ledger
from veroic.control.price import Pricing
from veroic.control.replay import Observed, Replay
from veroic.evaluation.intervals import Floats
from veroic.evaluation.traffic import Indices, group_by
from veroic.signals.types import PAID_SIGNALS

Flags = NDArray[np.bool_]

NO_FLOOR = 1e-9
"""A baseline's least price, so that it may spend its whole budget."""


@dataclass(slots=True, frozen=True)
class Play:
    """One pass, with one entry a step. A method that keeps no score or risk has none."""

    escalated: Flags
    worth: Floats | None = None
    risk: Floats | None = None
    bought: Flags | None = None
    """Steps by `PAID_SIGNALS`."""


class Method(Protocol):
    def play(self, order: Indices, budget: float, burst: float) -> Play:
        """Decide the rows in this order, starting with no credit and no memory."""


@dataclass(slots=True, frozen=True)
class Always:
    """One model for everything: the two ends of the scale, outside the cap."""

    escalates: bool

    def play(self, order: Indices, budget: float, burst: float) -> Play:
        return Play(np.full(len(order), self.escalates))


@dataclass(slots=True, frozen=True)
class ByRule:
    """Escalates the steps that a rule asks for, while there is credit."""

    asks: Callable[[Indices, float], Flags]

    def play(self, order: Indices, budget: float, burst: float) -> Play:
        allowance = Allowance(budget, burst)
        escalated = []
        for is_asked in self.asks(order, budget).tolist():
            allowance.earn()
            escalated.append(is_asked and allowance.take())
        return Play(np.array(escalated))


@dataclass(slots=True, frozen=True)
class ByScore:
    """Escalates the rows of highest score, against the served moving price."""

    scores: Floats
    is_risk: bool = False

    def play(self, order: Indices, budget: float, burst: float) -> Play:
        scores = self.scores[order]
        pricing = Pricing.from_worths(scores, min_gain=NO_FLOOR)
        replay = Replay(Ledger(pricing, budget=budget, burst=burst, credits=0))
        escalated = np.array([replay.offer(score) for score in scores.tolist()])
        return Play(escalated, scores, scores if self.is_risk else None)


@dataclass(slots=True, frozen=True)
class Served:
    """The served controller. Each row has its own fold's decider; all share one ledger."""

    rows: Sequence[Observed]
    pricing: Pricing

    @classmethod
    def of(cls, rows: Sequence[Observed]) -> Self:
        return cls(rows, rows[0].decider.pricing)

    def play(self, order: Indices, budget: float, burst: float) -> Play:
        replay = Replay(Ledger(self.pricing, budget=budget, burst=burst, credits=0))
        rows = [self.rows[row] for row in order.tolist()]
        outcomes = [replay.step(row) for row in rows]
        bought = np.zeros((len(rows), len(PAID_SIGNALS)), bool)
        for step in np.flatnonzero([outcome.bought for outcome in outcomes]):
            bought[step] = [name in rows[step].decider.bundle.paid_signals for name in PAID_SIGNALS]
        return Play(
            escalated=np.array([outcome.escalated for outcome in outcomes]),
            worth=np.array([outcome.worth for outcome in outcomes]),
            risk=np.array([outcome.risk for outcome in outcomes]),
            bought=bought,
        )


@dataclass(slots=True, frozen=True)
class Passes:
    """A method's plays of whole orders, put back in the rows' own order."""

    escalated: Floats
    """The share of the orders in which each row escalated."""
    bought: Floats
    worths: list[Floats]
    risks: list[Floats]

    @classmethod
    def of(
        cls,
        method: Method,
        orders: Sequence[Indices],
        tenants: Indices,
        budget: float,
        burst: float,
    ) -> Self:
        """Each tenant's rows are played apart, as each has its own ledger."""
        num_rows = len(tenants)
        escalated, bought = np.zeros(num_rows), np.zeros((num_rows, len(PAID_SIGNALS)))
        worths, risks = np.full((2, len(orders), num_rows), np.nan)
        for order, worth, risk in zip(orders, worths, risks, strict=True):
            for rows in group_by(tenants, order):
                play = method.play(rows, budget, burst)
                escalated[rows] += play.escalated
                if play.bought is not None:
                    bought[rows] += play.bought
                if play.worth is not None:
                    worth[rows] = play.worth
                if play.risk is not None:
                    risk[rows] = play.risk
        return cls(
            escalated=escalated / len(orders),
            bought=bought / len(orders),
            worths=[] if play.worth is None else list(worths),
            risks=[] if play.risk is None else list(risks),
        )
