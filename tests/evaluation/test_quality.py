import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from tests.evaluation.rows import as_live, make_rows, sample_of
from veroic.evaluation import quality
from veroic.evaluation.methods import Passes


@pytest.fixture(scope="module")
def outcomes():
    return sample_of(make_rows(400)).outcomes()


def test_with_every_label_the_estimates_are_plain_means(outcomes):
    mine, theirs = np.random.default_rng(0).integers(0, 6, (2, 400)) / 5
    scores = quality.qualities(outcomes, {"veroic": mine, "other": theirs}, seed=0)
    returned = [(1 - it) * outcomes.default + it * outcomes.enhanced for it in (mine, theirs)]
    assert scores["veroic"].quality.value == pytest.approx(returned[0].mean())
    assert scores["veroic"].kept.value == pytest.approx(
        returned[0].mean() / outcomes.enhanced.mean()
    )
    assert scores["other"].gain.value == pytest.approx((returned[1] - outcomes.default).mean())
    assert scores["other"].lead.value == pytest.approx((returned[0] - returned[1]).mean())


def test_pairing_cancels_the_rows_that_both_methods_escalate(outcomes):
    mine, theirs = (1.0 * (np.arange(400) < count) for count in (200, 195))
    other = quality.qualities(outcomes, {"veroic": mine, "other": theirs}, seed=0)["other"]
    assert other.lead.margin < other.gain.margin / 3


def test_weights_undo_a_log_that_mostly_escalated_unsure_drafts():
    rows = make_rows(2500)
    truth = sample_of(as_live(rows)).outcomes()
    logged = sample_of(
        as_live(rows, propensity=lambda row: 1.0 if row.default.logprobs[0] < -1 else 0.1)
    ).outcomes()
    shares = {"veroic": np.full(2500, 0.2), "small_only": np.zeros(2500)}
    expected, found = (quality.qualities(it, shares, seed=0) for it in (truth, logged))
    unweighted = logged.default[logged.pair_weight > 0].mean()
    small, gain = found["small_only"].quality, found["veroic"].gain
    assert unweighted < small.low < expected["small_only"].quality.value < small.high
    assert gain.low < expected["veroic"].gain.value < gain.high


def test_intervals_hold_the_gain_even_when_few_escalated_rows_have_a_label():
    truth = sample_of(as_live(make_rows(600))).outcomes()
    rng = np.random.default_rng(0)
    sparse = dataclasses.replace(truth, pair_weight=10.0 * (rng.random(600) < 0.1))
    shares = {str(name): 1.0 * (rng.random(600) < 0.08) for name in range(200)}
    scores = quality.qualities(sparse, shares, seed=0, leader="0")
    holds = [
        gain.low <= shares[name] @ truth.gains / 600 <= gain.high
        for name, score in scores.items()
        if (gain := score.gain)
    ]
    assert np.mean(holds) >= 0.93


def test_escalating_rows_that_have_no_label_gives_no_figure():
    rows = as_live(make_rows(100), propensity=lambda row: float(int(row.id) < 50))
    shares = {"veroic": 1.0 * (np.arange(100) >= 50)}
    assert quality.qualities(sample_of(rows).outcomes(), shares, seed=0)["veroic"].gain is None


def test_apgr_is_the_area_under_the_curve_of_the_gap_recovered():
    rows = [
        replace(
            row,
            default=replace(row.default, correct=int(row.id) >= 20),
            enhanced=replace(row.enhanced, correct=True),
        )
        for row in make_rows(100)
    ]
    outcomes = sample_of(rows).outcomes()
    worths = {"best": [outcomes.gains], "worst": [-outcomes.gains], "tied": [np.zeros(100)] * 200}
    scores = quality.apgr(outcomes, worths, seed=0)
    assert (scores["best"].value, scores["worst"].value) == pytest.approx((0.9, 0.1))
    assert scores["tied"].value == pytest.approx(0.5, abs=0.02)


def test_cost_counts_drafts_bought_signals_and_escalations():
    def counted(row):
        default = replace(row.default, prompt_tokens=10, completion_tokens=30)
        enhanced = replace(row.enhanced, prompt_tokens=10, completion_tokens=90)
        return replace(row, default=default, enhanced=enhanced if row.id != "0" else None)

    outcomes = sample_of(map(counted, make_rows(4))).outcomes()
    bought = np.array([1.0, 1, 0, 0])
    passes = Passes(np.array([1.0, 0, 0, 0]), bought, np.outer(bought, [59, 1]), [], [])
    cost = quality.cost_of(passes, outcomes, cost_ratio=10)
    assert (cost.rate, cost.paid_rate, cost.paid_tokens, cost.enhanced_tokens) == (
        0.25,
        0.5,
        30,
        25,
    )
    assert cost.enhanced_tokens_saved == 0.75
    assert cost.spent == pytest.approx(63 / 2 / 10 / 370 + 0.25)
    assert cost.relative == pytest.approx(cost.spent + 130 / 10 / 370)
