"""Whether two answers make the same tool calls, apart from defaults and spelling."""

import json
import re
import unicodedata
from decimal import Decimal
from typing import Any

from veroic.data.recording import Attempt
from veroic.signals.tools.calls import get, mapping, offered_functions
from veroic.text.chat import Json

_MAX_REFERENCES = 8
_NUMBER = re.compile(r"[-+]?\d{1,40}(?:\.\d{1,40})?(?:e[-+]?\d{1,3})?", re.ASCII)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DATE = re.compile(r"\b(\d{4})[-/.]0?(\d\d?)[-/.]0?(\d\d?)\b")
# Signs, decimal points and operators carry meaning. The rest of the punctuation does not.
_TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)*|!=|[^\W\d_]+|[^\w\s]")
_MEANINGFUL = frozenset("*/%#&@\\")


def same_calls(first: Attempt, second: Attempt, options: Json) -> bool:
    """`options` are the request's fields, whose `tools` give the defaults."""
    schemas = {name: mapping(f.get("parameters")) for name, f in offered_functions(options).items()}
    calls = [sorted(_call(call, schemas) for call in a.tool_calls) for a in (first, second)]
    return calls[0] == calls[1]


def offered_tools(options: Json) -> list[Any]:
    tools = options.get("tools")
    return tools if isinstance(tools, list) and options.get("tool_choice") != "none" else []


def _call(call: Json, schemas: dict[str, Json]) -> str:
    function = mapping(call.get("function", call.get("custom")))
    name, arguments = function.get("name"), function.get("arguments", function.get("input"))
    schema = schemas.get(str(name), {})
    try:
        if "input" not in function and isinstance(arguments, str | None):
            arguments = json.loads(arguments or "{}")
        return repr((name, _plain(arguments, schema, schema)))
    except (ValueError, RecursionError):
        return repr((name, "unreadable", function.get("arguments")))


def _plain(value: Any, schema: Json, root: Json) -> object:
    """One form for all the ways to write a value."""
    schema = _resolved(schema, root)
    if isinstance(value, dict):
        fields = []
        for name, item in sorted(value.items()):
            field = _resolved(mapping(get(schema, "properties", name)), root)
            plain = _plain(item, field, root)
            if item is not None and plain != _plain(field.get("default"), field, root):
                fields.append((name, plain))
        return tuple(fields)
    if isinstance(value, list):
        items = [_plain(item, mapping(schema.get("items")), root) for item in value]
        # The order of numbers often is their meaning, as in coordinates or a matrix.
        has_order = any(isinstance(item, int | float | list) for item in value)
        return items if has_order and not schema.get("uniqueItems") else sorted(items, key=repr)
    if value is None:
        return None
    text = _THOUSANDS.sub("", unicodedata.normalize("NFKC", str(value)).casefold().strip())
    # A version, or a postal code, is text however much it looks like a number.
    is_text = isinstance(value, str) and schema.get("type") == "string"
    if not is_text and _NUMBER.fullmatch(text):
        digits = f"{Decimal(text):zf}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    tokens = _TOKEN.findall(_DATE.sub(r"\1 \2 \3", text))
    return " ".join(token for token in tokens if not _is_punctuation(token)) or text


def _is_punctuation(token: str) -> bool:
    return len(token) == 1 and unicodedata.category(token)[0] == "P" and token not in _MEANINGFUL


def _resolved(schema: Json, root: Json) -> Json:
    """With what a local `$ref` names, or the one choice that is not null."""
    for _ in range(_MAX_REFERENCES):
        schema = dict(schema)
        choices = schema.pop("anyOf", None) or schema.pop("allOf", None)
        if isinstance(reference := schema.pop("$ref", None), str):
            target = root
            for name in reference.split("/")[1:]:
                target = mapping(target.get(name))
        elif isinstance(choices, list):
            kinds = [kind for kind in map(mapping, choices) if kind.get("type") != "null"]
            target = kinds[0] if len(kinds) == 1 else {}
        else:
            break
        schema = target | schema
    return schema
