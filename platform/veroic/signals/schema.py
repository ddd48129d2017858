"""Check a value against a client's JSON Schema, fetching nothing and within a time limit.

A schema is untrusted. Its patterns run on RE2, every step looks at the clock first, and a part
that cannot be checked within those bounds is skipped.
"""

import functools
import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import msgspec
import re2
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from veroic.signals.exchange import to_bytes
from veroic.signals.patterns import compile_pattern
from veroic.text.chat import Json

MAX_SCHEMA_BYTES = 256 << 10
MAX_CPU_SECONDS = 0.1
MAX_PATTERN_STEPS = 10_000_000
"""The cap on a pattern's size times a string's length, which is RE2's worst case."""

_Errors = Iterator[ValidationError]


@dataclass(slots=True)
class _Check:
    deadline: float
    has_skipped: bool = False


_check: ContextVar[_Check] = ContextVar("schema_check")


def new_deadline() -> float:
    """One deadline serves all the schema checks of a draft. It is on this thread's CPU clock."""
    return time.thread_time() + MAX_CPU_SECONDS


def conforms(value: object, schema: object, deadline: float) -> bool | None:
    """Whether `value` satisfies `schema`, or None if that cannot be established."""
    check = _Check(deadline)
    _check.set(check)
    try:
        _watch_clock()
        encoded = msgspec.json.encode(schema)
        if len(encoded) > MAX_SCHEMA_BYTES:
            return None
        error = next(_validator(encoded).iter_errors(value), None)
    except Exception:  # jsonschema raises errors of any type on a malformed schema.
        return None
    if check.has_skipped and (error is None or {"oneOf", "not", "then"} & set(error.schema_path)):
        return None
    return error is None


@functools.lru_cache(maxsize=128)
def _validator(schema: bytes) -> Any:
    return _BoundedValidator(json.loads(schema, object_hook=_modernize), registry=Registry())


def _modernize(schema: Json) -> Json:
    """Accept older drafts' forms, and drop what could lead jsonschema back to its own keywords."""
    for name in ("$schema", "$id"):
        if isinstance(schema.get(name), str):
            del schema[name]
    if schema.get("type") == "array" and isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    for bound in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(schema.get(bound), bool):
            del schema[bound]
    return schema


def _watch_clock() -> None:
    if time.thread_time() > _check.get().deadline:
        raise TimeoutError


def _timed(method: Callable[..., _Errors]) -> Callable[..., _Errors]:
    def run(*args: Any, **kwargs: Any) -> _Errors:
        _watch_clock()
        return method(*args, **kwargs)

    return run


def _skip(*_: object) -> None:
    _check.get().has_skipped = True


def _search(pattern: str, text: str) -> bool | None:
    _watch_clock()
    try:
        compiled = compile_pattern(pattern)
    except re2.error:
        compiled = None
    if compiled is None or compiled.programsize * len(text) > MAX_PATTERN_STEPS:
        _skip()
        return None
    return compiled.search(to_bytes(text)) is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> _Errors:
    if isinstance(value, str) and _search(pattern, value) is False:
        yield ValidationError("does not match the pattern")


def _pattern_properties(validator: Any, patterns: Json, value: Any, schema: Json) -> _Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, subschema in patterns.items():
            if _search(pattern, name):
                yield from validator.descend(value[name], subschema)


def _additional_properties(validator: Any, subschema: Any, value: Any, schema: Json) -> _Errors:
    known, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for name in value if isinstance(value, dict) else ():
        if name not in known and all(_search(pattern, name) is False for pattern in patterns):
            yield from validator.descend(value[name], subschema)


def _unique_items(validator: Any, is_required: bool, value: Any, schema: Json) -> _Errors:
    """The standard keyword compares every pair of objects."""
    if is_required and isinstance(value, list):
        distinct = {msgspec.json.encode(item, order="sorted") for item in value}
        if len(distinct) < len(value):
            yield ValidationError("has a repeated item")


def _local_reference(validator: Any, target: str, value: Any, schema: Json) -> _Errors:
    if target.startswith("#"):
        yield from Draft202012Validator.VALIDATORS["$ref"](validator, target, value, schema) or ()
    else:
        _skip()


_BoundedValidator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "$ref": _local_reference,
        "$dynamicRef": _local_reference,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
        "unevaluatedItems": _skip,
        "unevaluatedProperties": _skip,
    },
)
# Every step into a subschema goes through one of these two. jsonschema forbids subclasses.
_BoundedValidator.descend = _timed(_BoundedValidator.descend)
_BoundedValidator.iter_errors = _timed(_BoundedValidator.iter_errors)
