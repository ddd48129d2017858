"""What an OpenAI client sends reaches the models, and what they answer reaches it."""

import math
from dataclasses import replace

import openai
import pytest

from tests.support.drafts import BAD, GOOD, LARGE, QUESTION, ask, stream, text_of, verdict
from tests.support.upstream import Reply, tool_call

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
        },
    },
}


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


@pytest.mark.parametrize(("draft", "route"), [(GOOD, "default"), (BAD, "enhanced")])
def test_headers_and_body_tell_the_same(tenant, small, draft, route):
    small.reply = draft
    response = tenant.post(json={"model": "veroic", "messages": QUESTION})
    body = response.json()
    report = body["veroic"]
    assert body["choices"][0]["message"]["content"] == (LARGE if draft is BAD else GOOD).text
    assert response.headers["x-veroic-route"] == report["route"] == route
    assert response.headers["x-veroic-reason"] == report["reason"]
    assert float(response.headers["x-veroic-risk"]) == report["risk"]
    assert report["calibrated"] is False
    assert report["signals"]["finished"] is (draft is GOOD)
    assert set(report["tokens"]) == {"default", route}
    assert body["usage"]["completion_tokens"] == report["tokens"][route]["completion_tokens"]
    assert body["model"] == "veroic"


def test_content_parts_score_like_a_string_and_images_pass(new_tenant, small):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": QUESTION[0]["content"]}, image]
    plain, parted = ask(new_tenant().client), ask(new_tenant().client, parts)
    assert parted.veroic["signals"] == plain.veroic["signals"]
    assert parted.veroic["risk"] == plain.veroic["risk"]
    assert small.calls[1].body["messages"][0]["content"] == parts


def test_fields_reach_both_models_and_options_reach_neither(client, small, large):
    small.reply = BAD
    schema = {"type": "object", "properties": {"a": {"anyOf": [{"type": "null"}, {"const": 1}]}}}
    fields = {
        "messages": [
            *QUESTION,
            {"role": "assistant", "content": None, "tool_calls": [tool_call("add", {"a": 2})]},
            {"role": "tool", "tool_call_id": "call_1", "content": "4"},
        ],
        "max_completion_tokens": 7,
        "response_format": schema_format(schema),
    }
    ask(client, **fields, extra_body={"repetition_penalty": 1.1, "veroic": {"stream": "chat-1"}})
    sent = fields | {"repetition_penalty": 1.1}
    assert small.calls[0].body == sent | {"model": "small-model", "logprobs": True}
    assert large.calls[0].body == sent | {"model": "large-model"}


def test_tracing_goes_upstream_and_the_clients_key_does_not(client, small, large):
    small.reply = BAD
    tracing = {"x-request-id": "request-7", "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    ask(client, extra_headers=tracing)
    for call in small.calls + large.calls:
        assert call.headers.items() >= tracing.items()
    assert small.calls[0].headers["authorization"] == "Bearer upstream-key"
    assert "authorization" not in large.calls[0].headers


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("arguments", "route"), [({"city": "Oslo"}, "default"), ({"town": 1}, "enhanced")]
)
def test_tool_calls_arrive_intact(client, small, large, streamed, arguments, route):
    small.reply = Reply(text=None, tool_calls=[tool_call("get_weather", arguments, id="small")])
    right = [tool_call("get_weather", {"city": city}, id=city) for city in ("Rome", "Bern")]
    large.reply = Reply(text=None, tool_calls=right)
    messages = [{"role": "user", "content": "Get the weather in the city of Oslo."}]
    if streamed:
        with client.chat.completions.stream(
            model="veroic", messages=messages, extra_body={"tools": [WEATHER]}
        ) as events:
            choice = events.get_final_completion().choices[0]
    else:
        choice = ask(client, messages=messages, tools=[WEATHER]).choices[0]
    expected = (small if route == "default" else large).reply.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert [
        tool_call(call.function.name, call.function.arguments, call.id)
        for call in choice.message.tool_calls
    ] == expected


@pytest.mark.parametrize("draft", [GOOD, BAD])
def test_usage_chunk_is_last_and_only_if_asked(client, small, draft):
    small.reply = draft
    chunks = stream(client, stream_options={"include_usage": True})
    assert [bool(chunk.choices) for chunk in chunks] == [True] * (len(chunks) - 1) + [False]
    assert chunks[-1].usage.completion_tokens > 0
    assert len({chunk.id for chunk in chunks}) == 1
    assert all(chunk.choices and chunk.usage is None for chunk in stream(client))


@pytest.mark.parametrize("route", ["default", "enhanced"])
def test_two_choices_come_from_one_route(client, small, large, route):
    small.reply = replace(GOOD if route == "default" else BAD, text=[GOOD.text, "It is 4."])
    large.reply = Reply(text=["First.", "Second."])
    texts = (small if route == "default" else large).reply.text
    whole = ask(client, n=2)
    assert [(each.index, each.message.content) for each in whole.choices] == list(enumerate(texts))
    chunks = stream(client, n=2)
    assert [text_of(chunks, 0), text_of(chunks, 1)] == texts
    ended = [each.index for chunk in chunks for each in chunk.choices if each.finish_reason]
    assert ended == [0, 1]
    with pytest.raises(openai.BadRequestError, match="at most 16"):
        ask(client, n=17)


@pytest.mark.parametrize("logprobs", [-9999.0, math.nan, -math.inf, None, [], [None]])
def test_unusable_logprobs_are_missing(new_tenant, small, logprobs):
    client = new_tenant().client
    measured = ask(client).veroic["signals"]
    small.reply = replace(GOOD, logprobs=logprobs)
    for report in (ask(client).veroic, stream(client)[-1].veroic):
        assert 0 < report["risk"] < 0.2
        assert report["signals"].keys() < measured.keys()


@pytest.mark.parametrize("draft", [GOOD, BAD])
def test_logprobs_only_for_a_client_that_asks(client, small, draft):
    small.reply = draft
    assert ask(client).choices[0].logprobs is None
    assert all(chunk.choices[0].logprobs is None for chunk in stream(client))
    small.reply = GOOD
    tokens = ask(client, logprobs=True).choices[0].logprobs.content
    with client.chat.completions.stream(model="veroic", messages=QUESTION, logprobs=True) as events:
        streamed = events.get_final_completion().choices[0].logprobs.content
    assert "".join(token.token for token in tokens) == GOOD.text
    assert [token.token for token in streamed] == [token.token for token in tokens]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_passed_on_and_not_scored(client, small, field):
    small.reply = replace(GOOD, reasoning="Perhaps 2 + 2 = 5.", reasoning_field=field)
    whole, chunks = ask(client), stream(client)
    assert getattr(whole.choices[0].message, field) == "Perhaps 2 + 2 = 5."
    assert "".join(getattr(c.choices[0].delta, field, None) or "" for c in chunks) == (
        "Perhaps 2 + 2 = 5."
    )
    assert verdict(whole) == verdict(chunks) == ("default", "accepted")


@pytest.mark.parametrize(
    "draft",
    [
        Reply(text=None, reasoning="Let me think", finish_reason="length"),
        Reply(text="<think>The answer is 4.</think>"),
        Reply(text=""),
    ],
)
def test_an_empty_answer_fails_its_check(client, small, draft):
    small.reply = draft
    for report in (ask(client).veroic, stream(client)[-1].veroic):
        assert report["signals"]["not_empty"] is False
        assert report["route"] == "enhanced"


@pytest.mark.parametrize("text", ["and again " * 1000, f"So 1 + {'9' * 9000} = {'8' * 9000}."])
def test_degenerate_drafts_get_a_finite_risk(client, small, text):
    small.reply = Reply(text=text)
    assert 0 < ask(client).veroic["risk"] < 1


def test_a_clients_schema_fetches_nothing_and_cannot_stall(client, small):
    small.reply = Reply(text='{"a": "' + "a" * 5000 + '!"}')
    listings = small.num_listings
    for schema in (
        {"$ref": f"{small.url}/models"},
        {"properties": {"a": {"pattern": "^(a+)+$"}}},
    ):
        assert ask(client, response_format=schema_format(schema), timeout=10).choices
    assert small.num_listings == listings


def test_aliases_keep_the_clients_model_name(client, small, large):
    small.reply = BAD
    replies = [ask(client, model=name) for name in ("gpt-4o", "small", "big")]
    assert [reply.model for reply in replies] == ["gpt-4o", "small", "big"]
    assert list(map(verdict, replies)) == [
        ("enhanced", "risky"),
        ("default", "passthrough"),
        ("enhanced", "passthrough"),
    ]
    assert text_of(stream(client, model="big")) == LARGE.text
    assert {model.id for model in client.models.list()} == {"veroic", "gpt-4o", "small", "big"}
    with pytest.raises(openai.NotFoundError, match="aliases"):
        ask(client, model="gpt-5")


def test_an_unsupported_endpoint_says_what_is_supported(client):
    with pytest.raises(openai.NotFoundError, match=r"/v1/embeddings.*/v1/chat/completions"):
        client.embeddings.create(model="veroic", input="text")
