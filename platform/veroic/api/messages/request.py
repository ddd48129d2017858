"""Reads a Messages request as a chat request."""

import msgspec

from veroic.api.access import RawHeaders
from veroic.api.messages import schema
from veroic.api.messages.history import chat_messages
from veroic.cascade.request import ChatRequest, convert, read_chat
from veroic.config import Limits
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json

_AS_IN_CHAT = frozenset({"model", "stream", "veroic", "temperature", "top_p", "top_k"})
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_OWN_TOOL = "run it in your program, and send a tool with a `name` and an `input_schema`"
# What to send in place of a block or a source of another type, by where it stands.
_REMEDIES = {
    ".source.type": "Send an image as `base64` or `url`, and a document as `base64` or `text`",
    "].type": "A user's message takes text, image, document, search_result and tool_result blocks,"
    " and an assistant's text, thinking and tool_use blocks. No tool runs on the server",
}


def read_messages(body: Json, headers: RawHeaders, limits: Limits, num_bytes: int) -> ChatRequest:
    request = _check(body)
    chat = {key: it for key, it in body.items() if key in _AS_IN_CHAT and it is not None}
    chat["messages"] = chat_messages(request)
    if request.max_tokens:
        chat["max_tokens"] = request.max_tokens
    if request.stop_sequences:
        chat["stop"] = request.stop_sequences
    if request.tools:
        chat["tools"] = [_function(tool) for tool in request.tools]
    if request.tool_choice:
        chat |= _tool_choice(request.tool_choice, has_tools=bool(request.tools))
    if form := (request.output_config and request.output_config.format) or request.output_format:
        named = {"name": "output", "schema": form.schema, "strict": True}
        chat["response_format"] = {"type": "json_schema", "json_schema": named}
    if effort := _effort(request):
        chat["reasoning_effort"] = effort
    return read_chat(chat, headers, limits, num_bytes)


def shows_thinking(body: Json) -> bool:
    """Of a request that has been read."""
    thinking = body.get("thinking")
    return bool(
        thinking and thinking["type"] != "disabled" and thinking.get("display") != "omitted"
    )


def _check(body: Json) -> schema.Request:
    if body.get("mcp_servers") or body.get("container"):
        message = f"`mcp_servers` and `container` need a tool to run on the server: {_OWN_TOOL}"
        raise ApiError(400, message)
    try:
        return convert(body, schema.Request)
    except ApiError as error:
        place = error.param or ""
        for ending, remedy in _REMEDIES.items():
            if place.startswith("messages") and place.endswith(ending):
                raise ApiError(400, f"{error.message}. {remedy}", param=place) from None
        raise


def _function(tool: schema.Tool) -> Json:
    if tool.type not in (None, "custom"):
        raise ApiError(400, f"only Anthropic's API has the tool {tool.type!r:.100}: {_OWN_TOOL}")
    if not tool.name or tool.input_schema is None:
        raise ApiError(400, "each of `tools` needs a `name` and an `input_schema`")
    function: Json = {"name": tool.name, "parameters": tool.input_schema}
    if tool.description:
        function["description"] = tool.description
    if tool.input_examples:
        examples = msgspec.json.encode(tool.input_examples).decode()
        function["description"] = f"{tool.description or ''}\nExample inputs: {examples}".lstrip()
    if tool.strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def _tool_choice(choice: schema.ToolChoice, *, has_tools: bool) -> Json:
    if not has_tools:
        if choice.type in ("any", "tool"):
            raise ApiError(400, f"a `tool_choice` of type {choice.type!r} needs `tools`")
        return {}  # Chat servers refuse any choice without tools.
    if choice.type == "tool" and not choice.name:
        raise ApiError(400, "a `tool_choice` of type 'tool' needs a `name`")
    named = {"type": "function", "function": {"name": choice.name}}
    fields: Json = {"tool_choice": _CHOICES.get(choice.type, named)}
    if choice.disable_parallel_tool_use:
        fields["parallel_tool_calls"] = False
    return fields


def _effort(request: schema.Request) -> str | None:
    """One of the three levels that every reasoning server has."""
    if request.output_config and (effort := request.output_config.effort):
        return effort if effort in ("low", "medium") else "high"
    if request.thinking and request.thinking.type == "enabled":
        budget = request.thinking.budget_tokens or 0
        return "low" if budget < 4096 else "medium" if budget < 16_384 else "high"
    return None
