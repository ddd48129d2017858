"""Fit the general model: one observation model for traffic and models that it has never seen.

It learns from many sets at once. Each set has an intercept of its own in the fit, which is not
served, so the weights say which drafts of one set to prefer, and little of which set a draft is
from. The kernel fades away from the rows that it saw, which leaves the linear part to speak for
unfamiliar traffic. There are no terms: words do not carry over from one workload to another.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from veroic.control.belief import Memory
from veroic.control.bundle import Bundle
from veroic.control.encoder import Column, Encoder
from veroic.control.logistic import sigmoid
from veroic.control.network import Array, Layer
from veroic.control.observation import HEADS, ObservationModel
from veroic.control.price import Pricing
from veroic.training.design import encode, fit_encoder, prior_weights
from veroic.training.example import Example
from veroic.training.expansions import KernelExpansion
from veroic.training.fit import plain_gain
from veroic.training.regression import BIAS_PENALTY, fit_logistic
from veroic.training.targets import Target, Targets

MAX_SET_ROWS = 800
"""A larger set counts as this many rows."""
MIN_GAIN = 0.02
NUM_HASHES_A_SET = 16

LEFT_OUT = frozenset(
    ("surprise", "first_surprise", "num_tokens", "logprob_min", "logprob_quartile", "request_turns")
)
"""They follow the length of a draft or a conversation far beyond what the recordings hold."""
SETTLED = ("sum_verified", "small_talk")
"""Features that mark a trivially right draft. Benchmarks have none, so their weight is presumed."""
SETTLED_HEADS = (-5.0, 0.0, -2.0)


@dataclass(slots=True, frozen=True)
class Variances:
    """Of the Gaussian prior on each kind of weight, in the order of the columns."""

    check: float
    score: float
    feature: float
    kernel: float
    intercept: float


VARIANCES = {
    "wrong": Variances(check=0.2, score=0.01, feature=0.003, kernel=1.0, intercept=0.3),
    "rescue": Variances(check=0.01, score=0.0003, feature=0.0003, kernel=0.25, intercept=0.3),
    "spoil": Variances(check=0.01, score=0.0003, feature=0.0003, kernel=0.25, intercept=0.3),
}


def fit_general(sets: Sequence[Sequence[Example]]) -> Bundle:
    """Each set is one workload, answered by one pair of models."""
    examples = [example for rows in sets for example in rows]
    sizes = np.array([len(rows) for rows in sets])
    set_of = np.repeat(np.arange(len(sets)), sizes)
    shares = np.minimum(MAX_SET_ROWS / sizes, 1.0)[set_of]
    is_sampled = np.random.default_rng(0).random(len(examples)) < shares
    sample = [examples[row] for row in np.flatnonzero(is_sampled)]
    encoder = _encoder(sample)
    inputs, targets = encode(encoder, examples), Targets.of(examples)
    with threadpool_limits(1):
        kernel = KernelExpansion(inputs, is_sampled)
        design = np.hstack(
            [inputs, kernel.matrix, np.eye(len(sets))[set_of], np.ones((len(inputs), 1))]
        )
        weights = np.column_stack(
            [
                _fit_head(head, encoder, design, getattr(targets, head), shares, len(sets))
                for head in HEADS
            ]
        )
    linear, of_kernel = np.split(weights[: -len(sets) - 1], [len(encoder.columns)])
    model = ObservationModel(
        encoder, Layer(linear, weights[-1]), kernel.served(of_kernel), presumes=True
    )
    evidence = [model(example.signals) for example in sample]
    hashes = (sorted({example.group for example in rows})[:NUM_HASHES_A_SET] for rows in sets)
    return Bundle(
        prompt_hashes=tuple(sorted(set().union(*hashes))),
        training={"num_rows": len(examples)},
        pricing=Pricing.from_worths(map(plain_gain, evidence), min_gain=MIN_GAIN),
        memory=Memory(float(np.mean([sigmoid(it.log_odds) for it in evidence]))),
        free=model,
    )


def _encoder(examples: Sequence[Example]) -> Encoder:
    encoder = fit_encoder(examples)
    scores, features = (
        tuple(column for column in group if column.name not in LEFT_OUT.union(SETTLED))
        for group in (encoder.scores, encoder.features)
    )
    settled = tuple(Column(name, 0.0) for name in SETTLED)
    return structs.replace(encoder, scores=scores, features=settled + features)


def _fit_head(
    head: str, encoder: Encoder, design: Array, target: Target, shares: Array, num_sets: int
) -> Array:
    variances, index = VARIANCES[head], HEADS.index(head)
    num_directed, num_inputs = len(encoder.checks + encoder.scores), len(encoder.columns)
    penalty = 1 / np.concatenate(
        [
            np.full(len(encoder.checks), variances.check),
            np.full(len(encoder.scores), variances.score),
            np.full(len(encoder.features), variances.feature),
            np.full(design.shape[1] - num_inputs - num_sets - 1, variances.kernel),
            np.full(num_sets, variances.intercept),
            [1 / BIAS_PENALTY],
        ]
    )
    prior = np.pad(prior_weights(encoder)[:, index], (0, len(penalty) - num_inputs))
    prior[num_directed : num_directed + len(SETTLED)] = SETTLED_HEADS[index]
    # Passing a check or scoring higher never makes a draft likelier to be wrong.
    most = np.full(len(penalty), np.inf)
    most[: num_directed if head == "wrong" else 0] = 0.0
    return fit_logistic(
        design, target.values, target.weights * shares, penalty=penalty, prior=prior, most=most
    )
