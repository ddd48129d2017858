import copy
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.bundles import assess
from veroic.control.bundle import Bundle
from veroic.control.decider import PAID_BUDGET, PAID_BURST, Decider, Stream
from veroic.control.policy import Buy, Finished, Outlook, Policy, Reserve, Scored, State
from veroic.control.replay import Observed, Replay
from veroic.signals.signal_set import SignalSet, SignalSettings
from veroic.signals.types import Signals
from veroic.text.chat import Draft

REQUEST = {"messages": [{"role": "user", "content": "Name a colour."}]}


def test_a_missing_or_unknown_signal_adds_no_evidence(bundle):
    encoder = bundle.free.encoder
    assert not encoder(Signals()).any()
    assert not encoder(Signals({"new": False}, {"new": 0.0}, {"new": 9.0, "clue": math.nan})).any()
    assert np.count_nonzero(encoder(Signals(features={"clue": 2.0}))) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(st.floats(), st.floats(), st.floats())
def test_any_number_gives_a_finite_assessment(bundle, feature, score, paid):
    signals = Signals(scores={"certainty": score})
    signals.features["clue"] = feature
    with np.errstate(over="ignore"):
        assessment = assess(Decider(bundle), Stream(), signals, {"self_consistency": [paid]})
    assert 0 < assessment.risk < 1
    assert math.isfinite(assessment.worth)


@pytest.mark.parametrize("logprobs", [[-9999.0] * 3, [math.nan] * 3, [None] * 3, [-math.inf]])
def test_unusable_logprobs_count_as_none(bundle, logprobs):
    signal_set = SignalSet(SignalSettings())
    for decider in (Decider(Bundle.prior()), Decider(bundle)):
        broken, absent = (
            assess(decider, Stream(), signal_set.measure(REQUEST, Draft("Blue.", logprobs=values)))
            for values in (logprobs, [])
        )
        assert (broken.risk, broken.worth) == (absent.risk, absent.worth)


def test_only_commit_changes_the_stream(bundle):
    decider, stream = Decider(bundle), Stream()
    bad, unclear = Signals({"has_answer": False}, features={"clue": 4}), Signals()
    before, fresh = copy.deepcopy(stream), assess(decider, stream, unclear).risk
    assessment = assess(decider, stream, bad)
    assert stream == before
    decider.commit(stream, assessment)
    assert assess(decider, stream, unclear).risk > fresh + 0.1


def test_a_stored_paid_fit_is_bought_in_lots_near_the_price_if_it_is_worth_its_money(bundle):
    decider, signals = Decider(bundle), Signals(features={"clue": 1.0})
    free, policy = assess(decider, Stream(), signals), Policy(decider)

    def first_action(price, **outlook):
        state = State(Stream(), decider.new_paid_allowance(0.05))
        costs = {"self_consistency": 1.0}
        event = Finished(Outlook(price, **outlook), free.evidence, paid_costs=costs)
        return policy.step(state, event), state

    action, state = first_action(free.worth, money_price=0.01)
    assert action == Buy(("self_consistency",), range(2), 1.0)
    for count, kind in ((2, Buy), (4, Reserve)):
        doubted = assess(decider, Stream(), signals, {"self_consistency": [0.0] * count})
        assert isinstance(
            policy.step(state, Scored(Outlook(doubted.worth), doubted.evidence)), kind
        )
    for action, _ in (
        first_action(free.worth + bundle.paid.rise + 0.001),
        first_action(free.worth - bundle.paid.fall - 0.001),
        first_action(free.worth, money_price=0.5),
        first_action(free.worth, money=0.5),
    ):
        assert not isinstance(action, Buy)


def test_a_replay_caps_paid_signals_and_hides_those_it_does_not_buy(bundle):
    decider = Decider(bundle)
    replay = Replay(decider.new_ledger(budget=0.05, burst=10, credits=0))
    signals = Signals(features={"clue": 1.0})
    outcomes = [
        replay.step(Observed.of(decider, signals, {"self_consistency": [0.5]}, stream=index))
        for index in range(1000)
    ]
    assert 50 < sum(bool(outcome.bought) for outcome in outcomes) <= PAID_BUDGET * 50 + PAID_BURST
    unbought = {outcome.risk for outcome in outcomes if not outcome.bought}
    assert unbought == {assess(decider, Stream(), signals).risk}


def test_the_floor_can_be_set_when_serving():
    assert (
        Decider(Bundle.prior(), min_gain=0.6).new_ledger(budget=1, burst=1, credits=1).price == 0.6
    )
