"""The one endpoint behind every API, as plain ASGI, since it is the hot path."""

import re
from contextlib import aclosing

import msgspec
from starlette.types import Message, Receive, Scope, Send

from veroic.api.access import RawHeaders, authenticate, authenticate_admin, read_body
from veroic.api.chat import CHAT
from veroic.api.errors import error_headers
from veroic.api.event_stream import EventStream, HeaderList
from veroic.api.protocol import Protocol, Reply
from veroic.background import log_failure
from veroic.batching import fall_in
from veroic.cascade.completion_ids import new_request_id
from veroic.cascade.events import Done, Started
from veroic.cascade.request import decode_body
from veroic.cascade.runtime import Runtime, stopping_error
from veroic.cascade.turn import Turn
from veroic.coordinator.keys import ADMIN_TENANT
from veroic.coordinator.tenant import Tenant
from veroic.engines.protocol import REQUEST_ID, ApiError

RESERVED_SHARE = 0.25

_TRACING_HEADERS = {name.encode(): name for name in (REQUEST_ID, "traceparent", "tracestate")}
_is_plain = re.compile(rb"[ -~]{1,512}").fullmatch


class ChatEndpoint:
    """As an ASGI app it is the chat endpoint of the pool whose `role` is in the path."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._limits = runtime.settings.limits
        self._upload_seconds = runtime.settings.timeouts.upload_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.serve(CHAT, dict(scope["headers"]), receive, send, scope["path_params"]["role"])

    async def serve(
        self,
        protocol: Protocol,
        headers: RawHeaders,
        receive: Receive,
        send: Send,
        pool: str | None = None,
    ) -> None:
        runtime, limits = self._runtime, self._limits
        tenant = turn = stream = None
        tracing = _tracing(headers)
        if REQUEST_ID not in tracing:
            tracing[REQUEST_ID] = new_request_id()
            if b"x-request-id" not in headers:  # Ray Serve adds one, and itself sends it back.
                send = _with_request_id(send, tracing[REQUEST_ID])
        try:
            if pool:
                tenant = authenticate_admin(runtime.coordinator, headers).unreported_copy()
            else:
                tenant, _ = authenticate(runtime.coordinator, headers)
                runtime.limit_rate(tenant)
            self._take_place(tenant)
            try:
                raw = await read_body(headers, receive, limits.max_body_bytes, self._upload_seconds)
                body = decode_body(raw)
                chat = protocol.read(body, headers, limits, len(raw))
                turn = runtime.new_turn(tenant, chat, tracing, pool)
                reply = protocol.reply(turn, body)
                if isinstance(reply, bytes):
                    await _send_json(send, 200, [], reply)
                else:
                    stream = EventStream(send, reply) if turn.is_streamed else None
                    await self._answer(turn, reply, stream, send)
            finally:
                runtime.num_open -= 1
                tenant.num_open -= 1
        except Exception as error:
            failure = error if isinstance(error, ApiError) else _internal(error)
            if tenant:
                tenant.counters["errors", str(failure.status)] += 1
                if not (turn and turn.steps):
                    runtime.books.trail.add_refusal(tenant, tracing[REQUEST_ID], failure)
            if stream and stream.has_begun:
                await stream.fail(failure)
            else:
                if stream:
                    stream.close()
                extra = [(k.encode(), v.encode()) for k, v in error_headers(failure).items()]
                if turn and turn.draft_error:
                    extra += _route_headers(turn)
                explained = msgspec.json.encode(protocol.error_body(failure))
                await _send_json(send, failure.status, extra, explained)
        finally:
            if stream:
                stream.close()

    async def _answer(
        self, turn: Turn, reply: Reply, stream: EventStream | None, send: Send
    ) -> None:
        async with aclosing(self._runtime.cascade.run(turn)) as events:
            async for event in events:
                if stream is None:
                    if isinstance(event, Done):
                        await _send_json(send, 200, _route_headers(turn), reply.whole(event))
                elif isinstance(event, Started):
                    stream.headers = _route_headers(turn)
                else:
                    await stream.add(event)

    def _take_place(self, tenant: Tenant) -> None:
        """The last quarter of the places is shared out, so that no tenant can shut out the rest."""
        runtime, limit = self._runtime, self._limits.max_open_requests
        if runtime.is_stopping:
            raise stopping_error()
        if runtime.num_open >= limit * (1 - RESERVED_SHARE):
            names = runtime.coordinator.directives.keyring.tenants
            num_tenants = len(names) - (ADMIN_TENANT in names)
            is_over_share = (
                num_tenants > 1 and tenant.num_open >= limit * RESERVED_SHARE / num_tenants
            )
            if is_over_share or runtime.num_open >= limit:
                raise ApiError(429, "too many requests are open: retry shortly", code="overloaded")
        runtime.num_open += 1
        tenant.num_open += 1


def _tracing(headers: RawHeaders) -> dict[str, str]:
    return {
        name: headers[key].decode()
        for key, name in _TRACING_HEADERS.items()
        if key in headers and _is_plain(headers[key])
    }


def _with_request_id(send: Send, request_id: str) -> Send:
    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
        await send(message)

    return send_with_id


def _route_headers(turn: Turn) -> HeaderList:
    headers = [(b"x-veroic-route", turn.route.encode()), (b"x-veroic-reason", turn.reason.encode())]
    if turn.risk is not None:
        headers.append((b"x-veroic-risk", repr(turn.risk).encode()))
    elif not turn.is_live:
        headers.append((b"x-veroic-risk", b"NaN"))
    return headers


async def _send_json(send: Send, status: int, headers: HeaderList, body: bytes) -> None:
    headers += ((b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)))
    await fall_in()  # The proxy then wakes once for many replies.
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
    await fall_in()


def _internal(error: Exception) -> ApiError:
    log_failure(error, "while answering a request")
    return ApiError(500, "Veroic failed on this request; its log has the place")
