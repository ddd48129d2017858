"""Clients on bare sockets to loopback, as an HTTP library would take a good part of a core."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import httptools

from benchmarks.soak.mix import MID_STREAM, Plan, Request

NUM_CLIENTS = 64
TIMEOUT_SECONDS = 60
LEAVE_SECONDS = 0.5
STREAM_ENDS = {
    "chat": b"data: [DONE]",
    "responses": b"event: response.completed",
    "messages": b"event: message_stop",
}
MAX_FAILURES = 20_000
"""With this many, the run is given up."""


class Failure(NamedTuple):
    outcome: str
    sent_at: float
    ended_at: float
    words: str


class Connection(asyncio.Protocol):
    """One request at a time. Its result is the status, or else how it ended."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._parser = httptools.HttpResponseParser(self)
        self._result: asyncio.Future[str] | None = None

    async def ask(self, request: Request, number: int) -> str:
        loop = asyncio.get_running_loop()
        self.pieces: list[bytes] = []
        self._plan, self._result = request.plan, loop.create_future()
        if request.plan in (Plan.LEAVE_DRAFT, Plan.LEAVE_ESCALATION):
            timer = loop.call_later(LEAVE_SECONDS, self._close, "hung up")
        else:
            timer = loop.call_later(TIMEOUT_SECONDS, self._close, "no reply")
        self.transport.write(request.numbered(number))
        result = await self._result
        timer.cancel()
        return result

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)
        if self._plan in MID_STREAM and self.pieces and not self._result.done():
            self._close("hung up")

    def on_body(self, body: bytes) -> None:
        self.pieces.append(body)

    def on_message_complete(self) -> None:
        self._end(str(self._parser.get_status_code()))
        if not self._parser.should_keep_alive():
            self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._end("connection lost")

    def _close(self, result: str) -> None:
        self._end(result)
        self.transport.close()

    def _end(self, result: str) -> None:
        if self._result and not self._result.done():
            self._result.set_result(result)


class Load:
    """It never retries."""

    def __init__(self, port: int, requests: list[Request], num_requests: int) -> None:
        self._port, self._requests, self.num_requests = port, requests, num_requests
        self.num_sent = 0
        self.outcomes: Counter[str] = Counter()
        self.failures: list[Failure] = []

    async def run(self, max_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max_seconds), asyncio.TaskGroup() as clients:
                for _ in range(NUM_CLIENTS):
                    clients.create_task(self._client())

    async def _client(self) -> None:
        loop, connection = asyncio.get_running_loop(), None
        try:
            while self.num_sent < self.num_requests and len(self.failures) < MAX_FAILURES:
                if connection is None or connection.transport.is_closing():
                    _, connection = await loop.create_connection(
                        Connection, "127.0.0.1", self._port
                    )
                    continue
                self.num_sent += 1
                request, sent_at = self._requests[self.num_sent % len(self._requests)], time.time()
                result = await connection.ask(request, self.num_sent)
                self._count(request, result, b"".join(connection.pieces), sent_at)
        finally:
            if connection:
                connection.transport.close()

    def _count(self, request: Request, outcome: str, body: bytes, sent_at: float) -> None:
        is_right = outcome in ("200", "hung up")
        is_stream = outcome == "200" and request.is_streamed
        if is_stream and (STREAM_ENDS[request.api] not in body or b'data: {"error"' in body):
            outcome, is_right = "200, broken stream", False
        if not is_right and request.plan is Plan.ALIAS and b"spending limit" in body:
            outcome, is_right = f"{outcome}, by the limit", True
        self.outcomes[outcome] += 1
        if not is_right:
            words = f"{request.api}, {request.plan}: {body[-300:].decode(errors='replace')}"
            self.failures.append(Failure(outcome, sent_at, time.time(), words))
