"""The measurements of benchmarks/quality.py. Each returns named estimates."""

import dataclasses
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from veroic.control.bundle import Bundle
from veroic.control.ledger import Ledger
from veroic.control.replay import Replay
from veroic.data.recording import Attempt, Recording
from veroic.data.recordings import read_recordings
from veroic.errors import VeroicError
from veroic.evaluation import baselines, lineup, quality
from veroic.evaluation.config import BUDGETS
from veroic.evaluation.folds import Train, observe, split, train_fold
from veroic.evaluation.intervals import Estimate
from veroic.evaluation.methods import Passes, Served
from veroic.evaluation.outcomes import Sample
from veroic.evaluation.risk_metrics import score_risks
from veroic.evaluation.traffic import draw_orders
from veroic.training.config import load_config
from veroic.training.dataset import Dataset, from_rows

LLAMA = (
    "gsm8k-llama-8b-70b",
    "math-llama-8b-70b",
    "hotpotqa-llama-8b-retrieval",
    "2wikimhqa-llama-8b-retrieval",
)
SCORED = (
    LLAMA[0],
    "gsm8k-mixtral-gpt4",
    LLAMA[1],
    "math-qwen-7b-32b",
    *LLAMA[2:],
    "mbpp-codellama-gpt35",
    "triviaqa-gemma-9b-llama-70b",
    "cruxeval-codellama-7b-llama-70b",
)
MT_BENCH = "mtbench-mixtral-gpt4"
UNTUNED = ("humaneval-gpt35-gpt4", "exams-gpt35-gpt4", MT_BENCH)

SEEDS = [7101, 7102, 7103]
NUM_FOLDS, NUM_ORDERS, BURST = 5, 5, 10
LIVE_BUDGET, EXPLORE = 0.2, (0.1, 0.5)

Result = dict[str, Estimate | float | None]


class Sets:
    def __init__(self, folder: Path, seeds: Sequence[int]) -> None:
        self._folder, self._seeds = folder, seeds
        self._config = load_config()
        self._samples: dict[str, Sample] = {}

    def rows(self, name: str) -> Iterator[Recording]:
        return read_recordings(str(self._folder / f"{name}.jsonl.gz"))

    def sample(self, name: str) -> Sample:
        if name not in self._samples:
            self._samples[name] = Sample.of(self.rows(name), self._config)
        return self._samples[name]

    def compare(self, name: str, train: Train) -> Result:
        """Veroic and the baselines at every budget."""
        sample = self.sample(name)
        runs = Runs(sample)
        for seed in self._seeds:
            folds, trained = _cross_validate(sample, sample.dataset, train, seed)
            bundles = lineup.Bundles([fold.test for fold in folds], trained, blind=None)
            rng = np.random.default_rng(seed)
            methods = lineup.line_up(
                sample.dataset, runs.outcomes, bundles, folds, budget=0.05, rng=rng
            )
            runs.play(
                {n: m for n, m in methods.items() if n not in lineup.ABLATIONS}, seed, BUDGETS
            )
        unread = np.flatnonzero([not _was_read(row) for row in self.rows(name)])
        halves = {
            f"unread gain {budget}": quality.qualities(
                runs.outcomes.take(unread), {"veroic": runs.shares(budget)["veroic"][unread]}, 0
            )["veroic"].gain
            for budget in (0.05, 0.2)
        }
        return runs.gains() | runs.risks() | runs.apgr() | halves

    def paper(self, name: str, train: Train) -> Result:
        """Its price is frozen at the budget that it was trained for. One seed: it is slow."""
        sample, seed = self.sample(name), self._seeds[0]
        runs = Runs(sample)
        runs.play({"veroic": _served(sample, sample.dataset, train, seed)}, seed, [0.05])
        return runs.gains() | runs.risks()

    def cross_task(self, train: Train) -> Result:
        """The share of a 5% budget that each set's bundle spends on each set of another task."""
        result: Result = {}
        for source in SCORED:
            dataset = self.sample(source).dataset
            order = np.random.default_rng(self._seeds[0]).permutation(len(dataset))
            bundle = train(dataset.take(order)).served
            for target in SCORED:
                sample = self.sample(target)
                if sample.tasks()[0] != self.sample(source).tasks()[0]:
                    runs, rows = Runs(sample), np.arange(len(sample.dataset))
                    method = Served.of(observe(sample.dataset, [rows], [bundle]))
                    runs.play({"veroic": method}, self._seeds[0], [0.05])
                    result[f"{source} {target}"] = runs.shares(0.05)["veroic"].mean().item() / 0.05
        return result

    def memory(self, names: Sequence[str], train: Train, *, by_set: bool = False) -> Result:
        """The belief against the same model without memory, by training and test traffic."""
        examples = [
            dataclasses.replace(example, task=name) if by_set else example
            for name in names
            for example in self.sample(name).dataset.examples
        ]
        pooled = Sample(Dataset(examples), [note for n in names for note in self.sample(n).notes])
        result: Result = {}
        seed = self._seeds[0]
        for fitted_on, tests in {
            "bursty": ("bursty", "shuffled"),
            "shuffled": ["shuffled"],
        }.items():
            served = _served(pooled, pooled.dataset, train, seed, fitted_on)
            methods = {"veroic": served, "no_memory": baselines.without_memory(served.rows)}
            for traffic in tests:
                runs = Runs(pooled)
                runs.play(methods, seed, [0.05], traffic)
                result |= {f"{fitted_on} {traffic} {k}": v for k, v in runs.risks().items()}
        return result

    def without_labels(self, name: str, train: Train) -> Result:
        """Trained on agreement, in full and only where a gateway escalated; scored on the truth."""
        sample = self.sample(name)
        rows = [unlabelled(row) for row in self.rows(name)]
        agreement = from_rows(rows, self._config)
        prior = Served.of(observe(sample.dataset, [np.arange(len(rows))], [Bundle.prior()]))
        runs, num_answers, refused = Runs(sample), defaultdict(list), set()
        for seed in self._seeds:
            methods = {
                "veroic": _served(sample, sample.dataset, train, seed),
                "agreement": _served(sample, agreement, train, seed),
                "prior": prior,
            }
            for explore in EXPLORE:
                logged = _as_served(rows, prior, explore, seed)
                num_answers[explore].append(sum(row.enhanced is not None for row in logged))
                try:
                    dataset = from_rows(logged, self._config)
                    methods[f"explore-{explore}"] = _served(sample, dataset, train, seed)
                except VeroicError:
                    refused.add(f"explore-{explore}")
            runs.play(methods, seed, [LIVE_BUDGET])
        for method in refused:
            runs.passes[LIVE_BUDGET].pop(method, None)
        counts = {f"explore-{e} answers": float(np.mean(num_answers[e])) for e in EXPLORE}
        return runs.gains() | counts


class Runs:
    """Passes over one sample, gathered over fold seeds."""

    def __init__(self, sample: Sample) -> None:
        self.outcomes, self._tasks = sample.outcomes(), sample.tasks()[1]
        self.passes: dict[float, dict[str, list[Passes]]] = defaultdict(lambda: defaultdict(list))

    def play(self, methods, seed, budgets, traffic="shuffled") -> None:
        orders = draw_orders(traffic, self._tasks, NUM_ORDERS, np.random.default_rng([seed, 1]))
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
                    "paid_share": float(np.mean([c.paid_tokens / c.draft_tokens for c in costs])),
                }
                result |= {f"{name} {key} {budget}": value for key, value in figures.items()}
        return result

    def risks(self) -> Result:
        result: Result = {}
        for name, scored in score_risks(self.outcomes, self._by_order("risks"), 0).items():
            result |= {f"{name} {metric}": value for metric, value in scored.metrics.items()}
            result[f"{name} nll lead"] = scored.lead["nll"]
        return result

    def apgr(self) -> Result:
        scored = quality.apgr(self.outcomes, self._by_order("worths"), 0)
        return {f"{name} apgr": value for name, value in scored.items()}

    def _by_order(self, field: str):
        return {
            name: columns
            for name, runs in self.passes[0.05].items()
            if (columns := [column for passes in runs for column in getattr(passes, field)])
        }


def _cross_validate(sample: Sample, source: Dataset, train: Train, seed: int, traffic="shuffled"):
    """Train on `source`, which holds the sample's rows and may label them otherwise."""
    rng = np.random.default_rng([seed, 2])
    folds = lineup.arriving(split(sample.dataset, NUM_FOLDS, seed), traffic, sample.tasks()[1], rng)
    return folds, [train_fold(train, source, fold) for fold in folds]


def _served(sample: Sample, source: Dataset, train: Train, seed: int, traffic="shuffled") -> Served:
    folds, trained = _cross_validate(sample, source, train, seed, traffic)
    tests = [fold.test for fold in folds]
    return Served.of(observe(sample.dataset, tests, [it.served for it in trained]))


def _was_read(row: Recording) -> bool:
    """Whether the row is in the half of the questions on which the signals were chosen."""
    question = row.messages[-1]["content"].replace("## Question:", "").split("## Instruction")[0]
    return zlib.crc32(question.strip().encode()) % 2 == 0


def unlabelled(row: Recording) -> Recording:
    def bare(attempt: Attempt) -> Attempt:
        return replace(attempt, correct=None, score=None)

    return replace(
        row, task=None, reference=None, default=bare(row.default), enhanced=bare(row.enhanced)
    )


def _as_served(rows: list[Recording], prior: Served, explore: float, seed: int) -> list[Recording]:
    """What a gateway with no bundle records at a 20% budget."""
    rng = np.random.default_rng([seed, 3])
    ledger = Ledger(prior.pricing, budget=LIVE_BUDGET, burst=BURST, credits=0)
    replay, logged = Replay(ledger), list(rows)
    for index in rng.permutation(len(rows)):
        price, has_credit = ledger.price, ledger.credits >= 1
        outcome = replay.step(prior.rows[index])
        answered, propensity = outcome.escalated, float(outcome.escalated)
        if outcome.worth < price and has_credit:
            propensity = explore * LIVE_BUDGET
            answered = rng.random() < propensity and ledger.reserve()
        row = rows[index]
        logged[index] = replace(
            row,
            default=replace(row.default, samples=[]),
            enhanced=row.enhanced if answered else None,
            propensity=propensity,
        )
    return logged
