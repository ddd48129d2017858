"""Examples as matrices, through the encoder that the gateway serves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np
from scipy.special import expit

from veroic.control.encoder import Column, Encoder
from veroic.control.network import Array
from veroic.control.observation import HEADS
from veroic.control.prior import FAILED_CHECK
from veroic.signals.types import Signals, mean_scores
from veroic.training.example import Example
from veroic.training.regression import fit_affine_sigmoid

MIN_DEVIATION = 1e-6
MAX_SCALE = 20.0
"""A signal that barely varied in training is not magnified without limit."""
CHECK_SCALE = 2.0
"""Checks are not standardised, or a failure seen a few times would count for too much."""
SCORE_WEIGHT = -0.3
"""On the log-odds of a wrong draft, for a standard deviation of a score, before any data."""


def signals_of(example: Example, paid: bool) -> Signals:
    return example.signals.with_scores(mean_scores(example.paid)) if paid else example.signals


def values_by_name(rows: Iterable[Mapping[str, float]]) -> dict[str, Array]:
    """The values that each signal took, where it was present."""
    values = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            values[name].append(value)
    return {name: np.array(values[name], float) for name in sorted(values)}


def fit_encoder(
    examples: Sequence[Example],
    *,
    paid: bool = False,
    held_out: Sequence[Example] = (),
    checks: bool = True,
) -> Encoder:
    """Standardise every signal, and calibrate the soft scores on `held_out` (Eq. 3, A.3)."""
    signals = [signals_of(example, paid) for example in examples]
    seen = values_by_name(s.checks for s in signals)
    check_columns = [Column(name, float(v.mean()), CHECK_SCALE) for name, v in seen.items()]
    score_columns = [
        _standardised(name, values, _calibration(name, values, held_out, paid))
        for name, values in values_by_name(s.scores for s in signals).items()
    ]
    features = values_by_name(s.features for s in signals)
    request_last = sorted(features, key=lambda name: name.startswith("request_"))
    feature_columns = [_standardised(name, features[name]) for name in request_last]
    if not (seen or score_columns or feature_columns):
        check_columns = [Column("finished", 1.0, CHECK_SCALE)]  # A fit needs at least one column.
    return Encoder(
        tuple(check_columns if checks else ()), tuple(score_columns), tuple(feature_columns)
    )


def prior_weights(encoder: Encoder, known: Set[str] = frozenset()) -> Array:
    """The weights, inputs by heads, before any data. A base model speaks for `known` signals.

    The more often a check fails in training, the less its failure is presumed to mean.
    """
    weights = np.zeros((len(encoder.columns), len(HEADS)))
    for row, check in zip(weights, encoder.checks, strict=False):
        row[:] = -FAILED_CHECK * check.center / check.scale
    weights[len(encoder.checks) :][: len(encoder.scores), HEADS.index("wrong")] = SCORE_WEIGHT
    weights[[column.name in known for column in encoder.columns]] = 0.0
    return weights


def encode(encoder: Encoder, examples: Sequence[Example], *, paid: bool = False) -> Array:
    matrix = np.empty((len(examples), len(encoder.columns)))
    for row, example in zip(matrix, examples, strict=True):
        row[:] = encoder(signals_of(example, paid))
    return matrix


def _standardised(
    name: str, values: Array, calibration: tuple[float, float] | None = None
) -> Column:
    if calibration:
        values = expit(calibration[0] * values + calibration[1])
    deviation = float(values.std())
    scale = min(1 / deviation, MAX_SCALE) if deviation > MIN_DEVIATION else 0.0
    return Column(name, float(values.mean()), scale, calibration)


def _calibration(
    name: str, values: Array, held_out: Sequence[Example], paid: bool
) -> tuple[float, float] | None:
    rows = [
        (score, example.label.default, example.weight)
        for example in held_out
        if example.label.default is not None
        and (score := signals_of(example, paid).scores.get(name)) is not None
    ]
    deviation = float(values.std())
    if not rows or deviation <= MIN_DEVIATION:
        return None
    scores, targets, weights = np.array(rows).T
    # A flat map would lose the score for good on the word of one small split.
    a, b = fit_affine_sigmoid(
        scores / deviation, targets, weights, slope=0.3, penalty=4, least=0.05
    )
    return a / deviation, b
