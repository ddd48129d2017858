"""Fit the general model: one observation model for traffic and models that it has never seen.

It learns from many sets at once. Each set has an intercept of its own in the fit, which is not
served, so the weights say which drafts of one set to prefer, and little of which set a draft is
from. The kernel fades away from the rows that it saw, which leaves the linear part to speak for
unfamiliar traffic. There are no terms: words do not carry over from one workload to another.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from veroic.control.belief import Memory
from veroic.control.bundle import Bundle
from veroic.control.encoder import Column, Encoder
from veroic.control.logistic import sigmoid
from veroic.control.network import Array, Layer
from veroic.control.observation import HEADS, ObservationModel
from veroic.control.prefix import UNCHANGED, PrefixModel
from veroic.control.price import Pricing
from veroic.control.prior import NEUTRAL_SCORE
from veroic.signals.signal_set import SCORES
from veroic.training.design import encode, fit_encoder, prior_weights
from veroic.training.directions import DIRECTIONS
from veroic.training.example import Example
from veroic.training.expansions import KernelExpansion
from veroic.training.fit import plain_gain
from veroic.training.prefix import fit_prefix
from veroic.training.regression import BIAS_PENALTY, fit_logistic
from veroic.training.targets import Target, Targets

MAX_SET_ROWS = 800
"""A larger set counts as this many rows."""
MIN_GAIN = 0.075
"""Below the worth of an ordinary draft, and above that of a short one that the model is sure of."""
NUM_HASHES_A_SET = 16

LEFT_OUT = frozenset(
    ("surprise", "first_surprise", "num_tokens", "logprob_min", "logprob_quartile", "request_turns")
)
"""They follow the length of a draft or a conversation far beyond what the recordings hold."""
MIN_FAILURES = 20
"""A check that failed less often gets no weight of its own, and counts as `control.prior` says."""
MISLABELLED = frozenset(["no_call_as_text"])
"""Nor do these. BFCL counts a call left as text as right, where no call is due."""
DIRECTED_SCALE = 2.0
UNSEEN_SCORE_SCALE = 5.0


@dataclass(slots=True, frozen=True)
class Variances:
    """Of the Gaussian prior on each kind of weight, in the order of the columns."""

    check: float
    score: float
    directed: float
    feature: float
    kernel: float
    intercept: float


VARIANCES = {
    "wrong": Variances(
        check=0.2, score=0.01, directed=0.3, feature=0.001, kernel=1.0, intercept=0.3
    ),
    "rescue": Variances(
        check=0.01, score=0.0003, directed=0.005, feature=0.0001, kernel=0.15, intercept=0.3
    ),
    "spoil": Variances(
        check=0.01, score=0.0003, directed=0.005, feature=0.0001, kernel=0.15, intercept=0.3
    ),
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
    # Over many sets, the other heads' lines would only learn which pairs of models write at length.
    of_wrong = fit_prefix(model, sample, PrefixModel()).lines[0]
    hashes = (sorted({example.group for example in rows})[:NUM_HASHES_A_SET] for rows in sets)
    return Bundle(
        prompt_hashes=tuple(sorted(set().union(*hashes))),
        training={"num_rows": len(examples)},
        pricing=Pricing.from_worths(map(plain_gain, evidence), min_gain=MIN_GAIN),
        memory=Memory(float(np.mean([sigmoid(it.log_odds) for it in evidence]))),
        free=model,
        prefix=PrefixModel((of_wrong, UNCHANGED, UNCHANGED)),
    )


def _encoder(examples: Sequence[Example]) -> Encoder:
    """The features of `DIRECTIONS` come first, and are not standardised, as they may be rare."""
    fitted = fit_encoder(examples)
    failures = Counter(n for e in examples for n, passed in e.signals.checks.items() if not passed)
    checks = [c for c in fitted.checks if failures[c.name] >= MIN_FAILURES]
    scores = {name: Column(name, NEUTRAL_SCORE, UNSEEN_SCORE_SCALE) for name in sorted(SCORES)}
    scores |= {column.name: column for column in fitted.scores}
    varying = {column.name: column for column in fitted.features if column.scale}
    directed = [
        Column(name, varying.pop(name).center if name in varying else 0.0, DIRECTED_SCALE)
        for name in DIRECTIONS
    ]
    groups = (checks, scores.values(), [*directed, *varying.values()])
    kept = (tuple(c for c in group if c.name not in LEFT_OUT | MISLABELLED) for group in groups)
    return Encoder(checks=next(kept), scores=next(kept), features=next(kept))


def _fit_head(
    head: str, encoder: Encoder, design: Array, target: Target, shares: Array, num_sets: int
) -> Array:
    index, num_inputs = HEADS.index(head), len(encoder.columns)
    sizes = [len(encoder.checks), len(encoder.scores), len(DIRECTIONS)]
    first, last = sum(sizes[:-1]), sum(sizes)
    sizes += [num_inputs - last, design.shape[1] - num_inputs - num_sets - 1, num_sets]
    penalty = np.append(1 / np.repeat(astuple(VARIANCES[head]), sizes), BIAS_PENALTY)
    prior = np.pad(prior_weights(encoder)[:, index], (0, len(penalty) - num_inputs))
    prior[first:last] = [heads[index] / DIRECTED_SCALE for heads in DIRECTIONS.values()]
    sign = np.sign(prior) * (head == "wrong")
    return fit_logistic(
        design,
        target.values,
        target.weights * shares,
        penalty=penalty,
        prior=prior,
        least=np.where(sign > 0, 0.0, -np.inf),
        most=np.where(sign < 0, 0.0, np.inf),
    )
