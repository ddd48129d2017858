"""The large model stands in where only it can answer."""

import openai
import pytest

from tests.support.drafts import GOOD, LARGE, ask, stream, text_of, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import OVERFLOW, Reply

ASKED = {"extra_body": {"veroic": {"escalate": True}}}


def history(topic, num_turns):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": topic}]
    for turn in range(1, num_turns):
        messages.append({"role": "assistant", "content": f"Step {turn}."})
        messages.append({"role": "user", "content": "Go on."})
    return messages


def test_a_conversation_that_has_overflowed_is_not_drafted_again(small, large):
    overflow = Reply(status=400, error=OVERFLOW)
    small.reply = lambda body: overflow if len(body["messages"]) > 4 else GOOD
    with in_process(small, large, budget=0, burst=3, spend=1) as gateway:
        for num_turns, send in (3, ask), (4, stream), (6, ask):
            reply = send(gateway.client, messages=history("maps", num_turns))
            assert verdict(reply) == ("enhanced", "default_overflow")
        assert len(small.calls) == 1
        assert verdict(ask(gateway.client, messages=history("maps", 2)))[0] == "default"
        with pytest.raises(openai.BadRequestError, match="no credit") as raised:
            stream(gateway.client, messages=history("maps", 7))
    assert raised.value.code == "context_length_exceeded"
    assert raised.value.response.headers["x-veroic-reason"] == "no_credit"


def test_bad_requests_take_no_credit_and_stop_reaching_the_large_model(small, large):
    with in_process(small, large, budget=0, burst=1, breaker={"max_failures": 12}) as gateway:
        for index in range(20):
            small.reply = large.reply = Reply(status=400, error=f"tool {index} has no name")
            with pytest.raises(openai.BadRequestError, match="has no name"):
                ask(gateway.client)
        assert len(large.calls) == 12
        small.reply, large.reply = Reply(status=400, error="no images, please"), LARGE
        assert verdict(ask(gateway.client)) == ("enhanced", "default_rejected")


def test_a_failover_is_outside_the_budget_and_ends_when_the_small_model_is_back(small, large):
    small.reply = Reply(status=429, headers={"retry-after": "2"})
    settings = {"budget": 0, "burst": 1, "fallback": "always", "breaker": {"max_failures": 2}}
    with in_process(small, large, **settings) as gateway:
        verdicts = {verdict(send(gateway.client)) for send in (ask, stream) * 3}
        assert verdicts == {("enhanced", "failover")}
        assert len(small.calls) < 6
        wait_until(lambda: gateway.status()["failovers"] == 6)
        status = gateway.status()
        assert (status["fallback"], status["escalations"], status["credits"]) == ("always", 0, 1)
        assert status["money"]["spent"]["enhanced"] > status["money"]["chosen"] == 0
        small.reply = GOOD
        wait_until(lambda: verdict(ask(gateway.client)) == ("default", "accepted"))


def test_a_failover_stays_inside_the_limit(small, large):
    small.reply = Reply(status=500)
    priced = {"source": large.url, "price": "2.5/10"}
    with (
        in_process(small, priced, fallback="always", limit="0/day") as gateway,
        pytest.raises(openai.InternalServerError) as raised,
    ):
        ask(gateway.client)
    assert (raised.value.response.headers["x-veroic-reason"], large.calls) == ("limit_reached", [])


def test_a_request_can_ask_for_the_large_model_within_the_caps(small, large):
    small.reply = GOOD
    with in_process(small, large, budget=0, burst=2) as gateway:
        large.script(Reply(status=503))
        assert verdict(stream(gateway.client, **ASKED)) == ("default", "enhanced_failed")
        assert verdict(ask(gateway.client, **ASKED)) == ("enhanced", "requested")
        assert text_of(stream(gateway.client, **ASKED)) == LARGE.text
        assert len(small.calls) == 1
        assert verdict(ask(gateway.client, **ASKED)) == ("default", "no_credit")
