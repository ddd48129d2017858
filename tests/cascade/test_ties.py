"""Drafts of equal worth, which no price can tell apart."""

import pytest

from tests.support.drafts import BAD, LARGE, ask, at_once, verdict
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream
from veroic.coordinator.sync_protocol import Entry

ORDINARY = Reply(text="Air scatters blue light more than red.", logprobs=None)


def test_ordinary_drafts_that_tie_leave_credits_for_bad_ones():
    """Requests that end together all see one old price."""

    def reply(body):
        return BAD if body["seed"] else ORDINARY

    with (
        Upstream(ORDINARY) as small,
        Upstream(LARGE) as large,
        in_process(small, large, budget=0.05) as gateway,
    ):
        small.reply = reply
        client = gateway.client

        def escalates(is_bad):
            return verdict(ask(client, "Why is the sky blue?", seed=is_bad))[0] == "enhanced"

        for is_bad in [1] * 2 + [0] * 60:  # Until the price has come down to the tie.
            escalates(is_bad)
            gateway.status()
        gateway.budget.delay = 0.3
        assert any(at_once(escalates, [0] * 50))
        assert all(at_once(escalates, [1] * 3))


@pytest.mark.parametrize(
    ("caps", "shortage"), [({"budget": 0.1, "spend": 1}, "no_credit"), ({"spend": 0.1}, "no_money")]
)
def test_the_coordinator_is_not_asked_for_what_it_cannot_grant(caps, shortage):
    with (
        Upstream(BAD) as small,
        Upstream(LARGE) as large,
        in_process(small, large, burst=1, **caps) as gateway,
    ):
        long = "Why is the sky blue? " * 400
        small.reply = large.reply = Reply(long, finish_reason="length")
        reasons = [verdict(ask(gateway.client, "Why is the sky blue?"))[1] for _ in range(60)]
    num_asked = sum(line[1] == Entry.RESERVE for line in gateway.budget.lines)
    assert num_asked == reasons.count("risky") >= 4
    assert shortage in reasons


def test_only_as_many_equal_drafts_wait_as_there_are_credits():
    with (
        Upstream(BAD) as small,
        Upstream(LARGE) as large,
        in_process(small, large, budget=0.01, spend=1, burst=2) as gateway,
    ):
        gateway.budget.delay = 1
        routes = at_once(lambda _: verdict(ask(gateway.client, "Why?"))[0], range(12))
    num_asked = sum(line[1] == Entry.RESERVE for line in gateway.budget.lines)
    assert num_asked == routes.count("enhanced") == 2
