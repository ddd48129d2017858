"""Buying one signal at a time: the RLlib policy beside the fitted rules, for docs/quality.md.

    python -m benchmarks.sequence DATA [--set NAME] [--seed N]... [--config FILE]

Rows are decided online and out of fold, under `spend` alone, with no money at the start. The
general model under each bundle is fitted without the set. The table goes to standard output.

Two other settings were tried, each training only at a 20% `spend` and a ratio of 30, and neither
led: 15 iterations, a learning rate of 0.004 and `gae_lambda` 0.5; and 12 iterations, `output_scale`
2, `risk_weight` 4, `gamma` 0.8 and `gae_lambda` 0.9. The intervals of differences are paired by
prompt, and leave out the chance of another training seed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from msgspec import structs

from benchmarks.public_sets import PublicSets
from veroic.control.bundle import Bundle
from veroic.control.decider import Assessment, Decider
from veroic.control.network import Array
from veroic.control.replay import Observed, Replay
from veroic.control.tariff import LARGE
from veroic.evaluation.folds import split, training
from veroic.evaluation.intervals import Resampler, weighted_mean
from veroic.signals.types import SELF_CONSISTENCY
from veroic.training.config import load_config
from veroic.training.dataset import Dataset

NUM_FOLDS, NUM_ORDERS, BURST = 5, 10, 10
COST_RATIOS = (10, 30)
NEVER, LEARNED = "Never buy", "RLlib"
PLANS = {1: "Fitted rule, one purchase ahead", 3: "Fitted rule, three ahead"}


class Fixed(Decider):
    """Buys as many samples for every request."""

    def __init__(self, bundle: Bundle, count: int) -> None:
        super().__init__(bundle)
        self._count = count

    def offers(
        self, assessment: Assessment, price: float, charges: Mapping[str, float]
    ) -> dict[str, Array]:
        wants = len(assessment.evidence.bought.get(SELF_CONSISTENCY, ())) < self._count
        return {SELF_CONSISTENCY: np.ones(1)} if wants and SELF_CONSISTENCY in charges else {}


def methods(fitted: Bundle, served: Bundle) -> Iterator[tuple[str, Decider]]:
    assert fitted.inquiry, "the set has no samples"
    yield NEVER, Fixed(fitted, 0)
    yield "One sample whenever there is money", Fixed(fitted, 1)
    for lookahead, name in PLANS.items():
        inquiry = structs.replace(fitted.inquiry, lookahead=lookahead)
        yield name, Decider(structs.replace(fitted, inquiry=inquiry))
    yield LEARNED, Decider(served)


def play(rows: Sequence[Observed], order: np.ndarray, spend: float, ratio: float) -> Array:
    """By row: whether it escalated, its samples, and what it paid and would pay all-large."""
    small = LARGE.scaled(1 / ratio)
    ledger = rows[0].decider.new_ledger(budget=1, spend=spend, burst=BURST, credits=0)
    replay, results = Replay(ledger, small), np.zeros((4, len(rows)))
    for index in order.tolist():
        row = rows[index]
        assert row.tokens and row.tokens.enhanced
        outcome, large = replay.step(row), LARGE.cost(row.tokens.enhanced)
        paid = outcome.escalated * large + sum(map(small.cost, outcome.paid.values()))
        results[:, index] = outcome.escalated, sum(map(len, outcome.bought.values())), paid, large
    return results


def table(dataset: Dataset, plays: Mapping[tuple[int, str], Sequence[Array]]) -> str:
    labels = np.array([(e.label.default, e.label.enhanced) for e in dataset.examples], float)
    means = {key: np.mean(found, axis=0) for key, found in plays.items()}
    gains = {key: 100 * mean[0] * (labels[:, 1] - labels[:, 0]) for key, mean in means.items()}
    resampler = Resampler(np.array([e.group for e in dataset.examples]), num_resamples=1000)

    def show(values: Array) -> str:
        (it,) = resampler.estimate(lambda weights: weighted_mean(values, weights))
        assert it
        return f"{it.value:+.2f} ±{it.margin:.2f}"

    lines = [
        "| Cost ratio | Method | Gain | Over never buying | RLlib's lead | Samples a request "
        "| Spent |",
        "| ---: | --- | ---: | ---: | ---: | ---: | ---: |",
    ]
    for (ratio, name), (_, samples, paid, large) in sorted(means.items(), key=lambda it: it[0][0]):
        gain = gains[ratio, name]
        cells = [
            show(gain),
            show(gain - gains[ratio, NEVER]) if name != NEVER else "",
            show(gains[ratio, LEARNED] - gain) if name != LEARNED else "",
            f"{samples.mean():.2f}",
            f"{paid.sum() / large.sum():.1%}",
        ]
        lines.append(f"| {ratio} | {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main(
    data: Path,
    name: Annotated[str, typer.Option("--set")] = "exams1k-gpt35-gpt4",
    spend: float = 0.2,
    seeds: Annotated[list[int] | None, typer.Option("--seed", help="Of the folds.")] = None,
    config: str = "default",
) -> None:
    sets, plays = PublicSets(data), defaultdict(list)
    dataset, general = sets.sample(name).dataset, sets.general_without(name)
    with training(load_config(config), budget=1, spend=spend, rllib=True) as train:
        for seed in seeds or [7101, 7102, 7103]:
            rows: dict[str, dict[int, Observed]] = defaultdict(dict)
            for fold in split(dataset, NUM_FOLDS, seed):
                trained = train(dataset.take(fold.train), general)
                deciders = dict(methods(trained.fitted, trained.served))
                for index in fold.test.tolist():
                    e = dataset.examples[index]
                    row = Observed.of(deciders[NEVER], e.signals, e.paid, None, e.tokens)
                    for method, decider in deciders.items():
                        rows[method][index] = replace(row, decider=decider)
            rng = np.random.default_rng(seed)
            for order in (rng.permutation(len(dataset)) for _ in range(NUM_ORDERS)):
                for method, by_index in rows.items():
                    ordered = [by_index[index] for index in range(len(dataset))]
                    for ratio in COST_RATIOS:
                        plays[ratio, method].append(play(ordered, order, spend, ratio))
    print(table(dataset, plays))


if __name__ == "__main__":
    typer.run(main)
