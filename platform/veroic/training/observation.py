"""Fit the observation model, and score each row by a model that never saw its label.

Each head is a logistic regression, fitted once for each fold on the other folds. The held-out
log-odds then calibrate it: the head is scaled by as much as it proved to be worth. The less
`rescue` and `spoil` prove to be worth, the nearer they come to constants, and the more the gain
ranks as the risk does. The served weights are the mean over the folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from veroic.control.encoder import Encoder
from veroic.control.network import Array, Layer
from veroic.control.observation import ObservationModel
from veroic.training.dataset import Example
from veroic.training.design import prior_weights
from veroic.training.expansions import KernelExpansion, TermExpansion
from veroic.training.regression import BIAS_PENALTY, fit_affine_sigmoid, fit_logistic
from veroic.training.targets import Target, Targets


@dataclass(slots=True, frozen=True)
class Variances:
    """Of the Gaussian prior on each kind of weight."""

    check: float
    other: float
    kernel: float
    term: float


VARIANCES = {
    "wrong": Variances(check=0.8, other=0.04, kernel=0.8, term=2.5),
    "rescue": Variances(check=0.02, other=0.008, kernel=0.2, term=2.0),
    "spoil": Variances(check=0.04, other=0.015, kernel=0.2, term=2.5),
}
"""In the order of the model's heads. The last two see fewer rows and weaker effects."""
SLOPE_VARIANCE = 0.05
"""Of the calibration's slope about 1. With more freedom, small data sets make it noise."""
MAX_FITTED_ROWS = 40_000
"""For each fold, the latest. More would cost memory, with long prompts, and add little."""
NO_VARIANCE = 1e-12
TOLERANCE = 1e-6


def fit_observation(
    encoder: Encoder, inputs: Array, examples: Sequence[Example], folds: np.ndarray, *, full: bool
) -> tuple[ObservationModel, Array]:
    """The model, and each row's held-out heads. Unless `full`, it is linear and only of risk."""
    targets = Targets.of(examples)
    is_labelled = targets.wrong.weights > 0
    blocks = [inputs]
    if full:
        kernel = KernelExpansion(inputs, is_labelled)
        terms = TermExpansion([example.signals.terms for example in examples], is_labelled)
        blocks += [kernel.matrix, terms.matrix]
    is_check = np.arange(inputs.shape[1]) < len(encoder.checks)
    fitted = []
    for head, prior in VARIANCES.items():
        linear_variance = np.where(is_check, prior.check, prior.other)
        variances: list[Array | float] = [linear_variance, prior.kernel, prior.term]
        if not full:
            variances = variances[:1] if head == "wrong" else [NO_VARIANCE]
        means = prior_weights(encoder) * (head == "wrong")
        target = getattr(targets, head)
        fitted.append(_fit_head(blocks, means, variances, target, folds))
    weights, bias, held_out = (np.stack(part, axis=-1) for part in zip(*fitted, strict=True))
    linear, *others = _split(weights, blocks)
    expansions = (kernel.served(others[0]), terms.served(others[1])) if full else (None, None)
    return ObservationModel(encoder, Layer(linear, bias), *expansions), held_out


def _split(weights: Array, blocks: Sequence[Any]) -> list[Array]:
    return np.split(weights, np.cumsum([block.shape[1] for block in blocks]))[:-1]


def _fit_head(
    blocks: Sequence[Any],
    means: Array,
    variances: Sequence[Array | float],
    target: Target,
    folds: np.ndarray,
) -> tuple[Array, float, Array]:
    """The calibrated weights and bias, and each row's held-out log-odds.

    `means` are the prior's for the first block. The others' are 0.
    """
    penalties = [
        np.broadcast_to(1 / variance, block.shape[1])
        for variance, block in zip(variances, blocks, strict=True)
    ]
    # Centred, the log-odds say nothing of the other folds' base rate. That rate is low just where
    # the held-out fold's is high, which would bias the calibration.
    centre = np.concatenate([block.mean(axis=0) for block in blocks])
    held_out = np.zeros(len(folds))
    fitted = []
    for fold in np.unique(folds):
        seen = np.flatnonzero((folds != fold) & (target.weights > 0))[-MAX_FITTED_ROWS:]
        weights = fit_logistic(
            [*(block[seen].astype(float) for block in blocks), np.ones((len(seen), 1))],
            target.values[seen],
            target.weights[seen],
            penalty=np.concatenate([*penalties, [BIAS_PENALTY]]),
            prior=np.pad(means, (0, len(centre) + 1 - len(means))),
            tolerance=TOLERANCE,
        )[:-1]
        outputs = sum(b @ part for b, part in zip(blocks, _split(weights, blocks), strict=True))
        held_out[folds == fold] = (outputs - centre @ weights)[folds == fold]
        fitted.append(weights)
    a, b = fit_affine_sigmoid(
        held_out, target.values, target.weights, slope=1.0, penalty=1 / SLOPE_VARIANCE
    )
    mean = a * np.mean(fitted, axis=0)
    return mean, b - centre @ mean, a * held_out + b
