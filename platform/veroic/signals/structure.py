"""Checks of structured output: JSON, the client's response schema and tool calls."""

import json
from typing import Any

import msgspec

from veroic.signals.exchange import Exchange, to_bytes
from veroic.signals.schema import conforms, new_deadline
from veroic.signals.types import Signals
from veroic.text.chat import Draft, Json

_INVALID = object()
_LENIENT = json.JSONDecoder(strict=False)


def has_schemas(request: Json, draft: Draft) -> bool:
    return bool(draft.tool_calls) or _get(request, "response_format", "type") == "json_schema"


def called_functions(draft: Draft) -> list[tuple[str, str]]:
    """The name and arguments of each function call. Calls of other tool types are left out."""
    calls = []
    for call in draft.tool_calls:
        if _get(call, "type") in (None, "function"):
            name, arguments = _get(call, "function", "name"), _get(call, "function", "arguments")
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments or {})
            calls.append((str(name or ""), arguments))
    return calls


def measure(exchange: Exchange, signals: Signals) -> None:
    request, text = exchange.request, exchange.text
    choice = request.get("tool_choice")
    forced = _get(choice, "function", "name")
    if exchange.draft.tool_calls:
        signals.checks["valid_tool_calls"] = _are_valid_calls(request, exchange.draft, forced)
    elif forced or choice == "required":
        signals.checks["valid_tool_calls"] = False
    elif _get(request, "response_format", "type") in ("json_object", "json_schema"):
        value = _parse(text)
        signals.checks["valid_json"] = value is not _INVALID
        schema = _get(request, "response_format", "json_schema", "schema")
        if value is not _INVALID and schema is not None:
            verdict = conforms(value, schema, new_deadline())
            if verdict is not None:
                signals.checks["matches_schema"] = verdict
    elif text.startswith(("{", "```json")) and "json" in exchange.instructions.lower():
        signals.checks["json_readable"] = _is_readable(text.removeprefix("```json").lstrip())


def _are_valid_calls(request: Json, draft: Draft, forced: object) -> bool:
    tools = request.get("tools")
    schemas = {
        str(_get(tool, "function", "name")): _get(tool, "function", "parameters")
        for tool in (tools if isinstance(tools, list) else ())
    }
    deadline = new_deadline()
    for name, arguments in called_functions(draft):
        value = _parse(arguments or "{}")
        if not isinstance(value, dict) or (schemas and name not in schemas):
            return False
        if (forced and name != forced) or conforms(value, schemas.get(name), deadline) is False:
            return False
    return True


def _parse(text: str) -> object:
    try:
        return msgspec.json.decode(to_bytes(text))
    except (msgspec.DecodeError, RecursionError):
        return _INVALID


def _is_readable(text: str) -> bool:
    """Whether JSON that only the prompt asked for is whole. Raw newlines and LaTeX are forgiven."""
    try:
        _LENIENT.raw_decode(text.replace("\\\\", "").replace('\\"', "").replace("\\", ""))
    except (ValueError, RecursionError):
        return False
    return True


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
