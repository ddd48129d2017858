"""Why a request went where it did, afterwards."""

import asyncio
import json

import pytest

from tests.api.dashboard.pages import KEYS
from tests.support.drafts import GOOD, LARGE, ask
from tests.support.gateway import ADMIN_KEY, wait_until
from tests.support.in_process import in_process
from tests.support.upstream import OVERFLOW, Reply
from veroic import Veroic
from veroic.cascade.error_summary import summarize
from veroic.cascade.request import parse_chat_request
from veroic.cli.explanation import in_words
from veroic.config import Limits
from veroic.coordinator.trail import Batch, Record, TrailStore
from veroic.data.recordings import read_recordings
from veroic.engines.protocol import EngineError

PROMPT = "My password is zanzibar, and 東京 is 4111 1111"
MESSAGES = [{"role": "user", "content": PROMPT}]
CUT_OFF = Reply(text="The answer is marzipan, as", finish_reason="length", logprobs=-2.0)
BODIES = {
    "/v1/chat/completions": {"model": "veroic", "messages": MESSAGES},
    "/v1/responses": {"model": "veroic", "input": PROMPT},
    "/v1/messages": {"model": "veroic", "messages": MESSAGES, "max_tokens": 50},
}
CHAT = BODIES["/v1/chat/completions"]


def decisions(gateway, key=ADMIN_KEY, **query):
    return gateway.request("GET", "/v1/decisions", key, params=query).json().get("data")


def test_an_escalation_is_explained_by_either_id_on_every_api(small, large, tmp_path):
    small.reply, large.reply, sent = CUT_OFF, LARGE, {}
    with in_process(small, large, budget=1, spend=1, record=str(tmp_path)) as gateway:
        for path, body in BODIES.items():
            reply = gateway.request("POST", path, json=body)
            request_id = sent[reply.json()["id"]] = reply.headers["x-request-id"]
            assert {it.calls[-1].headers["x-request-id"] for it in (small, large)} == {request_id}
            [record] = decisions(gateway, id=reply.json()["id"])
            assert decisions(gateway, id=request_id) == [record]
            assert reply.json()["veroic"].items() <= record.items()
            assert record["reason"] == "risky" and record["worth"] >= record["prices"]["total"]
            assert [step["name"] for step in record["steps"]] == ["draft", "decision", "escalation"]
            assert 0 < sum(step["seconds"] for step in record["steps"]) <= record["seconds"]
        assert [record["id"] for record in decisions(gateway)] == list(sent)[::-1]
        assert not any(word in json.dumps(decisions(gateway)) for word in ("zanzibar", "marzipan"))
        printed = gateway.command("explain", request_id).stdout
        assert "answered by the enhanced model" in printed and "FAILED" in printed
    rows = read_recordings(str(tmp_path))
    assert {row.id: row.decision.request_id for row in rows} == sent


def test_failures_are_kept_and_tenants_are_apart(small, large):
    ours, theirs = "search-key", "support-key"
    small.reply = large.reply = Reply(status=500, error=f"Exploded on {PROMPT}")
    with in_process(small, large, env=KEYS, budget=1, spend=1) as gateway:
        same = {"x-request-id": "a/b c"}
        for key, body in (ours, CHAT), (theirs, {"messages": 1}):
            gateway.request("POST", "/v1/chat/completions", key, json=body, headers=same)
        refused, failed = decisions(gateway, id="a/b c")
        assert (refused["status"], failed["status"], failed["route"]) == (400, 502, None)
        assert [step["name"] for step in failed["steps"]] == ["draft", "draft", "escalation"]
        assert "Exploded" in in_words(failed) and "zanzibar" not in json.dumps(failed)
        assert "HTTP 400" in in_words(refused)
        [own] = decisions(gateway, ours, tenant=refused["tenant"])
        assert own["id"] == failed["id"] and own["steps"][0]["error"]["message"] is None
        assert decisions(gateway, theirs, id=failed["id"]) is None
        assert gateway.request("GET", "/v1/decisions", "wrong").status_code == 401


def test_a_hang_up_is_kept(small, large):
    small.reply = Reply(text="word " * 200, chunk_delay=0.02)

    async def hang_up():
        async with Veroic(default=small.url, enhanced=large.url) as veroic:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(veroic.stream(CHAT)), 0.3)
            return await veroic.explain()

    [record] = asyncio.run(hang_up())
    assert record["status"] == 499 and record["steps"][0]["cut"]


@pytest.mark.parametrize("shadow", ["default", "enhanced"])
def test_a_shadow_trial_leaves_its_later_work(small, large, shadow, tmp_path):
    small.reply, large.reply = CUT_OFF, GOOD
    with in_process(
        small, large, budget=1, spend=1, shadow=shadow, record=str(tmp_path)
    ) as gateway:
        id = ask(gateway.client).id
        wait_until(lambda: len(decisions(gateway, id=id)) == 2)
        [later] = [record for record in decisions(gateway, id=id) if record["background"]]
    assert later["shadow"] == {"route": "enhanced", "reason": "risky"}


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (OVERFLOW, OVERFLOW),
        (f"Flagged {PROMPT.upper()}", "Flagged … IS … AND … IS …"),
        ("Failed to parse input at pos 0: marzipan pie", "Failed to parse input at pos …"),
        ("Invalid value 'marzipan' for tool_choice", "Invalid value '…' for tool_choice"),
    ],
)
def test_an_error_keeps_no_prompt_or_answer(message, kept):
    chat = parse_chat_request(json.dumps(CHAT).encode(), {}, Limits())
    words = summarize(EngineError(message), chat)["message"].replace("…", " ").replace(",", "")
    assert set(words.split()) - {"0:"} == set(kept.replace("…", " ").replace(",", "").split())


async def test_a_busy_tenant_pushes_out_only_its_own_records():
    store = TrailStore(max_bytes=20_000)
    for index, tenant in enumerate(["quiet"] + ["busy"] * 500):
        store.add([Batch.of(tenant, [Record(None, f"r{index}", index, 200)])])
        assert store.num_bytes <= 20_000
    assert [len(await store.find(None, id)) for id in ("r0", "r1", "r500", "r")] == [1, 0, 1, 0]
