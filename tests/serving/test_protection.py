"""The breaker, the bounds on open work, and serving without the Budget actor."""

import asyncio
import time
from dataclasses import replace

import openai
import pytest

from tests.support.drafts import GOOD, LARGE, ask, at_once, stream, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import LocalBudget, in_process
from tests.support.upstream import Reply
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.serving.budget import Budget
from veroic.serving.config import BreakerSettings, GatewaySettings
from veroic.serving.gate import EnhancedGate
from veroic.serving.keys import TenantSettings
from veroic.serving.link import BudgetLink
from veroic.serving.messages import Entry
from veroic.serving.tenant import Tenant


def reasons(gateway, num_requests, concurrency=1):
    replies = at_once(lambda _: ask(gateway.client, "bad"), range(num_requests), concurrency)
    return [verdict(reply)[1] for reply in replies]


def test_the_breaker_opens_and_closes(small, large):
    large.reply = Reply(status=500)
    breaker = {"max_failures": 2, "rest_seconds": 1}
    with in_process(small, large, budget=1, breaker=breaker) as gateway:
        assert reasons(gateway, 4) == ["enhanced_failed"] * 2 + ["enhanced_down"] * 2
        assert len(large.calls) == 2
        large.reply = LARGE
        time.sleep(1)
        assert reasons(gateway, 2) == ["risky"] * 2


def test_a_full_pool_costs_no_credit(small, large):
    large.reply = replace(LARGE, delay=1)
    with in_process(small, large, budget=0, pools={"enhanced": {"max_concurrency": 2}}) as gateway:
        assert sorted(reasons(gateway, 6, 6)) == ["enhanced_full"] * 4 + ["risky"] * 2
        assert gateway.status()["credits"] == 8


def test_unmet_demand_counts_up_to_the_budgets_rate():
    gate = EnhancedGate(BreakerSettings(), lambda: 0)
    assert gate.obstacle() == "enhanced_cold"
    for _ in range(100):
        gate.count_earned(0.05)
        gate.count_unmet()
    time.sleep(0.25)
    assert 5 < gate.take_stats()["escalations_per_s"] <= 5 / 0.25
    assert gate.take_stats() == {"escalations_per_s": 0}


def test_too_many_open_requests_get_a_429(small, large):
    small.reply = replace(GOOD, delay=1)

    def status(_):
        try:
            return ask(gateway.client) and 200
        except openai.RateLimitError:
            return 429

    with in_process(small, large, limits={"max_open_requests": 3}) as gateway:
        assert sorted(at_once(status, range(5))) == [200] * 3 + [429] * 2


def test_a_silent_small_model_ends_by_its_time_out(small, large):
    small.reply = Reply(delay=30)
    with in_process(small, large, timeouts={"default_seconds": 0.2}) as gateway:
        assert verdict(stream(gateway.client)) == ("enhanced", "default_failed")
        with pytest.raises(openai.APIStatusError, match="504"):
            ask(gateway.client, extra_body={"veroic": {"escalate": False}})


def test_an_upstream_that_refuses_logprobs_is_asked_without(small, large):
    small.reply = replace(GOOD, refuse_logprobs=True)
    with in_process(small, large) as gateway:
        assert verdict(ask(gateway.client)) == ("default", "accepted")
        with pytest.raises(openai.BadRequestError, match="logprobs"):
            ask(gateway.client, logprobs=True)


def test_drafts_are_served_while_the_budget_is_away(small, large):
    with in_process(small, large) as gateway:
        gateway.budget.is_away = True
        assert reasons(gateway, 2) == ["budget_unavailable"] * 2
        assert gateway.request("GET", "/v1/status").status_code == 503
        gateway.budget.is_away = False
        wait_until(lambda: reasons(gateway, 1) == ["risky"])


async def test_a_cancelled_reservation_gives_its_credit_back(tmp_path):
    call = LocalBudget(Budget(GatewaySettings(), str(tmp_path), Bundle.prior().to_files()))
    link = BudgetLink(call, max_streams=1, on_tally=lambda *_: None)
    await link.start()
    call.delay = 0.1
    reserving = asyncio.create_task(link.reserve(link.tenants["default"], Entry.RESERVE))
    await asyncio.sleep(0.05)
    assert (await call.budget.status("default"))["credits"] == 9
    reserving.cancel()
    await link.close()
    assert (await call.budget.status("default"))["credits"] == 10


def test_the_least_recently_used_stream_is_forgotten():
    tenant = Tenant("team", max_streams=2)
    tenant.configure(TenantSettings(), 0.05, Decider(Bundle.prior()))
    first, second = tenant.stream("a"), tenant.stream("b")
    assert tenant.stream("a") is first
    tenant.stream("c")
    assert tenant.stream("a") is first
    assert tenant.stream("b") is not second
