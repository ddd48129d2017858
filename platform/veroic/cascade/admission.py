"""Whether the enhanced engine can take a call now, and how much is being asked of it."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from veroic.cascade.demand import Demand
from veroic.config import BreakerSettings
from veroic.control.reasons import Reason
from veroic.coordinator.health import ModelWatch, failure_kind
from veroic.engines.protocol import EngineError

POOL_COLD = "pool_cold"
MAX_RETRY_AFTER_SECONDS = 60
MAX_BREAKERS = 4096
GRAVE_FAILURES = 5
"""A stall or an empty account counts as this many, which opens a breaker of the default size."""

_ALL = ()
Scope = tuple[Hashable, ...]
"""Whose calls a breaker stops: `()` for all, `(tenant,)`, or `(tenant, kind of request)`."""


@dataclass(slots=True)
class _Breaker:
    """Opens after a run of failures. After each rest, one call finds out whether they go on."""

    num_failures: int = 0
    rest_until: float = 0


class Admission:
    """One replica's view: its share of the pool's capacity, circuit breakers, and the demand.

    A failure counts against the narrowest scope that can be its cause. A refusal, such as a 400,
    is about that kind of request, so the other kinds keep their credits. A failure such as a
    moderated server's 403 is about the tenant. An outage or a rate limit is about all.
    """

    def __init__(
        self, breaker: BreakerSettings, capacity: Callable[[], float], watch: ModelWatch
    ) -> None:
        self._settings = breaker
        self._breakers: dict[Scope, _Breaker] = {}
        self._num_refusals: dict[str, int] = {}
        self._capacity = capacity
        self._watch = watch
        self._was_stalling = False
        self.num_slots_taken = 0
        """By leases."""
        self.demand = Demand(time.monotonic())

    def obstacle(self, tenant: str) -> Reason | None:
        """The reason for which no call of this tenant would be made."""
        capacity = self._capacity()
        if not capacity:
            return Reason.ENHANCED_COLD
        if self.num_slots_taken >= capacity:
            return Reason.ENHANCED_FULL
        if self._watch.is_stalling != self._was_stalling:
            self._was_stalling = self._watch.is_stalling
            self._breakers.pop(_ALL, None)
            if self._was_stalling:
                self._count_failure(_ALL, at_least=GRAVE_FAILURES)
        return Reason.ENHANCED_DOWN if self._is_open(_ALL) or self._is_open((tenant,)) else None

    @property
    def is_stalled(self) -> bool:
        """Whether a call that is let through now only finds out if a stall has ended."""
        return self._watch.is_stalling and self._settings.max_failures <= GRAVE_FAILURES

    def refuses(self, tenant: str, kind: Callable[[], Hashable]) -> bool:
        """Whether the model is resting from this kind of request."""
        return bool(self._breakers) and self._is_open((tenant, kind()))

    def count_start(self, tenant: str, kind: Hashable) -> None:
        """A call that an open breaker let through after its rest begins the next one."""
        self.demand.count_call()
        for scope in (_ALL, (tenant,), (tenant, kind)):
            if breaker := self._breakers.get(scope):
                self._rest(breaker)

    def count_result(
        self, tenant: str, kind: Hashable, seconds: float, error: EngineError | None
    ) -> None:
        if error is None:
            for scope in (_ALL, (tenant,), (tenant, kind)):
                self._breakers.pop(scope, None)
            self._num_refusals.pop(tenant, None)
            self.demand.count_duration(seconds)
            return
        match failure_kind(error):
            case "refusing":
                # Once the model has refused a run of calls, one refusal is enough for a new kind.
                self._num_refusals[tenant] = run = self._num_refusals.get(tenant, 0) + 1
                self._count_failure((tenant, kind), at_least=run)
            case "out_of_quota":
                self._count_failure(_ALL, at_least=GRAVE_FAILURES)
            case "rate_limited":
                self._count_failure(_ALL, seconds=min(error.retry_after, MAX_RETRY_AFTER_SECONDS))
            case "down" if error.code != POOL_COLD:
                self._count_failure(_ALL)
            case "failing" | "stalling":
                self._count_failure((tenant,))

    def _is_open(self, scope: Scope) -> bool:
        breaker = self._breakers.get(scope)
        return (
            breaker is not None
            and breaker.num_failures >= self._settings.max_failures
            and time.monotonic() < breaker.rest_until
        )

    def _count_failure(self, scope: Scope, *, at_least: int = 0, seconds: float = 0) -> None:
        breaker = self._breakers[scope] = self._breakers.pop(scope, _Breaker())
        breaker.num_failures = max(breaker.num_failures + 1, at_least)
        self._rest(breaker, seconds)
        if len(self._breakers) > MAX_BREAKERS:
            del self._breakers[next(iter(self._breakers))]

    def _rest(self, breaker: _Breaker, seconds: float = 0) -> None:
        until = time.monotonic() + max(self._settings.rest_seconds, seconds)
        breaker.rest_until = max(breaker.rest_until, until)
