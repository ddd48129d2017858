"""The rows that the policy learns from, and what escalating each of them pays."""

from collections.abc import Sequence

import numpy as np

from veroic.control.estimate import CostEstimator
from veroic.control.network import Array
from veroic.control.observation import Evidence
from veroic.control.replay import Observed
from veroic.control.tariff import LARGE
from veroic.training.config import PolicySettings
from veroic.training.fit import Fit, plain_gain
from veroic.training.rllib.environment import Rows

MAX_TRAINING_ROWS = 16_000
MAX_VALIDATION_ROWS = 4_000


def split_rows(fit: Fit, policy: PolicySettings) -> tuple[Rows, Rows]:
    """The latest rows of the first fold for validation, and of the others for training."""
    fitted = np.array([plain_gain(_best_evidence(row)) for row in fit.rows])
    gain, wrong = fit.targets.gain, fit.targets.wrong
    # Doubly robust: the fitted gain stands in for a missing outcome, and known ones correct it.
    surprise = gain.weights / gain.weights.mean() * (gain.values - fitted)
    # Charging the returned answer's risk adds kappa times the fitted gain to the realised one.
    kappa = policy.risk_weight if policy.risk_of == "returned" else 0.0
    rewards = fitted + surprise / (1 + kappa)

    costs = _estimates(fit.rows)
    mean_cost = float(costs.mean()) or 1.0
    small = LARGE.scaled(1 / policy.cost_ratio / mean_cost)

    def take(mask: np.ndarray, limit: int) -> Rows:
        at = np.flatnonzero(mask)[-limit:]
        observed = [fit.rows[index] for index in at]
        return Rows(
            observed, rewards[at], wrong.values[at], wrong.weights[at], costs[at] / mean_cost, small
        )

    return take(fit.folds != 0, MAX_TRAINING_ROWS), take(fit.folds == 0, MAX_VALIDATION_ROWS)


def _best_evidence(row: Observed) -> Evidence:
    inquiry = row.decider.bundle.inquiry
    return inquiry.update(row.free, row.purchases) if inquiry else row.paid or row.free


def _estimates(rows: Sequence[Observed]) -> Array:
    """As a gateway would give them that had settled the calls before each row."""
    estimator, costs = CostEstimator(), np.zeros(len(rows))
    for index, row in enumerate(rows):
        if row.tokens:
            costs[index] = estimator.cost(row.tokens.draft)
            if row.tokens.enhanced:
                estimator.learn(row.tokens.draft, row.tokens.enhanced)
    return costs
