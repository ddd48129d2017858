"""A token bucket whose arithmetic is exact."""

UNIT = 720_720 * 10**6
"""Parts in a credit. A rate with six decimals, or such as 1/3, is a whole number of them."""


class Allowance:
    """Each request earns `rate` credits, and at most `burst` are saved up."""

    __slots__ = ("_limit", "_parts", "_step", "burst", "rate")

    def __init__(self, rate: float, burst: float, credits: float = 0.0) -> None:
        if not (0 <= rate <= 1 and 0 <= burst < 1e15 and credits >= 0):
            raise ValueError(
                f"need 0 <= rate <= 1, burst >= 0, credits >= 0: {rate, burst, credits}"
            )
        self.rate, self.burst = rate, burst
        self._step = round(rate * UNIT)
        self._limit = round(burst * UNIT)
        self._parts = round(min(credits, burst) * UNIT)

    @property
    def credits(self) -> float:
        return self._parts / UNIT

    def earn(self, num_requests: int = 1) -> None:
        self._parts = min(self._limit, self._parts + num_requests * self._step)

    def take(self) -> bool:
        """Spend one credit, if there is one."""
        if self._parts < UNIT:
            return False
        self._parts -= UNIT
        return True

    def give_back(self) -> None:
        self._parts = min(self._limit, self._parts + UNIT)
