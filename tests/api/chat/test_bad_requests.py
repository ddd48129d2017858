import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.drafts import QUESTION
from tests.support.upstream import Reply, tool_call


def body(**fields):
    return json.dumps({"messages": QUESTION} | fields).encode()


REFUSED = {
    "broken JSON": (b'{"messages": [', 400, "not valid JSON"),
    "no body": (b"", 400, "not valid JSON"),
    "not UTF-8": (b'{"messages": "\xff"}', 400, "not valid JSON"),
    "half a surrogate pair": (b'{"messages": "\\ud800"}', 400, "not valid JSON"),
    "NaN": (body(temperature=float("nan")), 400, "not valid JSON"),
    "an array": (b"[]", 400, "JSON object"),
    "no messages": (b"{}", 400, "messages"),
    "empty messages": (body(messages=[]), 400, "messages"),
    "no role": (body(messages=[{"content": "hi"}]), 400, "role"),
    "content of a wrong type": (body(messages=[{"role": "user", "content": 4}]), 400, "content"),
    "no choices": (body(n=0), 400, "n"),
    "many hidden choices": (body(best_of=100), 400, "choices"),
    "stream as a string": (body(stream="yes"), 400, "stream"),
    "a misspelt option": (body(veroic={"escalte": False}), 400, "escalte"),
    "a long stream name": (body(veroic={"stream": "s" * 300}), 400, "stream"),
    "deep": (body()[:-1] + b', "a": ' + b"[" * 200 + b"]" * 200 + b"}", 400, "nested"),
    "very deep": (b"[" * 200_000, 400, "nested"),
    "very wide": (body()[:-1] + b', "a": [' + b"[]," * 250_000 + b"0]}", 413, "values"),
    "top_logprobs alone": (body(top_logprobs=5), 400, "needs logprobs"),
    "large": (body(padding="x" * (1 << 20)), 413, "larger"),
}


def test_bad_bodies_are_refused_and_earn_nothing(tenant, small):
    for name, (content, status, cause) in REFUSED.items():
        response = tenant.post(content=content)
        error = response.json()["error"]
        assert response.status_code == status, name
        assert cause in error["message"], name
        assert error.keys() == {"message", "type", "param", "code"}
    assert not small.calls
    assert tenant.status()["decisions"] == 0


def test_punctuation_inside_strings_is_not_counted(tenant):
    assert tenant.post(content=body(padding='\\"[{,' * 100_000)).status_code == 200


def test_a_large_body_of_unstated_length_is_refused(tenant):
    assert tenant.post(content=iter([b" " * 100_000] * 11)).status_code == 413


@pytest.mark.parametrize("header", ["x-veroic-escalate", "x-veroic-tests"])
def test_a_bad_option_header_is_named(tenant, header):
    response = tenant.post(content=body(), headers={header: "maybe"})
    assert response.status_code == 400
    assert header in response.json()["error"]["message"]


WORDS = st.sampled_from(
    [
        *("type", "text", "function", "name", "parameters", "json_schema", "schema", "json_object"),
        *("properties", "$ref", "#", "required", "role", "user", "content", "tool_calls", "f"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=4)
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "messages": st.lists(OBJECTS.map(lambda each: each | {"role": "user"}), min_size=1),
        "tools": st.lists(OBJECTS, max_size=2),
        "response_format": OBJECTS,
        "tool_choice": VALUES,
        "max_tokens": VALUES,
        "stream": st.booleans(),
    },
)


@settings(suppress_health_check=list(HealthCheck))
@given(fields=FIELDS, text=st.text(max_size=30))
def test_no_request_or_draft_causes_a_server_error(tenant, small, fields, text):
    small.reply = Reply(text=text, tool_calls=[tool_call("f", text)] * (len(text) % 2))
    response = tenant.post(content=body(**fields))
    assert response.status_code in (200, 400)
    assert "server_error" not in response.text
