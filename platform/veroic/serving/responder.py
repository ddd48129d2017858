"""Writes one reply to the client: a whole completion, or server-sent events."""

from collections.abc import Iterable

import msgspec
from starlette.types import Send

from veroic.engines.protocol import ApiError
from veroic.engines.replies import DONE, Completion, sse
from veroic.serving.api_errors import error_body, error_headers
from veroic.serving.generation import LiveStream
from veroic.serving.turn import Turn
from veroic.text.chat import Json

HeaderList = list[tuple[bytes, bytes]]

# A chunk's other fields, such as `system_fingerprint` and `moderation`, are the model's.
_NOT_PASSED_ON = {"id", "created", "model", "object", "choices", "usage", "obfuscation", "veroic"}
_EVENT_STREAM: HeaderList = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Responder:
    """The status is committed only with the first output, so an earlier failure can be mended."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.has_started = False

    async def relay(self, turn: Turn, stream: LiveStream) -> Completion:
        """Send a stream's output as it comes. Its last chunks wait for `finish`."""

        async def send_deltas(deltas: list[Json]) -> None:
            await self._send_events(turn, b"".join(map(turn.writer.chunk, deltas)), is_last=False)

        return await stream.relay(send_deltas)

    async def finish(self, turn: Turn, completion: Completion, stream: LiveStream | None) -> None:
        body = completion.body
        report = turn.report(body.get("model"))
        if stream is None and turn.chat.is_streamed:
            *endings, last = body["choices"]
            await self._end_stream(turn, completion, map(_ending, endings), _ending(last), report)
            return
        if stream is None:
            if not turn.chat.wants_logprobs:
                for choice in body["choices"]:
                    choice["logprobs"] = None
            reply = body | turn.writer.head | {"object": "chat.completion", "veroic": report}
            await self._send_json(200, _route_headers(turn, is_live=False), reply)
            return
        turn.writer.head |= {key: body[key] for key in body.keys() - _NOT_PASSED_ON}
        *endings, last = stream.assembler.endings()
        await self._end_stream(turn, completion, stream.assembler.drain() + endings, last, report)

    async def _end_stream(
        self, turn: Turn, completion: Completion, rest: Iterable[Json], last: Json, report: Json
    ) -> None:
        events = b"".join(map(turn.writer.chunk, rest)) + turn.writer.chunk(last, veroic=report)
        if turn.chat.wants_usage:
            usage = completion.body.get("usage") or completion.usage.to_json()
            events += turn.writer.event(choices=[], usage=usage, veroic=report)
        await self._send_events(turn, events + DONE, is_last=True)

    async def fail(self, error: ApiError) -> None:
        if self.has_started:
            await self._send({"type": "http.response.body", "body": sse(error_body(error))})
        else:
            headers = [
                (key.encode(), value.encode()) for key, value in error_headers(error).items()
            ]
            await self._send_json(error.status, headers, error_body(error))

    async def _send_json(self, status: int, headers: HeaderList, reply: Json) -> None:
        body = msgspec.json.encode(reply)
        headers += ((b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)))
        await self._start(status, headers)
        await self._send({"type": "http.response.body", "body": body})

    async def _send_events(self, turn: Turn, events: bytes, *, is_last: bool) -> None:
        if not self.has_started:
            await self._start(200, _route_headers(turn, is_live=not is_last) + _EVENT_STREAM)
        await self._send({"type": "http.response.body", "body": events, "more_body": not is_last})

    async def _start(self, status: int, headers: HeaderList) -> None:
        self.has_started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})


def _ending(choice: Json) -> Json:
    return {"index": choice["index"], "finish_reason": choice["finish_reason"]}


def _route_headers(turn: Turn, *, is_live: bool) -> HeaderList:
    headers = [(b"x-veroic-route", turn.route.encode()), (b"x-veroic-reason", turn.reason.encode())]
    if turn.risk is not None:
        headers.append((b"x-veroic-risk", repr(turn.risk).encode()))
    elif not is_live:
        headers.append((b"x-veroic-risk", b"NaN"))
    return headers
