"""One tenant's hard cap, and the price that steers its credits to the best requests."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from veroic.control.allowance import Allowance
from veroic.control.price import MAX_WINDOW, PriceRule, Pricing
from veroic.errors import VeroicError
from veroic.text.chat import Json

__all__ = ["ONE_CREDIT", "Allowance", "Ledger"]

ONE_CREDIT = 1 - 1e-6
"""For comparing a sum of floats, which may fall just short of 1."""
FULL_CREDITS = 10.0
"""A balance that counts as full for the price, however much more `burst` lets it save."""
UNMET_CREDITS = 8.0
"""Unmet demand is forgotten, by a factor of e, in the time it takes to earn this many credits."""


class _State(Struct):
    version: Literal[1]
    budget: Annotated[float, Meta(ge=0, le=1)]
    burst: Annotated[float, Meta(ge=0, lt=1e15)]
    credits: Annotated[float, Meta(ge=0)]
    pricing: Pricing


class Ledger:
    """Any N consecutive requests hold at most `budget * N + burst` reservations."""

    def __init__(self, pricing: Pricing, *, budget: float, burst: float, credits: float) -> None:
        self._allowance = Allowance(budget, burst, credits)
        self._rule = PriceRule(pricing, budget)
        self._unmet = 0.0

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
    def price(self) -> float:
        """The least worth that makes a request a candidate."""
        full = min(max(self.burst, 1.0), FULL_CREDITS)
        return self._rule.price((min(self.credits, full) - self._unmet) / full)

    def earn(self, num_requests: int, worths: Sequence[float] = ()) -> None:
        """Count decided requests. Those with no worth, such as declined ones, are no demand."""
        self._allowance.earn(num_requests)
        if num_requests > len(worths):
            self._rule.observe(repeat(0.0, min(num_requests - len(worths), MAX_WINDOW)))
        self._rule.observe(worths)
        if self._unmet:
            self._unmet *= math.exp(-num_requests * self.budget / UNMET_CREDITS)

    def reserve(self) -> bool:
        """Spend a credit on one candidate, if there is one."""
        return self._allowance.take()

    def refund(self) -> None:
        """Return the credit of a call that did no work. It still counts as demand."""
        self._allowance.give_back()
        self.turn_away(1)

    def turn_away(self, num_requests: int = 1) -> None:
        """Move the price as if these refused candidates had been served, at no cost."""
        self._unmet = min(self._unmet + num_requests, self.credits, FULL_CREDITS)

    def set_budget(self, budget: float) -> None:
        self._allowance = Allowance(budget, self.burst, self.credits)
        self._rule = PriceRule(self._rule.pricing, budget, self._rule.worths)

    def to_state(self) -> Json:
        state = _State(1, self.budget, self.burst, self.credits, self._rule.summary())
        document: Json = msgspec.json.decode(msgspec.json.encode(state))
        return document

    @classmethod
    def from_state(cls, state: Json) -> Self:
        try:
            saved = msgspec.convert(state, _State)
        except msgspec.ValidationError as error:
            raise VeroicError(f"the saved ledger is damaged or too new: {error}") from None
        return cls(saved.pricing, budget=saved.budget, burst=saved.burst, credits=saved.credits)
