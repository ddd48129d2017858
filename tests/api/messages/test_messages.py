"""The Messages API, through the `anthropic` package."""

import json
from dataclasses import replace

import anthropic
import pydantic
import pytest
from anthropic.types import Message, RawMessageStreamEvent

from tests.support.drafts import BAD, GOOD, LARGE, QUESTION
from tests.support.gateway import wait_until
from tests.support.upstream import OVERFLOW, PROMPT_TOKENS, Reply, tool_call
from veroic.engines.replies import sse

REQUEST = {"model": "small", "max_tokens": 100, "messages": QUESTION}
TOOL = {"name": "add", "description": "Adds.", "input_schema": {"type": "object"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
IMAGE_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
THINKING = {"type": "enabled", "budget_tokens": 1024}
EVENT = pydantic.TypeAdapter(RawMessageStreamEvent)


def text(words):
    return {"type": "text", "text": words}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


@pytest.fixture(params=["whole", "streamed"])
def ask(request, client):
    """The final message. What came on the wire must fit the package's own types."""

    def whole(**fields):
        raw = client.messages.with_raw_response.create(**REQUEST | fields)
        return Message.model_validate_json(raw.http_response.read(), strict=True)

    def streamed(**fields):
        with client.messages.stream(**REQUEST | fields) as stream:
            events = [it for it in stream if type(it).__name__.startswith("Raw")]
            for event in events:
                EVENT.validate_python(event.to_dict())
            message = stream.get_final_message()
        message.veroic = events[-1].veroic
        return message

    return whole if request.param == "whole" else streamed


def test_an_answer_has_its_text_usage_and_report(ask, large, small):
    message = ask(model="veroic")
    assert [block.text for block in message.content] == [GOOD.text]
    assert (message.model, message.stop_reason) == ("veroic", "end_turn")
    assert (message.usage.input_tokens, message.usage.output_tokens) == (PROMPT_TOKENS, 10)
    assert message.veroic["route"] == "default"
    small.reply = BAD
    message = ask(model="veroic")
    assert (message.content[0].text, message.veroic["route"]) == (LARGE.text, "enhanced")
    declined = ask(model="veroic", extra_body={"veroic": {"escalate": False}})
    assert (declined.stop_reason, declined.veroic["reason"]) == ("max_tokens", "declined")


def test_a_message_is_recorded_and_takes_feedback(ask, site):
    message = ask(model="veroic")
    reply = site.gateway.request("POST", "/v1/feedback", json={"id": message.id, "score": 1})
    assert reply.json()["recorded"] is True
    files = site.record.rglob
    wait_until(lambda: any(message.id in path.read_text() for path in files("*.jsonl")), 30)


def test_a_request_becomes_a_chat_request(client, small):
    failed = {"type": "tool_result", "tool_use_id": "a", "content": [text("No."), IMAGE]}
    document = {"type": "text", "media_type": "text/plain", "data": "Body"}
    client.messages.create(
        model="small",
        max_tokens=50,
        system=[text("One.") | {"cache_control": {"type": "ephemeral"}}, text("Two.")],
        messages=[
            {"role": "user", "content": "Read."},
            user({"type": "document", "title": "Title", "source": document}),
            {
                "role": "assistant",
                "content": [
                    {"type": "redacted_thinking", "data": "another provider's"},
                    {"type": "tool_use", "id": "a", "name": "add", "input": {"x": 1}},
                ],
            },
            user(failed | {"is_error": True}, text("Go on.")),
        ],
        tools=[TOOL],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        stop_sequences=["END"],
        thinking=THINKING,
        metadata={"user_id": "someone"},
        extra_body={"temperature": 0},
    )
    function = {"name": "add", "description": "Adds.", "parameters": {"type": "object"}}
    assert small.calls[0].body == {
        "model": "small",
        "messages": [
            {"role": "system", "content": "One.\n\nTwo."},
            {"role": "user", "content": "Read.\n\nTitle\n\nBody"},
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [tool_call("add", '{"x":1}', "a")],
            },
            {"role": "tool", "tool_call_id": "a", "content": "Error: No."},
            {"role": "user", "content": [IMAGE_PART, text("Go on.")]},
        ],
        "max_tokens": 50,
        "temperature": 0,
        "stop": ["END"],
        "tools": [{"type": "function", "function": function}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "reasoning_effort": "low",
    }


def test_structured_output_is_parsed(client, small):
    class Sum(pydantic.BaseModel):
        total: int

    small.reply = Reply(text='{"total": 4}')
    assert client.messages.parse(**REQUEST, output_format=Sum).parsed_output == Sum(total=4)
    assert small.calls[0].body["response_format"]["json_schema"]["schema"]["required"] == ["total"]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize(
    ("options", "types"),
    [
        ({"thinking": THINKING}, ["thinking", "tool_use", "tool_use", "redacted_thinking"]),
        ({}, ["tool_use", "tool_use", "redacted_thinking"]),
    ],
)
def test_reasoning_and_signatures_come_back_to_the_model(ask, small, field, options, types):
    calls = [tool_call("add", "{}", "a") | {"extra_content": {"s": "1"}}, tool_call("add", "{}")]
    small.script(Reply(text=None, tool_calls=calls, reasoning="Add them.", reasoning_field=field))
    message = ask(tools=[TOOL], **options)
    assert ([block.type for block in message.content], message.stop_reason) == (types, "tool_use")
    results = [{"type": "tool_result", "tool_use_id": call["id"]} for call in calls]
    said = {"role": "assistant", "content": message.content}
    ask(messages=[*QUESTION, said, user(*results)], tools=[TOOL], **options)
    expected = {"role": "assistant", "content": None, "tool_calls": calls, field: "Add them."}
    assert small.calls[1].body["messages"][1] == expected


def test_thinking_is_shown_only_when_asked_for(ask, small):
    small.reply = replace(GOOD, reasoning="Two and two.")
    assert [block.type for block in ask().content] == ["text"]
    thinking, answer = ask(thinking={"type": "adaptive"}).content
    assert (thinking.thinking, answer.text) == ("Two and two.", GOOD.text)


def test_every_call_has_an_id_and_an_object(ask, small):
    calls = [tool_call("add", "", ""), tool_call("add", '{"x": oops', "b"), tool_call("add", "[]")]
    small.reply = Reply(text=None, tool_calls=calls, finish_reason="stop")
    message = ask(tools=[TOOL])
    inputs = [{}, {"INVALID_JSON": '{"x": oops'}, {"INVALID_JSON": "[]"}]
    assert [block.input for block in message.content] == inputs
    assert all(block.id for block in message.content) and message.stop_reason == "tool_use"


def test_a_stop_sequence_and_cached_tokens_are_reported(ask, small):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_cache_hit_tokens": 6}

    def reply(body):
        key, write = ("delta", sse) if body.get("stream") else ("message", json_bytes)
        choice = {"index": 0, key: {"content": "4"}, "finish_reason": "stop", "stop_reason": "END"}
        return Reply(raw=[write({"choices": [choice], "usage": usage})])

    def json_bytes(value):
        return json.dumps(value).encode()

    small.reply = reply
    message = ask(stop_sequences=["END"])
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", "END")
    assert (message.usage.input_tokens, message.usage.cache_read_input_tokens) == (3, 6)


def test_a_live_stream_is_in_order_and_a_break_is_an_error(client, small):
    small.reply = Reply(text="One two three", chunk_delay=0.02)
    stream = client.messages.create(**REQUEST, stream=True)
    assert stream.response.headers["x-veroic-route"] == "default"
    assert list(dict.fromkeys(event.type for event in stream)) == [
        *("message_start", "content_block_start", "content_block_delta", "content_block_stop"),
        *("message_delta", "message_stop"),
    ]
    small.reply = replace(small.reply, break_after=2)
    with pytest.raises(anthropic.APIStatusError, match="api_error"):
        list(client.messages.create(**REQUEST, stream=True))


def test_tokens_are_counted_without_a_model(client, small):
    def count(**fields):
        return client.messages.count_tokens(model="veroic", messages=QUESTION, **fields)

    assert 0 < count().input_tokens < count(tools=[TOOL]).input_tokens
    assert count(system="word " * 400).input_tokens == count().input_tokens + 500
    assert not small.calls


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "input_schema"),
        ({"extra_body": {"mcp_servers": [{"type": "url"}]}}, "input_schema"),
        ({"messages": [user({"type": "web_search_tool_result"})]}, "No tool runs"),
        ({"messages": [user({"type": "image", "source": {"type": "file"}})]}, "base64"),
        ({"tool_choice": {"type": "any"}}, "needs `tools`"),
        ({"max_tokens": 0}, "max_tokens"),
    ],
)
def test_what_cannot_be_served_is_refused_with_a_remedy(client, small, fields, words):
    with pytest.raises(anthropic.BadRequestError, match=words) as caught:
        client.messages.create(**REQUEST | fields)
    assert caught.value.body["error"]["type"] == "invalid_request_error"
    assert not small.calls


def test_errors_have_anthropics_shape(ask, small):
    with pytest.raises(anthropic.NotFoundError) as caught:
        ask(model="claude")
    assert caught.value.body["type"] == "error"
    assert caught.value.body["error"]["type"] == "not_found_error"
    small.reply = Reply(status=400, error=OVERFLOW)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        ask()


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_chats_limits_hold(site, path):
    def refusal(content):
        reply = site.gateway.request("POST", path, content=content)
        return reply.status_code, reply.json()["error"]["type"]

    assert refusal(b'{"system":"%b"}' % (b"x" * (1 << 20))) == (413, "request_too_large")
    assert refusal(b'{"messages":[%b0]}' % (b"0," * 300_000)) == (413, "request_too_large")
    deep = b'{"messages":[{"role":"user","content":""}],"x":%b}' % (b"[" * 101 + b"]" * 101)
    assert refusal(deep) == (400, "invalid_request_error")
