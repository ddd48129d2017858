"""Quality against total cost: what each `spend` buys, and the least that is enough."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from veroic.control.logistic import sigmoid
from veroic.evaluation.methods import ByScoreAndCost, Method, Served
from veroic.evaluation.results import Frontier, Score, SpendResult

KEPT = 0.95
NUM_HALVINGS = 4
"""Of the step of the sweep in which the quality reaches `KEPT`."""


def contenders(served: Served, rng: np.random.Generator) -> dict[str, Method]:
    """Veroic, and the baselines that can be held to the same bill."""
    tokens = [row.tokens for row in served.rows if row.tokens]
    risks = np.array([sigmoid(row.free.log_odds) for row in served.rows])
    return {
        "veroic": served,
        "cheapest_first": ByScoreAndCost(np.ones(len(risks)), tokens, ignores_cost=False),
        "risk_predictor": ByScoreAndCost(risks, tokens, ignores_cost=True),
        "random": ByScoreAndCost(rng.random(len(risks)), tokens, ignores_cost=True),
    }


def trace(
    methods: Mapping[str, Method],
    spends: Sequence[float],
    score: Callable[[Mapping[str, Method], float], dict[str, Score]],
    *,
    is_from_lengths: bool,
) -> Frontier:
    results = [SpendResult(spend, score(methods, spend)) for spend in spends]
    least = next(filter(_is_enough, results), None)
    if least and least.spend:
        too_little = spends[spends.index(least.spend) - 1]
        for _ in range(NUM_HALVINGS):
            spend = round((too_little + least.spend) / 2, 3)
            result = SpendResult(spend, score({"veroic": methods["veroic"]}, spend))
            if _is_enough(result):
                least = result
            else:
                too_little = spend
    return Frontier(results, KEPT, least, is_from_lengths)


def _is_enough(result: SpendResult) -> bool:
    kept = result.methods["veroic"].kept
    return kept is not None and kept.value >= KEPT
