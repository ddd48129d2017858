"""The tools that a request offers and the calls that a message makes, read from any JSON."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from veroic.signals.exchange import to_bytes
from veroic.text.chat import Json

INVALID = object()


@dataclass(slots=True)
class Call:
    name: str
    arguments: Any
    """Parsed, or the text as it came if that is not JSON."""


def offered_functions(request: Json) -> dict[str, Json]:
    """Each function's definition by its name, from `tools` or the older `functions`."""
    if tools := objects(request.get("tools")):
        return {str(f.get("name")): f for t in tools if isinstance(f := t.get("function"), dict)}
    return {str(f.get("name")): f for f in objects(request.get("functions"))}


def function_texts(tool_calls: Iterable[object]) -> list[tuple[str, str]]:
    """The name and arguments of each function call. Calls of other tool types are left out."""
    calls = []
    for call in tool_calls:
        if get(call, "type") in (None, "function"):
            name, arguments = get(call, "function", "name"), get(call, "function", "arguments")
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments or {})
            calls.append((str(name or ""), arguments))
    return calls


def read_calls(tool_calls: Iterable[object]) -> list[Call]:
    return [
        Call(name, text if (value := parse(text or "{}")) is INVALID else value)
        for name, text in function_texts(tool_calls)
    ]


def parse(text: str) -> object:
    """The value of strict JSON, or `INVALID`."""
    try:
        return msgspec.json.decode(to_bytes(text))
    except (msgspec.DecodeError, RecursionError):
        return INVALID


def get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def description(schema: object) -> str:
    text = get(schema, "description")
    return text if isinstance(text, str) else ""
