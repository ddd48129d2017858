"""The gain for a share of the all-large bill, on mixed traffic, for docs/quality.md.

    python -m benchmarks.money DATA [--seed N]

Rows are decided online and out of fold, under `spend` alone, with no money at the start. The
tables go to standard output as Markdown.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from msgspec import structs

from benchmarks.money_mixes import Mix, mixes
from benchmarks.public_sets import PublicSets
from veroic.control.replay import Metered
from veroic.evaluation import formatting as show
from veroic.evaluation.folds import observe
from veroic.evaluation.frontier import contenders
from veroic.evaluation.intervals import Floats, Resampler, weighted_mean
from veroic.evaluation.lineup import TITLES
from veroic.evaluation.methods import Method, Money, Passes, Served
from veroic.evaluation.outcomes import Sample
from veroic.evaluation.tokens import PRICES
from veroic.evaluation.traffic import Indices

SPENDS, BUDGET = (0.05, 0.2), 0.2
NUM_ORDERS, BURST = 5, 10
PROMPT_TOKENS = (0, 32, 128, 512, np.inf)


class Traffic:
    """Some rows of a mix, in a few random orders."""

    def __init__(self, mix: Mix, rows: Indices, seed: int) -> None:
        rng = np.random.default_rng(seed)
        sample, observed = (
            mix.sample.take(rows),
            observe(mix.sample.dataset, mix.tests, mix.bundles),
        )
        self.outcomes = sample.outcomes()
        self.methods = contenders(Served.of([observed[row] for row in rows]), rng)
        self._orders = [rng.permutation(len(rows)) for _ in range(NUM_ORDERS)]
        self._costs = self.outcomes.enhanced_tokens @ PRICES

    def play(self, method: Method, spend: float | None, budget: float = 1) -> Floats:
        tenants = self.outcomes.tenants
        return Passes.of(method, self._orders, tenants, budget, BURST, Money(spend)).escalated

    def spent(self, shares: Floats) -> float:
        return float(shares @ self._costs / self._costs.sum())

    def at_bill(self, method: Method, bill: float) -> Floats:
        """Between two settings of `spend` whose real costs lie on both sides of `bill`."""
        spend, near = bill, self.play(method, bill)
        is_over = self.spent(near) > bill
        while True:
            spend = min(spend * (0.75 if is_over else 1.33), 1.0)
            far = self.play(method, spend)
            if (self.spent(far) > bill) != is_over:
                weight = (bill - self.spent(near)) / (self.spent(far) - self.spent(near))
                return near + weight * (far - near)
            if spend == 1:
                return far
            near = far

    def gain(self, shares: Floats, among: Floats | float = 1.0) -> str:
        gains = shares * self.outcomes.gains
        resampler = Resampler(self.outcomes.groups)
        return show.points(resampler.estimate(lambda draw: weighted_mean(gains, draw * among))[0])


def by_method(traffic: dict[str, Traffic]) -> Iterator[Sequence[str]]:
    names = [TITLES[name] for name in next(iter(traffic.values())).methods]
    yield "Mix", "Share", "Gain", "Spent", "Rate", *(f"Same bill: {name}" for name in names)
    for title, it in traffic.items():
        for spend in SPENDS:
            shares = it.play(it.methods["veroic"], spend)
            served = it.gain(shares), show.share(it.spent(shares)), show.share(shares.mean())
            level = (it.gain(it.at_bill(method, spend)) for method in it.methods.values())
            yield title, show.budget(spend), *served, *level


def by_length(it: Traffic) -> Iterator[Sequence[str]]:
    yield (
        "Prompt tokens",
        "Rows",
        *(f"{x} at {show.budget(s)}" for s in SPENDS for x in ("Gain", "Rate")),
    )
    played = [it.play(it.methods["veroic"], spend) for spend in SPENDS]
    prompts = it.outcomes.draft_tokens[:, 0]
    for low, high in pairwise(PROMPT_TOKENS):
        among = (low <= prompts) & (prompts < high)
        cells = [x for s in played for x in (it.gain(s, among), show.share(s[among].mean()))]
        yield (
            f"{low} to {high - 1}" if high < np.inf else f"{low} or more",
            f"{among.sum():,}",
            *cells,
        )


def by_set(mix: Mix, seed: int) -> Iterator[Sequence[str]]:
    columns = ("Gain", "Spent", "Cheapest, risk, random")
    yield (
        "Set",
        *(f"{x} at {show.budget(s)}" for s in SPENDS for x in columns),
        "Budget of 20%: cost of the default spend",
    )
    for name in dict.fromkeys(mix.sets):
        it, cells = Traffic(mix, np.flatnonzero(mix.sets == name), seed), []
        veroic, *others = it.methods.values()
        for spend in SPENDS:
            shares = it.play(veroic, spend)
            rivals = (it.gain(it.at_bill(other, it.spent(shares))).split()[0] for other in others)
            cells += [it.gain(shares), show.share(it.spent(shares)), ", ".join(rivals)]
        yield name, *cells, it.gain(it.play(veroic, None, BUDGET) - it.play(veroic, 1, BUDGET))


def by_drift(mix: Mix, seed: int) -> Iterator[Sequence[str]]:
    """The bundles stay as trained, and the large model's answers change in length."""
    yield "Answers", *(f"{x} at {show.budget(s)}" for s in SPENDS for x in ("Gain", "Spent"))
    is_math, examples = np.char.startswith(mix.sets, "math"), mix.sample.dataset.examples
    for title, factors in {
        "3 times longer": np.full(len(is_math), 3),
        "3 times shorter": np.full(len(is_math), 1 / 3),
        "Only MATH's 3 times shorter": np.where(is_math, 1 / 3, 1),
    }.items():
        tokens = list(map(_scaled, (example.tokens for example in examples), factors.tolist()))
        rows, notes = (
            [replace(row, tokens=own) for row, own in zip(column, tokens, strict=True)]
            for column in (examples, mix.sample.notes)
        )
        sample = Sample(replace(mix.sample.dataset, examples=rows), notes)
        it = Traffic(replace(mix, sample=sample), np.arange(len(rows)), seed)
        played = (it.play(it.methods["veroic"], spend) for spend in SPENDS)
        yield title, *(x for s in played for x in (it.gain(s), show.share(it.spent(s))))


def _scaled(tokens: Metered, factor: float) -> Metered:
    call = tokens.enhanced
    return replace(tokens, enhanced=structs.replace(call, answer=call.answer * factor))


def print_table(lines: Iterator[Sequence[str]]) -> None:
    for index, cells in enumerate(lines):
        print(f"| {' | '.join(cells)} |", flush=True)
        if not index:
            print("| --- |" + " ---: |" * (len(cells) - 1))
    print()


def main(data: Path, seed: int = 7102) -> None:
    by_title = mixes(PublicSets(data), seed)
    traffic = {name: Traffic(mix, np.arange(len(mix.sets)), seed) for name, mix in by_title.items()}
    print_table(by_method(traffic))
    print_table(by_length(traffic["Thirteen sets"]))
    print_table(by_set(by_title["Thirteen sets"], seed))
    print_table(by_drift(by_title["Nine sets"], seed))


if __name__ == "__main__":
    typer.run(main)
