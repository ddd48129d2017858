"""Any body is read into a chat request or refused with a 400, and any message can be written."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from veroic.api.echo import pack
from veroic.api.responses.history import Item, read_history
from veroic.api.responses.output import Output
from veroic.api.responses.request import read_request
from veroic.config import Limits
from veroic.engines.protocol import ApiError

WORDS = st.text(max_size=3)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 99) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


def mostly(right):
    return st.integers(0, 15).flatmap(lambda dice: right if dice < 15 else JUNK)


def shape(*kinds, **fields):
    required = {"type": mostly(st.sampled_from(kinds))} if kinds else {}
    optional = {name: mostly(value) for name, value in fields.items()}
    return mostly(st.fixed_dictionaries(required, optional=optional))


def some(element):
    return st.lists(element, max_size=4)


PART = shape("input_text", "output_text", text=WORDS) | shape(
    "input_image", "input_file", "refusal", image_url=WORDS, file_data=WORDS, refusal=WORDS
)
CONTENT = WORDS | some(PART)
PACKED = WORDS | st.builds(pack, st.dictionaries(WORDS, JUNK, max_size=2))
ITEM = st.one_of(
    st.fixed_dictionaries(
        {"role": mostly(st.sampled_from(["user", "assistant"])), "content": mostly(CONTENT)}
    ),
    st.fixed_dictionaries(
        {"type": st.sampled_from(["function_call", "function_call_output"])}
        | {"call_id": mostly(st.just("a")), "name": mostly(st.just("f")), "output": mostly(CONTENT)}
    ),
    shape("reasoning", content=CONTENT, encrypted_content=PACKED | PACKED.map(lambda it: it[:-2])),
)
TOOL = shape("function", name=WORDS, parameters=JUNK)
OPTIONS = {
    "instructions": WORDS,
    "tools": some(TOOL),
    "tool_choice": TOOL | shape("allowed_tools", mode=st.just("auto"), tools=some(TOOL)),
    "text": shape(format=shape("json_schema", "json_object", schema=st.just({}), name=WORDS)),
    "reasoning": shape(effort=WORDS),
    "top_logprobs": st.integers(0, 3),
    "veroic": shape(escalate=st.booleans()),
}
BODY = st.fixed_dictionaries({"input": mostly(WORDS | some(ITEM))}) | st.fixed_dictionaries(
    {"input": st.just("Hi")}, optional={name: mostly(it) for name, it in OPTIONS.items()}
)


@given(BODY)
def test_a_body_is_read_or_refused(body):
    try:
        chat = read_request(body, {}, Limits(), 0)
    except ApiError as error:
        status = error.status
    else:
        status = 400
        assert all("content" in message for message in chat.body["messages"])
        assert msgspec.json.encode(chat.body)
    assert status == 400


@given(st.lists(st.tuples(st.sampled_from(["content", "reasoning"]), st.text(min_size=1))))
def test_reasoning_in_any_order_comes_back_whole(pieces):
    pieces = [*pieces, ("content", ".")]
    message = {key: "".join(text for it, text in pieces if it == key) for key, _ in pieces}
    output = Output("chatcmpl-1", is_streamed=True)
    for key, text in pieces:
        output.add({key: text}, [])
    output.finish(message, "completed")
    (returned,) = read_history(None, msgspec.convert(output.items, list[Item]))
    assert returned.get("reasoning") == message.get("reasoning")
