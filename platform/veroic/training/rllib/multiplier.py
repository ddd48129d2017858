"""The learned multiplier of the budget constraint."""

from dataclasses import dataclass


@dataclass(slots=True)
class Multiplier:
    """Projected dual ascent on Eq. 9. `value` is `mu * C`, which adds to the price."""

    budget: float
    step: float
    value: float = 0.0

    def update(self, rate: float) -> None:
        """`mu <- max(0, mu + step * excess)`, with a bounded excess relative to the budget."""
        self.value = max(0.0, self.value + self.step * min(rate / self.budget - 1, 3.0))
