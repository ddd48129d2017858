"""One tenant, as one Controller replica knows it."""

import time
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from veroic.control.allowance import Allowance
from veroic.control.decider import Decider, Stream
from veroic.control.estimate import CostEstimator
from veroic.control.ledger import ONE_CREDIT
from veroic.control.policy import Policy
from veroic.control.reasons import Reason
from veroic.control.tariff import LARGE, Tariff
from veroic.coordinator.counters import new_counters
from veroic.coordinator.keys import TenantSettings
from veroic.coordinator.trail import MAX_UNSENT, Record
from veroic.engines.protocol import ApiError

RATE_BURST_SECONDS = 10
MAX_OPEN_SIDE_CALLS = 128
REFUND_SHARE = 0.25
REFUND_BURST = 10
"""Refused calls get their credit back up to this share of the budget, so they are bounded too."""


class Tenant:
    policy: Policy

    def __init__(self, name: str, *, max_streams: int, tariff: Tariff = LARGE) -> None:
        self.name = name
        self.credits = self.money = 0.0
        """The last balances heard of, plus what this replica has earned since."""
        self.bids: list[tuple[float, float]] = []
        """The highest price and the cost of each reservation that awaits its answer."""
        self.price = self.money_price = self.spend = 0.0
        self.pace = 1.0
        self.estimator = CostEstimator(tariff)
        self.budget = -1.0
        self.num_open = 0
        self._num_side_calls = 0
        self.counters = new_counters()
        self.samples: list[dict[str, float]] = []
        self.trail: deque[Record] = deque(maxlen=MAX_UNSENT)
        self._max_streams = max_streams
        self._streams: OrderedDict[str | None, Stream] = OrderedDict()
        self._rate_used_until = 0.0

    def configure(self, settings: TenantSettings, budget: float, decider: Decider) -> None:
        if self.budget >= 0 and decider.bundle.id != self.policy.decider.bundle.id:
            self.estimator.forget_drift()
        if budget != self.budget or decider is not self.policy.decider:
            self.paid_allowance = decider.new_paid_allowance(budget)
        if budget != self.budget:
            self.refund_allowance = Allowance(budget * REFUND_SHARE, REFUND_BURST, REFUND_BURST)
        self.settings = settings
        self.budget = budget
        self.policy = Policy(decider)

    def unreported_copy(self) -> "Tenant":
        """For calls that must leave no trace in the tenant's figures."""
        copy = Tenant(self.name, max_streams=1, tariff=self.estimator.tariff)
        copy.configure(self.settings, self.budget, self.policy.decider)
        return copy

    @property
    def has_credit(self) -> bool:
        """Whether the next request, which earns its share first, could escalate."""
        return self.credits + self.budget >= ONE_CREDIT

    def shortage(self, cost: float, max_price: float) -> Reason | None:
        """Why the ledger would refuse a call, but for what other replicas have just earned.

        Only the bids that are as high count against it, as a lower one may be found too dear.
        """
        ahead = [other for price, other in self.bids if price >= max_price]
        if self.credits - len(ahead) < ONE_CREDIT:
            return Reason.NO_CREDIT
        # At a `spend` of 1 a request earns its whole estimate, whatever its bill.
        is_short = self.money - sum(ahead) < cost * ONE_CREDIT and self.spend < 1
        return Reason.NO_MONEY if is_short else None

    def stream(self, name: str | None) -> Stream:
        stream = self._streams.get(name)
        if stream is None:
            stream = self._streams[name] = Stream()
            if len(self._streams) > self._max_streams:
                self._streams.popitem(last=False)
        else:
            self._streams.move_to_end(name)
        return stream

    @contextmanager
    def side_call(self) -> Iterator[None]:
        """Feedback and status calls share the replica, and its coordinator, with all chats."""
        if self._num_side_calls >= MAX_OPEN_SIDE_CALLS:
            message = "this key has too many feedback and status calls open: retry shortly"
            raise ApiError(429, message, code="overloaded")
        self._num_side_calls += 1
        try:
            yield
        finally:
            self._num_side_calls -= 1

    def admit(self, num_replicas: int) -> float:
        """Count a request against this replica's share of the rate limit, or give the wait."""
        if self.settings.requests_per_minute is None:
            return 0
        now = time.monotonic()
        wait = self._rate_used_until - RATE_BURST_SECONDS - now
        if wait > 0:
            return wait
        interval = 60 * num_replicas / self.settings.requests_per_minute
        self._rate_used_until = max(self._rate_used_until, now) + interval
        return 0
