"""Penalised logistic regression on soft labels, with weights, offsets and bounds.

scikit-learn's takes neither soft labels, offsets, a penalty for each weight, nor bounds.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from veroic.control.network import Array

MAX_STEPS = 150
TOLERANCE = 1e-8
BIAS_PENALTY = 0.05
"""Just enough to keep the bias finite where every label is the same."""


def log_loss(log_odds: Array, targets: Array) -> Array:
    losses: Array = np.logaddexp(0, log_odds) - targets * log_odds
    return losses


def descend(
    objective: Callable[[Array], tuple[float, Array]],
    size: int,
    tolerance: float,
    bounds: Bounds | None = None,
) -> Array:
    """The minimum of a function that also gives its gradient, by L-BFGS from zero."""
    options = {"maxiter": MAX_STEPS, "ftol": tolerance, "maxcor": 5}
    result = minimize(
        objective, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.asarray(result.x)


def fit_logistic(
    design: Array,
    targets: Array,
    weights: Array,
    *,
    penalty: Sequence[float] | Array,
    prior: Sequence[float] | Array,
    least: ArrayLike = -np.inf,
    most: ArrayLike = np.inf,
    offset: Array | float = 0.0,
) -> Array:
    """Minimise the weighted log loss plus `penalty * (w - prior) ** 2 / 2`, within bounds."""
    # Steps are taken in units of each weight's curvature, which cuts their number severalfold.
    unit = 1 / np.sqrt((design * design).T @ weights / 5 + penalty)

    def objective(steps: Array) -> tuple[float, Array]:
        shift = steps * unit
        log_odds = offset + design @ (prior + shift)
        pull = penalty * shift
        gradient = design.T @ (weights * (expit(log_odds) - targets)) + pull
        return float(weights @ log_loss(log_odds, targets) + pull @ shift / 2), gradient * unit

    bounds = Bounds(np.subtract(least, prior) / unit, np.subtract(most, prior) / unit)
    return np.asarray(prior + descend(objective, len(unit), TOLERANCE, bounds) * unit)


def fit_affine_sigmoid(
    scores: Array, targets: Array, weights: Array, *, slope: float, penalty: float, least: float = 0
) -> tuple[float, float]:
    """The monotone `(a, b)` of `sigmoid(a * score + b)`, with `a` drawn toward `slope`."""
    mean = np.average(scores, weights=weights) if weights.any() else 0.0
    a, b = fit_logistic(
        np.column_stack([scores - mean, np.ones(len(scores))]),
        targets,
        weights,
        penalty=(penalty, BIAS_PENALTY),
        prior=(slope, 0.0),
        least=(least, -np.inf),
    )
    return float(a), float(b - a * mean)
