import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.signals import call, chat, measure
from veroic.signals.plain_schema import MAX_STEPS, plainly_conform
from veroic.signals.schema import conforms, new_deadline
from veroic.signals.structure import has_schemas
from veroic.text.chat import Draft


@pytest.mark.parametrize(
    ("text", "stop", "verdict"),
    [
        ('{"a": 1', "}", None),
        ('{"a": {"b": 1', ["END", "}"], None),
        ('{"a": [1,', ["\n\n"], None),
        ('{"a": "One', ["."], None),
        ('{"a": 1}', ["}"], True),
        ('{"a": 1', None, False),
        ('{"a": 1', ["END"], False),
        ('{"a" 1', ["}"], False),
    ],
)
def test_json_cut_by_the_requests_stop_is_not_judged(text, stop, verdict):
    formatted = chat("Go", stop=stop, response_format={"type": "json_object"})
    assert measure(formatted, text).checks.get("valid_json") is verdict
    assert measure(chat("As JSON", stop=stop), text).checks.get("json_readable") is verdict


@pytest.mark.parametrize(
    ("schema", "value", "needs_thread", "is_valid"),
    [
        ({"type": "string", "description": "A city", "format": "city"}, "Oslo", False, True),
        ({"anyOf": [{"$ref": "#/$defs/unit"}, {"type": "null"}]}, "C", False, True),
        ({"$ref": "#/$defs/unit"}, "K", True, False),
        ({"pattern": "^O"}, "Oslo", True, True),
        ({"items": {}}, [0] * MAX_STEPS, True, True),
        ({"$ref": "#/$defs/loop"}, 1, True, True),
    ],
    ids=range(6),
)
def test_only_the_unusual_call_needs_a_thread(schema, value, needs_thread, is_valid):
    definitions = {"unit": {"enum": ["C", "F"]}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}] * 2}}
    parameters = {"properties": {"a": schema}, "$defs": definitions}
    request = chat("Go", tools=[{"function": {"name": "f", "parameters": parameters}}])
    calls = [call("f", json.dumps({"a": value}))]
    assert has_schemas(request, Draft("", calls)) is needs_thread
    assert measure(request, "", tool_calls=calls).checks["valid_tool_calls"] is is_valid


names = st.sampled_from("ab")
scalars = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "", "a", "ab"])
values = st.recursive(scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v))
types = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])
sizes = ["minimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"]
schemas = st.recursive(
    st.booleans()
    | st.fixed_dictionaries({"type": types | st.lists(types, max_size=2)})
    | st.fixed_dictionaries({"enum": st.lists(values, max_size=3)})
    | st.fixed_dictionaries({"const": values})
    | st.dictionaries(st.sampled_from(sizes), st.integers(0, 2), max_size=2),
    lambda s: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(names, s),
            "required": st.lists(names, max_size=1),
            "additionalProperties": s,
            "items": s,
            "anyOf": st.lists(s, min_size=1, max_size=2),
        },
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(values, min_size=3, max_size=3), schemas)
def test_the_quick_check_accepts_nothing_that_jsonschema_rejects(candidates, schema):
    for value in candidates:
        assert not plainly_conform([(value, schema)]) or conforms(value, schema, new_deadline())
