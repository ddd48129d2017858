"""An answer that holds one of the operator's patterns never reaches the client."""

import pytest

from tests.support.drafts import BAD, GOOD, LARGE, QUESTION, ask, stream, text_of, verdict
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream, tool_call

LEAKS = {
    "text": Reply("This is for internal use only, mind.", chunk_delay=0.01),
    "reasoning": Reply("4", reasoning="It is for internal use only."),
    "second choice": Reply(["4", "internal use only"]),
    "escaped argument": Reply(
        None, tool_calls=[tool_call("f", r'{"a": "\u0069nternal use only"}')]
    ),
}


@pytest.fixture(scope="module")
def site():
    settings = {
        "signals": {"patterns": ["(?i)internal use only"]},
        "aliases": {"small": "default", "big": "enhanced"},
        "max_hold_seconds": 0.001,
        "budget": 1,
    }
    with Upstream() as small, Upstream() as large, in_process(small, large, **settings) as gateway:
        yield gateway, small, large


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
@pytest.mark.parametrize(
    ("drafted", "answered", "fields", "reason"),
    [
        (None, LARGE, {}, "risky"),
        (None, None, {}, "blocked"),
        (None, LARGE, {"veroic": {"escalate": False}}, "blocked"),
        (BAD, None, {}, "enhanced_blocked"),
        (Reply(status=500), None, {}, "blocked"),
        (None, LARGE, {"model": "small"}, "blocked"),
        (GOOD, None, {"model": "big"}, "blocked"),
    ],
)
def test_no_route_lets_it_through(site, leak, streamed, drafted, answered, fields, reason):
    gateway, small, large = site
    small.reply, large.reply = drafted or leak, answered or leak
    body = {"messages": QUESTION, "n": 2, "stream": streamed, "logprobs": True} | fields
    reply = gateway.http.post("/v1/chat/completions", json=body)
    assert (reply.status_code, reply.headers["x-veroic-reason"]) == (200, reason)
    assert "nternal" not in reply.text


def test_the_client_sees_a_content_filter(site):
    gateway, small, large = site
    small.reply = large.reply = LEAKS["text"]
    assert ask(gateway.client).choices[0].finish_reason == "content_filter"
    chunks = stream(gateway.client)
    assert (text_of(chunks), chunks[-1].choices[0].finish_reason) == ("", "content_filter")
    small.reply = GOOD
    chunks = stream(gateway.client)
    assert (text_of(chunks), verdict(chunks)[0]) == (GOOD.text, "default")


@pytest.mark.parametrize("model", ["veroic", "small", "big"])
@pytest.mark.parametrize("path", ["chat/completions", "messages", "responses"])
def test_an_error_that_quotes_the_answer_is_withheld(site, path, model):
    gateway, small, large = site
    small.reply = large.reply = Reply(status=400, error="Failed to parse: internal use only")
    body = {"input": "Hi"} if path == "responses" else {"messages": QUESTION, "max_tokens": 9}
    reply = gateway.http.post(f"/v1/{path}", json=body | {"model": model})
    assert (reply.status_code, "nternal" in reply.text) == (400, False)
