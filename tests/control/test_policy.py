"""The policy's decisions, with no model and no event loop."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.observation import Evidence
from veroic.control.policy import (
    Answer,
    Arrived,
    Continue,
    Draft,
    Failed,
    Finished,
    Granted,
    Outlook,
    Policy,
    Prefix,
    Refused,
    Reserve,
    State,
)
from veroic.control.reasons import Reason

POLICY = Policy(Decider(Bundle.prior()))
OPEN = Outlook(price=0.3)
GOOD, BAD = (Evidence(log_odds, 0.8, 0.1, np.empty(0), {}) for log_odds in (-5.0, 5.0))


def play(*events, **fields):
    state = State(Stream(), Allowance(1, 1), **fields)
    return [POLICY.step(state, event) for event in events], state


def test_a_good_draft_is_accepted_and_earns():
    actions, state = play(Arrived(OPEN), Finished(OPEN, GOOD))
    assert actions == [Draft(is_held=True), Answer("default", Reason.ACCEPTED)]
    assert (state.take_demand(), state.take_demand()) == (state.assessment.worth, None)


@pytest.mark.parametrize(
    ("outcome", "answer", "propensity"),
    [
        ([Granted()], Answer("enhanced", Reason.RISKY), 1),
        ([Refused(Reason.NO_CREDIT)], Answer("default", Reason.NO_CREDIT), 0),
        (
            [Granted(), Failed(OPEN, Reason.ENHANCED_FAILED)],
            Answer("default", Reason.ENHANCED_FAILED),
            0,
        ),
    ],
)
def test_a_bad_draft_asks_for_a_credit(outcome, answer, propensity):
    actions, state = play(Arrived(OPEN), Finished(OPEN, BAD), *outcome)
    assert isinstance(actions[1], Reserve)
    assert (actions[-1], state.propensity) == (answer, propensity)


@pytest.mark.parametrize(
    ("arrival", "answer"),
    [
        (Arrived(OPEN, forced="enhanced", alias="default"), Answer("enhanced", Reason.FORCED)),
        (Arrived(OPEN, alias="default", shadow="enhanced"), Answer("default", Reason.PASSTHROUGH)),
        (Arrived(OPEN, shadow="enhanced"), Answer("enhanced", Reason.SHADOW)),
    ],
)
def test_a_direct_route_drafts_nothing_and_earns_nothing(arrival, answer):
    actions, state = play(arrival)
    assert (actions, state.demand) == ([answer], None)


def test_a_released_draft_is_not_replaced():
    actions, state = play(Arrived(OPEN), Prefix(), Finished(OPEN, BAD))
    assert actions[1:] == [Continue(Reason.HELD_TOO_LONG), Answer("default", Reason.HELD_TOO_LONG)]
    assert state.demand == 0


DOUBTFUL = replace(GOOD, log_odds=1.0)
BROKEN = replace(BAD, checks={"not_looping": False})
HOLD = Draft(is_held=True)


@pytest.mark.parametrize(
    ("look", "action"),
    [
        (Prefix(OPEN, GOOD, is_last=False), Continue(Reason.ACCEPTED)),
        (Prefix(OPEN, GOOD, is_last=False, awaits_checks=True), HOLD),
        (Prefix(OPEN, DOUBTFUL, is_last=False), HOLD),
        (Prefix(OPEN, DOUBTFUL, cost=2), Reserve(2)),
        (Prefix(Outlook(0.7), DOUBTFUL), Continue(Reason.ACCEPTED)),
        (Prefix(OPEN, BROKEN, is_last=False), Reserve()),
        (Prefix(Outlook(0.3, shortage=Reason.NO_CREDIT), BROKEN, is_last=False), HOLD),
        (Prefix(Outlook(0.3, obstacle=Reason.ENHANCED_FULL), BAD), Continue(Reason.ENHANCED_FULL)),
    ],
)
def test_a_prefix_is_decided_when_it_is_clear_or_the_hold_ends(look, action):
    actions, state = play(Arrived(OPEN), look)
    assert (actions[-1], state.demand is None) == (action, action == HOLD)


def test_a_draft_released_early_earns_its_prefix_s_worth_and_reports_the_whole_s_risk():
    worth = play(Arrived(OPEN), Prefix(OPEN, GOOD))[1].demand
    actions, state = play(Arrived(OPEN), Prefix(OPEN, GOOD), Finished(OPEN, BAD, cost=3))
    assert actions[-1] == Answer("default", Reason.ACCEPTED)
    assert (state.demand, state.cost) == (worth, 3)
    assert state.stream.risk == state.assessment.risk > 0.9


def test_a_stream_remembers_a_failed_early_escalation_once():
    failure = Failed(OPEN, Reason.ENHANCED_FAILED)
    _, state = play(Arrived(OPEN), Prefix(OPEN, BROKEN), Granted(), failure, Finished(OPEN, BROKEN))
    assert state.stream.history == {"not_looping": 0b10}


def test_a_request_with_no_draft_earns_only_if_it_is_answered():
    events = [Arrived(OPEN), Failed(OPEN, Reason.DEFAULT_OVERFLOW), Granted()]
    actions, state = play(*events)
    assert (actions[-1], state.demand) == (Answer("enhanced", Reason.DEFAULT_OVERFLOW), 0)
    assert play(*events, Failed(OPEN, Reason.ENHANCED_FAILED))[1].demand is None


OVERFLOW, REJECTED = Reason.DEFAULT_OVERFLOW, Reason.DEFAULT_REJECTED
BROKE = Outlook(0.3, shortage=Reason.NO_CREDIT)
SKIPS = [(Arrived(OPEN, foreseen=OVERFLOW), OVERFLOW), (Arrived(OPEN, is_asked=True), "requested")]


@pytest.mark.parametrize(("arrival", "reason"), SKIPS)
def test_a_draft_is_skipped_only_for_an_answer(arrival, reason):
    assert play(arrival, Granted())[0] == [Reserve(), Answer("enhanced", reason)]
    assert play(replace(arrival, outlook=BROKE))[0] == [Draft(is_held=False)]
    for events in ([Refused(Reason.NO_MONEY)], [Granted(), Failed(OPEN, Reason.ENHANCED_FAILED)]):
        actions, state = play(arrival, *events, Finished(OPEN, BAD))
        assert actions[-2:] == [Draft(is_held=False), Answer("default", events[-1].reason)]
        assert state.demand == state.assessment.worth


@pytest.mark.parametrize(
    ("small", "large", "error_of"),
    [
        (REJECTED, Failed(OPEN, Reason.ENHANCED_REJECTED), "enhanced"),
        (OVERFLOW, Failed(OPEN, Reason.ENHANCED_REJECTED, is_overflow=True), "enhanced"),
        (OVERFLOW, Failed(OPEN, Reason.ENHANCED_REJECTED), "default"),
        (Reason.DEFAULT_FULL, Failed(OPEN, Reason.ENHANCED_REJECTED), "default"),
        (REJECTED, Failed(OPEN, Reason.ENHANCED_FAILED), "default"),
    ],
)
def test_where_both_models_fail_the_error_is_the_one_to_act_on(small, large, error_of):
    drafted = [Arrived(), Failed(OPEN, small), Granted(), large]
    skipped = [Arrived(OPEN, foreseen=small), Granted(), large, Failed(OPEN, small)]
    for events in drafted, skipped:
        actions, state = play(*events)
        assert (actions[-1], state.error_of) == (Answer("default", large.reason), error_of)


@pytest.mark.parametrize(
    ("event", "answer"),
    [
        (Failed(BROKE, REJECTED), Answer("enhanced", Reason.FAILOVER)),
        (Arrived(BROKE, foreseen=OVERFLOW), Answer("enhanced", Reason.FAILOVER)),
        (Failed(Outlook(0, ban=Reason.DECLINED), REJECTED), Answer("default", Reason.DECLINED)),
    ],
)
def test_a_failover_neither_reserves_nor_earns(event, answer):
    state = State(Stream(), Allowance(1, 1))
    assert replace(POLICY, fails_over=True).step(state, event) == answer
    assert (state.is_escalating, state.demand) == (answer.route == "enhanced", None)


def test_exploration_keeps_its_chance_as_the_propensity():
    actions, state = play(Arrived(OPEN), Finished(OPEN, GOOD), Granted(), explore=0.1, dice=0.05)
    assert (actions[-1], state.propensity) == (Answer("enhanced", Reason.EXPLORE), 0.1)


@given(
    ban=st.sampled_from([None, Reason.DECLINED, Reason.FORCED]),
    obstacle=st.sampled_from([None, Reason.ENHANCED_COLD]),
    is_refused=st.booleans(),
    event=st.sampled_from([BAD, GOOD, None]),
)
def test_nothing_is_reserved_for_a_call_that_cannot_be_made(ban, obstacle, is_refused, event):
    outlook = Outlook(0.3, ban=ban, obstacle=obstacle, is_refused=is_refused)
    last = Finished(outlook, event) if event else Failed(outlook, Reason.DEFAULT_FAILED)
    actions, _ = play(Arrived(outlook), last, explore=1, dice=0)
    assert isinstance(actions[-1], Reserve) == (not (ban or obstacle or is_refused))
