"""The money side of a ledger: what `spend` has earned and not yet paid out."""

from typing import Annotated

from msgspec import Meta, Struct

Money = Annotated[float, Meta(ge=0, lt=1e30)]

MIN_SAVED_CALLS = 2.0
REPAID_SHARE = 0.75
"""The part of all earnings that goes to a deferred debt."""
ROUNDING = 1e-9


class Purse(Struct):
    """No money is spent that was not given at the start or earned, but for a call's excess.

    At hand is at most the cost of `burst` of the largest request so far. What is earned beyond
    that is put by, and comes back when a larger request arrives. So a stretch of small requests
    cannot spend a long past's savings, and a large request can.
    """

    balance: Annotated[float, Meta(gt=-1e30, lt=1e30)] = 0.0
    """At hand. Below 0, it is a debt that stops all spending."""
    put_by: Money = 0.0
    deferred: Money = 0.0
    """The excess of one huge call. It is repaid by instalments, so that the rest do not starve."""
    largest: Money = 0.0

    def meet(self, cost: float, burst: float) -> None:
        """Make room for a request of this estimated cost."""
        if cost > self.largest:
            released = min(self.put_by, (cost - self.largest) * max(burst, MIN_SAVED_CALLS))
            self.largest = cost
            self.put_by -= released
            self.add(released, burst)

    def earn(self, money: float, burst: float) -> None:
        repaid = min(self.deferred, money * REPAID_SHARE)
        self.deferred -= repaid
        self.add(money - repaid, burst)

    def add(self, money: float, burst: float) -> None:
        self.balance += money
        if (overflow := self.balance - self._ceiling(burst)) > 0:
            repaid = min(self.deferred, overflow)
            self.deferred -= repaid
            self.balance -= overflow
            self.put_by += overflow - repaid

    def is_full(self, burst: float) -> bool:
        return self.balance >= self._ceiling(burst) * (1 - ROUNDING)

    def affords(self, cost: float) -> bool:
        return self.balance >= cost * (1 - ROUNDING)

    def top_up(self, balance: float) -> None:
        """Bring what is at hand up to this, as far as what is put by allows."""
        drawn = min(self.put_by, max(balance - self.balance, 0.0))
        self.put_by -= drawn
        self.balance += drawn

    def charge(self, excess: float, burst: float) -> None:
        """Pay what no reservation covered."""
        self.balance -= excess
        self.top_up(0.0)
        if not self.deferred and min(excess, -self.balance) > self._ceiling(burst) > 0:
            self.deferred = min(excess, -self.balance)
            self.balance += self.deferred

    def scaled(self, factor: float) -> "Purse":
        amounts = (self.balance, self.put_by, self.deferred, self.largest)
        return Purse(*(amount * factor for amount in amounts))

    def emptied(self) -> "Purse":
        """With its debts and none of its money."""
        return Purse(min(self.balance, 0.0), 0.0, self.deferred, self.largest)

    def _ceiling(self, burst: float) -> float:
        return self.largest * max(burst, MIN_SAVED_CALLS)
