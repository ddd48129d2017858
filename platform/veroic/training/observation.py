"""Fit the observation model, and score each row by a model that never saw its label.

Each head is a logistic regression, fitted once for each fold on the other folds. The held-out
log-odds then calibrate it: the head is scaled by as much as it proved to be worth. The less
`rescue` and `spoil` prove to be worth, the nearer they come to constants, and the more the gain
ranks as the risk does. The served weights are the mean over the folds.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.sparse import csr_array

from veroic.control.encoder import Encoder
from veroic.control.network import Array, Layer
from veroic.control.observation import ObservationModel
from veroic.training.design import prior_weights
from veroic.training.example import Example
from veroic.training.expansions import KernelExpansion, TermExpansion
from veroic.training.regression import fit_affine_sigmoid
from veroic.training.targets import Target, Targets
from veroic.training.wide_regression import Columns, Problem, fit_problems


@dataclass(slots=True, frozen=True)
class Variances:
    """Of the Gaussian prior on each kind of weight, in the order of the columns."""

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


def fit_observation(
    encoder: Encoder, inputs: Array, examples: Sequence[Example], folds: np.ndarray, *, full: bool
) -> tuple[ObservationModel, Array]:
    """The model, and each row's held-out heads. Unless `full`, it is linear and only of risk."""
    targets = Targets.of(examples)
    is_labelled = targets.wrong.weights > 0
    columns, num_inputs = Columns(inputs, csr_array((len(inputs), 0))), inputs.shape[1]
    if full:
        kernel = KernelExpansion(inputs, is_labelled)
        terms = TermExpansion([example.signals.terms for example in examples], is_labelled)
        columns = Columns(np.hstack([inputs, kernel.matrix]), terms.matrix)
    num_checks, num_dense = len(encoder.checks), columns.dense.shape[1]
    sizes = [num_checks, num_inputs - num_checks, num_dense - num_inputs, columns.sparse.shape[1]]
    problems = []
    for head, variances in VARIANCES.items():
        is_fitted = full or head == "wrong"
        penalty = 1 / np.repeat(astuple(variances) if is_fitted else [NO_VARIANCE] * 4, sizes)
        prior = np.pad(prior_weights(encoder) * (head == "wrong"), (0, len(penalty) - num_inputs))
        problems += _fold_problems(getattr(targets, head), folds, penalty, prior)
    solutions = np.split(np.array(fit_problems(columns, problems)), len(VARIANCES))
    fitted = [
        _calibrate(columns, by_fold, getattr(targets, head), folds)
        for head, by_fold in zip(VARIANCES, solutions, strict=True)
    ]
    weights, bias, held_out = (np.stack(part, axis=-1) for part in zip(*fitted, strict=True))
    linear, of_kernel, of_terms = np.split(weights, [num_inputs, num_dense])
    expansions = (kernel.served(of_kernel), terms.served(of_terms)) if full else (None, None)
    return ObservationModel(encoder, Layer(linear, bias), *expansions), held_out


def _fold_problems(
    target: Target, folds: np.ndarray, penalty: Array, prior: Array
) -> list[Problem]:
    """One for each fold, on the other folds' rows."""
    problems = []
    for fold in np.unique(folds):
        seen = np.flatnonzero((folds != fold) & (target.weights > 0))[-MAX_FITTED_ROWS:]
        problems.append(Problem(seen, target.values[seen], target.weights[seen], penalty, prior))
    return problems


def _calibrate(
    columns: Columns, by_fold: Array, target: Target, folds: np.ndarray
) -> tuple[Array, float, Array]:
    """A head's calibrated weights and bias, and each row's held-out log-odds."""
    # Centred, the log-odds say nothing of the other folds' base rate. That rate is low just where
    # the held-out fold's is high, which would bias the calibration.
    centre = np.concatenate([columns.dense.mean(axis=0), columns.sparse.mean(axis=0)])
    held_out = np.zeros(len(folds))
    for fold, weights in zip(np.unique(folds), by_fold, strict=True):
        held_out[folds == fold] = (columns @ weights - centre @ weights)[folds == fold]
    a, b = fit_affine_sigmoid(
        held_out, target.values, target.weights, slope=1.0, penalty=1 / SLOPE_VARIANCE
    )
    mean = a * by_fold.mean(axis=0)
    return mean, b - centre @ mean, a * held_out + b
