import json
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import assess
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider, Stream
from veroic.control.ledger import Ledger
from veroic.control.price import Pricing
from veroic.control.replay import Replay
from veroic.errors import VeroicError
from veroic.signals.types import Signals

UNIFORM = Pricing.from_worths(np.linspace(0, 1, 1001), min_gain=0.01)


def new_ledger(pricing=UNIFORM, budget=0.05, burst=10, credits=0):
    return Ledger(pricing, budget=budget, burst=burst, credits=credits)


def run(ledger, worths):
    replay = Replay(ledger)
    return np.array([replay.offer(float(worth)) for worth in worths])


def run_replicas(ledger, worths, *, num_replicas=2, in_flight=50):
    """Replicas batch their counts, and learn of a price only `in_flight` requests later."""
    prices, pending = [ledger.price] * num_replicas, [[] for _ in range(num_replicas)]
    replies, escalated = deque(), np.zeros(len(worths), bool)
    for index, worth in enumerate(worths):
        while replies and replies[0][0] <= index:
            _, replica, prices[replica] = replies.popleft()
        replica = index % num_replicas
        pending[replica].append(worth)
        is_candidate = worth >= prices[replica]
        if is_candidate or len(pending[replica]) >= 1 / ledger.budget:
            ledger.earn(len(pending[replica]), pending[replica])
            pending[replica] = []
            escalated[index] = is_candidate and ledger.reserve()
            replies.append((index + in_flight, replica, ledger.price))
    return escalated


@given(
    st.sampled_from([0, 0.01, 0.05, 1 / 3, 0.9, 1]),
    st.integers(0, 4),
    st.lists(st.tuples(st.floats(-1, 1), st.sampled_from("ffssssssrtb")), max_size=150),
)
def test_no_run_of_requests_passes_the_cap(budget, burst, steps):
    ledger, spent = new_ledger(budget=budget, burst=burst, credits=burst), [0]
    for worth, event in steps:
        ledger.earn(1, [worth])
        granted = (event == "f" or worth >= ledger.price) and ledger.reserve()
        if event == "r" and granted:
            ledger.refund()
            granted = False
        elif event == "t":
            ledger.turn_away(3)
        elif event == "b":
            ledger = Ledger.from_state(json.loads(json.dumps(ledger.to_state(), allow_nan=False)))
        assert UNIFORM.min_gain <= ledger.price <= 1
        spent.append(spent[-1] + granted)
    excess = np.array(spent) - budget * np.arange(len(spent))
    assert (excess - np.minimum.accumulate(excess)).max() <= burst + 1e-9


@given(st.lists(st.floats(0, 1), max_size=300))
def test_a_batch_counts_as_its_requests_do_one_by_one(worths):
    batched, single = new_ledger(), new_ledger()
    batched.earn(len(worths), worths)
    for worth in worths:
        single.earn(1, [worth])
    assert (batched.credits, batched.price) == (single.credits, single.price)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("doubt", [0, 0.8], ids=["tied", "varied"])
@pytest.mark.parametrize("bad_share", [0.2, 0])
def test_with_no_bundle_stale_replicas_spend_on_the_bad_drafts(seed, doubt, bad_share):
    rng, decider = np.random.default_rng(seed), Decider(Bundle.prior())
    is_bad = rng.random(2000) < bad_share
    drafts = [
        Signals({"finished": not bad}, {"logprob_mean": 1 - doubt * rng.random()})
        for bad in is_bad.tolist()
    ]
    worths = [assess(decider, Stream(), signals).worth for signals in drafts]
    escalated = run_replicas(decider.new_ledger(budget=0.05, burst=10, credits=10), worths)
    if bad_share:
        assert 80 <= escalated.sum() <= 110
        assert is_bad[escalated].mean() >= 0.9
    else:
        assert 85 <= escalated.sum() <= 110


@pytest.mark.parametrize("runner", [run, run_replicas])
@pytest.mark.parametrize("budget", [0.01, 0.05, 0.2])
def test_online_spending_earns_nearly_what_hindsight_does(runner, budget):
    worths = np.random.default_rng(0).beta(2, 5, 10_000)
    best = np.sort(worths)[-int(budget * len(worths)) :].sum()
    assert worths[runner(new_ledger(budget=budget), worths.tolist())].sum() > 0.9 * best


@pytest.mark.parametrize("runner", [run, run_replicas])
def test_the_price_follows_traffic_from_easy_to_hard_and_back(runner):
    rng = np.random.default_rng(0)
    easy, hard = (0.02, 0.05), (0.5, 0.9)
    phases = np.array([rng.uniform(*bounds, 1000) for bounds in (easy, hard, easy, hard)])
    ledger = new_ledger(Pricing.from_worths(phases[0], min_gain=0.01))
    escalated = runner(ledger, phases.ravel().tolist()).reshape(phases.shape)
    for worths, chosen in zip(phases, escalated, strict=True):
        assert 40 <= chosen.sum() <= 60
        assert np.median(worths[chosen]) > np.quantile(worths, 0.85)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("bounds", [(0.02, 0.021), (2, 3)])
def test_prices_from_another_task_still_use_the_budget_in_500_rows(seed, bounds):
    worths = np.random.default_rng(seed).uniform(*bounds, 500)
    assert 20 <= run(new_ledger(), worths).sum() <= 25


def test_the_budget_is_a_ceiling():
    assert not run(new_ledger(credits=10), np.linspace(-0.1, 0.009, 1000)).any()


@pytest.mark.parametrize("burst", [1, 10])
def test_a_budget_of_one_escalates_all_that_is_worth_the_floor(burst):
    worths = np.random.default_rng(0).uniform(-0.5, 0.5, 200)
    assert (run(new_ledger(budget=1, burst=burst), worths) == (worths >= 0.01)).all()


@pytest.mark.parametrize("credits", [0, 3])
def test_a_budget_of_zero_spends_only_what_was_saved(credits):
    assert run(new_ledger(budget=0, burst=3, credits=credits), np.ones(100)).sum() == credits


def test_a_burst_of_one_is_selective_and_uses_most_of_the_budget():
    worths = np.random.default_rng(0).random(4000)
    escalated = run(new_ledger(burst=1), worths)
    assert escalated.sum() > 0.7 * 200
    assert worths[escalated].mean() > 0.85


@pytest.mark.parametrize("refunds", [False, True])
def test_unmet_demand_holds_the_price_and_costs_nothing(refunds):
    ledger, demand = new_ledger(credits=10), 0
    for worth in np.random.default_rng(0).random(4000).tolist():
        is_candidate = worth >= ledger.price
        ledger.earn(1, [worth])
        demand += is_candidate
        if is_candidate and refunds:
            assert ledger.reserve()
            ledger.refund()
        elif is_candidate:
            ledger.turn_away(1)
    assert ledger.credits == 10
    assert 0.04 < demand / 4000 < 0.07


def test_a_new_budget_gives_no_credit():
    ledger = new_ledger(credits=2.5)
    ledger.earn(10, [0.5] * 10)
    ledger.set_budget(0.5)
    assert (ledger.budget, ledger.credits) == (0.5, 3)
    assert ledger.price == pytest.approx(0.5, abs=0.05)


def test_a_saved_ledger_resumes_at_its_price():
    ledger = new_ledger()
    run(ledger, np.random.default_rng(0).uniform(0.2, 0.3, 1000))
    restored = Ledger.from_state(ledger.to_state())
    assert restored.credits == ledger.credits
    assert restored.price == pytest.approx(ledger.price, abs=0.003)


@pytest.mark.parametrize("fault", [{"version": 2}, {"credits": -1}, {"pricing": None}])
def test_a_damaged_state_is_refused(fault):
    with pytest.raises(VeroicError, match="saved ledger"):
        Ledger.from_state(new_ledger().to_state() | fault)


@given(st.floats(0.02, 0.5))
def test_tied_worths_escalate_soon_after_harder_traffic(worth):
    ledger = new_ledger()
    run(ledger, [0.9] * 600)
    assert run(ledger, [worth] * 200).any()


def test_the_smallest_budget_has_a_price():
    assert new_ledger(budget=5e-324).price == 1


def test_a_new_full_ledger_spends_its_first_credits_more_freely():
    pricing = Pricing.from_worths([step / 100 for step in range(101)], min_gain=0.01)
    full, lower = (Ledger(pricing, budget=0.05, burst=10, credits=n) for n in (10, 7))
    assert (full.price, lower.price) == pytest.approx((0.655, 0.864), abs=0.015)
