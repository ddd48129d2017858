"""The reply says which hard checks the large model's answer failed."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.support.drafts import BAD, GOOD, LARGE, QUESTION, ask, verdict
from tests.support.gateway import ADMIN_KEY
from tests.support.in_process import in_process
from tests.support.upstream import Reply
from veroic import Veroic
from veroic.cli.main import app

FIELD = "enhanced_failed_checks"
MISCALCULATED = Reply(text="47 * 86 = 4142, so the answer is 4142.")
CHAT = {"model": "veroic", "messages": QUESTION}
BODIES = {
    "/v1/chat/completions": CHAT,
    "/v1/responses": {"model": "veroic", "input": QUESTION},
    "/v1/messages": CHAT | {"max_tokens": 50},
}


@pytest.fixture
def gateway(small, large):
    small.reply, large.reply = BAD, MISCALCULATED
    with in_process(small, large, budget=1, spend=1, aliases={"big": "enhanced"}) as gateway:
        yield gateway


def last_report(stream):
    events = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith("data: {")]
    events = [event.get("response", event) for event in events]
    return [event["veroic"] for event in events if "veroic" in event][-1]


@pytest.mark.parametrize(("answer", "failed"), [(MISCALCULATED, ["arithmetic"]), (LARGE, [])])
def test_every_api_says_so_whole_and_streamed(gateway, large, answer, failed):
    large.reply = answer
    for path, body in BODIES.items():
        whole = gateway.request("POST", path, json=body).json()["veroic"]
        streamed = last_report(gateway.request("POST", path, json=body | {"stream": True}).text)
        for report in whole, streamed:
            assert (report["route"], report[FIELD]) == ("enhanced", failed)
        assert whole["signals"]["finished"] is False  # These are still the draft's.


def test_only_an_escalated_answer_is_checked(gateway, small, large):
    client = gateway.client_for(ADMIN_KEY)
    direct = ask(client, model="big")
    assert direct.veroic["route"] == "enhanced"
    large.reply = Reply(status=500)
    unanswered = ask(client)
    assert verdict(unanswered) == ("default", "enhanced_failed")
    small.reply = GOOD
    accepted = ask(client, extra_body={"veroic": {"escalate": False}})
    assert not any(FIELD in reply.veroic for reply in (direct, unanswered, accepted))


def test_the_library_says_so(small, large):
    small.reply, large.reply = BAD, MISCALCULATED

    async def reports():
        async with Veroic(default=small.url, enhanced=large.url, budget=1, spend=1) as veroic:
            chunks = [chunk async for chunk in veroic.stream(CHAT)]
            return chunks[-1]["veroic"], (await veroic.chat(CHAT))["veroic"]

    assert [report[FIELD] for report in asyncio.run(reports())] == [["arithmetic"]] * 2


def test_the_command_says_so(gateway, large):
    def shown():
        arguments = ["ask", "2 + 2?", "--url", gateway.url]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert "warning the large model's answer failed arithmetic" in shown()
    large.reply = LARGE
    assert "warning" not in shown()
