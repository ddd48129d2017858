"""What is left of the gain where streamed drafts are decided on a prefix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veroic.control.prefix import CUTS
from veroic.control.replay import Look, Observed
from veroic.evaluation import quality
from veroic.evaluation.methods import Money, Passes, Served
from veroic.evaluation.outcomes import Outcomes
from veroic.evaluation.results import HoldResult
from veroic.evaluation.traffic import Indices
from veroic.signals.prefix import awaits_checks
from veroic.training.dataset import Dataset


def score_holds(
    served: Served,
    dataset: Dataset,
    outcomes: Outcomes,
    orders: Sequence[Indices],
    *,
    budget: float,
    burst: float,
    money: Money,
    seed: int,
) -> list[HoldResult]:
    """Every request is taken to be streamed. Only the rows that were cut are played."""
    rows = np.flatnonzero([example.prefixes is not None for example in dataset.examples])
    places = np.full(len(dataset), -1)
    places[rows] = np.arange(len(rows))
    orders = [placed[placed >= 0] for placed in (places[order] for order in orders)]
    whole, outcomes = [served.rows[row] for row in rows.tolist()], outcomes.take(rows)
    looks = [
        [
            Look(
                size,
                seen.decider.observe_prefix(it, size),
                awaits_checks(it, dataset.custom_signals),
            )
            for size, it in (dataset.examples[row].prefixes or {}).items()
        ]
        for row, seen in zip(rows, whole, strict=True)
    ]

    def escalated(held: Sequence[Observed]) -> np.ndarray:
        method = replace(served, rows=held)
        return Passes.of(method, orders, outcomes.tenants, budget, burst, money).escalated

    shares = {
        str(hold): escalated(
            [replace(it, looks=own, hold=hold) for it, own in zip(whole, looks, strict=True)]
        )
        for hold in CUTS
    }
    scores = quality.qualities(outcomes, shares | {"None": escalated(whole)}, seed, leader="None")
    return [HoldResult(hold, scores[str(hold)].gain) for hold in (*CUTS, None)]
