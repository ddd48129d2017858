"""Fit what each paid signal returns in each case, given the free signals' held-out log-odds.

The fit is of the scores given the labels. So it stays right on live rows, where the policy chose
which drafts to buy for and when to stop.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from veroic.control.inquiry import CASES, MAX_PURCHASES, Source
from veroic.control.network import Array, Layer
from veroic.control.observation import Evidence
from veroic.signals.types import SELF_CONSISTENCY
from veroic.training.example import Example
from veroic.training.regression import descend
from veroic.training.targets import Targets

MAX_ROWS = 10_000
"""The latest. The urns have a few dozen weights."""
TOLERANCE = 1e-7

_WRONG = np.array([1.0, 1.0, -1.0, -1.0])
_SHARING = np.vstack([np.ones(len(CASES)), _WRONG, np.eye(len(CASES))])
"""An urn's weight is the sum of parts: for all cases, for a wrong or right draft, and its own."""
_DEVIATIONS = np.array([[0.3, 0.1, 0.0, 0.0, 0.0, 0.0], [2.0, 0.5, 0.2, 0.2, 0.2, 0.2]])
"""Of the Gaussian prior on each part: of the slope on the free log-odds, and of the bias."""


def fit_source(name: str, examples: Sequence[Example], free: Sequence[Evidence]) -> Source | None:
    """The examples are labelled and have the signal. None if its score never varies."""
    examples, free = examples[-MAX_ROWS:], free[-MAX_ROWS:]
    scores = [example.paid[name] for example in examples]
    # Two levels for a sample, as a plan branches on each of them. There is only one verdict.
    cuts = _cuts(np.concatenate(scores), depth=1 if name == SELF_CONSISTENCY else 2)
    if not cuts:
        return None
    levels = (np.searchsorted(cuts, row, side="right") for row in scores)
    counts = np.array([np.bincount(row, minlength=len(cuts) + 1) for row in levels], float)
    max_count = min(int(np.quantile(counts.sum(axis=1), 0.9)), MAX_PURCHASES)
    return Source(name, max_count, tuple(cuts), _fit_urns(counts, examples, free))


def _cuts(scores: Array, depth: int) -> list[float]:
    """Split at the mean, and then each side at its own."""
    if not depth or np.ptp(scores) < 1e-6:
        return []
    mean = float(scores.mean())
    below, above = scores[scores < mean], scores[scores >= mean]
    return [*_cuts(below, depth - 1), mean, *_cuts(above, depth - 1)]


def _fit_urns(counts: Array, examples: Sequence[Example], free: Sequence[Evidence]) -> Layer:
    """Penalised maximum likelihood of a Dirichlet-multinomial. `counts` is rows by levels."""
    log_odds = np.array([[evidence.log_odds] for evidence in free])
    centre = log_odds.mean(axis=0)
    design = np.column_stack([log_odds - centre, np.ones(len(free))])
    wrong = Targets.of(examples).wrong
    sides = (wrong.weights * [wrong.values, 1 - wrong.values]).T[:, :, None]
    shares = np.log(np.maximum(list(map(_shares, examples, free)), 1e-12))
    drawn, num_drawn = counts[:, :, None], counts.sum(axis=1)[:, None]
    shape = (len(_DEVIATIONS), counts.shape[1], len(_SHARING))

    def to_weights(steps: Array) -> Array:
        parts = steps.reshape(shape) * _DEVIATIONS[:, None]
        return np.reshape(parts @ _SHARING, (len(parts), -1))

    def objective(steps: Array) -> tuple[float, Array]:
        urns = np.exp((design @ to_weights(steps)).clip(-20, 20)).reshape(*counts.shape, -1)
        totals = urns.sum(axis=1)
        by_case = (gammaln(urns + drawn) - gammaln(urns)).sum(axis=1)
        by_case += gammaln(totals) - gammaln(totals + num_drawn)
        joint = by_case.reshape(shares.shape) + shares
        by_side = logsumexp(joint, axis=2, keepdims=True)
        blame = (sides * np.exp(joint - by_side)).reshape(len(counts), 1, -1)
        slopes = digamma(urns + drawn) - digamma(urns)
        slopes += (digamma(totals) - digamma(totals + num_drawn))[:, None]
        pull = design.T @ (blame * urns * slopes).reshape(len(counts), -1)
        gradient = pull.reshape(*shape[:2], -1) @ _SHARING.T * _DEVIATIONS[:, None]
        return float(steps @ steps / 2 - (sides * by_side).sum()), steps - gradient.ravel()

    weights = to_weights(descend(objective, int(np.prod(shape)), TOLERANCE))
    return Layer(weights[:-1], weights[-1] - centre @ weights[:-1])


def _shares(example: Example, free: Evidence) -> list[list[float]]:
    """Of the two cases of a wrong draft, and of a right one. The fit stands in for no label."""
    right = example.label.enhanced
    rescue, spoil = (free.rescue, free.spoil) if right is None else (right, 1 - right)
    return [[rescue, 1 - rescue], [spoil, 1 - spoil]]
