"""The chat requests that the embedded engine can honour. Any other field is refused by name."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from veroic.engines.protocol import EngineError
from veroic.engines.sampling import without
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.text.chat import Json

ANY_OBJECT: Json = {"type": "object"}

# Fields that do not change the answer.
_IGNORED = (
    *("n", "model", "stream", "stream_options", NEEDS_LOGPROBS),
    *("user", "safety_identifier", "metadata", "store", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)

_Count = Annotated[int, Meta(ge=1)]
_Penalty = Annotated[float, Meta(ge=-2, le=2)]
_Stop = Annotated[str, Meta(max_length=1024)]


class Part(Struct):
    type: str
    text: str = ""
    refusal: str = ""


class CalledFunction(Struct):
    name: str
    arguments: str | Json = "{}"


class ToolCall(Struct):
    function: CalledFunction


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None


class Function(Struct, omit_defaults=True):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Tool(Struct):
    type: Literal["function"]
    function: Function


class JsonSchema(Struct):
    schema: Json = {}


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class Request(Struct, kw_only=True):
    messages: Annotated[list[Message], Meta(min_length=1)]
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    top_k: Annotated[int, Meta(ge=-1, le=1 << 62)] | None = None
    min_p: Annotated[float, Meta(ge=0, le=1)] = 0.0
    presence_penalty: _Penalty = 0.0
    frequency_penalty: _Penalty = 0.0
    repetition_penalty: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    logit_bias: dict[int, Annotated[float, Meta(ge=-100, le=100)]] = {}
    seed: int | None = None
    stop: _Stop | Annotated[list[_Stop], Meta(max_length=32)] = []
    ignore_eos: bool = False
    logprobs: bool = False
    top_logprobs: Annotated[int, Meta(ge=0, le=20)] = 0
    response_format: ResponseFormat | None = None
    tools: Annotated[list[Tool], Meta(max_length=128)] = []
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    modalities: list[Literal["text"]] = []
    chat_template_kwargs: dict[str, bool | float | str] = {}

    @property
    def functions(self) -> list[Function]:
        """Those that the reply may call."""
        if self.tool_choice == "none":
            return []
        functions = [tool.function for tool in self.tools]
        if isinstance(self.tool_choice, Tool):
            return [each for each in functions if each.name == self.tool_choice.function.name]
        return functions

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("none", "auto")

    @property
    def schema(self) -> Json | None:
        """What the reply's content must match."""
        if self.response_format is None or self.response_format.type == "text":
            return None
        if self.response_format.type == "json_object":
            return ANY_OBJECT
        if self.response_format.json_schema is None:
            raise refusal("a json_schema format needs its `json_schema`", "response_format")
        return self.response_format.json_schema.schema


def parse_request(body: Json) -> Request:
    fields: dict[str, Any] = {k: v for k, v in without(body, *_IGNORED).items() if v is not None}
    for name in fields:
        if name not in Request.__struct_fields__:
            # In words by which `remedies` knows to drop a mere hint, such as `reasoning_effort`.
            raise refusal(f"the model's engine does not support `{name}`: leave it out", name)
    try:
        request = msgspec.convert(fields, Request, str_keys=True)
    except msgspec.ValidationError as error:
        place = re.search(r"`\$\.(\w+)", str(error))
        raise refusal(str(error).replace("`$.", "`"), place[1] if place else None) from None
    for message in request.messages:
        for part in message.content if isinstance(message.content, list) else ():
            if part.type not in ("text", "refusal"):
                raise refusal(f"the embedded engine reads only text, not {part.type}", "messages")
    if request.must_call and not request.functions:
        raise refusal("tool_choice asks for a function that is not in `tools`", "tool_choice")
    return request


def refusal(message: str, param: str | None) -> EngineError:
    return EngineError(message, 400, param=param)
