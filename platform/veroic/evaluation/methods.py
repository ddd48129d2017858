"""Ways to choose the rows that escalate. All but `Always` run online, under the same hard cap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from veroic.control.allowance import Allowance
from veroic.control.ledger import Ledger
from veroic.control.price import Pricing
from veroic.control.replay import Metered, Observed, Replay
from veroic.control.tariff import LARGE, SIZE_RATIO
from veroic.evaluation.intervals import Floats
from veroic.evaluation.tokens import as_array
from veroic.evaluation.traffic import Indices, group_by

Flags = NDArray[np.bool_]

NO_FLOOR = 1e-9
"""A baseline's least price, so that it may spend its whole budget."""


@dataclass(slots=True, frozen=True)
class Money:
    """It binds the methods that know their rows' tokens."""

    spend: float | None = None
    """By default, twice the budget."""
    cost_ratio: float = SIZE_RATIO

    def replay(self, pricing: Pricing, budget: float, burst: float) -> Replay:
        ledger = Ledger(pricing, budget=budget, spend=self.spend, burst=burst, credits=0)
        return Replay(ledger, small=LARGE.scaled(1 / self.cost_ratio))


DEFAULT_MONEY = Money()


@dataclass(slots=True, frozen=True)
class Play:
    """One pass, with one entry a step. A method that keeps no score or risk has none."""

    escalated: Flags
    worth: Floats | None = None
    risk: Floats | None = None
    bought: Flags | None = None
    paid_tokens: Floats | None = None
    """Steps by prompt and answer."""


class Method(Protocol):
    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
        """Decide the rows in this order, starting with no credit and no memory."""


@dataclass(slots=True, frozen=True)
class Always:
    """One model for everything: the two ends of the scale, outside the cap."""

    escalates: bool

    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
        return Play(np.full(len(order), self.escalates))


@dataclass(slots=True, frozen=True)
class ByRule:
    """Escalates the steps that a rule asks for, while there is credit."""

    asks: Callable[[Indices, float], Flags]

    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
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

    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
        scores = self.scores[order]
        pricing = Pricing.from_worths(scores, min_gain=NO_FLOOR)
        replay = money.replay(pricing, budget, burst)
        escalated = np.array([replay.offer(score) for score in scores.tolist()])
        return Play(escalated, scores, scores if self.is_risk else None)


@dataclass(slots=True, frozen=True)
class ByScoreAndCost:
    """Escalates the best rows that `spend` pays for, against the served price of money."""

    scores: Floats
    tokens: Sequence[Metered]
    ignores_cost: bool
    """Whether it ranks by the score alone, and not by the score for the cost."""

    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
        replay = money.replay(Pricing.from_worths([0.0], min_gain=0.0), budget, burst)
        escalated = []
        for row, score in zip(order.tolist(), self.scores[order].tolist(), strict=True):
            tokens = self.tokens[row]
            worth = score * replay.cost(tokens) if self.ignores_cost else score
            escalated.append(replay.offer(worth, tokens))
        return Play(np.array(escalated))


@dataclass(slots=True, frozen=True)
class Served:
    """The served controller. Each row has its own fold's decider; all share one ledger."""

    rows: Sequence[Observed]
    pricing: Pricing

    @classmethod
    def of(cls, rows: Sequence[Observed]) -> Self:
        return cls(rows, rows[0].decider.pricing)

    def play(
        self, order: Indices, budget: float, burst: float, money: Money = DEFAULT_MONEY
    ) -> Play:
        replay = money.replay(self.pricing, budget, burst)
        rows = [self.rows[row] for row in order.tolist()]
        outcomes = [replay.step(row) for row in rows]
        bought = np.array([bool(outcome.bought) for outcome in outcomes])
        paid_tokens = np.zeros((len(rows), 2))
        for step in np.flatnonzero(bought):
            paid_tokens[step] = as_array(outcomes[step].paid.values()).sum(axis=0)
        return Play(
            escalated=np.array([outcome.escalated for outcome in outcomes]),
            worth=np.array([outcome.worth for outcome in outcomes]),
            risk=np.array([outcome.risk for outcome in outcomes]),
            bought=bought,
            paid_tokens=paid_tokens,
        )


@dataclass(slots=True, frozen=True)
class Passes:
    """A method's plays of whole orders, put back in the rows' own order."""

    escalated: Floats
    """The share of the orders in which each row escalated."""
    bought: Floats
    paid_tokens: Floats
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
        money: Money = DEFAULT_MONEY,
    ) -> Self:
        """Each tenant's rows are played apart, as each has its own ledger."""
        num_rows = len(tenants)
        (escalated, bought), paid_tokens = np.zeros((2, num_rows)), np.zeros((num_rows, 2))
        worths, risks = np.full((2, len(orders), num_rows), np.nan)
        for order, worth, risk in zip(orders, worths, risks, strict=True):
            for rows in group_by(tenants, order):
                play = method.play(rows, budget, burst, money)
                escalated[rows] += play.escalated
                if play.bought is not None:
                    bought[rows] += play.bought
                if play.paid_tokens is not None:
                    paid_tokens[rows] += play.paid_tokens
                if play.worth is not None:
                    worth[rows] = play.worth
                if play.risk is not None:
                    risk[rows] = play.risk
        return cls(
            escalated=escalated / len(orders),
            bought=bought / len(orders),
            paid_tokens=paid_tokens / len(orders),
            worths=[] if play.worth is None else list(worths),
            risks=[] if play.risk is None else list(risks),
        )
