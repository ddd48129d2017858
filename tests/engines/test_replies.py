import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.cascade.call import Call
from veroic.cascade.steps import Step
from veroic.coordinator.health import ModelWatch
from veroic.engines.assembler import StreamAssembler
from veroic.engines.protocol import EngineError
from veroic.engines.replies import parse_completion, sse


def chunk(delta, finish_reason=None):
    return sse({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def test_vllms_stream_and_its_whole_reply_read_the_same(shared_data):
    whole = parse_completion((shared_data / "vllm-replies" / "logprobs.json").read_bytes())
    assembler = StreamAssembler()
    assembler.feed((shared_data / "vllm-replies" / "stream_usage.sse").read_bytes())
    assert (assembler.completion().drafts, assembler.completion().usage) == (
        whole.drafts,
        whole.usage,
    )


@given(st.lists(st.tuples(st.text(), st.booleans()), min_size=1))
def test_text_survives_any_chunking_and_draining(steps):
    assembler, sent = StreamAssembler(), []
    for piece, drains in steps:
        assembler.feed(chunk({"content": piece}))
        sent += assembler.drain() if drains else []
    assembler.feed(chunk({}, "stop"))
    text = "".join(piece for piece, _ in steps)
    assert "".join(each["delta"]["content"] for each in sent + assembler.drain()) == text
    assert assembler.completion().drafts[0].text == text


NAMES = st.sampled_from(
    [
        "choices",
        "message",
        "delta",
        "content",
        "tool_calls",
        "index",
        "logprobs",
        "logprob",
        "finish_reason",
        "usage",
        "id",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(NAMES, VALUES), VALUES)
def test_a_reply_of_any_shape_is_read_or_is_an_engine_error(choice, count):
    raw = json.dumps({"choices": [choice], "usage": {"prompt_tokens": count}}).encode()

    def assemble(raw):
        assembler = StreamAssembler()
        assembler.feed(b"data: " + raw + b"\n\n" + chunk({}, "stop"))
        assembler.drain()
        return assembler.completion()

    for read in (parse_completion, assemble):
        try:
            completion = read(raw)
        except EngineError as error:
            assert error.worked
        else:
            assert isinstance(completion.drafts[0].text, str)


async def test_a_stream_that_fails_after_output_did_work():
    class Failing:
        async def stream(self, request, headers):
            yield chunk({"content": "So"})
            raise EngineError("a late 400", 400)

    with pytest.raises(EngineError) as raised:
        await Call(
            Failing(), {}, Step("draft", "default", {}), 5, ModelWatch(), StreamAssembler()
        ).hold()
    assert raised.value.worked


def whole_and_streamed(message, tokens):
    entries = [{"token": token, "logprob": logprob} for token, logprob in tokens]
    choice = {"message": message, "logprobs": {"content": entries}, "finish_reason": "stop"}
    assembler = StreamAssembler(keep_logprobs=False)
    for entry in entries:
        assembler.feed(sse({"choices": [{"delta": {}, "logprobs": {"content": [entry]}}]}))
    assembler.feed(chunk(message, "stop"))
    [draft] = parse_completion(json.dumps({"choices": [choice]}).encode()).drafts
    assert assembler.completion().drafts == [draft]
    return draft


THOUGHT = [("<think>", -1.0), ("Paris", -3.0), (" or Lyon", -2.0), ("</think>", -1.0)]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize(
    ("content", "tokens", "kept"),
    [
        ("\nParis", [*THOUGHT, ("\n", -1.0), ("Par", -0.1), ("is", -0.2)], [-0.1, -0.2]),
        ("d", [*THOUGHT, ("d", -0.1), ("<|im_end|>", -0.2)], [-0.1, -0.2]),
        ("巴黎", [*THOUGHT, ("\ufffd", -0.1), ("\ufffd", -0.2), ("黎", -0.3)], [-0.1, -0.2, -0.3]),
        ("Paris", [("Par", -0.1), ("is", -0.2)], [-0.1, -0.2]),
        ("", THOUGHT[:3], []),
        ("Paris", [("token_id:7", -3.0), ("token_id:9", -0.1)], []),
    ],
)
def test_only_the_answers_logprobs_are_kept_beside_reasoning(field, content, tokens, kept):
    message = {field: "Paris or Lyon", "content": content}
    assert whole_and_streamed(message, tokens).logprobs == kept


def test_the_refusal_field_marks_the_draft():
    assert whole_and_streamed({"content": None, "refusal": "No."}, []).is_refusal
    assert not whole_and_streamed({"content": "No.", "refusal": None}, []).is_refusal
