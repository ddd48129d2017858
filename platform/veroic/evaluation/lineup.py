"""Every method that a report compares, trained for one kind of traffic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veroic.control.bundle import Bundle
from veroic.evaluation import baselines
from veroic.evaluation.folds import Fold, Train, Trained, observe, train_fold
from veroic.evaluation.methods import Always, ByScore, Method, Served
from veroic.evaluation.outcomes import Outcomes
from veroic.evaluation.traffic import Indices, Traffic, draw_orders
from veroic.training.dataset import Dataset

TITLES = {
    "veroic": "Veroic",
    "fitted_gain": "Fitted gain, no RLlib",
    "untrained": "Veroic, untrained",
    "risk_predictor": "Risk Predictor",
    "cheapest_first": "Cheapest first",
    "confidence_threshold": "Confidence-Threshold",
    "output_trigger": "Output-Trigger",
    "periodic": "Periodic",
    "random": "Random",
    "fixed": "Fixed",
    "oracle": "Oracle",
    "small_only": "Small only",
    "large_only": "Large only",
    "no_risk_signals": "w/o Risk Signals",
    "no_adaptive_policy": "w/o Adaptive Policy",
    "no_memory": "w/o Memory",
}
ABLATIONS = ("no_risk_signals", "no_adaptive_policy", "no_memory")
"""These run at one budget. Table 4's "w/o Enhanced Inference" is small only."""


@dataclass(slots=True, frozen=True)
class Bundles:
    """For each set of held-out rows, the bundles that never saw them."""

    tests: Sequence[Indices]
    trained: Sequence[Trained]
    blind: Sequence[Bundle] | None
    """For rows without checks and scores. None leaves that ablation out."""


def arriving(
    folds: Sequence[Fold], traffic: Traffic, tasks: Indices, rng: np.random.Generator
) -> list[Fold]:
    """The folds with their training rows in that traffic's order, which the transition learns."""
    return [
        Fold(fold.train[draw_orders(traffic, tasks[fold.train], 1, rng)[0]], fold.test)
        for fold in folds
    ]


def cross_validate(
    dataset: Dataset, folds: Sequence[Fold], train: Train, advance: Callable[[], None]
) -> Bundles:
    blind = baselines.without_risk_signals(dataset)
    trained, blinded = [], []
    for fold in folds:
        trained.append(train_fold(train, dataset, fold))
        advance()
        blinded.append(train_fold(train, blind, fold).served)
        advance()
    return Bundles([fold.test for fold in folds], trained, blinded)


def as_given(dataset: Dataset, bundle: Bundle, fitted: Bundle) -> Bundles:
    return Bundles([np.arange(len(dataset))], [Trained(fitted, bundle)], [bundle])


def line_up(
    dataset: Dataset,
    outcomes: Outcomes,
    bundles: Bundles,
    folds: Sequence[Fold],
    *,
    budget: float,
    rng: np.random.Generator,
    generals: Sequence[Bundle] | None = None,
) -> dict[str, Method]:
    """The methods, in the order of `TITLES`. `generals` replace the package's, one a test."""
    served = fitted = observe(dataset, bundles.tests, [it.served for it in bundles.trained])
    methods: dict[str, Method] = {"veroic": Served.of(served)}
    if any(it.served.actor for it in bundles.trained):
        fitted = observe(dataset, bundles.tests, [it.fitted for it in bundles.trained])
        methods["fitted_gain"] = Served.of(fitted)
    generals = generals or [Bundle.prior()] * len(bundles.tests)
    methods["untrained"] = Served.of(observe(dataset, bundles.tests, generals))
    methods["risk_predictor"] = baselines.risk_predictor(fitted)
    methods["confidence_threshold"] = baselines.confidence_threshold(dataset, outcomes, folds)
    methods |= baselines.rules(dataset, rng)
    if outcomes.is_complete:
        methods["oracle"] = ByScore(np.where(outcomes.pair_weight > 0, outcomes.gains, 0))
    methods |= {"small_only": Always(escalates=False), "large_only": Always(escalates=True)}
    if bundles.blind is not None:
        blind = observe(baselines.without_risk_signals(dataset), bundles.tests, bundles.blind)
        methods["no_risk_signals"] = Served.of(blind)
    methods["no_adaptive_policy"] = baselines.without_adaptive_policy(served, budget)
    methods["no_memory"] = baselines.without_memory(served)
    return methods
