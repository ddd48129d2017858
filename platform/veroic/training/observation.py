"""Fit the observation model, and score each row by a model that never saw its label."""

from collections.abc import Sequence

import numpy as np

from veroic.control.encoder import Encoder
from veroic.control.network import Array, Layer, Network
from veroic.control.observation import HEADS, ObservationModel
from veroic.training.dataset import Example
from veroic.training.design import encode
from veroic.training.regression import fit_affine_sigmoid, fit_logistic
from veroic.training.targets import Targets


def fit_observation(
    encoder: Encoder, examples: Sequence[Example], folds: np.ndarray, *, paid: bool, full: bool
) -> tuple[ObservationModel, Array]:
    inputs = encode(encoder, examples, paid=paid)
    design = np.column_stack([inputs, np.ones(len(inputs))])
    penalty = np.r_[np.full(inputs.shape[1], 30.0), 0.05]
    targets = Targets.of(examples)
    weights = np.zeros((design.shape[1], len(HEADS)))
    held_out = np.zeros((len(inputs), len(HEADS)))
    for head, t in enumerate((targets.wrong, targets.rescue, targets.spoil)):
        for fold in np.unique(folds):
            w = fit_logistic(design, t.values, t.weights * (folds != fold), penalty=penalty)
            held_out[folds == fold, head] = design[folds == fold] @ w
            weights[:, head] += w / len(np.unique(folds))
        a, b = fit_affine_sigmoid(held_out[:, head], t.values, t.weights, slope=1, penalty=5)
        held_out[:, head] = a * held_out[:, head] + b
        weights[:, head] *= a
        weights[-1, head] += b
    return ObservationModel(encoder, (Network((Layer(weights[:-1], weights[-1]),)),)), held_out
