"""Requests that end together all see one old price."""

from tests.support.drafts import BAD, LARGE, ask, at_once, verdict
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream

ORDINARY = Reply(text="Air scatters blue light more than red.", logprobs=None)


def test_ordinary_drafts_that_tie_leave_credits_for_bad_ones():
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

        at_once(escalates, [1] * 2 + [0] * 70)
        gateway.status()
        gateway.budget.delay = 0.3
        assert any(at_once(escalates, [0] * 50))
        assert all(at_once(escalates, [1] * 3))
