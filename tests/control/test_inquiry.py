"""Buying paid signals one at a time: the belief, the value of a purchase, and the policy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.examples import synthetic
from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.inquiry import Inquiry, Source
from veroic.control.logistic import sigmoid
from veroic.control.network import Layer
from veroic.control.observation import Evidence
from veroic.control.policy import Answer, Buy, Finished, Outlook, Policy, Reserve, Scored, State
from veroic.control.replay import Observed, Replay
from veroic.control.tariff import LARGE, SMALL
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER
from veroic.training.config import TrainingConfig
from veroic.training.fit import fit


def source(name, max_count, low, high):
    """`low` and `high` are each level's weights in the four cases."""
    return Source(name, max_count, (0.5,), Layer(np.zeros((1, 8)), np.log([*low, *high])))


SAMPLES = source(SELF_CONSISTENCY, 4, [3, 2.5, 1, 1], [2, 2.5, 3, 4])
VERDICT = source(VERIFIER, 1, [9, 9, 1, 1], [1, 1, 9, 9])
FREE = Evidence(0.0, 0.8, 0.1, np.empty(0), {})


def gain(evidence):
    return evidence.gain(sigmoid(evidence.log_odds))


@pytest.fixture(scope="module")
def decider():
    bundle = fit(synthetic(1000, paid=True), TrainingConfig()).bundle
    return Decider(Bundle.from_files(bundle.to_files()))


@given(st.lists(st.floats(0, 1), max_size=4), st.floats(-5, 5), st.floats(0, 1))
def test_a_purchase_is_worth_between_nothing_and_the_truth(scores, log_odds, price):
    values = []
    for lookahead in (1, 2, 3):
        inquiry = Inquiry((SAMPLES, VERDICT), lookahead)
        seen = inquiry.update(replace(FREE, log_odds=log_odds), {SELF_CONSISTENCY: scores})
        risk = sigmoid(seen.log_odds)
        offers = inquiry.values(seen, risk, price, {SELF_CONSISTENCY: 0, VERIFIER: 0})
        assert (SELF_CONSISTENCY in offers) == (len(scores) < 4)
        values.append(offers[VERIFIER])
    truth = risk * seen.rescue * (1 - price) - max(0, gain(seen) - price)
    assert (np.diff([0, *values, truth]) > -1e-9).all()
    backwards = inquiry.update(seen.free, {SELF_CONSISTENCY: scores[::-1]})
    assert gain(backwards) == pytest.approx(gain(seen))


def test_the_value_of_a_verdict_is_what_acting_on_it_adds():
    # Half of the verdicts say no. The draft is then wrong 9 times in 10, and gains 0.71.
    inquiry = Inquiry((VERDICT,), 1)
    assert gain(inquiry.update(FREE, {VERIFIER: [0.1]})) == pytest.approx(0.71)
    values = inquiry.values(FREE, 0.5, 0.4, {VERIFIER: 0.01})
    assert values == pytest.approx({VERIFIER: 0.5 * (0.71 - 0.4) - 0.01})


def test_a_plan_buys_a_sample_that_alone_could_not_change_the_route():
    price = gain(Inquiry((SAMPLES,), 1).update(FREE, {SELF_CONSISTENCY: [0]})) + 0.001
    near, far = (
        Inquiry((SAMPLES,), n).values(FREE, 0.5, price, {SELF_CONSISTENCY: 0.001}) for n in (1, 3)
    )
    assert near[SELF_CONSISTENCY] < 0 < far[SELF_CONSISTENCY]


def test_the_policy_asks_for_each_sample_once_and_stops_when_one_fails(decider):
    policy, costs = Policy(decider), {SELF_CONSISTENCY: 0.01}
    outlook = Outlook(0.1, money_price=0.2)
    state = State(Stream(), Allowance(0, 1, 1))
    action = policy.step(state, Finished(outlook, FREE, cost=1, paid_costs=costs))
    assert action == Buy((SELF_CONSISTENCY,), range(1), 0.01)
    doubted = decider.bundle.inquiry.update(FREE, {SELF_CONSISTENCY: [0]})
    outlook = Outlook(gain(doubted) - 0.21, money_price=0.2)
    assert policy.step(state, Scored(outlook, doubted)).samples == range(1, 2)
    assert state.stream == Stream() and state.demand is None
    assert policy.step(state, Scored(outlook, doubted)) == Reserve(1)


@pytest.mark.parametrize("outlook", [Outlook(0.2, money_price=0.2, money=1), Outlook(0.99)])
def test_nothing_is_bought_where_no_escalation_could_follow(decider, outlook):
    event = Finished(outlook, FREE, cost=1, paid_costs={SELF_CONSISTENCY: 0.01})
    assert isinstance(Policy(decider).step(State(Stream(), Allowance(1, 1)), event), Answer)


def test_samples_add_accuracy_within_spend_and_fewer_are_bought_as_they_get_dearer(decider):
    examples = synthetic(1500, seed=3, paid=True).examples
    gains = np.array([e.label.enhanced - e.label.default for e in examples])
    call = LARGE.cost(examples[0].tokens.enhanced)

    def play(small, buys=True):
        replay = Replay(decider.new_ledger(budget=1, spend=0.2, burst=10, credits=0), small)
        outcomes = [
            replay.step(Observed.of(decider, e.signals, e.paid if buys else {}, None, e.tokens))
            for e in examples
        ]
        escalated = np.array([outcome.escalated for outcome in outcomes])
        paid = sum(small.cost(tokens) for it in outcomes for tokens in it.paid.values())
        assert 0.18 < (escalated.sum() + paid / call) / len(examples) <= 0.2
        return gains[escalated].sum(), sum(len(s) for it in outcomes for s in it.bought.values())

    never, dear, cheap = play(SMALL, buys=False), play(LARGE), play(LARGE.scaled(1 / 30))
    assert cheap[0] > 1.1 * never[0]
    assert cheap[1] > 10 * dear[1]


def test_a_verdict_is_fitted_in_levels_and_a_constant_one_is_never_bought():
    rng, data = np.random.default_rng(0), synthetic(500)
    for spread, names in ((0.0, ()), (1.0, (VERIFIER,))):
        scores = [sigmoid(spread * rng.normal(3 * e.label.default - 1.5)) for e in data.examples]
        rows = [
            replace(e, paid={VERIFIER: [s]}) for e, s in zip(data.examples, scores, strict=True)
        ]
        bundle = fit(replace(data, examples=rows), TrainingConfig()).bundle
        assert bundle.paid_signals == names
    gains = [gain(bundle.inquiry.update(FREE, {VERIFIER: [s]})) for s in (0.05, 0.4, 0.7, 0.95)]
    assert gains[0] > gains[1] > gain(FREE) > gains[2] > gains[3]
