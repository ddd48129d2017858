"""The paper's baselines (A.2) and ablations (Table 4).

Those that rank get the served moving price, with no floor, seeded from the spread of their scores
on the evaluated rows. Where the labels are agreement, the gain of escalating is the risk itself, so
Risk Predictor and the fitted gain differ only by memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from veroic.control.belief import Memory, Stream
from veroic.control.bundle import Bundle
from veroic.control.decider import Assessment, Decider
from veroic.control.logistic import sigmoid
from veroic.control.observation import Evidence
from veroic.control.price import Pricing
from veroic.control.replay import Observed
from veroic.evaluation.folds import Fold
from veroic.evaluation.intervals import Floats, weighted_mean
from veroic.evaluation.methods import NO_FLOOR, ByRule, ByScore, Method, Served
from veroic.evaluation.outcomes import Outcomes
from veroic.signals.types import Signals
from veroic.training.dataset import Dataset
from veroic.training.design import encode, fit_encoder
from veroic.training.fit import plain_gain

HASH_RANGE = 1 << 24
LOGPROB_FEATURES = ("surprise", "first_surprise", "num_tokens")


def rules(dataset: Dataset, rng: np.random.Generator) -> dict[str, Method]:
    """The baselines that learn nothing."""
    hashes = np.array([example.group % HASH_RANGE / HASH_RANGE for example in dataset.examples])
    failed = np.array([not all(example.signals.checks.values()) for example in dataset.examples])
    return {
        "output_trigger": ByRule(lambda order, budget: failed[order]),
        # Asking always gets every (1 / budget)-th request, as that is when a credit is whole.
        "periodic": ByRule(lambda order, budget: np.ones(len(order), bool)),
        "random": ByRule(lambda order, budget: rng.random(len(order)) < budget),
        "fixed": ByRule(lambda order, budget: hashes[order] < budget),
    }


def confidence_threshold(dataset: Dataset, outcomes: Outcomes, folds: Sequence[Fold]) -> Method:
    """Ranks by the one free signal that each fold's training rows favour, calibrated on them."""
    risks = np.full(len(dataset), 0.5)
    for fold in folds:
        known = fold.train[outcomes.draft_weight[fold.train] > 0]
        if not len(known):
            continue
        train, test = dataset.take(known).examples, dataset.take(fold.test).examples
        encoder = fit_encoder(train)
        wrong, weights = 1 - outcomes.default[known], outcomes.draft_weight[known]
        inputs = encode(encoder, train)
        best = [_most_correlated(inputs, wrong, weights)]
        # A score between 0 and 1 enters as a wrong row and a right row that share its weight.
        model = LogisticRegression().fit(
            np.tile(inputs[:, best], (2, 1)),
            np.repeat([1, 0], len(known)),
            np.concatenate([weights * wrong, weights * (1 - wrong)]) + 1 / len(known),
        )
        risks[fold.test] = model.predict_proba(encode(encoder, test)[:, best])[:, 1]
    return ByScore(risks, is_risk=True)


def _most_correlated(inputs: Floats, target: Floats, weights: Floats) -> int:
    centered = inputs.T - weighted_mean(inputs.T, weights)[:, None]
    spread = np.sqrt(weighted_mean(centered**2, weights)) + NO_FLOOR
    return int(np.argmax(np.abs(weighted_mean(centered * target, weights)) / spread))


def risk_predictor(fitted: Sequence[Observed]) -> Method:
    """Ranks by Veroic's own fitted chance of a wrong draft, one request at a time."""
    return _by_risk(without_memory(fitted).rows, frozen_at=None)


def without_adaptive_policy(served: Sequence[Observed], budget: float) -> Method:
    """The belief's risk against a threshold that never moves."""
    return _by_risk(served, frozen_at=budget)


def without_memory(served: Sequence[Observed]) -> Served:
    def forget(bundle: Bundle) -> Decider:
        return Decider(structs.replace(bundle, memory=Memory(bundle.memory.base_risk)))

    return _judged_by(served, forget)


def without_risk_signals(dataset: Dataset) -> Dataset:
    """No checks, scores or log-probabilities: what is left is the text's own term of Eq. 5."""

    def text_only(signals: Signals) -> Signals:
        features = {n: v for n, v in signals.features.items() if n not in LOGPROB_FEATURES}
        return Signals(features=features, terms=signals.terms)

    examples = [
        replace(e, signals=text_only(e.signals), paid={}, prefixes=None) for e in dataset.examples
    ]
    return replace(dataset, examples=examples)


def _by_risk(rows: Sequence[Observed], *, frozen_at: float | None) -> Method:
    """Make the worth the risk. It buys paid signals by the served rule, on the risk's scale."""
    risks = np.array([sigmoid(row.free.log_odds) for row in rows])
    gains = np.array([plain_gain(row.free) for row in rows])
    scale = float(risks.std() / max(gains.std(), NO_FLOOR))
    pricing = Pricing.from_worths(risks, min_gain=NO_FLOOR)
    if frozen_at is not None:
        pricing = structs.replace(pricing, frozen=pricing.at(frozen_at))

    def rank_by_risk(bundle: Bundle) -> Decider:
        paid = bundle.paid
        if paid is not None:
            paid = structs.replace(paid, rise=paid.rise * scale, fall=paid.fall * scale)
        return _RiskDecider(structs.replace(bundle, actor=None, paid=paid, pricing=pricing))

    return _judged_by(rows, rank_by_risk)


class _RiskDecider(Decider):
    def judge(self, stream: Stream, evidence: Evidence) -> Assessment:
        assessment = super().judge(stream, evidence)
        assessment.worth = assessment.risk
        # The gain is then the risk, so that a purchase is valued on this scale too.
        assessment.evidence = replace(evidence, rescue=1.0, spoil=0.0)
        return assessment


def _judged_by(rows: Sequence[Observed], make_decider: Callable[[Bundle], Decider]) -> Served:
    """The same evidence, before a decider made from each fold's bundle."""
    deciders = {old: make_decider(old.bundle) for old in {row.decider for row in rows}}
    return Served.of([replace(row, decider=deciders[row.decider]) for row in rows])
