"""What an API's folder supplies. Everything else is the one endpoint's."""

import typing
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from veroic.api.access import RawHeaders
from veroic.cascade.events import Delta, Done
from veroic.cascade.request import ChatRequest
from veroic.cascade.turn import Turn
from veroic.config import Limits
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json

SSE_COMMENT = b": keep-alive\n\n"


def named_event(kind: str, fields: Json) -> bytes:
    """A server-sent event whose name is also its `type`."""
    data = msgspec.json.encode({"type": kind, **fields})
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), data)


def function_of(call: Json) -> tuple[str, object]:
    """The name and the arguments of a tool call, or of a piece of one, in any shape."""
    function = call.get("function")
    function = function if isinstance(function, dict) else {}
    return str(function.get("name") or ""), function.get("arguments")


class Reply(typing.Protocol):
    """One request's answer, as bytes."""

    def whole(self, done: Done) -> bytes:
        """The JSON of an answer that is not streamed."""

    def events(self, event: Delta | Done) -> bytes:
        """Server-sent events. The first call opens the stream, and `Done` closes it."""

    def keep_alive(self) -> bytes:
        """What ends a silence, before the first event or between two."""

    def failure(self, error: ApiError) -> bytes:
        """The end of a stream whose status has been sent."""


@dataclass(frozen=True, slots=True)
class Protocol:
    path: str
    read: Callable[[Json, RawHeaders, Limits, int], ChatRequest]
    """Given the decoded body, and last its size in bytes. It ends in `read_chat`."""
    reply: Callable[[Turn, Json], Reply] | Callable[[Turn, Json], bytes]
    """Given that same body. Bytes are the whole answer, for which no model is called."""
    error_body: Callable[[ApiError], Json]
    mark: bytes | None = None
    """A header that only its clients send, so that they get its errors on any path."""
