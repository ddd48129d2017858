"""What each head of the observation model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veroic.control.network import Array
from veroic.training.example import Example


@dataclass(slots=True, frozen=True)
class Target:
    values: Array
    weights: Array
    """Zero where a row says nothing of this target."""


def effective_size(weights: Array) -> float:
    """Kish's count of the equally weighted rows that would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def normalised(weights: Array) -> Array:
    """Scaled to sum to their effective size, so that weighting does not weaken the penalty."""
    return weights * effective_size(weights) / weights.sum() if weights.any() else weights


@dataclass(slots=True, frozen=True)
class Targets:
    """For scores `d` and `e`, soft or not, the gain `e - d` is `(1 - d) * e - d * (1 - e)`."""

    wrong: Target
    rescue: Target
    spoil: Target
    gain: Target

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Targets":
        rows = [(e.label.default, e.label.enhanced, e.weight, e.enhanced_weight) for e in examples]
        default, enhanced, weight, pair_weight = np.array(rows, float).reshape(-1, 4).T
        weight = normalised(np.where(np.isnan(default), 0, weight))
        pair_weight = normalised(np.where(np.isnan(default + enhanced), 0, pair_weight))
        default, enhanced = np.nan_to_num(default), np.nan_to_num(enhanced)
        return cls(
            wrong=Target(1 - default, weight),
            rescue=Target(enhanced, pair_weight * (1 - default)),
            spoil=Target(1 - enhanced, pair_weight * default),
            gain=Target(enhanced - default, pair_weight),
        )
