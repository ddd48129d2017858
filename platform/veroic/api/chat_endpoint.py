"""`POST /v1/chat/completions`, as plain ASGI, since it is the hot path."""

import re
from contextlib import aclosing

import msgspec
from starlette.types import Receive, Scope, Send

from veroic.api.access import RawHeaders, authenticate, authenticate_admin, read_body
from veroic.api.errors import error_body, error_headers
from veroic.background import log_failure
from veroic.cascade.events import Done, Started
from veroic.cascade.reply import ChatReply
from veroic.cascade.request import parse_chat_request
from veroic.cascade.runtime import Runtime
from veroic.cascade.turn import Turn
from veroic.coordinator.keys import ADMIN_TENANT
from veroic.coordinator.tenant import Tenant
from veroic.engines.protocol import ApiError
from veroic.engines.replies import DONE, sse

HeaderList = list[tuple[bytes, bytes]]

RESERVED_SHARE = 0.25

_TRACING_HEADERS = {name.encode(): name for name in ("x-request-id", "traceparent", "tracestate")}
_is_plain = re.compile(rb"[ -~]{1,512}").fullmatch
_EVENT_STREAM: HeaderList = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class ChatEndpoint:
    """With a `role` in the path it is that pool's own endpoint, for the admin."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._limits = runtime.settings.limits
        self._upload_seconds = runtime.settings.timeouts.upload_seconds
        self._num_open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        runtime, limits, headers = self._runtime, self._limits, dict(scope["headers"])
        pool = scope.get("path_params", {}).get("role")
        tenant = turn = None
        try:
            if pool:
                tenant = authenticate_admin(runtime.coordinator, headers).unreported_copy()
            else:
                tenant, _ = authenticate(runtime.coordinator, headers)
                runtime.limit_rate(tenant)
            self._take_place(tenant)
            try:
                body = await read_body(
                    headers, receive, limits.max_body_bytes, self._upload_seconds
                )
                chat = parse_chat_request(body, headers, limits)
                turn = runtime.new_turn(tenant, chat, _tracing(headers), pool)
                await self._answer(turn, send)
            finally:
                self._num_open -= 1
                tenant.num_open -= 1
        except Exception as error:
            failure = error if isinstance(error, ApiError) else _internal(error)
            if tenant:
                tenant.counters["errors", str(failure.status)] += 1
            if turn and turn.is_live:
                await send({"type": "http.response.body", "body": sse(error_body(failure))})
            else:
                extra = [(k.encode(), v.encode()) for k, v in error_headers(failure).items()]
                body = msgspec.json.encode(error_body(failure))
                await _send_json(send, failure.status, extra, body)

    async def _answer(self, turn: Turn, send: Send) -> None:
        reply = ChatReply(turn)
        async with aclosing(self._runtime.cascade.run(turn)) as events:
            async for event in events:
                if not turn.is_streamed:
                    if isinstance(event, Done):
                        await _send_json(send, 200, _route_headers(turn), reply.whole(event))
                elif isinstance(event, Started):
                    headers = _route_headers(turn) + _EVENT_STREAM
                    await send({"type": "http.response.start", "status": 200, "headers": headers})
                else:
                    is_last = isinstance(event, Done)
                    body = reply.chunks(event) + DONE * is_last
                    await send(
                        {"type": "http.response.body", "body": body, "more_body": not is_last}
                    )

    def _take_place(self, tenant: Tenant) -> None:
        """The last quarter of the places is shared out, so that no tenant can shut out the rest."""
        limit = self._limits.max_open_requests
        if self._num_open >= limit * (1 - RESERVED_SHARE):
            names = self._runtime.coordinator.directives.keyring.tenants
            num_tenants = len(names) - (ADMIN_TENANT in names)
            is_over_share = (
                num_tenants > 1 and tenant.num_open >= limit * RESERVED_SHARE / num_tenants
            )
            if is_over_share or self._num_open >= limit:
                raise ApiError(429, "too many requests are open: retry shortly", code="overloaded")
        self._num_open += 1
        tenant.num_open += 1


def _tracing(headers: RawHeaders) -> dict[str, str]:
    return {
        name: headers[key].decode()
        for key, name in _TRACING_HEADERS.items()
        if key in headers and _is_plain(headers[key])
    }


def _route_headers(turn: Turn) -> HeaderList:
    headers = [(b"x-veroic-route", turn.route.encode()), (b"x-veroic-reason", turn.reason.encode())]
    if turn.risk is not None:
        headers.append((b"x-veroic-risk", repr(turn.risk).encode()))
    elif not turn.is_live:
        headers.append((b"x-veroic-risk", b"NaN"))
    return headers


async def _send_json(send: Send, status: int, headers: HeaderList, body: bytes) -> None:
    headers += ((b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _internal(error: Exception) -> ApiError:
    log_failure(error, "while answering a request")
    return ApiError(500, "Veroic failed on this request; its log has the place")
