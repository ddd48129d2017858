"""Who gets the large model, and what happens when a model or a client fails."""

import random
from dataclasses import replace

import openai
import pytest

from tests.support.drafts import (
    BAD,
    GOOD,
    LARGE,
    QUESTION,
    ask,
    at_once,
    by_prompt,
    stream,
    text_of,
    verdict,
)
from tests.support.gateway import wait_until
from tests.support.upstream import OVERFLOW, Reply


def send_all(tenant, prompts):
    def send(prompt):
        return tenant.post(json={"messages": [{"role": "user", "content": prompt}]}).status_code

    assert set(at_once(send, prompts)) == {200}


def test_fifty_risky_requests_share_three_credits(new_tenant, small, large):
    tenant = new_tenant(budget=0)
    small.reply = replace(BAD, delay=0.3)
    routes = [verdict(reply)[0] for reply in at_once(lambda _: ask(tenant.client), range(50))]
    assert routes.count("enhanced") == len(large.calls) == 3
    assert (tenant.status()["requests"], tenant.status()["escalations"]) == (50, 3)


def test_the_budget_goes_to_plainly_bad_drafts(new_tenant, small, large):
    small.reply = by_prompt
    chance = random.Random(0)
    send_all(new_tenant(burst=10), chance.choices(["bad", "good"], [1, 4], k=2000))
    prompts = [call.body["messages"][0]["content"] for call in large.calls]
    assert 80 <= len(prompts) <= 110
    assert prompts.count("bad") >= 0.9 * len(prompts)


def test_good_drafts_spend_nothing(tenant, large):
    send_all(tenant, ["good"] * 500)
    assert not large.calls


@pytest.mark.parametrize(
    "declining",
    [
        {"extra_body": {"veroic": {"escalate": False}}},
        {"extra_headers": {"X-Veroic-Escalate": "False"}},
    ],
)
def test_a_client_can_decline(client, small, large, declining):
    small.reply = BAD
    assert verdict(ask(client, **declining)) == ("default", "declined")
    assert verdict(stream(client, **declining)) == ("default", "declined")
    assert not large.calls


def test_a_held_stream_never_shows_the_draft_that_it_replaces(client, small):
    small.reply = replace(BAD, chunk_delay=0.01)
    with ask(client, stream=True) as events:
        assert float(events.response.headers["x-veroic-risk"]) > 0.5
        assert text_of(events) == LARGE.text


@pytest.mark.parametrize("reason", ["no_credit", "live_streaming"])
def test_a_draft_streams_live_where_nothing_can_escalate(new_tenant, small, large, reason):
    settings = {"no_credit": {"budget": 0, "burst": 1}, "live_streaming": {"live_streaming": True}}
    tenant = new_tenant(**settings.get(reason, {}))
    if reason == "no_credit":
        small.script(BAD)
        assert verdict(ask(tenant.client)) == ("enhanced", "risky")
        tenant.status()
    large.reset()
    small.reply = replace(BAD, chunk_delay=0.05)
    with ask(tenant.client, stream=True) as events:
        assert not small.calls[-1].done
        assert "x-veroic-risk" not in events.response.headers
        assert events.response.headers["x-veroic-reason"] == reason
        chunks = list(events)
    assert text_of(chunks) == BAD.text
    assert chunks[-1].veroic["risk"] > 0.5
    assert not large.calls


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("during", ["draft", "escalation"])
def test_a_hang_up_stops_the_work(site, tenant, small, large, during, streamed):
    if site.gateway.process is None:
        pytest.skip("it is Serve that cancels a request whose client has gone")
    slow = small if during == "draft" else large
    small.reply = BAD
    slow.reply = replace(slow.reply, delay=1.8)
    with pytest.raises(openai.APITimeoutError):
        ask(tenant.client, stream=streamed, timeout=0.6)
    wait_until(lambda: slow.cancelled)
    num_calls = int(during == "escalation")
    status = tenant.status()
    assert len(large.calls) == status["escalations"] == num_calls
    assert status["credits"] == pytest.approx(3 - num_calls, abs=0.06)


def test_a_broken_large_stream_ends_in_an_error(client, small, large):
    small.reply = BAD
    large.reply = replace(LARGE, break_after=2, chunk_delay=0.05)
    chunks = []
    with pytest.raises(openai.APIError):
        chunks.extend(ask(client, stream=True))
    assert text_of(chunks) == "The large"
    assert not any(choice.finish_reason for chunk in chunks for choice in chunk.choices)


@pytest.mark.parametrize(
    ("failure", "reason", "status"),
    [
        (Reply(status=400, error=OVERFLOW), "default_overflow", 400),
        (Reply(status=500), "default_failed", 502),
        (Reply(status=400, error="This model takes no images."), "default_rejected", 400),
        (Reply(status=429), "default_full", 429),
    ],
)
def test_the_large_model_stands_in_while_there_is_credit(
    new_tenant, small, failure, reason, status
):
    tenant = new_tenant(budget=0, burst=2)
    untouched = ask(new_tenant().client).veroic["risk"]
    small.reply = failure
    assert verdict(ask(tenant.client)) == verdict(stream(tenant.client)) == ("enhanced", reason)
    with pytest.raises(openai.APIStatusError, match=failure.error[:20]) as raised:
        ask(tenant.client)
    assert raised.value.status_code // 100 == status // 100
    assert raised.value.response.headers["x-veroic-reason"] == "no_credit"
    small.reply = GOOD
    assert ask(tenant.client).veroic["risk"] == untouched


def test_a_request_that_both_models_reject_is_the_clients_error(tenant, small, large):
    small.reply = large.reply = Reply(status=400, error="a tool has no name")
    with pytest.raises(openai.BadRequestError, match="no name"):
        ask(tenant.client)
    assert (len(small.calls), len(large.calls), tenant.status()["decisions"]) == (1, 1, 0)


@pytest.mark.parametrize("failure", [Reply(status=500), replace(BAD, break_after=2)])
def test_an_unsent_draft_is_retried_once(client, small, failure):
    small.script(failure)
    chunks = stream(client)
    assert (text_of(chunks), len(small.calls)) == (GOOD.text, 2)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("failure", "reason", "is_charged"),
    [
        (Reply(status=400), "enhanced_rejected", False),
        (Reply(status=429), "enhanced_full", False),
        (Reply(delay=30), "enhanced_timeout", True),
        (Reply(raw=[b"<html>"]), "enhanced_failed", True),
        (None, "enhanced_failed", False),
    ],
)
def test_the_draft_stands_when_the_large_model_fails(
    tenant, small, large, failure, reason, is_charged, streamed
):
    small.reply, large.reply = BAD, failure
    if failure is None:
        large.stop()
    try:
        reply = stream(tenant.client) if streamed else ask(tenant.client)
    finally:
        if failure is None:
            large.start()
    assert (text_of(reply) if streamed else reply.choices[0].message.content) == BAD.text
    assert verdict(reply) == ("default", reason)
    status = tenant.status()
    assert status["escalations"] == is_charged
    assert status["credits"] == pytest.approx(3 - is_charged, abs=0.06)


def test_the_pools_own_endpoints_touch_no_figures(gateway, tenant, small):
    before = gateway.status()
    for role, text in (("default", GOOD.text), ("enhanced", LARGE.text)):
        path = f"/pools/{role}/v1/chat/completions"
        reply = gateway.request("POST", path, json={"messages": QUESTION}).json()
        assert reply["choices"][0]["message"]["content"] == text
        assert tenant.post(path, json={"messages": QUESTION}).status_code == 403
    assert gateway.request("GET", "/pools/verifier/v1/models").status_code == 404
    after = gateway.status()
    assert all(after[name] == before[name] for name in ("requests", "credits", "tokens"))
