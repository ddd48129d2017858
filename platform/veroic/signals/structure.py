"""Checks of structured output: JSON, the client's response schema and tool calls."""

import json

from veroic.signals.exchange import Exchange
from veroic.signals.plain_schema import plainly_conform
from veroic.signals.schema import conforms, new_deadline
from veroic.signals.tools.calls import (
    INVALID,
    Call,
    function_texts,
    get,
    offered_functions,
    parse,
    read_calls,
)
from veroic.signals.types import Signals
from veroic.text.chat import Draft, Json

CHECKS = ("valid_tool_calls", "valid_json", "matches_schema", "json_readable")
SCORES: tuple[str, ...] = ()

_MAX_INLINE_CALLS = 16
_MAX_INLINE_ARGUMENT_CHARS = 65_536
_MAX_STOPS = 16
_LENIENT = json.JSONDecoder(strict=False)

_Pairs = list[tuple[object, object]]
"""Values, each with its schema."""


def has_schemas(request: Json, draft: Draft) -> bool:
    """Whether the draft needs the full validator, or is large, and so must be kept off the loop."""
    if not draft.tool_calls:
        schema = _response_schema(request)
        return schema is not None and not plainly_conform([(parse(draft.text), schema)])
    if len(draft.tool_calls) > _MAX_INLINE_CALLS or (
        sum(len(text) for _, text in called_functions(draft)) > _MAX_INLINE_ARGUMENT_CHARS
    ):
        return True
    return not plainly_conform(_pairs(read_calls(draft.tool_calls), offered_functions(request)))


def called_functions(draft: Draft) -> list[tuple[str, str]]:
    """The name and arguments of each function call. Calls of other tool types are left out."""
    return function_texts(draft.tool_calls)


def measure(exchange: Exchange, signals: Signals) -> None:
    request, text = exchange.request, exchange.text
    choice = request.get("tool_choice")
    if exchange.draft.tool_calls:
        signals.checks["valid_tool_calls"] = _are_valid_calls(request, exchange.draft)
    elif choice and (
        get(choice, "function", "name")
        or "required" in (choice, get(choice, "allowed_tools", "mode"))
    ):
        signals.checks["valid_tool_calls"] = False
    elif get(request, "response_format", "type") in ("json_object", "json_schema"):
        if (value := parse(text)) is not INVALID:
            signals.checks["valid_json"] = True
            schema = _response_schema(request)
            if schema is not None and (verdict := _conform([(value, schema)])) is not None:
                signals.checks["matches_schema"] = verdict
        elif not _is_cut_by_stop(text, exchange):
            signals.checks["valid_json"] = False
    elif text.startswith(("{", "```json")) and "json" in exchange.instructions.lower():
        # Only the prompt asks for JSON, so raw newlines and LaTeX are forgiven.
        text = text.removeprefix("```json").lstrip()
        text = text.replace("\\\\", "").replace('\\"', "").replace("\\", "")
        is_readable = _read_length(text) is not None
        if is_readable or not _is_cut_by_stop(text, exchange):
            signals.checks["json_readable"] = is_readable


def _are_valid_calls(request: Json, draft: Draft) -> bool:
    functions, calls = offered_functions(request), read_calls(draft.tool_calls)
    forced = get(request, "tool_choice", "function", "name")
    for call in calls:
        if not isinstance(call.arguments, dict) or (forced and call.name != forced):
            return False
        if request.get("tools") and call.name not in functions:
            return False
    return _conform(_pairs(calls, functions)) is not False


def _pairs(calls: list[Call], functions: dict[str, Json]) -> _Pairs:
    return [(call.arguments, get(functions, call.name, "parameters")) for call in calls]


def _response_schema(request: Json) -> object:
    return get(request, "response_format", "json_schema", "schema")


def _conform(pairs: _Pairs) -> bool | None:
    if plainly_conform(pairs):
        return True
    deadline = new_deadline()
    verdicts = {conforms(value, schema, deadline) for value, schema in pairs}
    return False if False in verdicts else None if None in verdicts else True


def _read_length(text: str) -> int | None:
    """The length of the JSON value that `text` starts with."""
    try:
        return _LENIENT.raw_decode(text)[1]
    except (ValueError, RecursionError):
        return None


def _is_cut_by_stop(text: str, exchange: Exchange) -> bool:
    """Whether `text` is the start of JSON that one of the request's stop strings could continue.

    The server leaves the stop string out, and would cut the enhanced model's answer there too.
    """
    stop = exchange.request.get("stop")
    if not stop or not text or exchange.draft.is_cut_off or _read_length(text) is not None:
        return False
    for ending in stop[:_MAX_STOPS] if isinstance(stop, list) else [stop]:
        if isinstance(ending, str) and ending:
            try:
                _LENIENT.raw_decode(text + ending)
            except json.JSONDecodeError as error:
                if error.pos < len(text + ending) and not error.msg.startswith("Unterminated"):
                    continue
            except (ValueError, RecursionError):
                continue
            return True
    return False
