"""The quality and cost of a choice of rows, where only some rows may have both labels.

Which rows escalate is known for all of them. So each estimate is the exact share of rows in some
set, times the weighted mean gain of the labelled rows in that set. With every row labelled, that is
the plain mean.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.integrate import trapezoid

from veroic.evaluation.intervals import Estimate, Floats, Resampler, weighted_mean
from veroic.evaluation.methods import Passes
from veroic.evaluation.outcomes import Outcomes
from veroic.evaluation.results import Cost, Metrics, Quality
from veroic.evaluation.tokens import PRICES

APGR_SHARES = np.linspace(0, 1, 11)
Z_SQUARED = 1.96**2
SETTLING_ESCALATIONS = 100
"""With these, the share of escalations that help is known to within 10 points."""


def gain_of(shares: Floats, gains: Floats, weights: Floats, draw: Floats) -> Floats:
    """What escalating each line's `shares` of the rows adds to the mean. NaN with no labels."""
    labelled = shares @ (draw * weights)
    mean = np.where(shares.sum(axis=-1) < 1, 0.0, np.nan)
    np.divide(shares @ (draw * weights * gains), labelled, out=mean, where=labelled > 0)
    return np.asarray(mean * (shares @ draw) / draw.sum())


def doubt_of(shares: Floats, weights: Floats) -> Floats:
    """How far the unlabelled rows of each line could move its gain, unseen.

    A few labelled rows that happen to agree give a bootstrap nothing to vary. This is the width of
    Wilson's interval for that case, on the unlabelled share. It is 0 where every row is labelled.
    """
    squares = shares**2 @ weights**2
    sizes = (shares @ weights) ** 2 / np.where(squares > 0, squares, 1)
    unlabelled = shares @ (weights == 0) / len(weights)
    return np.asarray(unlabelled * Z_SQUARED / (sizes + Z_SQUARED))


def disagreement(first: Floats, second: Floats) -> Floats:
    """The shares that only `first` escalates, stacked on those that only `second` does."""
    return np.maximum([first - second, second - first], 0)


def lead_of(sides: Floats, outcomes: Outcomes, draw: Floats) -> Floats:
    """The difference in quality that a `disagreement` makes. Rows that both escalate cancel."""
    first, second = gain_of(sides, outcomes.gains, outcomes.pair_weight, draw)
    return np.asarray(first - second)


def qualities(
    outcomes: Outcomes, shares: Mapping[str, Floats], seed: int, leader: str = "veroic"
) -> dict[str, Quality]:
    matrix = np.array(list(shares.values()))
    sides = disagreement(shares[leader], matrix)
    weights = outcomes.pair_weight
    small_weights = outcomes.draft_weight if outcomes.draft_weight.all() else weights

    def statistic(draw: Floats) -> Floats:
        gain = gain_of(matrix, outcomes.gains, weights, draw)
        quality = np.clip(weighted_mean(outcomes.default, small_weights * draw) + gain, 0, 1)
        large = weighted_mean(outcomes.enhanced, weights * draw)
        # Large only is known directly; through the gain it would carry the drafts' noise too.
        quality = np.where(matrix.min(axis=1) == 1, large, quality)
        f1 = np.full(len(matrix), np.nan)
        if outcomes.has_f1.any():
            f1_gains, f1_draw = outcomes.enhanced_f1 - outcomes.default_f1, draw * outcomes.has_f1
            f1 = weighted_mean(outcomes.default_f1, weights * f1_draw)
            f1 = f1 + gain_of(matrix, f1_gains, weights, f1_draw)
        kept = quality / (large or np.nan)
        return np.array([quality, gain, kept, lead_of(sides, outcomes, draw), f1]).T

    doubt, lead_doubt = doubt_of(matrix, weights), np.hypot(*doubt_of(sides, weights))
    doubts = np.transpose([doubt, doubt, doubt, lead_doubt, doubt])
    estimates = Resampler(outcomes.groups, seed).estimate(statistic, doubts=doubts)
    lines = np.array(estimates, object).reshape(len(shares), -1)
    return {name: Quality(*line) for name, line in zip(shares, lines, strict=True)}


def cost_of(
    passes: Passes,
    outcomes: Outcomes,
    cost_ratio: float,
    *,
    drafts: bool = True,
    undrafted: Floats | None = None,
) -> Cost:
    """`undrafted` are the large-model tokens of requests with no draft, which no method saves."""
    undrafted = np.zeros((0, 2)) if undrafted is None else undrafted
    num_requests, unsaved = len(outcomes) + len(undrafted), undrafted.sum(axis=0)
    draft, paid = outcomes.draft_tokens.sum(axis=0) * drafts, passes.paid_tokens.sum(axis=0)
    enhanced = passes.escalated @ outcomes.enhanced_tokens + unsaved
    large_only = outcomes.enhanced_tokens.sum(axis=0) + unsaved
    bill = float(large_only @ PRICES) or 1.0
    spent = float((paid / cost_ratio + enhanced) @ PRICES) / bill
    return Cost(
        rate=float(passes.escalated.mean()),
        paid_rate=float(passes.bought.mean()),
        enhanced_calls_saved=float((1 - passes.escalated).sum()) / num_requests,
        draft_tokens=float(draft.sum()) / num_requests,
        paid_tokens=float(paid.sum()) / num_requests,
        enhanced_tokens=float(enhanced.sum()) / num_requests,
        enhanced_tokens_saved=max(0.0, 1 - float(enhanced.sum() / (large_only.sum() or 1.0))),
        spent=spent,
        relative=spent + float(draft @ PRICES) / cost_ratio / bill,
    )


def rows_to_settle(escalated: Floats, outcomes: Outcomes, budget: float) -> int | None:
    """How many such rows would hold `SETTLING_ESCALATIONS` with both labels, to two digits."""
    is_labelled = outcomes.pair_weight > 0
    share = float(np.average(is_labelled, weights=escalated if escalated.any() else None))
    return round(float(f"{SETTLING_ESCALATIONS / (budget * share):.2g}")) if share else None


def ranked_shares(worths: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """How much of the area under RouteLLM's curve each row is escalated for. Ties break at random.

    The curve's points escalate the top 0%, 10%, ... 100% of the rows, knowing all the scores.
    """
    num_rows = len(worths[0])
    is_in = np.arange(num_rows)[:, None] < np.round(APGR_SHARES * num_rows)
    by_rank = trapezoid(is_in.astype(float), APGR_SHARES, axis=1)
    shares = np.zeros(num_rows)
    for worth in worths:
        shares[np.lexsort((rng.random(num_rows), -worth))] += by_rank
    return shares / len(worths)


def apgr(outcomes: Outcomes, worths: Mapping[str, Sequence[Floats]], seed: int) -> Metrics:
    """RouteLLM's average performance gap recovered. Undefined unless the large model is better."""
    rng = np.random.default_rng(seed)
    shares = np.array([*(ranked_shares(it, rng) for it in worths.values()), np.ones(len(outcomes))])

    def statistic(draw: Floats) -> Floats:
        gains = gain_of(shares, outcomes.gains, outcomes.pair_weight, draw)
        return np.asarray(gains[:-1] / (gains[-1] if gains[-1] > 0 else np.nan))

    estimates: list[Estimate | None] = Resampler(outcomes.groups, seed).estimate(statistic)
    return dict(zip(worths, estimates, strict=True))
