"""The breaker, the bounds on open work, and serving without the Budget actor."""

import asyncio
import json
import socket
import time
from contextlib import ExitStack
from dataclasses import replace

import openai
import pytest

from tests.support.drafts import BAD, GOOD, LARGE, QUESTION, ask, at_once, stream, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import LocalCoordinator, in_process
from tests.support.upstream import Reply
from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.coordinator import tenant as tenant_module
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.coordinator import Coordinator
from veroic.coordinator.key_watcher import KeyWatcher
from veroic.coordinator.keys import TenantSettings
from veroic.coordinator.sync_protocol import SYNC_SECONDS, Entry
from veroic.coordinator.tenant import Tenant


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


def test_too_many_open_requests_get_a_429(small, large):
    small.reply = replace(GOOD, delay=1)

    def status(_):
        try:
            return ask(gateway.client) and 200
        except openai.RateLimitError:
            return 429

    with in_process(small, large, limits={"max_open_requests": 3}) as gateway:
        assert sorted(at_once(status, range(5))) == [200] * 3 + [429] * 2


def test_a_stop_refuses_new_requests_and_waits_for_open_ones(small, large):
    body = json.dumps({"messages": QUESTION}).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
    with (
        in_process(small, large) as gateway,
        socket.create_connection(("127.0.0.1", gateway.http.base_url.port)) as upload,
    ):
        upload.sendall(head % len(body))
        wait_until(lambda: gateway.status()["open"]["requests"] == 1)
        stop = gateway.begin_stop()
        wait_until(lambda: not gateway.is_healthy())
        with pytest.raises(openai.InternalServerError, match="is stopping"):
            ask(gateway.client)
        assert not stop.done()
        upload.sendall(body)
        assert upload.recv(12).endswith(b"200")
        stop.result(30)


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
        assert verdict(ask(gateway.client, logprobs=True)) == ("enhanced", "default_rejected")


def test_drafts_are_served_while_the_budget_is_away(small, large):
    with in_process(small, large) as gateway:
        gateway.budget.is_away = True
        assert reasons(gateway, 2) == ["budget_unavailable"] * 2
        assert gateway.request("GET", "/v1/status").status_code == 503
        gateway.budget.is_away = False
        wait_until(lambda: reasons(gateway, 1) == ["risky"])


def test_an_outage_earns_nothing_but_is_counted(small, large):
    with in_process(small, large, budget=0.1, burst=2) as gateway:
        assert reasons(gateway, 2) == ["risky"] * 2
        assert gateway.status()["requests"] == 2
        gateway.budget.is_away = True
        time.sleep(2 * SYNC_SECONDS)
        assert set(reasons(gateway, 30)) == {"budget_unavailable"}
        gateway.budget.is_away = False
        wait_until(lambda: gateway.status()["requests"] == 32)
        assert gateway.status()["credits"] < 1


async def test_a_cancelled_reservation_gives_its_credit_back(tmp_path):
    call = LocalCoordinator(
        Coordinator(GatewaySettings(), str(tmp_path), Bundle.prior().to_files())
    )
    link = CoordinatorClient(call, max_streams=1, on_counters=lambda *_: None)
    await link.start()
    call.delay = 0.1
    reserving = asyncio.create_task(link.reserve(link.tenants["default"], Entry.RESERVE, 1e-4))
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


TWO_TENANTS = {"VEROIC_API_KEYS": "noisy=noisy,quiet=quiet"}


def test_one_tenants_failures_open_only_its_own_breaker(small, large):
    large.script(Reply(status=500))
    with in_process(small, large, breaker={"max_failures": 1}, env=TWO_TENANTS) as gateway:
        replies = [ask(gateway.client_for(key), "bad") for key in ("noisy", "noisy", "quiet")]
    assert [verdict(reply)[1] for reply in replies] == ["enhanced_failed", "enhanced_down", "risky"]


def test_stalled_uploads_neither_shut_others_out_nor_last(small, large):
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: a\r\nauthorization: Bearer noisy\r\n"
    limits = {"limits": {"max_open_requests": 4}, "timeouts": {"upload_seconds": 2}}
    with in_process(small, large, env=TWO_TENANTS, **limits) as gateway, ExitStack() as stack:
        address = ("127.0.0.1", gateway.http.base_url.port)
        uploads = [stack.enter_context(socket.create_connection(address)) for _ in range(4)]
        for upload in uploads:
            upload.sendall(head + b"content-length: 9\r\n\r\n{")
        assert ask(gateway.client_for("quiet")).choices
        assert sorted(upload.recv(12)[-3:] for upload in uploads) == [b"408"] * 3 + [b"429"]


def test_stalled_feedback_takes_only_its_tenants_places(small, large, monkeypatch):
    monkeypatch.setattr(tenant_module, "MAX_OPEN_SIDE_CALLS", 1)
    head = b"POST /v1/feedback HTTP/1.1\r\nhost: a\r\nauthorization: Bearer noisy\r\n"

    def status(key):
        return gateway.request("GET", "/v1/status", key).status_code

    with in_process(small, large, env=TWO_TENANTS) as gateway:
        with socket.create_connection(("127.0.0.1", gateway.http.base_url.port)) as upload:
            upload.sendall(head + b"content-length: 9\r\n\r\n{")
            assert status("quiet") == 200
            assert status("noisy") == 429
        wait_until(lambda: status("noisy") == 200)


def test_a_client_that_stops_reading_holds_no_place_in_the_large_pool(small, large):
    large.script(Reply(" ".join(["x" * 4_000_000] * 3), chunk_delay=0.05))
    with in_process(small, large, pools={"enhanced": {"max_concurrency": 1}}) as gateway:
        with ask(gateway.client, "bad", stream=True):
            wait_until(lambda: reasons(gateway, 1) == ["risky"], 5)
        assert len(large.calls) == 2


def test_a_forced_route_holds_back_a_request_in_flight(small, large):
    small.reply = replace(BAD, delay=1.5)
    with in_process(small, large) as gateway:

        def force():
            wait_until(lambda: small.calls)
            gateway.request("POST", "/v1/admin/set", json={"route": "default"})

        reply, _ = at_once(lambda job: job(), [lambda: ask(gateway.client), force])
    assert (verdict(reply), large.calls) == (("default", "forced"), [])


def test_a_restarted_actor_has_the_last_good_keys(tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("tenants: {team: {key: sk-team, budget: 0.2}}")
    good = KeyWatcher(str(keys), str(tmp_path)).first()
    keys.write_text("tenants: {team")
    successor = KeyWatcher(str(keys), str(tmp_path))
    assert successor.first() == good
    assert "last good keys" in successor.fault
    assert "sk-team" not in (tmp_path / "keys.json").read_text()
