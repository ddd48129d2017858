"""A streamed response, which is never silent for long."""

import asyncio
from contextlib import suppress

from starlette.types import Send

from veroic.api.protocol import Reply
from veroic.batching import fall_in
from veroic.cascade.events import Delta, Done
from veroic.engines.protocol import ApiError

HeaderList = list[tuple[bytes, bytes]]

KEEP_ALIVE_SECONDS = 8.0

_HEADERS: HeaderList = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class EventStream:
    """Its status waits for the route or the first keep-alive, so an early failure has its own."""

    def __init__(self, send: Send, reply: Reply) -> None:
        self.has_begun = False
        self.headers: HeaderList = []
        """They go with the first event, so they are lost where a keep-alive has come first."""
        self._send, self._reply = send, reply
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(KEEP_ALIVE_SECONDS, self._check)
        self._spoke_at = -KEEP_ALIVE_SECONDS
        self._is_writing = False
        self._keep_alive: asyncio.Task[None] | None = None

    async def add(self, event: Delta | Done) -> None:
        await self._in_turn(self._reply.events(event), is_last=isinstance(event, Done))

    async def fail(self, error: ApiError) -> None:
        await self._in_turn(self._reply.failure(error), is_last=True)

    def close(self) -> None:
        self._timer.cancel()
        if self._keep_alive:
            self._keep_alive.cancel()

    async def _in_turn(self, body: bytes, is_last: bool) -> None:
        self._is_writing = True
        if self._keep_alive:
            await self._keep_alive
        elif not self.has_begun:
            await fall_in()
        await self._write(body, is_last)
        self._is_writing = is_last

    async def _write(self, body: bytes, is_last: bool) -> None:
        if not self.has_begun:
            self.has_begun = True
            headers = self.headers + _HEADERS
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        if body or is_last:
            await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})
            self._spoke_at = self._loop.time()

    def _check(self) -> None:
        wait = self._spoke_at + KEEP_ALIVE_SECONDS - self._loop.time()
        self._timer = self._loop.call_later(wait if wait > 0 else KEEP_ALIVE_SECONDS, self._check)
        is_busy = self._is_writing or (self._keep_alive and not self._keep_alive.done())
        if wait <= 0 and not is_busy:
            self._keep_alive = asyncio.create_task(self._end_silence())

    async def _end_silence(self) -> None:
        if self._is_writing:
            return
        with suppress(OSError):  # The client has left, which the next write will find.
            await self._write(self._reply.keep_alive(), is_last=False)
