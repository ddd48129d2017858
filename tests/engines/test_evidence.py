import math

import pytest

from tests.engines.calls import ask, failure
from tests.support.upstream import Reply, tool_call
from veroic.engines.evidence import SAMPLE_SEED, draw_samples, verify
from veroic.engines.replies import Usage
from veroic.text.chat import Draft


async def test_samples_have_their_own_temperature_and_seed(build, upstream):
    upstream.reply = Reply(["a", "b", "c"])
    request = ask(temperature=0, top_k=1, seed=7, n=2, logprobs=True, max_tokens=9)
    assert await draw_samples(build(upstream.url), request, 3, {}) == (
        ["a", "b", "c"],
        Usage(37, 3),
    )
    (call,) = upstream.calls
    assert call.body == ask(temperature=0.7, seed=SAMPLE_SEED, n=3, max_tokens=9, model="mock")


@pytest.mark.parametrize("refuses", [False, True])
async def test_a_server_without_n_gets_a_call_for_each_sample(build, upstream, refuses):
    upstream.reply = lambda body: Reply(
        str(body["seed"] - SAMPLE_SEED),
        ignore_n=True,
        status=400 if refuses and "n" in body else 200,
    )
    samples = await draw_samples(build(upstream.url), ask(), 3, {})
    assert samples == (["0", "1", "2"], Usage(3 * 37, 3))


async def test_a_failure_after_some_samples_has_cost_work(build, upstream):
    upstream.script(Reply(ignore_n=True), Reply(status=429))
    error = await failure(draw_samples(build(upstream.url), ask(), 2, {}))
    assert (error.status, error.worked) == (429, True)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (Reply("Yes", top_logprobs={"Yes": -1, " yes": -1, "No": -1, "Not": -1}), 2 / 3),
        (Reply("No", top_logprobs={"ĠNo": -0.1, "Yes": -9999, "yes": math.nan}), 0),
        (Reply("**Yes**, it is.", logprobs=None), 1),
        (Reply("No.", refuse_logprobs=True), 0),
        (Reply("Maybe", top_logprobs={"Maybe": -0.1}), None),
        (Reply(None, logprobs=[], finish_reason="length"), None),
    ],
)
async def test_the_verifier_is_scored_on_yes_against_no(build, upstream, reply, score):
    upstream.reply = reply
    got, usage = await verify(build(upstream.url, "verifier"), ask(), Draft("4"), {})
    assert (got, usage.prompt_tokens) == (pytest.approx(score), 37)


@pytest.mark.parametrize(
    "draft",
    [
        Draft("<think>secret</think>" + "long " * 100_000 + "FINAL"),
        Draft("", [tool_call("FINAL", {})]),
    ],
)
async def test_the_verifier_reads_a_bounded_question_and_answer(build, upstream, draft):
    request = ask([{"type": "text", "text": "context " * 100_000 + "QUESTION"}], tools=[{}])
    await verify(build(upstream.url, "verifier"), request, draft, {})
    body = upstream.calls[0].body
    prompt = body["messages"][0]["content"]
    assert "QUESTION" in prompt and "FINAL" in prompt and "secret" not in prompt
    assert len(prompt) < 5000 and "tools" not in body
