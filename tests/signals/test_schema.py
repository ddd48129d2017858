import socket

import pytest

from veroic.signals.schema import MAX_SCHEMA_BYTES, conforms, new_deadline

SLOW = "^(a+)+$"
NEAR_MISS = "a" * 200 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def check(value, schema):
    return conforms(value, schema, new_deadline())


def test_local_references_and_recursion_are_followed():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    schema = {"$id": "urn:list", "$defs": {"node": node}, "$ref": "#/$defs/node"}
    assert check({"next": {"next": {}}}, schema) is True
    assert check({"next": {"next": 1}}, schema) is False


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef"])
def test_nothing_is_fetched(keyword, tmp_path):
    (file := tmp_path / "schema.json").write_text('{"type": "string"}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert check(1, {keyword: url}) is None
        assert check(1, {keyword: file.as_uri()}) is None
        assert check(1, {"$id": url, keyword: "#/missing"}) is None
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_fault_beside_a_skipped_part_still_counts():
    lookahead = {"pattern": "^(?=a)"}
    assert check({"a": "b"}, {"properties": {"a": lookahead}, "required": ["c"]}) is False
    assert check("b", lookahead) is None
    assert check("b", {"not": lookahead}) is None


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (NEAR_MISS, {"pattern": SLOW}),
        ([NEAR_MISS], {"items": {"$schema": DRAFT_7, "pattern": SLOW}}),
        ({NEAR_MISS: 1}, {"propertyNames": {"pattern": SLOW}}),
        ({NEAR_MISS: 1}, {"patternProperties": {SLOW: {}}, "additionalProperties": False}),
        ({"aaa": 1}, {"patternProperties": {SLOW: {"type": "string"}}}),
        ([{"n": n % 19_999} for n in range(20_000)], {"uniqueItems": True}),
    ],
    ids=range(6),
)
def test_slow_keywords_reach_a_verdict(value, schema):
    assert check(value, schema) is False


@pytest.mark.parametrize("keyword", ["anyOf", "allOf", "oneOf"])
def test_exponential_schemas_are_given_up(keyword):
    levels = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)}
    levels["50"] = {"type": "integer" if keyword == "allOf" else "string"}
    assert check(1, {"$defs": levels, "$ref": "#/$defs/0"}) is None


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (1, {"$ref": "#"}),
        (1, {"type": 7}),
        (1, "not a schema"),
        (1, {"description": "x" * MAX_SCHEMA_BYTES}),
        (list(range(100_000)), {"anyOf": [False] * 30_000}),
        ("a" * 100_000, {"pattern": "(a|b){900}c"}),
        ({NEAR_MISS: 1}, {"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}),
    ],
    ids=range(7),
)
def test_what_cannot_be_checked_has_no_verdict(value, schema):
    assert check(value, schema) is None


def test_older_drafts_and_openapi_forms_are_understood():
    assert check(None, {"type": "string", "nullable": True}) is True
    assert check([1], {"type": "array", "items": [{"type": "string"}]}) is False
    assert check(0.5, {"minimum": 0, "exclusiveMinimum": True}) is True
