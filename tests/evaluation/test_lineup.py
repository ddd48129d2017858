import numpy as np
import pytest
from msgspec.structs import replace

from tests.evaluation.rows import CONFIG, make_rows, sample_of
from veroic.control.replay import Observed, Replay
from veroic.errors import VeroicError
from veroic.evaluation import lineup
from veroic.evaluation.baselines import without_risk_signals
from veroic.evaluation.folds import observe, split, training
from veroic.evaluation.methods import Passes, Served

NUM_ROWS = 400


def trained_on(rows):
    sample = sample_of(rows)
    folds = split(sample.dataset, 2, seed=0)
    with training(CONFIG, budget=0.1, rllib=False) as train:
        bundles = lineup.cross_validate(sample.dataset, folds, train, lambda: None)
    methods = lineup.line_up(
        sample.dataset, sample.outcomes(), bundles, folds, budget=0.1, rng=np.random.default_rng(0)
    )
    return sample, bundles, methods


@pytest.fixture(scope="module")
def trained():
    return trained_on(make_rows(NUM_ROWS, samples=True))


@pytest.mark.parametrize(("budget", "burst"), [(0.01, 10), (0.2, 10), (0.5, 1)])
def test_no_method_runs_ahead_of_its_credits_in_any_stretch(trained, budget, burst):
    order = np.random.default_rng(1).permutation(NUM_ROWS)
    for name, method in trained[2].items():
        if name != "large_only":
            escalated = method.play(order, budget, burst).escalated
            excess = np.cumsum(escalated) - budget * np.arange(1, NUM_ROWS + 1)
            assert excess.max() <= 1e-9, name
            assert (excess - np.minimum.accumulate(excess)).max() <= burst + 1e-9, name


def test_periodic_takes_every_twentieth_row_and_fixed_the_same_prompts(trained):
    methods, order = trained[2], np.arange(NUM_ROWS)
    steps = np.flatnonzero(methods["periodic"].play(order, 0.05, 10).escalated)
    assert steps.tolist() == list(range(19, NUM_ROWS, 20))
    asks = methods["fixed"].asks
    assert (asks(order, 0.2) == asks(order[::-1], 0.2)[::-1]).all()
    assert asks(order, 0.2).mean() == pytest.approx(0.2, abs=0.06)


def test_learned_baselines_find_the_signal_and_the_oracle_leads(trained):
    sample, _, methods = trained
    outcomes, rng = sample.outcomes(), np.random.default_rng(0)
    orders = [rng.permutation(NUM_ROWS) for _ in range(3)]
    gains = {
        name: Passes.of(method, orders, outcomes.tenants, 0.2, 10).escalated @ outcomes.gains
        for name, method in methods.items()
    }
    for name in ("veroic", "risk_predictor", "confidence_threshold"):
        assert 2 * gains["random"] < gains[name] <= gains["oracle"], name


def test_without_risk_signals_the_log_probabilities_leave_no_trace():
    rows = make_rows(5)
    silent = [replace(row, default=replace(row.default, logprobs=[])) for row in rows]
    blind = (without_risk_signals(sample_of(it).dataset).examples for it in (rows, silent))
    for first, second in zip(*blind, strict=True):
        assert first.signals.features == second.signals.features
        assert not (first.signals.checks or first.signals.scores)


def test_paid_signals_move_the_risk_only_where_they_are_bought(trained):
    order = np.arange(NUM_ROWS)
    method = trained[2]["risk_predictor"]
    play = method.play(order, 0.05, 10)
    free = Served(
        [Observed(r.decider, r.free, tokens=r.tokens) for r in method.rows], method.pricing
    )
    is_bought = play.bought
    assert 0 < is_bought.mean() < 0.25
    assert ((play.risk != free.play(order, 0.05, 10).risk) == is_bought).all()


def test_a_single_bundle_is_played_exactly_as_the_served_loop_plays_it(trained):
    sample, bundles, _ = trained
    order = np.arange(NUM_ROWS)
    rows = observe(sample.dataset, [order], [bundles.trained[0].served])
    replay = Replay(rows[0].decider.new_ledger(budget=0.1, burst=10, credits=0))
    served = [replay.step(row) for row in rows]
    play = Served.of(rows).play(order, 0.1, 10)
    assert play.risk.tolist() == [outcome.risk for outcome in served]
    assert play.escalated.tolist() == [outcome.escalated for outcome in served]


def test_each_fold_keeps_its_own_frozen_price(trained):
    sample, bundles, _ = trained
    frozen = [
        replace(it.served, pricing=replace(it.served.pricing, frozen=price))
        for it, price in zip(bundles.trained, (9.0, -9.0), strict=True)
    ]
    play = Served.of(observe(sample.dataset, bundles.tests, frozen)).play(np.arange(NUM_ROWS), 1, 1)
    assert np.flatnonzero(play.escalated).tolist() == sorted(bundles.tests[1])


def test_a_tenant_cannot_spend_anothers_credits(trained):
    tenants = 1 * (np.arange(NUM_ROWS) % 10 == 9)
    passes = Passes.of(trained[2]["periodic"], [np.arange(NUM_ROWS)], tenants, 0.1, 10)
    assert np.bincount(tenants, passes.escalated).tolist() == [36, 4]


def test_repeated_prompts_with_random_labels_teach_nothing_out_of_fold():
    rows = make_rows(120, tell=0, wrong_share=0.5) * 4
    sample, bundles, methods = trained_on(rows)
    outcomes = sample.outcomes()
    assert not set(outcomes.groups[bundles.tests[0]]) & set(outcomes.groups[bundles.tests[1]])
    risk = methods["veroic"].play(np.random.default_rng(0).permutation(480), 0.1, 10).risk
    wrong = 1 - outcomes.default[np.random.default_rng(0).permutation(480)]
    assert np.corrcoef(risk, wrong)[0, 1] < 0.25


def test_fewer_prompts_than_folds_are_refused():
    with pytest.raises(VeroicError, match="3 distinct prompts cannot fill 5 folds"):
        split(sample_of(make_rows(3) * 9).dataset, 5, seed=0)
