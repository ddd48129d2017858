"""Fit the observation model, and score each row by a model that never saw its label.

Each head is a logistic regression that starts from the general model's log-odds, and leaves them
as far as the rows give cause. It is fitted once for each fold on the other folds. The held-out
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
from veroic.control.observation import HEADS, Base, ObservationModel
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
    base: float
    term: float


VARIANCES = {
    "wrong": Variances(check=0.8, other=0.04, kernel=0.8, base=0.05, term=1.2),
    "rescue": Variances(check=0.02, other=0.003, kernel=0.07, base=0.05, term=2.0),
    "spoil": Variances(check=0.04, other=0.003, kernel=0.07, base=0.05, term=2.5),
}
"""In the order of the model's heads. The last two see fewer rows and weaker effects."""
FREE_LABELS = 400
"""With fewer labels `other` shrinks in step, so that noise cannot undo the general model."""
SLOPE_VARIANCE = 0.05
"""Of the calibration's slope about 1. With more freedom, small data sets make it noise."""
MAX_FITTED_ROWS = 40_000
"""For each fold, the latest. More would cost memory, with long prompts, and add little."""
NO_VARIANCE = 1e-12


def fit_observation(
    encoder: Encoder,
    inputs: Array,
    examples: Sequence[Example],
    folds: np.ndarray,
    general: ObservationModel | None,
) -> tuple[ObservationModel, Array]:
    """The model, and each row's held-out heads.

    With no general model to start from, it is the paper's: linear, and only of risk.
    """
    targets = Targets.of(examples)
    is_labelled = targets.wrong.weights > 0
    columns, num_inputs = Columns(inputs, csr_array((len(inputs), 0))), inputs.shape[1]
    num_kernel = num_base = 0
    if general:
        kernel = KernelExpansion(inputs, is_labelled)
        terms = TermExpansion([example.signals.terms for example in examples], is_labelled)
        known = [general.fitted_heads(e.signals, general.encoder(e.signals)) for e in examples]
        columns = Columns(np.hstack([inputs, kernel.matrix, np.array(known)]), terms.matrix)
        num_kernel, num_base = kernel.matrix.shape[1], len(HEADS)
    num_checks, num_terms = len(encoder.checks), columns.sparse.shape[1]
    sizes = [num_checks, num_inputs - num_checks, num_kernel, num_base, num_terms]
    of_inputs = prior_weights(encoder, general.signal_names if general else frozenset())
    num_labels = targets.wrong.weights.sum()
    freedom = min(num_labels / FREE_LABELS, 1.0) if general else 1.0
    problems = []
    for index, (head, variances) in enumerate(VARIANCES.items()):
        is_fitted = general or head == "wrong"
        variance = np.repeat(astuple(variances) if is_fitted else [NO_VARIANCE] * len(sizes), sizes)
        variance[num_checks:num_inputs] *= freedom
        is_own = np.arange(num_base) == index
        variance[num_inputs + np.flatnonzero(~is_own) + num_kernel] = NO_VARIANCE
        prior = np.concatenate(
            [of_inputs[:, index], np.zeros(num_kernel), is_own, np.zeros(num_terms)]
        )
        problems += _fold_problems(getattr(targets, head), folds, 1 / variance, prior)
    solutions = np.split(np.array(fit_problems(columns, problems)), len(VARIANCES))
    fitted = [
        _calibrate(columns, by_fold, getattr(targets, head), folds)
        for head, by_fold in zip(VARIANCES, solutions, strict=True)
    ]
    weights, bias, held_out = (np.stack(part, axis=-1) for part in zip(*fitted, strict=True))
    linear, of_kernel, of_base, of_terms = np.split(weights, np.cumsum(sizes)[1:-1])
    if not general:
        return ObservationModel(encoder, Layer(linear, bias)), held_out
    model = ObservationModel(
        encoder,
        Layer(linear, bias),
        kernel.served(of_kernel),
        terms.served(of_terms),
        Base(general, tuple(of_base.diagonal().tolist())),
        presumes=True,
    )
    return model, held_out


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
