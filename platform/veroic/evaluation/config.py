"""The settings of `veroic evaluate`."""

import math

from pydantic import Field

from veroic.settings import Settings

BUDGETS = (0.01, 0.02, 0.05, 0.1, 0.2)
SPENDS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
MAX_FOLDS = 20
MAX_ORDERS, ENOUGH_REQUESTS = 5, 15_000
"""By default the rows are played in as many orders as make this many requests."""


class EvaluationSettings(Settings):
    folds: int = Field(5, ge=2, le=MAX_FOLDS)
    """Raised where so few would leave too little to train on."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Draws the folds, the orders and the intervals. Training has its own, in its config."""
    rllib: bool = True
    """Whether each fold trains an actor. Without one, Veroic ranks by the fitted gain."""
    budget: float = Field(0.05, gt=0, le=1)
    """Of training, and of every table that shows a single budget."""
    spend: float | None = Field(None, gt=0, le=1)
    """Of training, and a point of the frontier. With `budget`, of the budgets' tables too."""
    burst: float = Field(10, ge=1, le=1e6)
    orders: int | None = Field(None, ge=1, le=100)
    episodes: int = Field(30, ge=1, le=1000)
    cost_ratio: float | None = Field(None, gt=0)
    """An enhanced token's cost in default tokens. Unset: 10, or 1 where both are one model."""

    def count_orders(self, num_rows: int) -> int:
        return self.orders or min(math.ceil(ENOUGH_REQUESTS / num_rows), MAX_ORDERS)

    @property
    def budgets(self) -> list[float]:
        return sorted({*BUDGETS, self.budget})

    @property
    def spends(self) -> list[float]:
        return sorted({*SPENDS, self.spend or 0.0})

    @property
    def is_spend_alone(self) -> bool:
        return self.spend is not None and "budget" not in self.model_fields_set
