"""A failing model is bounded and visible."""

import json
import random
import ssl
import subprocess
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest

from tests.support.drafts import BAD, GOOD, LARGE, ask, at_once, stream, text_of, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import OVERFLOW, Reply
from veroic.cascade.admission import Admission
from veroic.config import BreakerSettings
from veroic.coordinator import health
from veroic.coordinator.health import HealthBoard, ModelWatch
from veroic.data.recordings import read_recordings
from veroic.engines.faults import upstream_error
from veroic.errors import VeroicError

QUOTA = {"error": {"message": "You exceeded your quota.", "code": "insufficient_quota"}}


def reasons(gateway, num_requests, send=ask):
    return [verdict(send(gateway.client, "bad"))[1] for _ in range(num_requests)]


def failure(gateway, role="enhanced"):
    return gateway.status()["pools"][role]["failure"]


def send_all(gateway, prompts):
    def send(prompt):
        body = {"messages": [{"role": "user", "content": prompt}]}
        return gateway.http.post("/v1/chat/completions", json=body).json()["veroic"]["route"]

    return at_once(send, prompts, 4)


def prompt_of(body):
    return body["messages"][-1]["content"]


def test_refused_calls_neither_flood_the_model_nor_starve_the_others(small, large):
    drafts = {"refused": BAD, "sum": Reply("2 + 2 = 5."), "good": GOOD}
    small.reply = lambda body: drafts[prompt_of(body)]
    large.reply = lambda body: Reply(status=400) if prompt_of(body) == "refused" else LARGE
    prompts = random.Random(0).choices(list(drafts), [20, 3, 77], k=1000)
    with in_process(small, large) as gateway:
        routes = send_all(gateway, prompts)
    sums = [route for prompt, route in zip(prompts, routes, strict=True) if prompt == "sum"]
    assert sums.count("enhanced") >= 0.85 * len(sums)
    assert sum(prompt_of(call.body) == "refused" for call in large.calls) <= 15


def test_refusals_that_cannot_be_told_apart_are_bounded(small, large):
    large.reply = Reply(status=400)
    with in_process(small, large, breaker={"max_failures": 10_000}) as gateway:
        send_all(gateway, ["bad"] * 400)
    assert len(large.calls) <= 1.25 * 0.05 * 400 + 20


@pytest.mark.parametrize(
    ("reply", "first_reasons", "kind", "words"),
    [
        (Reply(status=429, error="Slow down"), ["enhanced_full"] * 5, "rate_limited", "Slow down"),
        (Reply(status=400, error="No seed"), ["enhanced_rejected"] * 5, "refusing", "No seed"),
        (
            Reply(status=429, raw=[json.dumps(QUOTA).encode()]),
            ["enhanced_failed"],
            "out_of_quota",
            "You exceeded your quota.",
        ),
    ],
)
def test_a_model_that_refuses_all_is_rested_and_quoted(
    small, large, caplog, reply, first_reasons, kind, words
):
    large.reply = reply
    with in_process(small, large, breaker={"rest_seconds": 3}) as gateway:
        began = time.time()
        assert reasons(gateway, 8) == (first_reasons + ["enhanced_down"] * 8)[:8]
        assert len(large.calls) == len(first_reasons)
        wait_until(lambda: failure(gateway), 10)
        found = failure(gateway)
        assert (found["kind"], found["message"]) == (kind, words)
        assert began <= found["since"] <= time.time()
        assert words in caplog.text
        large.reply = LARGE
        wait_until(lambda: reasons(gateway, 1) == ["risky"])
        assert failure(gateway) is None


def test_the_servers_words_hold_no_key_and_no_prompt():
    watch, key = ModelWatch(), "sk-" + "a1B2" * 8
    quoting = f"1 validation error: {key} {{'loc': 'seed', 'input': 'a private prompt'}}"
    for _ in range(health.MIN_REFUSALS):
        watch.end(None, upstream_error(400, json.dumps({"message": quoting}).encode()))
    message = watch._failure.message
    assert "seed" in message and key not in message and "private" not in message


def test_one_replicas_failure_ends_when_another_is_answered(monkeypatch):
    monkeypatch.setattr(health, "BLIP_SECONDS", 0)
    board, idle, busy = HealthBoard(), ModelWatch(), ModelWatch()
    idle.end(None, upstream_error(429, b"busy"))
    board.update("idle", {"enhanced": idle.look()}, 0)
    assert board.failures(0)["enhanced"].kind == "rate_limited"
    busy.hear(None)
    board.update("busy", {"enhanced": busy.look()}, 0)
    assert not board.failures(0)


@pytest.mark.parametrize(("status", "others"), [(403, None), (501, None), (503, "enhanced_down")])
def test_a_failure_that_a_request_can_cause_stops_only_its_tenant(status, others):
    gate = Admission(BreakerSettings(max_failures=1), lambda: 1, ModelWatch())
    gate.count_result("noisy", 0, 0, upstream_error(status, b"no"))
    assert (gate.obstacle("noisy"), gate.obstacle("quiet")) == ("enhanced_down", others)


@pytest.mark.parametrize("send", [ask, stream])
@pytest.mark.parametrize(
    "reply",
    [
        Reply(""),
        Reply(" \n"),
        Reply(None, finish_reason="content_filter"),
        Reply("", reasoning="Let me think", finish_reason="length", chunk_delay=0.01),
    ],
)
def test_an_empty_or_filtered_answer_does_not_replace_the_draft(small, large, send, reply):
    large.reply = reply
    with in_process(small, large) as gateway:
        answer = send(gateway.client, "bad")
    assert verdict(answer) == ("default", "enhanced_empty")
    assert (text_of(answer) if send is stream else answer.choices[0].message.content) == BAD.text


@pytest.mark.parametrize("send", [ask, stream])
def test_once_the_model_is_known_to_stall_no_one_else_waits(small, large, send):
    large.reply = Reply(delay=60)
    settings = {"timeouts": {"enhanced_seconds": 2}, "breaker": {"rest_seconds": 0.5}}
    with in_process(small, large, **settings) as gateway:
        assert reasons(gateway, 2, send) == ["enhanced_timeout", "enhanced_down"]
        assert len(large.calls) == 1
        time.sleep(0.5)
        assert reasons(gateway, 1, send) == ["enhanced_down"]
        assert not large.calls[1].done  # The trial goes on without its client.
        wait_until(lambda: failure(gateway))
        assert failure(gateway)["kind"] == "stalling"
        large.reply = LARGE
        wait_until(lambda: reasons(gateway, 1, send) == ["risky"])


def test_a_stall_is_known_long_before_the_time_out(small, large, monkeypatch):
    monkeypatch.setattr(health, "MIN_PATIENCE_SECONDS", 0.3)
    with in_process(small, large) as gateway:
        assert reasons(gateway, 1) == ["risky"]
        large.reply = replace(LARGE, delay=4)

        def latecomer():
            wait_until(lambda: failure(gateway), 3.5)
            return reasons(gateway, 1)

        jobs = [lambda: reasons(gateway, 1)] * 2 + [latecomer]
        assert at_once(lambda job: job(), jobs) == [["risky"], ["risky"], ["enhanced_down"]]
        assert failure(gateway) is None


def test_health_follows_the_model_that_answers(small, large):
    with in_process(small, large) as gateway:
        small.stop()
        wait_until(lambda: gateway.http.get("/health").status_code == 503)
        gateway.request("POST", "/v1/admin/set", json={"route": "enhanced"})
        assert gateway.http.get("/health").status_code == 200
        assert verdict(ask(gateway.client)) == ("enhanced", "forced")


def test_an_untrusted_certificate_is_named_at_the_start(small, tmp_path):
    pem = tmp_path / "server.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -days 1"
    subprocess.run([*command.split(), "-keyout", pem, "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        with (
            pytest.raises(VeroicError, match=r"certificate of the enhanced model.*self.signed"),
            in_process(small, f"https://127.0.0.1:{server.server_port}/v1"),
        ):
            pass


@pytest.mark.parametrize("settings", [{"shadow": "enhanced"}, {"budget": 0, "burst": 1}])
def test_a_request_with_no_draft_is_recorded(small, large, tmp_path, settings):
    overflow = Reply(status=400, error=OVERFLOW)
    small.reply = lambda body: overflow if prompt_of(body) == "long" else GOOD
    with in_process(small, large, record=str(tmp_path), explore=0, **settings) as gateway:
        for prompt in ("short", "long"):
            ask(gateway.client, prompt)
        if "budget" in settings:
            with pytest.raises(openai.BadRequestError):
                ask(gateway.client, "long")
    short, long, *unanswered = sorted(read_recordings(str(tmp_path)), key=lambda row: row.time)
    assert (short.default.error, long.default.error) == (None, "overflow")
    assert (long.enhanced.text, long.decision.reason) == (LARGE.text, "default_overflow")
    expected = [(None, "no_credit")] * ("budget" in settings)
    assert [(row.enhanced, row.decision.reason) for row in unanswered] == expected


def test_a_good_draft_that_streams_live_counts_as_accepted(small, large):
    small.script(BAD)
    with in_process(small, large, budget=0, burst=1) as gateway:
        ask(gateway.client)
        gateway.status()
        assert verdict(stream(gateway.client)) == ("default", "accepted")
