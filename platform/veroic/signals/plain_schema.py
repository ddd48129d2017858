"""Accept the usual value under the usual schema in microseconds.

This only ever accepts. A value that is invalid, large or under a rarer keyword is left to
jsonschema, which is far slower and so runs in a thread.
"""

import operator
from typing import Any

from jsonschema import Draft202012Validator

MAX_STEPS = 1000
"""Each keyword, member and choice that is looked at is a step."""

_MAX_DEPTH = 32
_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    int: ("integer", "number"),
    float: ("number",),
    bool: ("boolean",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_SIZES = {
    "minLength": (str, operator.ge),
    "maxLength": (str, operator.le),
    "minItems": (list, operator.ge),
    "maxItems": (list, operator.le),
}
_ASSERTIONS = frozenset(Draft202012Validator.VALIDATORS) - {"format"}


def plainly_conform(pairs: list[tuple[object, object]]) -> bool:
    """Whether each value surely satisfies its schema. False says nothing."""
    walk = _Walk()
    try:
        for value, walk.root in pairs:
            if walk.root is not None and not walk.accepts(value, walk.root, 0):
                return False
    except (TimeoutError, TypeError, LookupError, AttributeError):  # Or the schema is malformed.
        return False
    return True


class _Walk:
    def __init__(self) -> None:
        self.root: Any = None
        self._num_steps = 0

    def accepts(self, value: Any, schema: Any, depth: int) -> bool:
        self._spend(1)
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return schema is True
        self._spend(len(schema))
        for keyword, rule in schema.items():
            if keyword in _ASSERTIONS and not self._obeys(value, keyword, rule, schema, depth + 1):
                return False
        return True

    def _obeys(self, value: Any, keyword: str, rule: Any, schema: Any, depth: int) -> bool:
        kind = type(value)
        if isinstance(rule, list):
            self._spend(len(rule))
        match keyword:
            case "type":
                names = rule if isinstance(rule, list) else (rule,)
                return any(name in names for name in _TYPES[kind])
            case "properties" | "additionalProperties" | "required" if kind is not dict:
                return True
            case "properties":
                self._spend(len(value))
                return all(self.accepts(v, rule[k], depth) for k, v in value.items() if k in rule)
            case "additionalProperties":
                self._spend(len(value))
                known = schema.get("properties", ())
                return all(self.accepts(v, rule, depth) for k, v in value.items() if k not in known)
            case "required":
                return isinstance(rule, list) and all(name in value for name in rule)
            case "items":
                return kind is not list or all(self.accepts(item, rule, depth) for item in value)
            case "enum" | "const" if kind not in (list, dict):
                choices = rule if keyword == "enum" and isinstance(rule, list) else (rule,)
                return any(type(choice) is kind and choice == value for choice in choices)
            case "anyOf":
                return any(self.accepts(value, option, depth) for option in rule)
            case "$ref" if len(rule) < 256 and rule.startswith(("#/$defs/", "#/definitions/")):
                _, section, name = rule.split("/", 2)
                return name.isidentifier() and self.accepts(value, self.root[section][name], depth)
        if keyword in _BOUNDS:
            return kind not in (int, float) or bool(_BOUNDS[keyword](value, rule))
        if keyword in _SIZES:
            sized, compare = _SIZES[keyword]
            return kind is not sized or bool(compare(len(value), rule))
        return False

    def _spend(self, num_steps: int) -> None:
        self._num_steps += num_steps
        if self._num_steps > MAX_STEPS:
            raise TimeoutError
