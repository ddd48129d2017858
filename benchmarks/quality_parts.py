"""The measurements of benchmarks/quality.py, on one set."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from benchmarks.public_sets import WORKLOADS, PublicSets
from benchmarks.reserve import is_reserved
from veroic.data.recording import Attempt, Recording
from veroic.evaluation import lineup, quality
from veroic.evaluation.config import BUDGETS
from veroic.evaluation.folds import Train, observe, split
from veroic.evaluation.intervals import Estimate
from veroic.evaluation.methods import Method, Passes, Served
from veroic.evaluation.outcomes import Sample
from veroic.evaluation.risk_metrics import score_risks
from veroic.evaluation.traffic import draw_orders
from veroic.training.dataset import from_rows
from veroic.training.sufficiency import shortfall

NUM_FOLDS, NUM_ORDERS, BURST = 5, 5, 10
FEW_ROWS = 100

Result = dict[str, Estimate | float | None]


def measure(sets: PublicSets, name: str, train: Train, seeds: Sequence[int]) -> Result:
    runs = Runs(sets.sample(name))
    for seed in seeds:
        runs.play(methods_for(sets, name, train, seed), seed)
    result = runs.gains() | runs.risks()
    if name in WORKLOADS:
        result |= runs.gains_on("reserved", [is_reserved(row.messages) for row in sets.rows(name)])
    return result


def methods_for(sets: PublicSets, name: str, train: Train, seed: int) -> dict[str, Method]:
    """Neither a bundle nor the general model under it has seen a prompt that it decides."""
    sample, rng = sets.sample(name), np.random.default_rng([seed, 2])
    dataset = sample.dataset
    folds = lineup.arriving(split(dataset, NUM_FOLDS, seed), "shuffled", sample.tasks()[1], rng)
    tests = [fold.test for fold in folds]
    generals = strangers = [sets.general_without(name)] * len(folds)
    if name in WORKLOADS:
        prompts = (frozenset(dataset.examples[row].group for row in test) for test in tests)
        generals = [sets.general_without(name, held_out) for held_out in prompts]
    trained = [train(dataset.take(f.train), it) for f, it in zip(folds, generals, strict=True)]
    bundles = lineup.Bundles(tests, trained, blind=None)
    methods = lineup.line_up(
        dataset, sample.outcomes(), bundles, folds, budget=0.05, rng=rng, generals=generals
    )
    methods["stranger"] = Served.of(observe(dataset, tests, strangers))
    agreement = from_rows(map(unlabelled, sets.rows(name)), sets.config)
    for method, source, size in (("agreement", agreement, None), ("few_rows", dataset, FEW_ROWS)):
        parts = [source.take(fold.train[:size]) for fold in folds]
        if not any(shortfall(part.examples) for part in parts):
            served = [train(part, it).served for part, it in zip(parts, generals, strict=True)]
            methods[method] = Served.of(observe(dataset, tests, served))
    return {name: method for name, method in methods.items() if name not in lineup.ABLATIONS}


class Runs:
    """Passes over one sample, gathered over fold seeds."""

    def __init__(self, sample: Sample) -> None:
        self.outcomes, self._tasks = sample.outcomes(), sample.tasks()[1]
        self.passes: dict[float, dict[str, list[Passes]]] = defaultdict(lambda: defaultdict(list))

    def play(self, methods, seed, budgets=BUDGETS) -> None:
        orders = draw_orders("shuffled", self._tasks, NUM_ORDERS, np.random.default_rng([seed, 1]))
        for budget in budgets:
            for name, method in methods.items():
                passes = Passes.of(method, orders, self.outcomes.tenants, budget, BURST)
                self.passes[budget][name].append(passes)

    def shares(self, budget: float):
        return {n: np.mean([p.escalated for p in ps], 0) for n, ps in self.passes[budget].items()}

    def gains(self) -> Result:
        result: Result = {}
        for budget, methods in self.passes.items():
            shares = self.shares(budget)
            for name, scored in quality.qualities(self.outcomes, shares, 0).items():
                costs = [quality.cost_of(passes, self.outcomes, 1) for passes in methods[name]]
                figures = {
                    "quality": scored.quality,
                    "gain": scored.gain,
                    "lead": scored.lead,
                    "rate": float(shares[name].mean()),
                    "paid_rate": float(np.mean([cost.paid_rate for cost in costs])),
                }
                result |= {f"{name} {key} {budget}": value for key, value in figures.items()}
        return result

    def gains_on(self, part: str, is_in: Sequence[bool], budget: float = 0.2) -> Result:
        if not len(rows := np.flatnonzero(is_in)):
            return {}
        shares = {name: share[rows] for name, share in self.shares(budget).items()}
        scored = quality.qualities(self.outcomes.take(rows), shares, 0)
        return {f"{name} {part} {budget}": it.gain for name, it in scored.items()}

    def risks(self) -> Result:
        result: Result = {}
        for name, scored in score_risks(self.outcomes, self._by_order("risks"), 0).items():
            result |= {f"{name} {metric}": value for metric, value in scored.metrics.items()}
        apgr = quality.apgr(self.outcomes, self._by_order("worths"), 0)
        return result | {f"{name} apgr": value for name, value in apgr.items()}

    def _by_order(self, field: str):
        return {
            name: [
                column for passes in self.passes[0.05][name] for column in getattr(passes, field)
            ]
            for name in ("veroic", "untrained")
        }


def unlabelled(row: Recording) -> Recording:
    def bare(attempt: Attempt) -> Attempt:
        return replace(attempt, correct=None, score=None)

    return replace(
        row, task=None, reference=None, default=bare(row.default), enhanced=bare(row.enhanced)
    )
