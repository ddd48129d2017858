"""Penalised logistic regression on soft labels, with weights, offsets and bounds.

scikit-learn's takes neither soft labels, offsets, a penalty for each weight, nor bounds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from veroic.control.network import Array

MAX_STEPS = 150
BIAS_PENALTY = 0.05
"""Just enough to keep the bias finite where every label is the same."""


def log_loss(log_odds: Array, targets: Array) -> Array:
    return np.logaddexp(0, log_odds) - targets * log_odds


def fit_logistic(
    blocks: Sequence[Any],
    targets: Array,
    weights: Array,
    *,
    penalty: Array | Sequence[float] | float,
    prior: Array | Sequence[float] | float = 0.0,
    offset: Array | float = 0.0,
    least: Sequence[float] | None = None,
    tolerance: float = 1e-8,
) -> Array:
    """Minimise the weighted log loss plus `penalty * (w - prior) ** 2 / 2`.

    The columns are those of `blocks`, dense or sparse arrays, side by side.
    """
    centre = np.broadcast_to(prior, sum(block.shape[1] for block in blocks)).astype(float)
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
    transposed = [block.T for block in blocks]
    # Steps are taken in units of each weight's curvature, which cuts their number severalfold.
    curvature = np.concatenate([(block * block).T @ weights for block in blocks]) / 5 + penalty
    unit = 1 / np.sqrt(curvature)

    def objective(steps: Array) -> tuple[float, Array]:
        shift = steps * unit
        parts = zip(blocks, np.split(centre + shift, ends), strict=True)
        log_odds = sum((block @ part for block, part in parts), start=np.asarray(offset))
        residuals = weights * (expit(log_odds) - targets)
        pull = np.multiply(penalty, shift)
        gradient = np.concatenate([block @ residuals for block in transposed]) + pull
        return weights @ log_loss(log_odds, targets) + pull @ shift / 2, gradient * unit

    bounds = None if least is None else Bounds((least - centre) / unit, np.inf)
    options = {"maxiter": MAX_STEPS, "ftol": tolerance, "maxcor": 5}
    result = minimize(
        objective, np.zeros(len(unit)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    coefficients: Array = centre + result.x * unit
    return coefficients


def fit_affine_sigmoid(
    scores: Array, targets: Array, weights: Array, *, slope: float, penalty: float, least: float = 0
) -> tuple[float, float]:
    """The monotone `(a, b)` of `sigmoid(a * score + b)`, with `a` drawn toward `slope`."""
    mean = np.average(scores, weights=weights) if weights.any() else 0.0
    a, b = fit_logistic(
        [np.column_stack([scores - mean, np.ones(len(scores))])],
        targets,
        weights,
        penalty=(penalty, BIAS_PENALTY),
        prior=(slope, 0.0),
        least=(least, -np.inf),
    )
    return float(a), float(b - a * mean)
