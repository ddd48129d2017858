import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fault_bills import sized_recordings
from veroic.control.estimate import CostEstimator
from veroic.control.ledger import Ledger, resolve_caps
from veroic.control.price import Pricing
from veroic.control.reasons import Reason
from veroic.control.replay import Metered, Replay
from veroic.control.tariff import LARGE, ORDINARY_CALL, SMALL, Tariff, Tokens, tariffs
from veroic.text.chat import Draft

UNIFORM = Pricing.from_worths(np.linspace(0, 1, 1001), min_gain=0.01)
ORDINARY = LARGE.cost(ORDINARY_CALL)
SHORT, TINY, LONG = Tokens(200, 100), Tokens(1, 1), Tokens(100_000, 100)


def debt(ledger):
    purse = ledger.to_state()["purse"]
    return purse["deferred"] + max(-purse["balance"], 0.0)


def new_ledger(spend=0.05, budget=1.0, credits=0, burst=10):
    return Ledger(UNIFORM, budget=budget, spend=spend, burst=burst, credits=credits)


def run(ledger, worths, drafts, settled=None):
    replay = Replay(ledger)
    rows = zip(worths, drafts, settled or drafts, strict=True)
    return np.array([replay.offer(float(w), Metered(draft, real)) for w, draft, real in rows])


def costs_of(calls):
    return np.array([LARGE.cost(call) for call in calls])


def random_traffic(seed, size, spread=1.0):
    rng = np.random.default_rng(seed)
    return rng.random(size), [Tokens(*it) for it in rng.lognormal(5, spread, (size, 2)).tolist()]


def test_a_tariff_prices_input_cached_input_and_output():
    tokens = Tokens(prompt=1000, answer=100, cached=400)
    assert Tariff(2, 8, 0.5).cost(tokens) == pytest.approx((600 * 2 + 400 * 0.5 + 100 * 8) / 1e6)
    assert Tariff(2, 8).cost(tokens) == pytest.approx((1000 * 2 + 100 * 8) / 1e6)


def test_a_missing_tariff_follows_from_the_other():
    assert tariffs(None, None) == (SMALL, LARGE) == (Tariff(0.1, 0.4), Tariff(1, 4))
    assert tariffs(None, Tariff(10, 20)) == (Tariff(1, 2), Tariff(10, 20))
    assert tariffs(Tariff(1, 2), None) == (Tariff(1, 2), Tariff(10, 20))
    assert tariffs(Tariff(0, 0), None) == (Tariff(0, 0), LARGE)


def test_the_caps_default_to_each_other():
    given = [(None, None), (0.2, None), (0.8, None), (None, 0.1), (0.1, 0.0)]
    expected = [(0.05, 0.1), (0.2, 0.4), (0.8, 1), (1, 0.1), (0.1, 0)]
    assert [resolve_caps(*caps) for caps in given] == expected


def test_lengths_stand_in_for_missing_counts():
    image = {"type": "image_url", "image_url": {"url": "x" * 10**6}}
    request = {"messages": [{"content": [{"type": "text", "text": "a" * 400}, image]}]}
    assert Tokens.of(request, Draft("b" * 40)) == Tokens(1100, 10)
    assert Tokens.of(request, Draft("b" * 40), 7, 3) == Tokens(7, 3)
    assert Tokens.of(request | {"tools": [{"name": "c" * 400}]}, None).prompt > 1200


def test_the_estimate_learns_long_answers_and_the_cache():
    estimator, real = CostEstimator(Tariff(1, 4, 0.1)), Tokens(300, 3000, cached=200)
    for _ in range(30):
        estimator.learn(SHORT, real)
    assert estimator.cost(SHORT) == pytest.approx(estimator.tariff.cost(real), rel=0.1)
    assert estimator.cost(SHORT, max_tokens=10) < 200 / 1e6
    assert estimator.cost(Tokens(5000, 2000)) < 1.5 * LARGE.cost(Tokens(5000, 2000))


def test_one_outlier_moves_the_estimate_little():
    estimator = CostEstimator()
    for real in [SHORT] * 30 + [Tokens(200, 100_000)]:
        estimator.learn(SHORT, real)
    assert estimator.cost(SHORT) < 1.3 * LARGE.cost(SHORT)


@given(
    spend=st.sampled_from([0, 0.01, 0.1, 0.5, 1]),
    credits=st.integers(0, 10),
    steps=st.lists(
        st.tuples(
            st.sampled_from("eeerrrsssftb"),
            st.sampled_from([1e-6, 1e-4, 2e-3, 0.1]),
            st.sampled_from([0, 0.5, 1, 3, 1000]),
        ),
        max_size=120,
    ),
)
def test_no_call_starts_on_money_that_was_not_earned(spend, credits, steps):
    ledger, in_flight = new_ledger(spend, credits=credits), []
    bill = paid = largest_excess = 0.0
    for kind, cost, surprise in steps:
        if kind in "er":
            ledger.earn(1, [0.5], [cost])
            bill += cost
        if kind == "r" and ledger.reserve(cost):
            in_flight.append(cost)
            paid += cost
            assert paid <= spend * bill + credits * ORDINARY + largest_excess + 1e-9
        elif kind == "s" and in_flight:
            reserved = in_flight.pop()
            ledger.settle(reserved, reserved * surprise)
            excess = reserved * (surprise - 1)
            paid, bill, largest_excess = paid + excess, bill + excess, max(largest_excess, excess)
        elif kind == "f" and in_flight:
            paid -= in_flight[-1]
            ledger.refund(in_flight.pop())
        elif kind == "t":
            ledger = Ledger.from_state(json.loads(json.dumps(ledger.to_state())))
        elif kind == "b":
            ledger.set_pricing(UNIFORM, burst=surprise)
        owned = max(ledger.money, 0) - debt(ledger)
        assert owned == pytest.approx(spend * bill + credits * ORDINARY - paid, abs=1e-9)
        assert 0 <= ledger.money_price < np.inf


@pytest.mark.parametrize("spend", [0.02, 0.2, 0.7])
def test_spend_is_used_and_buys_nearly_the_most_that_it_could(spend):
    worths, drafts = random_traffic(0, 4000)
    escalated, costs = run(new_ledger(spend), worths, drafts), costs_of(drafts)
    # The reserve and the first calls that only show a cost weigh on a run of 80 average calls.
    least = 0.93 if spend < 0.1 else 0.96
    assert least * spend <= costs[escalated].sum() / costs.sum() <= spend * (1 + 1e-6)
    best = np.argsort(-worths / costs)
    best = best[costs[best].cumsum() <= spend * costs.sum()]
    assert worths[escalated].sum() >= least * worths[best].sum()


@pytest.mark.parametrize(("budget", "spend"), [(0.1, 0.03), (0.1, 0.06), (0.1, 0.2)])
def test_both_caps_hold_and_one_is_used(budget, spend):
    worths, drafts = random_traffic(1, 4000)
    escalated, costs = run(new_ledger(spend, budget), worths, drafts), costs_of(drafts)
    used = [escalated.mean() / budget, costs[escalated].sum() / costs.sum() / spend]
    assert 0.95 <= max(used) <= 1 + 1e-6


def test_money_that_is_plentiful_changes_few_decisions():
    worths, drafts = random_traffic(2, 3000, spread=0.5)
    replay = Replay(new_ledger(0.4, 0.2))
    by_calls = np.array([replay.offer(worth) for worth in worths.tolist()])
    assert (run(new_ledger(0.4, 0.2), worths, drafts) != by_calls).mean() < 0.01


ANSWERS = {
    "always short": lambda draft, noise: 20,
    "always long": lambda draft, noise: 2000,
    "a tenth": lambda draft, noise: draft / 10,
    "reasoning": lambda draft, noise: 10 * draft * noise,
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_the_true_bill_is_used_and_not_passed_whatever_the_large_model_writes(kind):
    worths, drafts = random_traffic(5, 4000, spread=0.7)
    noises = np.random.default_rng(6).lognormal(0, 0.4, len(drafts)).tolist()
    answers = map(ANSWERS[kind], (draft.answer for draft in drafts), noises)
    calls = [Tokens(draft.prompt, answer) for draft, answer in zip(drafts, answers, strict=True)]
    escalated, costs = run(new_ledger(0.1), worths, drafts, calls), costs_of(calls)
    assert 0.085 <= costs[escalated].sum() / costs.sum() <= 0.103


def test_a_kind_of_request_that_looks_dear_is_tried_and_found_cheap():
    wordy, terse = Tokens(50, 200), Tokens(50, 5)
    worths = np.random.default_rng(7).random(2000)
    escalated = run(new_ledger(0.1), worths, [SHORT, wordy] * 1000, [SHORT, terse] * 1000)
    assert escalated[1::2].sum() > escalated[::2].sum()
    assert costs_of([SHORT, terse] * 1000)[escalated].sum() <= 103 * costs_of([SHORT, terse]).sum()


@pytest.mark.parametrize("forecast", [None, 3000])
def test_long_drafts_with_tiny_answers_earn_little_though_the_balance_affords_none(forecast):
    drafts = ([SHORT] * 3 + [Tokens(200, 3000, forecast=forecast)]) * 1500
    calls = ([SHORT] * 3 + [Tokens(200, 5)]) * 1500
    worths = np.random.default_rng(9).random(len(drafts))
    escalated, costs = run(new_ledger(0.05), worths, drafts, calls), costs_of(calls)
    assert 0.035 <= costs[escalated].sum() / costs.sum() <= 0.051


def test_tied_worths_over_prompts_of_all_sizes_use_the_budget_or_the_money():
    rng, rows = np.random.default_rng(8), sized_recordings()
    rows = [rows[index] for index in rng.integers(len(rows), size=4000)]
    drafts, calls = (
        [Tokens(it.prompt_tokens, it.completion_tokens) for it in attempts]
        for attempts in ([row.default for row in rows], [row.enhanced for row in rows])
    )
    worths = [0.0 if row.default.correct else 0.5 for row in rows]
    escalated, costs = run(new_ledger(0.03, 0.05, 10), worths, drafts, calls), costs_of(calls)
    assert max(escalated.mean() / 0.05, costs[escalated].sum() / costs.sum() / 0.03) >= 0.9


def test_long_risky_prompts_take_no_more_than_spend():
    drafts = ([SHORT] * 19 + [LONG]) * 100
    escalated = run(new_ledger(0.1, 0.05, 10), ([0.05] * 19 + [0.9]) * 100, drafts)
    costs = costs_of(drafts)
    assert 0.06 < costs[escalated].sum() / costs.sum() <= 0.1 + 10 * ORDINARY / costs.sum()


def test_tiny_requests_buy_no_more_than_they_earned():
    ledger = new_ledger(0.1, 0.05, credits=10)
    assert not run(ledger, [0] * 400 + [1] * 5, [TINY] * 400 + [LONG] * 5).any()
    assert not ledger.reserve(LARGE.cost(LONG))
    assert ledger.shortage is Reason.NO_MONEY


def test_savings_reach_a_large_request_but_feed_no_long_run_of_small_ones():
    def saved():
        ledger = new_ledger(0.1)
        run(ledger, [0] * 2000, [SHORT] * 2000)
        return ledger

    assert run(saved(), [0.9], [LONG]).all()
    assert run(saved(), [0.9] * 100, [SHORT] * 100).sum() <= 0.1 * 100 + 10


@pytest.mark.parametrize("budget", [0, 0.05])
def test_a_new_ledger_spends_its_credits_on_ordinary_requests(budget):
    ledger = new_ledger(None, budget, credits=10)
    assert run(ledger, [0] + [1] * 12, [TINY] + [Tokens(600, 200)] * 12).sum() == 10


def test_the_free_burst_shrinks_with_small_requests():
    assert run(new_ledger(0.05, credits=10), [0.9] * 200, [TINY] * 200).sum() <= 0.05 * 200 + 10


@pytest.mark.parametrize("estimated", [SHORT, Tokens(1_000_000, 100)])
def test_one_huge_request_does_not_starve_the_rest(estimated):
    worths, drafts = random_traffic(3, 1500, spread=0.3)
    ledger = new_ledger(0.1)
    run(ledger, [0] * 300, drafts[:300])
    run(ledger, [1], [estimated], [Tokens(estimated.prompt, 100_000)])
    escalated = run(ledger, worths, drafts)
    assert escalated[:300].mean() > 0.015
    assert worths[escalated].mean() > 0.5


def test_a_debt_stops_spending_and_outlives_a_crash():
    ledger = new_ledger(0.1, credits=1)
    assert ledger.reserve(ORDINARY)
    ledger.settle(ORDINARY, 3 * ORDINARY)
    ledger = Ledger.from_state(ledger.to_state(is_emptied=True))
    assert debt(ledger) == pytest.approx(1.8 * ORDINARY)
    assert np.argmax(run(ledger, [1] * 40, [ORDINARY_CALL] * 40)) == 27


def test_paid_signals_leave_less_for_escalations():
    worths, drafts = random_traffic(4, 3000, spread=0.5)
    replay, costs, paid = Replay(new_ledger(0.2)), costs_of(drafts), 0.0
    for worth, draft, cost in zip(worths.tolist(), drafts, costs, strict=True):
        replay.ledger.charge(0.1 * cost)
        paid += cost * (0.1 + replay.offer(worth, Metered(draft)))
    assert 0.19 < paid / costs.sum() < 0.201


def test_savings_keep_their_size_in_tokens_under_a_new_tariff():
    ledger = new_ledger(credits=10)
    ledger.set_tariff(LARGE.scaled(5))
    assert ledger.money == pytest.approx(50 * ORDINARY)


def test_a_ledger_stored_before_spend_opens_with_money_for_its_credits():
    path = Path(__file__).parents[1] / "coordinator/stored/v1/ledger.json"
    states = [account["ledger"] for account in json.loads(path.read_text())["accounts"].values()]
    assert states
    for state in states:
        ledger = Ledger.from_state(state)
        assert (ledger.credits, ledger.spend) == (state["credits"], min(2 * state["budget"], 1))
        assert ledger.money == pytest.approx(state["credits"] * ORDINARY)
