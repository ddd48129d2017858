"""What every engine does.

Engines speak the OpenAI wire format as bytes. A URL engine then parses nothing, a Serve handle
carries one flat buffer, and a single parser (`replies`) serves them all.
"""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, Protocol

from veroic.errors import VeroicError
from veroic.text.chat import Json

Headers = Mapping[str, str]
REQUEST_ID = "x-request-id"


class ApiError(VeroicError):
    """A failure, with the HTTP status and the OpenAI error fields that describe it.

    `retry_after` is the seconds that a client should wait after a 429 or a 503.
    """

    def __init__(
        self,
        status: int,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        retry_after: int = 1,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.code = code
        self.param = param
        self.retry_after = retry_after


class EngineError(ApiError):
    """A model call that failed.

    `worked` says that the model may have spent compute on the call, so its credit stays spent.
    The reader of a stream sets it once any event has come.
    """

    def __init__(
        self,
        message: str,
        status: int = 502,
        *,
        code: str | None = None,
        param: str | None = None,
        worked: bool = False,
    ) -> None:
        super().__init__(status, message, code=code, param=param)
        self.worked = worked

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__

    def reworded(self, message: str) -> "EngineError":
        told = EngineError(message, self.status, code=self.code, param=self.param)
        told.retry_after = self.retry_after
        return told

    @property
    def is_context_overflow(self) -> bool:
        return self.code == CONTEXT_OVERFLOW


CONTEXT_OVERFLOW = "context_length_exceeded"


class Engine(Protocol):
    """A model that answers chat requests.

    A request is an OpenAI chat body without `model`, `stream` and `stream_options`, which are the
    engine's to set; the engine never changes the dict. `headers` are tracing headers to pass
    upstream. Cancelling a call, or closing a stream, stops the model's work. Every failure is an
    `EngineError`. The caller sets the time limit.
    """

    async def ready(self) -> str:
        """The model's name, if the engine can answer now. Cheap after the first success."""

    async def complete(self, request: Json, headers: Headers) -> bytes:
        """The JSON of a `chat.completion`, with usage."""

    def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        """Whole `data: {...}\\n\\n` events, as many an item as are ready. Usage comes last."""

    async def close(self) -> None: ...
