"""How well a risk ranks and predicts wrong drafts (paper, A.5)."""

from collections.abc import Mapping, Sequence

import numpy as np

from veroic.evaluation.intervals import Floats, Resampler, weighted_mean
from veroic.evaluation.outcomes import Outcomes
from veroic.evaluation.results import RiskResult
from veroic.evaluation.traffic import Indices

RISK_METRICS = ("auroc", "auprc", "brier", "nll", "ece")
NUM_BINS = 10
MIN_PROBABILITY = 1e-6


def log_loss(risk: Floats, wrong: Floats) -> Floats:
    """Each row's term of Eq. 11."""
    risk = np.clip(risk, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    losses: Floats = -(wrong * np.log(risk) + (1 - wrong) * np.log1p(-risk))
    return losses


def bin_of(risk: Floats) -> Indices:
    return np.minimum((risk * NUM_BINS).astype(np.intp), NUM_BINS - 1)


def reliability(risk: Floats, wrong: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """For each occupied bin of ten equal ones: mean risk, share of wrong drafts, share of rows."""
    bins = bin_of(risk)
    mass = np.bincount(bins, weights, NUM_BINS)
    occupied = mass > 0
    predicted, observed = (
        np.bincount(bins, weights * values, NUM_BINS)[occupied] / mass[occupied]
        for values in (risk, wrong)
    )
    return predicted, observed, mass[occupied] / mass.sum()


def calibration_error(risk: Floats, wrong: Floats, weights: Floats) -> float:
    predicted, observed, share = reliability(risk, wrong, weights)
    return float(share @ np.abs(predicted - observed))


class RiskMetrics:
    """The values of `RISK_METRICS` under any weights.

    `wrong` is one minus the draft's score. The two ranking metrics count a draft as wrong above one
    half, and are NaN unless both kinds of draft occur. They equal scikit-learn's, which would sort
    the rows again for each of a bootstrap's draws.
    """

    def __init__(self, risk: Floats, wrong: Floats) -> None:
        self._risk, self._wrong = risk, wrong
        self._ranks = np.unique(-risk, return_inverse=True)[1]
        self._losses = np.array([(risk - wrong) ** 2, log_loss(risk, wrong)])

    def __call__(self, weights: Floats) -> Floats:
        hits = np.bincount(self._ranks, weights * (self._wrong > 0.5))
        misses = np.bincount(self._ranks, weights * (self._wrong <= 0.5))
        auroc = auprc = np.nan
        if hits.any() and misses.any():
            found = hits.cumsum()
            auroc = (found - hits / 2) @ misses / (hits.sum() * misses.sum())
            auprc = (found / (found + misses.cumsum())) @ hits / hits.sum()
        ece = calibration_error(self._risk, self._wrong, weights)
        return np.array([auroc, auprc, *weighted_mean(self._losses, weights), ece])


def score_risks(
    outcomes: Outcomes, risks: Mapping[str, Sequence[Floats]], seed: int, leader: str = "veroic"
) -> dict[str, RiskResult]:
    """Each method's metrics, averaged over its orders. The first order gives the margins."""
    rows = np.flatnonzero(outcomes.draft_weight)
    if not len(rows):
        return {}
    wrong, weights = 1 - outcomes.default[rows], outcomes.draft_weight[rows]

    measures = {n: [RiskMetrics(risk[rows], wrong) for risk in it] for n, it in risks.items()}

    def statistic(draw: Floats, order: int = 0) -> Floats:
        values = {name: measure[order](weights * draw) for name, measure in measures.items()}
        return np.array([(value, values[leader] - value) for value in values.values()])

    num_orders = len(risks[leader])
    means = np.mean([statistic(np.ones(len(rows)), order) for order in range(num_orders)], axis=0)
    estimates = Resampler(outcomes.groups[rows], seed).estimate(statistic, values=means)
    results = {}
    for name, lines in zip(risks, np.array(estimates, object).reshape(means.shape), strict=True):
        pooled = np.concatenate([risk[rows] for risk in risks[name]])
        bins = reliability(pooled, np.tile(wrong, num_orders), np.tile(weights, num_orders))
        metrics, lead = (dict(zip(RISK_METRICS, line, strict=True)) for line in lines)
        results[name] = RiskResult(metrics, lead, list(map(tuple, np.transpose(bins).tolist())))
    return results
