"""Any request is read or refused with a 4xx. None raises anything else."""

import copy
from base64 import b64encode

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.api.echo import pack, unpack
from veroic.api.messages.request import read_messages, shows_thinking
from veroic.config import Limits
from veroic.control.tariff import Tokens
from veroic.engines.bounds import max_prompt_tokens
from veroic.engines.protocol import ApiError

TEXT = {"type": "text", "text": "a"}
IMAGE = {"type": "image", "source": {"type": "url", "url": "u"}}
CALL = {"id": "1", "extra_content": {"s": 1}}
VALID = {
    "model": "veroic",
    "max_tokens": 5,
    "stream": True,
    "system": [TEXT],
    "stop_sequences": ["s"],
    "thinking": {"type": "enabled", "budget_tokens": 5, "display": "omitted"},
    "output_config": {"effort": "max", "format": {"type": "json_schema", "schema": {}}},
    "tools": [{"name": "f", "input_schema": {}, "input_examples": [{}], "strict": True}],
    "tool_choice": {"type": "tool", "name": "f"},
    "veroic": {"escalate": False},
    "messages": [
        {"role": "user", "content": "a"},
        {
            "role": "user",
            "content": [
                {"type": "document", "source": {"type": "content", "content": [TEXT, IMAGE]}},
                {"type": "document", "source": {"type": "base64", "media_type": "m", "data": "d"}},
                {"type": "search_result", "title": "t", "source": "s", "content": [TEXT]},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "t", "signature": "s"},
                {"type": "tool_use", "id": "1", "name": "f", "input": {}},
                {"type": "redacted_thinking", "data": pack({"tool_calls": [CALL]})},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": [TEXT, IMAGE]}],
        },
        {"role": "system", "content": "s"},
    ],
}


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def packed(value):
    return "veroic1:" + b64encode(msgspec.json.encode(value)).decode()


PIECES = [parent[key] for parent, key in places(VALID)]
KEYS = st.sampled_from(["fields", "calls", "shown", "1", "role", "content", "id", "function"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1, 1) | st.text(max_size=5) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
EDITS = st.tuples(
    st.integers(0, len(PIECES)),
    st.just(...) | JSON | JSON.map(packed) | st.sampled_from(PIECES),
)


@given(st.lists(EDITS, max_size=3))
def test_a_damaged_request_is_read_or_refused(edits):
    body = msgspec.json.decode(msgspec.json.encode(VALID))
    for position, value in edits:
        found = list(places(body))
        parent, key = found[position % len(found)]
        if value is ...:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(value)
    try:
        chat = read_messages(body, {}, Limits(), 1)
    except ApiError as error:
        assert edits and error.status == 400
    else:
        assert isinstance(shows_thinking(body), bool)
        assert max_prompt_tokens(chat.body) > 0 and Tokens.of(chat.body, None).prompt > 0


@given(st.fixed_dictionaries({}, optional=dict.fromkeys(["fields", "calls", "shown"], JSON)))
def test_a_returned_string_cannot_change_what_the_message_says(echo):
    message = {"role": "assistant", "content": "a", "tool_calls": [{"id": "1", "function": {}}]}
    try:
        unpack([(message, packed(echo), "thought")])
    except ApiError as error:
        assert error.status == 400
    (call,) = message["tool_calls"]
    assert (message["role"], message["content"]) == ("assistant", "a")
    assert (call["id"], call["function"]) == ("1", {})


def test_the_limits_hold_inside_returned_strings():
    deep = msgspec.json.decode("[" * 100 + "]" * 100)
    for strings in [packed({"fields": {"x": deep}})], [packed({"fields": {"x": [0] * 99_000}})] * 3:
        with pytest.raises(ApiError, match="too large"):
            unpack([({}, each, "") for each in strings])
