"""Reads a chat request. It checks what Veroic relies on; every other field is the model's."""

import gc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from veroic.config import MODEL_NAME, Limits
from veroic.engines.protocol import ApiError
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.text.chat import Json

T = TypeVar("T")

MAX_DEPTH = 100
MAX_VALUES = 250_000


class Options(Struct, forbid_unknown_fields=True, frozen=True):
    """The request's `veroic` object, which no model sees."""

    escalate: bool | None = None
    stream: Annotated[str, Meta(max_length=256)] | None = None
    tests: Annotated[list[Annotated[str, Meta(max_length=65_536)]], Meta(max_length=256)] = []


class _Message(Struct, gc=False):
    role: Annotated[str, Meta(min_length=1)]
    content: str | list[Json] | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Known(Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Annotated[int, Meta(ge=1)] | None = None
    best_of: Annotated[int, Meta(ge=1)] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    tools: list[Json] | None = None
    response_format: Json | None = None
    veroic: Options | None = None


@dataclass(slots=True)
class ChatRequest:
    body: Json
    """What the models get."""
    model: str
    is_streamed: bool
    wants_usage: bool
    wants_logprobs: bool
    options: Options
    num_bytes: int


_NO_OPTIONS = Options()
_GATEWAY_FIELDS = ("model", "stream", "stream_options", "veroic", NEEDS_LOGPROBS)
_OPTION_HEADERS = {f"x-veroic-{name}".encode(): name for name in Options.__struct_fields__}


def parse_chat_request(raw: bytes, headers: Mapping[bytes, bytes], limits: Limits) -> ChatRequest:
    return read_chat(decode_body(raw), headers, limits, len(raw))


def read_chat(
    body: Json, headers: Mapping[bytes, bytes], limits: Limits, num_bytes: int
) -> ChatRequest:
    """Takes a decoded body over. Every API's request ends here."""
    if not headers.keys().isdisjoint(_OPTION_HEADERS):
        options = body.get("veroic") or {}
        body["veroic"] = _header_options(headers) | options if type(options) is dict else options
    known = convert(body, _Known)
    if max(known.n or 1, known.best_of or 1) > limits.max_choices:
        raise ApiError(400, f"ask for at most {limits.max_choices} choices", param="n")
    if known.top_logprobs and not known.logprobs:
        raise ApiError(400, "top_logprobs needs logprobs: true", param="top_logprobs")
    for field in _GATEWAY_FIELDS:
        body.pop(field, None)
    return ChatRequest(
        body,
        known.model or MODEL_NAME,
        bool(known.stream),
        bool(known.stream_options and known.stream_options.include_usage),
        bool(known.logprobs),
        known.veroic or _NO_OPTIONS,
        num_bytes,
    )


def decode_body(raw: bytes) -> Json:
    if len(raw) > MAX_VALUES and _count_values(raw) > MAX_VALUES:
        raise ApiError(413, f"the body holds more than {MAX_VALUES} JSON values")
    try:
        body = msgspec.json.decode(raw)
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ApiError(400, f"the body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise ApiError(400, "the body must be a JSON object")
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        # The members of all its objects and arrays, several times faster than a loop finds them.
        if not (level := gc.get_referents(*level)):
            return body
    if any(type(value) in (dict, list) for value in level):
        raise _too_deep()
    return body


def convert(body: Json, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        _, _, place = str(error).rpartition(" - at `$.")
        param = place.rstrip("`") if place != str(error) else None
        raise ApiError(400, str(error)[:500], param=param) from None


def _header_options(headers: Mapping[bytes, bytes]) -> Json:
    options: Json = {}
    for header, name in _OPTION_HEADERS.items():
        if (value := headers.get(header)) is None:
            continue
        try:
            if name == "stream":
                options[name] = value.decode()
            else:
                options[name] = msgspec.json.decode(value.lower() if name == "escalate" else value)
        except (ValueError, RecursionError):
            expected = {"escalate": "true or false", "stream": "UTF-8", "tests": "a JSON array"}
            raise ApiError(400, f"{header.decode()} must be {expected[name]}") from None
    return options


def _count_values(raw: bytes) -> int:
    """Without decoding them, as millions of small values take seconds."""
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = b"".join(unescaped.split(b'"', 4 * MAX_VALUES + 4)[::2])
    return sum(map(outside_strings.count, (b",", b"[", b"{")))


def _too_deep() -> ApiError:
    return ApiError(400, f"the body is nested more than {MAX_DEPTH} levels deep")
