"""Whether the enhanced engine can take a call now, and how much is being asked of it."""

import time
from collections.abc import Callable

from veroic.engines.protocol import EngineError
from veroic.serving.config import BreakerSettings

POOL_COLD = "pool_cold"
SERVICE_TIME_SMOOTHING = 0.1


class EnhancedGate:
    """One replica's view: its share of the pool's capacity, a circuit breaker, and the demand."""

    def __init__(self, breaker: BreakerSettings, capacity: Callable[[], float]) -> None:
        self._breaker = breaker
        self._capacity = capacity
        self._num_open = 0
        self._num_failures = 0
        self._rest_until = 0.0
        self._service_time_s: float | None = None
        self._counted_at = time.monotonic()
        self._num_met = self._num_unmet = 0
        self._unspent = 0.0

    def obstacle(self) -> str | None:
        """The reason for which a call would not be made."""
        capacity = self._capacity()
        if not capacity:
            return "enhanced_cold"
        if self._num_open >= capacity:
            return "enhanced_full"
        # After the rest, one call at a time finds out whether the engine is back.
        if self._num_failures >= self._breaker.max_failures and (
            self._num_open or time.monotonic() < self._rest_until
        ):
            return "enhanced_down"
        return None

    def open(self) -> None:
        """Take a place, before reserving the credit. `close` gives it up."""
        self._num_open += 1

    def close(self) -> None:
        self._num_open -= 1

    def count_call(self) -> None:
        self._num_met += 1

    def count_result(self, seconds: float, error: EngineError | None) -> None:
        if error is None:
            self._num_failures = 0
            mean = seconds if self._service_time_s is None else self._service_time_s
            self._service_time_s = mean + SERVICE_TIME_SMOOTHING * (seconds - mean)
        elif error.status >= 500 and error.code != POOL_COLD:
            self._num_failures += 1
            self._rest_until = time.monotonic() + self._breaker.rest_seconds

    def count_unmet(self) -> None:
        self._num_unmet += 1

    def count_earned(self, credits: float) -> None:
        self._unspent += credits

    def take_stats(self) -> dict[str, float]:
        """Demand since the last call. What was turned away counts only up to the budget's rate."""
        now = time.monotonic()
        unmet = min(self._num_unmet, max(self._unspent - self._num_met, 0))
        stats = {"escalations_per_s": (self._num_met + unmet) / max(now - self._counted_at, 0.1)}
        self._counted_at, self._num_met, self._num_unmet, self._unspent = now, 0, 0, 0
        if self._service_time_s is not None:
            stats["service_time_s"] = self._service_time_s
        return stats
