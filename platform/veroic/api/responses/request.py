"""A Responses request as a chat request. Fields that neither API defines are the model's."""

from typing import Literal

from msgspec import Struct

from veroic.api.access import RawHeaders
from veroic.api.responses.history import Item, read_history
from veroic.cascade.request import ChatRequest, convert, read_chat
from veroic.config import Limits
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json

_SEND_HISTORY = "Veroic stores no responses: send the earlier input and output items in `input`"
_STATEFUL = {
    "previous_response_id": _SEND_HISTORY,
    "conversation": _SEND_HISTORY,
    "prompt": "Veroic stores no prompts: send the text in `instructions` and `input`",
    "background": "Veroic stores no responses: wait for the answer, or send `stream: true`",
}
_FUNCTION_FIELDS = ("name", "description", "parameters", "strict")


class _Text(Struct):
    format: Json | None = None
    verbosity: str | None = None


class _Reasoning(Struct):
    effort: str | None = None


class _AllowedTools(Struct):
    mode: Literal["auto", "required"]
    tools: list[Json]


class _Request(Struct):
    input: str | list[Item] = []
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: Literal["auto", "none", "required"] | Json | None = None
    parallel_tool_calls: bool | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    max_output_tokens: int | None = None
    include: list[str] | None = None
    top_logprobs: int | None = None
    n: Literal[1] | None = None


# Those after `_STATEFUL` are about storage, hosted tools or the events' form.
_NOT_PASSED_ON = frozenset(
    (
        *_Request.__struct_fields__,
        *_STATEFUL,
        *("store", "metadata", "client_metadata", "truncation", "context_management"),
        *("background_options", "storage_routing", "max_tool_calls", "stream_options"),
    )
)


def read_request(body: Json, headers: RawHeaders, limits: Limits, num_bytes: int) -> ChatRequest:
    for name, advice in _STATEFUL.items():
        if body.get(name):
            raise ApiError(400, advice, code="unsupported_parameter", param=name)
    request = convert(body, _Request)
    chat = {name: value for name, value in body.items() if name not in _NOT_PASSED_ON}
    chat["messages"] = read_history(request.instructions, request.input)
    if request.tools:
        chat["tools"] = [_function(tool, "tools") for tool in request.tools]
        if request.parallel_tool_calls is not None:
            chat["parallel_tool_calls"] = request.parallel_tool_calls
    if request.tool_choice and (request.tools or request.tool_choice not in ("auto", "none")):
        chat |= _tool_choice(request.tool_choice, chat.get("tools", []))
    if request.text:
        chat |= _text_fields(request.text)
    if request.reasoning and request.reasoning.effort:
        chat["reasoning_effort"] = request.reasoning.effort
    if request.max_output_tokens is not None:
        chat["max_completion_tokens"] = request.max_output_tokens
    if request.top_logprobs:
        chat["top_logprobs"] = request.top_logprobs
    if request.top_logprobs or "message.output_text.logprobs" in (request.include or ()):
        chat["logprobs"] = True
    return read_chat(chat, headers, limits, num_bytes)


def _function(tool: Json, param: str) -> Json:
    if tool.get("type") != "function" or type(tool.get("name")) is not str:
        kind = str(tool.get("type"))[:100]
        problem = "a function needs a name" if kind == "function" else f"{kind!r} tools do not run"
        shape = '{"type": "function", "name": ..., "parameters": ...}'
        message = f"{problem} here: send {shape}, and run the function in your client"
        raise ApiError(400, message, code="unsupported_value", param=param)
    function = {name: tool[name] for name in _FUNCTION_FIELDS if tool.get(name) is not None}
    return {"type": "function", "function": function}


def _tool_choice(choice: str | Json, tools: list[Json]) -> Json:
    if isinstance(choice, str):
        return {"tool_choice": choice}
    if choice.get("type") != "allowed_tools":
        return {"tool_choice": _function(choice, "tool_choice")}
    # Few servers know `allowed_tools`, and offering only those means the same.
    allowed = convert(choice, _AllowedTools)
    names = {_function(tool, "tool_choice")["function"]["name"] for tool in allowed.tools}
    offered = [tool for tool in tools if tool["function"]["name"] in names]
    if not offered:
        raise ApiError(400, "tool_choice allows none of the `tools`", param="tool_choice")
    return {"tool_choice": allowed.mode, "tools": offered}


def _text_fields(text: _Text) -> Json:
    fields: Json = {"verbosity": text.verbosity} if text.verbosity else {}
    match text.format:
        case None | {"type": "text"}:
            pass
        case {"type": "json_object"}:
            fields["response_format"] = {"type": "json_object"}
        case {"type": "json_schema", "schema": dict()}:
            given = {key: it for key, it in text.format.items() if key != "type" and it is not None}
            schema = {"name": "response"} | given
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        case _:
            message = "text.format must be text, json_object, or json_schema with a `schema`"
            raise ApiError(400, message, param="text.format")
    return fields
