import pytest

from tests.support.upstream import OVERFLOW, PROMPT_TOKENS, Reply, Upstream
from veroic.data.question import Question, user_says
from veroic.data.recording import Attempt
from veroic.engines.config import DEFAULT_PAIR
from veroic.errors import VeroicError
from veroic.training.collect_settings import CollectSettings, choose_engines
from veroic.training.collect_worker import Collector

QUESTION = Question(id="q", task="sums", messages=user_says("2 + 2?"), reference=["4"])


@pytest.fixture
def collect(small, large, monkeypatch):
    small.reply, large.reply = Reply(text="It is 5.", logprobs=-0.5), Reply(text="It is 4.")
    monkeypatch.setattr("veroic.engines.patience._FIRST_PAUSE_S", 0.001)

    async def run(questions=(QUESTION,), **options):
        settings = CollectSettings(**{"default": small.url, "enhanced": large.url} | options)
        collector = Collector(settings, {})
        try:
            return await collector.collect(list(questions))
        finally:
            await collector.close()

    return run


async def test_a_row_holds_both_answers_and_the_paid_signals(collect, small, large):
    with Upstream(Reply(text="No", top_logprobs={"No": -0.1, "Yes": -2.3})) as judge:
        (row,) = (await collect(verifier=judge.url, samples=3, max_tokens=9)).rows
    draft = row.default
    assert (draft.model, draft.text, draft.logprobs) == ("small", "It is 5.", [-0.5] * 3)
    assert (draft.prompt_tokens, draft.completion_tokens) == (PROMPT_TOKENS, 3)
    assert draft.samples == ["It is 5."] * 3 and draft.verifier == pytest.approx(0.1, abs=0.01)
    assert draft.paid_tokens == {
        "self_consistency": PROMPT_TOKENS + 9,
        "verifier": PROMPT_TOKENS + 1,
    }
    assert (row.enhanced.model, row.enhanced.text) == ("large", "It is 4.")
    assert (row.id, row.task, row.reference) == ("q", "sums", ["4"])
    assert large.calls[0].body == {"model": "large", **row.to_request()}
    assert row.options == {"temperature": 0, "max_tokens": 9}


async def test_the_same_model_with_more_effort(collect, small, large):
    small.script(Reply(text="5"), Reply(text=["4", "7", "4"]))
    (row,) = (await collect(enhanced="effort:majority?samples=3")).rows
    assert (row.default.text, row.enhanced.text, large.calls) == ("5", "4", [])


async def test_a_fault_is_retried_without_repeating_the_draft(collect, small, large):
    large.script(Reply(status=500), Reply(break_after=0))
    assert len((await collect()).rows) == 1
    assert (len(small.calls), len(large.calls)) == (1, 3)


async def test_a_busy_server_is_waited_for(collect, large):
    large.script(*[Reply(status=429)] * 5)
    assert len((await collect(retries=0)).rows) == 1


@pytest.mark.parametrize(
    "reply",
    [Reply(status=402), Reply(status=429, headers={"retry-after": str(20 * 24 * 3600)})],
    ids=["empty account", "limit reached"],
)
async def test_what_waiting_cannot_mend_is_not_waited_for(collect, large, reply):
    large.reply = reply
    (failure,) = (await collect(timeout_s=3, retries=0)).failures
    assert len(large.calls) == 1 and not failure.is_refusal


@pytest.mark.parametrize(
    ("reply", "num_calls", "is_refusal"),
    [(Reply(status=400, error=OVERFLOW), 1, True), (Reply(status=500), 3, False)],
)
async def test_a_failed_row_is_reported(collect, large, reply, num_calls, is_refusal):
    large.reply = reply
    outcome = await collect()
    assert outcome.rows == [] and len(large.calls) == num_calls
    assert [(failure.id, failure.is_refusal) for failure in outcome.failures] == [("q", is_refusal)]


async def test_a_prompt_that_overflows_the_default_model_is_recorded(collect, small):
    small.reply = Reply(status=400, error=OVERFLOW)
    (row,) = (await collect(samples=2)).rows
    assert row.default == Attempt(model="small", text="", error="overflow")
    assert row.enhanced.text == "It is 4." and len(small.calls) == 1


async def test_a_request_that_only_the_default_model_refuses_is_recorded(collect, small):
    small.script(Reply(status=400, error="No images."))
    outcome = await collect(samples=2)
    (row,) = outcome.rows
    assert (row.default.error, row.enhanced.text) == ("failed", "It is 4.")
    assert len(outcome.refusals) == 1 and "No images." in outcome.refusals[0]


@pytest.mark.parametrize("status", [400, 401])
async def test_a_server_that_refuses_everything_settles_no_row(collect, small, large, status):
    small.reply = Reply(status=status, error="Bad key.")
    outcome = await collect()
    assert (outcome.rows, len(outcome.failures), large.calls) == ([], 1, [])


async def test_a_prompt_that_overflows_the_verifier_keeps_its_draft(collect):
    with Upstream(Reply(status=400, error=OVERFLOW)) as judge:
        (row,) = (await collect(verifier=judge.url)).rows
    assert (row.default.text, row.default.verifier) == ("It is 5.", None)


async def test_a_logged_answer_is_not_bought_again(collect, large):
    logged = Question(id="l", messages=user_says("3 + 3?"), enhanced=Attempt(text="6"))
    rows = (await collect([logged, QUESTION])).rows
    assert [row.enhanced.text for row in rows] == ["6", "It is 4."] and len(large.calls) == 1


async def test_a_call_that_hangs_ends_at_the_limit(collect, large):
    large.reply = Reply(delay=60)
    assert "--timeout" in (await collect(timeout_s=1)).failures[0].message


async def test_concurrency_is_bounded(collect, small, large):
    in_flight = []

    def reply(_):
        in_flight.append(sum(not call.done for call in small.calls + large.calls))
        return Reply(delay=0.05)

    small.reply = large.reply = reply
    assert len((await collect([QUESTION] * 12, concurrency=3)).rows) == 12
    assert max(in_flight) == 3


def sources(default=None, enhanced=None, verifier=None, url=None):
    named = {"default": default, "enhanced": enhanced, "verifier": verifier}
    return tuple(engine["source"] for engine in choose_engines(named, {}, url=url).values())


def test_engines_that_are_not_named(monkeypatch):
    monkeypatch.delenv("VEROIC_ADMIN_KEY", raising=False)
    with pytest.raises(VeroicError, match="VEROIC_ADMIN_KEY"):
        sources(url="http://localhost:1")
    monkeypatch.setenv("VEROIC_ADMIN_KEY", "key")
    assert sources() == DEFAULT_PAIR
    assert sources(enhanced="effort:refine") == (DEFAULT_PAIR[0], "effort:refine")
    assert sources(enhanced="mine", verifier="pool", url="http://localhost:1/v1/") == (
        "http://localhost:1/pools/default/v1",
        "mine",
        "http://localhost:1/pools/verifier/v1",
    )
    with pytest.raises(VeroicError, match="--enhanced ENGINE"):
        sources(default="mine")
