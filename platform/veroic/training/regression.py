"""Penalised logistic regression on soft labels, with weights, offsets and bounds.

scikit-learn's takes neither soft labels, offsets, a penalty for each weight, nor bounds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from veroic.control.network import Array


def log_loss(log_odds: Array, targets: Array) -> Array:
    return np.logaddexp(0, log_odds) - targets * log_odds


def fit_logistic(
    design: Any,
    targets: Array,
    weights: Array,
    *,
    penalty: Array | Sequence[float] | float,
    prior: Array | Sequence[float] | float = 0.0,
    offset: Array | float = 0.0,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
) -> Array:
    """Minimise the weighted log loss plus `penalty * (w - prior) ** 2 / 2`.

    `design` is an array or a sparse matrix, and holds its own constant column.
    """
    centre = np.broadcast_to(prior, design.shape[1]).astype(float)
    transposed = design.T

    def objective(coefficients: Array) -> tuple[float, Array]:
        log_odds = design @ coefficients + offset
        pull = np.multiply(penalty, coefficients - centre)
        loss = weights @ log_loss(log_odds, targets) + pull @ (coefficients - centre) / 2
        return loss, transposed @ (weights * (expit(log_odds) - targets)) + pull

    options = {"maxiter": 200, "ftol": 1e-7}
    result = minimize(
        objective, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    coefficients: Array = result.x
    return coefficients


def fit_affine_sigmoid(
    scores: Array, targets: Array, weights: Array, *, slope: float, penalty: float, least: float = 0
) -> tuple[float, float]:
    """The monotone `(a, b)` of `sigmoid(a * score + b)`, with `a` drawn toward `slope`."""
    mean = np.average(scores, weights=weights) if weights.sum() else 0.0
    design = np.column_stack([scores - mean, np.ones(len(scores))])
    a, b = fit_logistic(
        design,
        targets,
        weights,
        penalty=(penalty, 0.05),
        prior=(slope, 0.0),
        bounds=[(least, None), (None, None)],
    )
    return float(a), float(b - a * mean)
