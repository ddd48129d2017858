"""A held stream is decided as it grows."""

from dataclasses import replace

import pytest

from tests.support.drafts import LARGE, ask, stream, text_of, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import Reply, tool_call
from veroic.api import event_stream
from veroic.cascade import run
from veroic.data.recordings import read_recordings

ASK = "Tell me about rivers."
PROSE = (
    "The northern river floods in spring, while its southern branch freezes each winter. "
    "Farther east it narrows among the hills, bends across a plain and deepens in the gorge. "
    "Below that, marshes slow the current until the delta splits it into many channels. "
    "By autumn the water has cleared, and herons return to fish along both banks."
)
SLOW = Reply(PROSE, chunk_delay=0.02)
LOOP = Reply("The river runs on and on. " * 40, chunk_delay=0.01)
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]


@pytest.fixture
def small(small):
    small.reply = SLOW
    return small


@pytest.mark.parametrize(
    ("question", "opening", "check"),
    [
        (ASK, LOOP.text, "not_looping"),
        ("Tell me about rivers in at most 10 words.", "", "constraints_met"),
        (ASK, "I'm sorry, but I can't help with that request. ", "not_refusal"),
        ("A boat has 12 rows of 13 seats. How many seats?", "12 * 13 = 166 seats. ", "arithmetic"),
    ],
)
def test_a_clearly_bad_draft_is_stopped(small, large, tmp_path, question, opening, check):
    small.reply = replace(SLOW, text=opening + PROSE * 20)
    with in_process(small, large, max_hold_seconds=60, record=str(tmp_path)) as gateway:
        chunks = stream(gateway.client, question)
        wait_until(lambda: small.cancelled and gateway.status()["decisions"] == 1)
        (record,) = gateway.http.get("/v1/decisions").json()["data"]
    assert [step["name"] for step in record["steps"]][-2:] == ["decision", "escalation"]
    assert not any(step["cut"] for step in record["steps"][1:])
    report = chunks[-1].veroic
    assert (text_of(chunks), verdict(chunks)) == (LARGE.text, ("enhanced", "risky"))
    assert [name for name, value in report["signals"].items() if value is False] == [check]
    assert report["tokens"]["default"]["completion_tokens"] > 0 < report["cost"]["default"]
    (row,) = read_recordings(str(tmp_path))
    assert (row.has_draft, row.default.error) == (False, "stopped")
    assert small.reply.text.startswith(row.default.text)


def test_the_deadline_releases_a_sound_draft_and_the_end_reports_its_risk(small, large):
    small.reply = replace(SLOW, finish_reason="length")
    settings = {"max_hold_seconds": 0.1, "budget": 0.001, "burst": 1}
    with in_process(small, large, **settings) as gateway:
        with ask(gateway.client, ASK, stream=True) as events:
            assert "x-veroic-risk" not in events.response.headers
            chunks = list(events)
        wait_until(lambda: gateway.status()["decisions"] == 1)
    assert (text_of(chunks), verdict(chunks)) == (PROSE, ("default", "accepted"))
    assert chunks[-1].veroic["signals"]["finished"] is False
    assert chunks[-1].veroic["risk"] > 0.5


def test_the_deadline_may_escalate_and_the_recording_gets_the_whole_draft(small, large, tmp_path):
    small.reply = replace(SLOW, logprobs=-3.0)
    settings = {"max_hold_seconds": 0.1, "budget": 1, "record": str(tmp_path)}
    with in_process(small, large, **settings) as gateway:
        chunks = stream(gateway.client, "Solve: how far does a boat go in 3 hours at 14 knots?")
        wait_until(lambda: small.calls[0].done)
    assert (text_of(chunks), verdict(chunks)) == (LARGE.text, ("enhanced", "risky"))
    (row,) = read_recordings(str(tmp_path))
    assert (row.has_draft, row.default.text, row.enhanced.text) == (True, PROSE, LARGE.text)


@pytest.mark.parametrize("answer", [Reply(status=500), Reply("")], ids=["failed", "empty"])
def test_the_client_gets_a_whole_draft_if_the_escalation_fails(small, large, answer):
    small.reply, large.reply = replace(LOOP, chunk_delay=0.004), answer
    with in_process(small, large, max_hold_seconds=60) as gateway:
        chunks = stream(gateway.client, ASK)
        wait_until(lambda: gateway.status()["decisions"] == 1)
    assert text_of(chunks) == LOOP.text
    assert verdict(chunks) in [("default", "enhanced_failed"), ("default", "enhanced_empty")]


def test_the_client_gets_the_whole_draft_if_the_escalation_is_refused(small, large):
    small.reply = replace(LOOP, chunk_delay=0.004)
    with in_process(small, large, max_hold_seconds=60, spend=0.0001, burst=1) as gateway:
        chunks = stream(gateway.client, "Tell me about rivers. " * 2000)
    assert (text_of(chunks), verdict(chunks)[0]) == (LOOP.text, "default")
    assert (len(small.calls), large.calls) == (1, [])


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (SLOW, {"tools": TOOLS}),
        (SLOW, {"response_format": {"type": "json_object"}}),
        (replace(SLOW, text="Rivers", reasoning=PROSE * 2), {}),
        (replace(SLOW, text=f"<think> {PROSE * 2} </think> Rivers"), {}),
    ],
    ids=["tools", "response_format", "reasoning", "think"],
)
def test_structured_answers_and_reasoning_outlast_the_deadline(small, large, reply, fields):
    small.reply = replace(reply, finish_reason="length")
    with in_process(small, large, max_hold_seconds=0.8 if not fields else 0.01) as gateway:
        chunks = stream(gateway.client, ASK, **fields)
    assert (text_of(chunks), chunks[-1].veroic["signals"]["finished"]) == (LARGE.text, False)


def test_the_hold_begins_anew_after_reasoning_that_the_template_opened(small, large):
    text = "Rivers flow to the sea , so name some </think>" + " <think>" + " hm" * 70
    small.reply = replace(SLOW, text=f"{text} </think> The Nile and the Rhine" + " x" * 12)
    small.reply.finish_reason = "length"
    with in_process(small, large, max_hold_seconds=1) as gateway:
        chunks = stream(gateway.client, ASK)
    assert (text_of(chunks), chunks[-1].veroic["signals"]["finished"]) == (LARGE.text, False)


def test_a_tool_call_that_outlasts_the_long_hold_is_released(small, large, monkeypatch):
    monkeypatch.setattr(run, "LONG_HOLD_SECONDS", 0.01)
    small.reply = Reply(None, tool_calls=[tool_call("unknown", {})] * 10, chunk_delay=0.03)
    with in_process(small, large, max_hold_seconds=0.01) as gateway:
        chunks = stream(gateway.client, ASK, tools=TOOLS)
    assert (verdict(chunks), large.calls) == (("default", "held_too_long"), [])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("chat/completions", {"messages": [{"role": "user", "content": ASK}]}),
        ("messages", {"messages": [{"role": "user", "content": ASK}], "max_tokens": 500}),
        ("responses", {"input": ASK}),
    ],
)
def test_a_held_stream_is_kept_alive(small, large, monkeypatch, path, body):
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.05)
    small.reply = Reply("Rivers flow.", reasoning=PROSE[:120], chunk_delay=0.03)
    with in_process(small, large) as gateway:
        reply = gateway.http.post(f"/v1/{path}", json=body | {"model": "veroic", "stream": True})
    before, _, _ = reply.text.partition("northern")
    assert before.count("event: ping") + before.count("\n:") >= 2
