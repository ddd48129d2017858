import asyncio
import json
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from tests.support.bundles import sums, write_bundle, write_rows
from tests.support.drafts import BAD, GOOD, LARGE, QUESTION
from tests.support.in_process import in_process
from tests.support.upstream import Reply
from veroic import ApiError, Veroic
from veroic.cli.main import app
from veroic.data.recordings import read_recordings
from veroic.errors import VeroicError

RISKY = {"messages": [{"role": "user", "content": "bad"}]}


@pytest.fixture
def settings(small, large, tmp_path):
    return {"default": small.url, "enhanced": large.url, "state": str(tmp_path / "state")}


async def test_it_answers_records_and_takes_feedback(settings, tmp_path):
    request = {"messages": QUESTION}
    async with Veroic(**settings, record=str(tmp_path / "rows"), explore=0) as veroic:
        reply = await veroic.chat(request)
        chunks = [chunk async for chunk in veroic.stream(RISKY)]
        assert await veroic.feedback(reply["id"], 0)
        status = await veroic.status()
    assert request == {"messages": QUESTION}
    assert reply["choices"][0]["message"]["content"] == GOOD.text
    assert "".join(c["choices"][0]["delta"].get("content", "") for c in chunks) == LARGE.text
    assert chunks[-1]["veroic"]["reason"] == "risky"
    assert (status["requests"], status["escalations"]) == (2, 1)
    accepted, escalated = read_recordings(str(tmp_path / "rows"))
    assert (accepted.default.score, escalated.enhanced.text) == (0, LARGE.text)


async def test_the_cap_holds_across_restarts(settings, large):
    for _ in range(2):
        async with Veroic(**settings, budget=0, burst=3) as veroic:
            await asyncio.gather(*(veroic.chat(RISKY) for _ in range(20)))
    assert len(large.calls) == 3


async def test_leaving_stops_the_model_and_frees_its_slot(settings, large):
    large.script(Reply("a b c d e f", chunk_delay=0.5), replace(LARGE, delay=30))
    async with Veroic(**settings, pools={"enhanced": {"max_concurrency": 1}}) as veroic:
        async with aclosing(veroic.stream(RISKY)) as chunks:
            await anext(chunks)
        await asyncio.to_thread(large.wait_until, lambda: large.cancelled)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(veroic.chat(RISKY), 1)
        await asyncio.to_thread(large.wait_until, lambda: len(large.cancelled) == 2)
        assert (await veroic.chat(RISKY))["veroic"]["route"] == "enhanced"
        assert (await veroic.status())["escalation_outcomes"]["abandoned"] == 2


async def test_mistakes_are_named(settings, small, large):
    with pytest.raises(VeroicError, match="budget"):
        Veroic(**settings, budgett=0.1)
    with pytest.raises(VeroicError, match="async with"):
        await Veroic(**settings).chat(RISKY)
    small.reply = large.reply = replace(BAD, status=400, error="temperature is too high")
    async with Veroic(**settings) as veroic:
        for request, words in [
            ({}, "messages"),
            ({"messages": [object()]}, "not JSON"),
            (RISKY | {"stream": True}, r"stream\(\)"),
            (RISKY | {"model": "other"}, "no model"),
            (RISKY, "temperature"),
        ]:
            with pytest.raises(ApiError, match=words):
                await veroic.chat(request)


def test_url_engines_need_neither_ray_nor_torch(settings):
    program = f"""
import asyncio, sys
from veroic import Veroic
async def main():
    async with Veroic(**{settings!r}) as veroic:
        assert (await veroic.chat({RISKY!r}))["veroic"]["route"] == "enhanced"
asyncio.run(main())
print(*{{"ray", "torch", "starlette", "sklearn"}} & sys.modules.keys())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, "", "")


@pytest.mark.parametrize("paid", [False, True])
def test_the_gateway_the_library_and_decide_choose_the_same_routes(tmp_path, paid):
    bundle, rows = str(tmp_path / "bundle"), sums(200, seed=1, paid=paid)
    write_bundle(bundle, sums(paid=paid))
    for attempt in (it for row in rows for it in (row.default, row.enhanced)):
        attempt.prompt_tokens, attempt.completion_tokens = 40, len(attempt.text)
    path = write_rows(tmp_path / "rows.jsonl", rows)
    spend = 0.2  # So that money has a price, which the purchases weigh.
    command = ["decide", bundle, path, "--budget", "0.15", "--credits", "10", "--spend", str(spend)]
    lines = CliRunner().invoke(app, command, catch_exceptions=False).stdout.splitlines()
    decided = [json.loads(line) for line in lines]
    engine = f"replay:{path}"
    settings = {"bundle": bundle, "budget": 0.15, "verifier": engine if paid else None}
    settings["spend"] = spend

    async def by_library():
        state = str(tmp_path / "state")
        async with Veroic(default=engine, enhanced=engine, state=state, **settings) as veroic:
            for row in rows:
                yield (await veroic.chat({"messages": row.messages}))["veroic"]
                await veroic.status()

    def by_gateway():
        with in_process(engine, engine, **settings) as gateway:
            for row in rows:
                reply = gateway.http.post("/v1/chat/completions", json={"messages": row.messages})
                yield reply.json()["veroic"]
                gateway.status()  # The replica reports, so its price is the ledger's.

    async def collect():
        return [report async for report in by_library()]

    assert 20 <= sum(line["route"] == "enhanced" for line in decided) <= 40
    for reports in (asyncio.run(collect()), list(by_gateway())):
        assert [each["route"] for each in reports] == [line["route"] for line in decided]
        assert [each["risk"] for each in reports] == pytest.approx([d["risk"] for d in decided])


async def test_exploring_takes_its_share_of_spend_where_that_is_the_cap(settings, tmp_path):
    async with Veroic(**settings, spend=0.05, record=str(tmp_path / "rows")) as veroic:
        await veroic.chat({"messages": QUESTION})
    (row,) = read_recordings(str(tmp_path / "rows"))
    assert row.propensity == pytest.approx(0.1 * 0.05)
