"""One tenant's `budget` and `spend`, and the prices that steer them to the best requests."""

import math
from collections.abc import Sequence
from itertools import repeat, zip_longest
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from veroic.control.allowance import Allowance
from veroic.control.money_price import MoneyPriceRule
from veroic.control.price import MAX_WINDOW, PriceRule, Pricing
from veroic.control.purse import Money, Purse
from veroic.control.reasons import Reason
from veroic.control.tariff import LARGE, ORDINARY_CALL, Tariff
from veroic.errors import VeroicError
from veroic.text.chat import Json

__all__ = ["ONE_CREDIT", "Allowance", "Ledger", "resolve_caps"]

ONE_CREDIT = 1 - 1e-6
"""For comparing a sum of floats, which may fall just short of 1."""
FULL_CREDITS = 10.0
"""A balance that counts as full for the price, however much more `burst` lets it save."""
UNMET_CREDITS = 8.0
"""Unmet demand is forgotten, by a factor of e, in the time it takes to earn this many credits."""
DEFAULT_BUDGET = 0.05

Share = Annotated[float, Meta(ge=0, le=1)]


def resolve_caps(budget: float | None, spend: float | None) -> tuple[float, float]:
    """`budget` and `spend`, with the default of each that is not given."""
    if budget is None:
        budget = DEFAULT_BUDGET if spend is None else 1.0
    return budget, min(2 * budget, 1.0) if spend is None else spend


class _State(Struct):
    version: Literal[1]
    budget: Share
    burst: Annotated[float, Meta(ge=0, lt=1e15)]
    credits: Annotated[float, Meta(ge=0)]
    pricing: Pricing
    spend: Share | None = None
    purse: Purse | None = None
    """Without one, each saved credit comes with its money, as a new ledger's does."""
    ordinary_cost: Money = LARGE.cost(ORDINARY_CALL)


class Ledger:
    """Any N consecutive requests hold at most `budget * N + burst` reservations.

    All calls together cost at most `spend` times the all-large bill, plus `ORDINARY_CALL` for each
    starting credit, plus what the calls in flight and one earlier call cost over their estimates.
    """

    def __init__(
        self,
        pricing: Pricing,
        *,
        budget: float,
        burst: float,
        credits: float,
        spend: float | None = None,
        tariff: Tariff = LARGE,
    ) -> None:
        self._allowance = Allowance(budget, burst, credits)
        self._rule = PriceRule(pricing, budget)
        self._unmet = 0.0
        _, self.spend = resolve_caps(budget, spend)
        self._ordinary_cost = tariff.cost(ORDINARY_CALL)
        self._purse = Purse(put_by=self.credits * self._ordinary_cost)
        self._money_rule = MoneyPriceRule(self.spend)
        self._last_money_price = 0.0
        self.pace = 1.0
        """The least `Limit.pace` of the limits that apply. Below 1 it raises the price of money."""

    @property
    def budget(self) -> float:
        return self._allowance.rate

    @property
    def burst(self) -> float:
        return self._allowance.burst

    @property
    def credits(self) -> float:
        return self._allowance.credits

    @property
    def money(self) -> float:
        """The most that one call could reserve, before its own earnings. Below 0, a debt."""
        return self._purse.balance + self._purse.put_by

    @property
    def price(self) -> float:
        """Of a call. A request is a candidate where `worth >= price + money_price * cost`."""
        full = min(max(self.burst, 1.0), FULL_CREDITS)
        return self._rule.price((min(self.credits, full) - self._unmet) / full)

    @property
    def money_price(self) -> float:
        return self.prices()[1]

    def prices(self) -> tuple[float, float]:
        """Of a call and of money."""
        price = self.price
        self._last_money_price = self._money_rule.price(price, self._purse, self.burst, self.pace)
        return price, self._last_money_price

    def earn(
        self,
        num_requests: int,
        worths: Sequence[float] = (),
        costs: Sequence[float] = (),
        bill: float | None = None,
    ) -> None:
        """Count decided requests. Those with no worth, such as declined ones, are no demand.

        `bill` is what they add to the all-large bill. By default it is the sum of their `costs`.
        """
        self._allowance.earn(num_requests)
        if num_requests > len(worths):
            self._rule.observe(repeat(0.0, min(num_requests - len(worths), MAX_WINDOW)))
        if costs:
            total = sum(costs)
            if bill is None or self.spend == 1:  # No choice of requests can pass the whole bill.
                bill = total
            for worth, cost in zip_longest(worths, costs, fillvalue=0.0):
                self._money_rule.observe(worth, cost, cost and cost * bill / total)
            self._purse.meet(max(costs), self.burst)
            self._purse.earn(self.spend * bill, self.burst)
            if money_price := self._last_money_price:
                # Credits go to what is left of a worth once its money is paid for.
                worths = [w - money_price * cost for w, cost in zip(worths, costs, strict=False)]
        self._rule.observe(worths)
        if self._unmet:
            self._unmet *= math.exp(-num_requests * self.budget / UNMET_CREDITS)

    def is_dearer(self, max_price: float) -> bool:
        """Whether the credits at hand should wait for better drafts than this candidate.

        Requests that end together all see one old price, and would take every saved credit.
        """
        return self.credits >= ONE_CREDIT and self.price > max_price

    def reserve(self, cost: float = 0.0) -> bool:
        """Spend a credit and its estimated cost on one candidate, if there are both."""
        self._purse.meet(cost, self.burst)
        if not self.spend:  # No earnings would ever make up a call's small excess.
            self._purse.top_up(cost)
        if not (self._purse.affords(cost) and self._allowance.take()):
            return False
        self._purse.balance -= cost
        return True

    @property
    def shortage(self) -> Reason:
        """Why the reservation just made was refused."""
        return Reason.NO_CREDIT if self.credits < 1 else Reason.NO_MONEY

    def settle(self, reserved: float, cost: float) -> None:
        """The real cost replaces the estimate, both in what was paid and in the all-large bill."""
        excess = (cost - reserved) * (1 - self.spend)
        if excess > 0:
            self._purse.charge(excess, self.burst)
        else:
            self._purse.add(-excess, self.burst)

    def charge(self, cost: float) -> None:
        """Pay for a signal. The policy buys one only where it sees the money for it."""
        self._purse.charge(cost, self.burst)
        self._money_rule.observe_paid(cost)

    def refund(self, reserved: float = 0.0) -> None:
        """Return the credit and the money of a call that did no work. It still counts as demand."""
        self._allowance.give_back()
        self._purse.add(reserved, self.burst)
        self.turn_away(1)

    def turn_away(self, num_requests: int = 1) -> None:
        """Move the price as if these refused candidates had been served, at no cost."""
        self._unmet = min(self._unmet + num_requests, self.credits, FULL_CREDITS)

    def set_budget(self, budget: float, spend: float | None = None) -> None:
        self._allowance = Allowance(budget, self.burst, self.credits)
        self._rule = PriceRule(self._rule.pricing, budget, self._rule.worths)
        _, self.spend = resolve_caps(budget, spend)
        self._money_rule.set_spend(self.spend)

    def set_pricing(self, pricing: Pricing, burst: float) -> None:
        """For another bundle or burst. Credits, money and debts stay, and past worths go."""
        self._allowance = Allowance(self.budget, burst, self.credits)
        self._rule, self._unmet = PriceRule(pricing, self.budget), 0.0
        self._money_rule, self._last_money_price = MoneyPriceRule(self.spend), 0.0
        self._purse.add(0.0, burst)

    def set_tariff(self, tariff: Tariff) -> None:
        """Savings and debts keep their size in tokens."""
        before, self._ordinary_cost = self._ordinary_cost, tariff.cost(ORDINARY_CALL)
        if before != self._ordinary_cost:
            self._purse = self._purse.scaled(self._ordinary_cost / before if before else 0.0)
            self._money_rule, self._last_money_price = MoneyPriceRule(self.spend), 0.0

    def to_state(self, *, is_emptied: bool = False) -> Json:
        """An emptied state keeps the debts, and has no credit and no money."""
        state = _State(
            version=1,
            budget=self.budget,
            burst=self.burst,
            credits=0.0 if is_emptied else self.credits,
            pricing=self._rule.summary(),
            spend=self.spend,
            purse=self._purse.emptied() if is_emptied else self._purse,
            ordinary_cost=self._ordinary_cost,
        )
        document: Json = msgspec.json.decode(msgspec.json.encode(state))
        return document

    @classmethod
    def from_state(cls, state: Json) -> Self:
        try:
            saved = msgspec.convert(state, _State)
        except msgspec.ValidationError as error:
            raise VeroicError(f"the saved ledger is damaged or too new: {error}") from None
        ledger = cls(
            saved.pricing,
            budget=saved.budget,
            burst=saved.burst,
            credits=saved.credits,
            spend=saved.spend,
        )
        if saved.purse is not None:
            ledger._purse, ledger._ordinary_cost = saved.purse, saved.ordinary_cost
        return ledger
