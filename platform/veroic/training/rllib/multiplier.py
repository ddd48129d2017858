"""The learned multipliers of the two constraints, `budget` and `spend`."""

from dataclasses import dataclass
from typing import NamedTuple


class Caps(NamedTuple):
    """Shares of the requests, and of the all-large bill. They also serve for the shares used."""

    budget: float
    spend: float


class Prices(NamedTuple):
    call: float
    money: float
    """Of as much money as an average escalation takes."""


@dataclass(slots=True)
class Multiplier:
    """Projected dual ascent on Eq. 9. `value` is `mu * C`, which adds to the price."""

    cap: float
    step: float
    value: float = 0.0

    def update(self, rate: float) -> None:
        """`mu <- max(0, mu + step * excess)`, with a bounded excess relative to the cap."""
        self.value = max(0.0, self.value + self.step * min(rate / self.cap - 1, 3.0))
