"""95% intervals for the chance of having drawn other rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
NUM_RESAMPLES = 200


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True, slots=True)
class Resampler:
    """A Bayesian bootstrap over prompts: rows with the same prompt share each random weight.

    A statistic is a function of one weight a row. Two methods are compared by a statistic that
    returns their difference, so both see the same weights and the interval is paired.
    """

    groups: NDArray[np.intp]
    seed: int = 0
    num_resamples: int = NUM_RESAMPLES

    def estimate(
        self,
        statistic: Callable[[Floats], ArrayLike],
        *,
        values: Floats | None = None,
        doubts: ArrayLike = 0.0,
    ) -> list[Estimate | None]:
        """One estimate for each number that `statistic` returns; None where it is undefined.

        The intervals are centred on `values`, or else on the statistic of the rows as they are.
        `doubts` are margins for what reweighting cannot show, and add in quadrature.
        """
        rng = np.random.default_rng(self.seed)
        distinct, groups = np.unique(self.groups, return_inverse=True)
        values = np.ravel(statistic(np.ones(len(groups))) if values is None else values)
        draws = [
            np.ravel(statistic(rng.exponential(size=len(distinct))[groups]))
            for _ in range(self.num_resamples)
        ]
        spread = stats.t.ppf((1 + CONFIDENCE) / 2, max(len(distinct) - 1, 1))
        margins = np.hypot(spread * np.std(draws, axis=0, ddof=1), np.ravel(doubts))
        return [
            Estimate(float(value), float(value - margin), float(value + margin))
            if np.isfinite(value + margin)
            else None
            for value, margin in zip(values, margins, strict=True)
        ]


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """The mean along the last axis; NaN where no value has weight."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(values * weights, axis=-1) / np.sum(weights, axis=-1))
