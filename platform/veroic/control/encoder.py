"""Named signals to one standardised vector, with soft scores calibrated (Eq. 3, 4)."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from veroic.control.logistic import sigmoid
from veroic.control.network import Array
from veroic.signals.types import Signals


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    center: float
    """The value that is no evidence either way, which a missing signal takes."""
    scale: float = 1.0
    calibration: tuple[float, float] | None = None
    """For a soft score `g`, the `(a, b)` of `sigmoid(a * g + b)`."""


class Encoder(Struct, frozen=True, dict=True):
    checks: tuple[Column, ...] = ()
    scores: tuple[Column, ...] = ()
    features: tuple[Column, ...] = ()
    max_deviation: float = 4.0
    """Bounds each input, so that one value unlike any in training cannot decide alone."""

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.checks + self.scores + self.features

    @cached_property
    def _lookups(self) -> list[tuple[list[str], list[float]]]:
        groups = (self.checks, self.features)
        return [([c.name for c in group], [c.center for c in group]) for group in groups]

    @cached_property
    def _standardiser(self) -> tuple[Array, Array]:
        return np.array([c.center for c in self.columns]), np.array([c.scale for c in self.columns])

    def __call__(self, signals: Signals) -> Array:
        """The vector, in the order of `columns`. A missing or NaN signal gives 0."""
        checks, features = self._lookups
        values: list[float] = list(map(signals.checks.get, *checks))
        for column in self.scores:
            score = signals.scores.get(column.name)
            if score is None:
                score = column.center
            elif column.calibration:
                score = sigmoid(column.calibration[0] * score + column.calibration[1])
            values.append(score)
        values.extend(map(signals.features.get, *features))
        centers, scales = self._standardiser
        vector: Array = (np.fromiter(values, float, len(values)) - centers) * scales
        np.minimum(vector, self.max_deviation, out=vector)
        np.maximum(vector, -self.max_deviation, out=vector)
        return np.nan_to_num(vector) if math.isnan(vector.dot(vector)) else vector
