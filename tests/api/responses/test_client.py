"""The `openai` package's Responses client, and its types as the judge of every reply."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from tests.support.drafts import BAD, GOOD, LARGE
from tests.support.gateway import wait_until
from tests.support.upstream import PROMPT_TOKENS, Reply, tool_call
from veroic.data.recordings import read_recordings

EVENT = TypeAdapter(ResponseStreamEvent)
IMAGE = "data:image/png;base64,AAAA"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"type": "function", "name": "weather", "parameters": PARAMETERS}
SIGNATURE = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


class Sum(BaseModel):
    total: int


@pytest.fixture(params=["whole", "held", "live"])
def ask(request, responses, small):
    """Checks each event and the response, and that the deltas add up to the items."""

    def ask(input="What is 2 + 2?", **fields):
        fields |= {"model": "small" if request.param == "live" else "veroic", "input": input}
        if request.param == "whole":
            return Response.model_validate(responses.create(**fields).to_dict())
        with responses.stream(**fields) as stream:
            events = [EVENT.validate_python(event.to_dict(warnings=False)) for event in stream]
        assert [event.sequence_number for event in events] == list(range(len(events)))
        response = events[-1].response
        done = {it.output_index: it.item for it in events if it.type.endswith("output_item.done")}
        assert [done[at].id for at in range(len(done))] == [item.id for item in response.output]
        for item in response.output:
            deltas = [it.delta for it in events if "delta" in it.type and it.item_id == item.id]
            whole = item.arguments if item.type == "function_call" else item.content[0].text
            assert "".join(deltas) == whole
        return response

    return ask


def test_text_and_usage(ask, small):
    response = ask(instructions="Be brief.", max_output_tokens=99, temperature=0.5, store=True)
    assert (response.status, response.output_text) == ("completed", GOOD.text)
    assert (response.usage.input_tokens, response.veroic["route"]) == (PROMPT_TOKENS, "default")
    sent = small.calls[0].body
    assert [message["role"] for message in sent["messages"]] == ["system", "user"]
    assert (sent["max_completion_tokens"], sent["temperature"]) == (99, 0.5)
    assert not {"store", "input", "instructions"} & sent.keys()


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content", None])
def test_the_model_gets_its_own_message_back(ask, small, field):
    calls = [tool_call("weather", {"city": "Oslo"}, "a") | SIGNATURE, tool_call("weather", {}, "b")]
    thinking = {"reasoning": "Two cities, then.", "reasoning_field": field} if field else {}
    small.script(Reply(text="I will look.", tool_calls=calls, chunk_delay=0.002, **thinking))
    history = [{"role": "user", "content": "Weather?"}]
    options = {"tools": [WEATHER], "extra_body": {"veroic": {"escalate": False}}}
    history += [item.to_dict() for item in ask(history, **options).output]
    history += [{"type": "function_call_output", "call_id": id, "output": "rain"} for id in "ab"]
    ask(history, **options)
    sent = small.calls[1].body
    assert sent["tools"] == [
        {"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}
    ]
    assert sent["messages"][1:] == [
        {"role": "assistant", "content": "I will look.", "tool_calls": calls}
        | ({field: "Two cities, then."} if field else {}),
        {"role": "tool", "tool_call_id": "a", "content": "rain"},
        {"role": "tool", "tool_call_id": "b", "content": "rain"},
    ]


def test_a_cut_answer_is_incomplete(ask, small):
    small.reply = BAD
    response = ask(extra_headers={"x-veroic-escalate": "false"})
    assert (response.status, response.output_text) == ("incomplete", BAD.text)
    assert response.incomplete_details.reason == "max_output_tokens"


def test_log_probabilities_come_only_when_asked_for(ask):
    assert not ask().output[0].content[0].logprobs
    tokens = ask(include=["message.output_text.logprobs"]).output[0].content[0].logprobs
    assert "".join(each.token for each in tokens) == GOOD.text


def test_an_escalation_has_its_headers(responses, small):
    small.reply = BAD
    raw = responses.with_raw_response.create(model="veroic", input="What is 2 + 2?")
    assert (raw.headers["x-veroic-route"], raw.parse().output_text) == ("enhanced", LARGE.text)


def test_structured_output(responses, small):
    small.reply = Reply(text='{"total": 4}')
    request = {"model": "veroic", "input": "2 + 2", "text_format": Sum}
    assert responses.parse(**request).output_parsed == Sum(total=4)
    with responses.stream(**request) as stream:
        assert stream.get_final_response().output_parsed == Sum(total=4)
    schema = small.calls[0].body["response_format"]["json_schema"]
    assert (schema["name"], schema["strict"], schema["schema"]["required"]) == (
        "Sum",
        True,
        ["total"],
    )


def test_images_in_a_question_and_in_a_result(responses, small):
    parts = [{"type": "input_text", "text": "See"}, {"type": "input_image", "image_url": IMAGE}]
    items = [{"role": "user", "content": parts}]
    items += [{"type": "function_call", "call_id": id, "name": "look"} for id in "ab"]
    items += [{"type": "function_call_output", "call_id": id, "output": parts} for id in "ab"]
    responses.create(model="small", input=items)
    messages = small.calls[0].body["messages"]
    image = {"type": "image_url", "image_url": {"url": IMAGE}}
    assert [it["role"] for it in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert messages[0]["content"] == [{"type": "text", "text": "See"}, image]
    assert (messages[2]["content"], messages[4]["content"]) == ("See", [image, image])


def test_allowed_tools_are_the_only_ones_offered(responses, small):
    choice = {"type": "allowed_tools", "mode": "required", "tools": [WEATHER]}
    tools = [WEATHER | {"name": "other"}, WEATHER]
    responses.create(model="small", input="Hi", tools=tools, tool_choice=choice)
    sent = small.calls[0].body
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["weather"]
    assert sent["tool_choice"] == "required"


def test_feedback_labels_the_recorded_row(site, gateway, responses):
    response = responses.create(model="veroic", input="Record this")
    verdict = {"id": response.id, "score": 1}
    assert gateway.request("POST", "/v1/feedback", "unused", json=verdict).json()["recorded"]
    wait_until(lambda: any(row.id == response.id for row in read_recordings(str(site.record))))


@pytest.mark.parametrize(
    ("fields", "param", "advice"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "in `input`"),
        ({"conversation": "conv_1"}, "conversation", "in `input`"),
        ({"background": True}, "background", "stream"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]", "the item itself"),
        ({"input": [{"id": "msg_1"}]}, "input[0]", "the item itself"),
        ({"input": []}, "input", "send `input`"),
        ({"tools": [{"type": "web_search"}]}, "tools", '"function"'),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}]},
            "input[0]",
            "image_url",
        ),
    ],
)
def test_what_needs_a_store_says_what_to_send(responses, small, fields, param, advice):
    with pytest.raises(openai.BadRequestError) as caught:
        responses.create(**{"model": "veroic", "input": "Hi"} | fields)
    assert caught.value.param == param
    assert advice in caught.value.body["message"]
    assert not small.calls


def test_a_broken_stream_fails(gateway, responses, small):
    small.reply = Reply(break_after=2)
    request = {"model": "small", "input": "Hi", "stream": True}
    with pytest.raises(openai.APIError):
        list(responses.create(**request))
    lines = gateway.request("POST", "/v1/responses", "unused", json=request).text.splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    assert [event["type"] for event in events[-2:]] == ["error", "response.failed"]
    assert EVENT.validate_python(events[-2]).message == events[-1]["response"]["error"]["message"]
