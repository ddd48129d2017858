"""Veroic in the caller's own process and event loop, with no server and no Ray."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, aclosing
from typing import Any, Self

import msgspec

from veroic.cascade.completion_ids import new_request_id
from veroic.cascade.events import Done, Started
from veroic.cascade.reply import ChatReply
from veroic.cascade.request import parse_chat_request
from veroic.cascade.runtime import Runtime
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.coordinator.coordinator import Coordinator
from veroic.coordinator.keys import DEFAULT_TENANT
from veroic.coordinator.preflight import preflight
from veroic.coordinator.tenant import Tenant
from veroic.engines.protocol import REQUEST_ID, ApiError
from veroic.errors import VeroicError
from veroic.text.chat import Json


class Veroic:
    """Takes the `args` of a config file. Use it as `async with Veroic(...) as veroic`.

    Requests and replies are the dicts of the HTTP API. A request that gets no answer raises an
    `ApiError`, whose `status` is the one that HTTP would give.
    """

    def __init__(self, **args: Any) -> None:
        self._settings = GatewaySettings.parse(args, origin="Veroic()")
        self._stack = AsyncExitStack()
        self._started: Runtime | None = None

    async def __aenter__(self) -> Self:
        if self._started:
            raise VeroicError("this Veroic is already open")
        runtime, coordinator = await asyncio.to_thread(self._build)
        async with AsyncExitStack() as stack:
            stack.callback(asyncio.create_task(coordinator.run()).cancel)
            await runtime.start()
            stack.push_async_callback(runtime.close)
            self._stack, self._started = stack.pop_all(), runtime
        return self

    async def __aexit__(self, *_: object) -> None:
        self._started = None
        await self._stack.aclose()

    async def chat(self, request: Mapping[str, Any], *, tenant: str = DEFAULT_TENANT) -> Json:
        """A `chat.completion`, with its `veroic` object."""
        if request.get("stream"):
            raise ApiError(400, "for a streamed answer, call stream()", param="stream")
        turn = self._new_turn(request, tenant)
        *_, done = [event async for event in self._runtime.cascade.run(turn)]
        assert isinstance(done, Done)
        reply: Json = msgspec.json.decode(ChatReply(turn).whole(done))
        return reply

    async def stream(
        self, request: Mapping[str, Any], *, tenant: str = DEFAULT_TENANT
    ) -> AsyncGenerator[Json, None]:
        """Its `chat.completion.chunk`s. Closing the generator stops the model's work."""
        turn = self._new_turn({**request, "stream": True}, tenant)
        reply = ChatReply(turn)
        async with aclosing(self._runtime.cascade.run(turn)) as events:
            async for event in events:
                if not isinstance(event, Started):
                    for chunk in reply.chunks(event).split(b"\n\n")[:-1]:
                        yield msgspec.json.decode(chunk.removeprefix(b"data: "))

    async def feedback(self, id: str, score: float, *, tenant: str = DEFAULT_TENANT) -> bool:
        """A verdict from 0 to 1 on an answer. Returns whether it is in the recording."""
        if not 0 <= score <= 1:
            raise ApiError(400, f"score runs from 0 to 1, and is {score}", param="score")
        return await self._runtime.books.count_feedback(self._tenant(tenant), id, float(score))

    async def explain(self, id: str | None = None, *, tenant: str | None = None) -> list[Json]:
        """The latest requests, or those with this completion id or request id. Latest first."""
        return await self._runtime.books.trail.find(tenant, id, is_operator=True)

    async def status(self) -> Json:
        """What `/v1/status` gives the admin."""
        return await self._runtime.coordinator.status(None)

    @property
    def _runtime(self) -> Runtime:
        if self._started is None:
            raise VeroicError("this Veroic is not open: use `async with Veroic(...) as veroic`")
        return self._started

    def _build(self) -> tuple[Runtime, Coordinator]:
        """Blocks while it reads the bundle, the state folder and any weights."""
        settings = self._settings
        bundle = preflight(settings, "127.0.0.1")
        coordinator = Coordinator(settings, settings.state_uri("library"), bundle.to_files())

        async def call(method: str, *arguments: object, timeout: float = 0) -> Any:
            return await getattr(coordinator, method)(*arguments)

        return Runtime(settings, call), coordinator

    def _tenant(self, name: str) -> Tenant:
        coordinator = self._runtime.coordinator
        if name not in (names := coordinator.directives.keyring.tenants):
            raise ApiError(404, f"there is no tenant {name!r}: pass one of {', '.join(names)}")
        return coordinator.tenants[name]

    def _new_turn(self, request: Mapping[str, Any], name: str) -> Turn:
        """By way of JSON, so that the limits are HTTP's and the caller's dicts stay its own."""
        runtime, tenant = self._runtime, self._tenant(name)
        runtime.limit_rate(tenant)
        try:
            body = msgspec.json.encode(request)
        except (TypeError, ValueError, RecursionError) as error:
            raise ApiError(400, f"the request is not JSON: {error}") from None
        chat = parse_chat_request(body, {}, self._settings.limits)
        return runtime.new_turn(tenant, chat, {REQUEST_ID: new_request_id()})
