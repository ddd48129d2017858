"""The ways in which real servers depart from the usual reply, as the `openai` package sees them."""

import json
from base64 import b64decode
from dataclasses import replace

import openai
import pydantic
import pytest

from tests.support.drafts import BAD, GOOD, QUESTION, ask, stream, text_of, verdict
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream, tool_call
from veroic.engines.replies import DONE, sse


@pytest.fixture(scope="module")
def site():
    with Upstream() as upstream, in_process(upstream, upstream, burst=100) as gateway:
        yield upstream, gateway


@pytest.fixture
def upstream(site):
    site[0].reset(GOOD)
    return site[0]


@pytest.fixture
def client(site):
    return site[1].client


@pytest.fixture(params=[True, False], ids=["held", "live"])
def final(request, client, upstream):
    """Streams these chunks through the gateway, and gives what `.stream()` makes of them."""

    def final(*chunks, **fields):
        upstream.reply = Reply(raw=[*chunks, DONE], chunk_delay=0.002)
        options = {"veroic": {"escalate": request.param}}
        with client.chat.completions.stream(
            model="veroic", messages=QUESTION, extra_body=options | fields
        ) as events:
            return events.get_final_completion()

    return final


def chunk(delta, finish_reason=None, **fields):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return sse({"model": "mock", "choices": [choice | fields]})


def whole(message):
    return Reply(raw=[json.dumps({"choices": [{"index": 0, "message": message}]}).encode()])


@pytest.mark.parametrize(
    "marks",
    [
        [{"index": 1, "id": "a"}, {"index": 1}, {"index": 2, "id": "b"}],
        [{"index": 0, "id": "a"}, {"index": 0}, {"index": 0, "id": "b"}],
        [{"index": 0, "id": "a"}, {"index": 0, "id": "new"}, {"index": 1, "id": "a"}],
        [{"id": "a"}, {}, {"id": "b"}],
        [{"id": ""}, {}, {"id": ""}],
        [{"index": 0, "id": "a"}, {}, {"index": 1, "id": "b"}],
    ],
    ids=["from 1", "one index", "odd ids", "no index", "no index or id", "index once"],
)
def test_parallel_tool_calls_stay_apart(final, marks):
    pieces = [
        {"name": "f", "arguments": '{"x":'},
        {"arguments": "1}"},
        {"name": "g", "arguments": "{}"},
    ]
    calls = [
        chunk({"tool_calls": [mark | {"type": "function", "function": piece}]})
        for mark, piece in zip(marks, pieces, strict=True)
    ]
    calls = final(*calls, chunk({}, "tool_calls")).choices[0].message.tool_calls
    assert [(call.function.name, call.function.arguments) for call in calls] == [
        ("f", '{"x":1}'),
        ("g", "{}"),
    ]


def test_a_repeated_name_does_not_start_a_call(final):
    pieces = [
        {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"x":'}},
        {"function": {"name": "f", "arguments": "1}"}},
    ]
    reply = final(*(chunk({"tool_calls": [piece]}) for piece in pieces), chunk({}, "tool_calls"))
    assert [call.function.arguments for call in reply.choices[0].message.tool_calls] == ['{"x":1}']


def test_pieces_of_audio_join_as_sound(client, upstream):
    pieces = [
        {"data": "MTIzNA==", "transcript": "It is"},
        {"data": "NTY3OA==", "transcript": " 4."},
    ]
    upstream.reply = Reply(raw=[*(chunk({"audio": each}) for each in pieces), chunk({}, "stop")])
    audio = stream(client)[1].choices[0].delta.to_dict()["audio"]
    assert (b64decode(audio["data"]), audio["transcript"]) == (b"12345678", "It is 4.")


def test_the_second_choice_may_come_first(final):
    reply = final(chunk({"content": "b"}, "stop", index=1), chunk({"content": "a"}, "stop"), n=2)
    assert [(each.index, each.message.content) for each in reply.choices] == [(0, "a"), (1, "b")]


def test_a_streams_other_fields_are_passed_on(client, upstream):
    safe, filtered = ({"hate": {"severity": word}} for word in ("safe", "high"))
    upstream.reply = Reply(
        raw=[
            chunk({"content": "It "}, token_ids=[1], content_filter_results=safe),
            chunk({"content": "is"}, token_ids=[2], content_filter_results=safe),
            chunk({}, "content_filter", token_ids=[3], content_filter_results=filtered),
            sse({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 3}}),
            sse({"choices": [], "usage": None, "moderation": {"output": {"type": "error"}}}),
        ]
    )
    *chunks, last = stream(client, stream_options={"include_usage": True})
    choices = [each.choices[0].to_dict() for each in chunks]
    assert [token for each in choices for token in each.get("token_ids", ())] == [1, 2, 3]
    assert choices[-1]["content_filter_results"] == filtered
    assert "safesafe" not in str(choices)
    assert (last.usage.completion_tokens, last.moderation.output.type) == (3, "error")


@pytest.mark.parametrize("is_whole", [False, True], ids=["chunks", "one reply"])
def test_fields_that_come_with_no_text_are_passed_on(client, upstream, is_whole):
    verdicts = {"content_filter_results": {"hate": {"severity": "medium"}}}
    choice = {"index": 0, "finish_reason": "stop"}
    if is_whole:
        choice |= {"message": {"content": "It is 4."}, **verdicts}
        body = json.dumps({"choices": [choice], "system_fingerprint": "fp"}).encode()
        upstream.reply = Reply(raw=[body], headers={"Content-Type": "application/json"})
    else:
        pieces = [
            chunk({"content": "It is"}),
            chunk({}, **verdicts),
            chunk({"content": " 4."}, content_filter_results={}),
            sse({"choices": [choice], "system_fingerprint": "fp"}),
        ]
        upstream.reply = Reply(raw=pieces)
    chunks = stream(client)
    assert any(each.choices[0].to_dict().items() >= verdicts.items() for each in chunks)
    assert (text_of(chunks), chunks[-1].system_fingerprint) == ("It is 4.", "fp")


def test_reasoning_may_come_as_parts_before_the_text(client, upstream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "2 + 2 = 5?"}]}
    contents = ["", [thinking], "The answer", " is 4."]
    upstream.reply = Reply(raw=[*(chunk({"content": c}) for c in contents), chunk({}, "stop")])
    chunks = stream(client)
    assert verdict(chunks) == ("default", "accepted")
    assert chunks[1].choices[0].delta.content == [
        thinking,
        {"type": "text", "text": "The answer is 4."},
    ]


@pytest.mark.parametrize(
    "answer",
    [
        {"function_call": tool_call("add", {"a": 2})["function"]},
        {"audio": {"id": "a", "data": "AAAA", "expires_at": 1, "transcript": "The answer is 4."}},
    ],
    ids=["function_call", "audio"],
)
def test_an_answer_without_content_is_not_empty(client, upstream, answer):
    upstream.reply = whole({"role": "assistant", "content": None} | answer)
    reply = ask(client)
    assert reply.veroic["signals"]["not_empty"]
    assert reply.choices[0].message.to_dict().items() >= answer.items()


@pytest.mark.parametrize("half", [rb"\ud83d", b"\xf0\x9f"])
def test_half_a_character_does_not_cost_the_answer(client, upstream, half):
    message = {"content": "It is 4 HALF"}
    upstream.reply = Reply(raw=[whole(message).raw[0].replace(b"HALF", half)])
    assert ask(client).choices[0].message.content.startswith("It is 4 ")
    upstream.reply = Reply(raw=[b"\xef\xbb\xbf" + chunk(message, "stop").replace(b"HALF", half)])
    assert text_of(stream(client)).startswith("It is 4 ")


def test_a_malformed_reply_is_the_servers_fault_and_a_falsy_delta_is_none(client, upstream):
    json_reply = whole({"content": "4", "tool_calls": [None]})
    upstream.reply = replace(json_reply, headers={"Content-Type": "application/json"})
    with pytest.raises(openai.InternalServerError, match="502"):
        stream(client)
    logprobs = {"content": [{"token": "", "logprob": -0.1}]}
    pieces = [chunk({"content": "4"}), chunk(0, logprobs=logprobs), chunk({}, "stop")]
    upstream.reply = Reply(raw=pieces, chunk_delay=0.01)
    assert text_of(stream(client, logprobs=True, extra_body={"veroic": {"escalate": False}})) == "4"


def test_a_null_top_logprobs_does_not_turn_the_signal_off(client, upstream):
    ask(client, top_logprobs=None)
    assert upstream.calls[0].body == {"messages": QUESTION, "model": "mock", "logprobs": True}


@pytest.mark.parametrize(("header", "seconds"), [("20", "20"), ("1.5", "2"), ("soon", "1")])
def test_a_busy_server_says_when_to_retry(client, upstream, header, seconds):
    upstream.reply = Reply(status=429, headers={"Retry-After": header})
    with pytest.raises(openai.RateLimitError) as raised:
        ask(client)
    assert raised.value.response.headers["retry-after"] == seconds


def test_parse_gives_the_escalated_answer_as_an_object(client, upstream):
    class Sum(pydantic.BaseModel):
        total: int

    request = {"model": "veroic", "messages": QUESTION, "response_format": Sum}
    upstream.script(*[BAD, Reply('{"total": 4}')] * 2)
    assert client.chat.completions.parse(**request).choices[0].message.parsed == Sum(total=4)
    with client.chat.completions.stream(**request) as events:
        assert events.get_final_completion().choices[0].message.parsed == Sum(total=4)


def test_health_answers_a_head_request(site):
    assert site[1].http.head("/health").status_code == 200
