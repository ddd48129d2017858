"""A model as a Serve deployment, and the engine that calls it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, TypeVar

import grpc
import ray
from ray.exceptions import RayError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError, RayServeException
from ray.serve.handle import DeploymentHandle

from veroic.cascade.admission import POOL_COLD
from veroic.engines.build import build_engine
from veroic.engines.config import EngineSettings, Role
from veroic.engines.protocol import EngineError, Headers
from veroic.serving.ray_private import by_grpc, waits_for_replica
from veroic.text.chat import Json
from veroic.text.conversation import Conversations

T = TypeVar("T")

STICKY_ROUTER = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"
"""Keeps a session on its replica while that has room. Ray's prefix-aware router would ask one
actor, which stores the prompts, about every call."""

_HANDLE_ERRORS = (RayError, RayServeException, grpc.RpcError)


class Pool:
    """Errors cross the handle as values: Serve would log a raised one, with the text in it."""

    def __init__(self, settings: EngineSettings, role: Role) -> None:
        self._engine = build_engine(settings, role, is_in_pool=True)

    async def ready(self) -> str | EngineError:
        try:
            return await self._engine.ready()
        except EngineError as error:
            return error

    async def complete(self, request: Json, headers: Headers) -> bytes | EngineError:
        try:
            return await self._engine.complete(request, headers)
        except EngineError as error:
            return error

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes | EngineError]:
        try:
            async with aclosing(self._engine.stream(request, headers)) as stream:
                async for events in stream:
                    yield events
        except EngineError as error:
            yield error

    async def check_health(self) -> None:
        await self._engine.ready()


class EmbeddedPool(Pool):
    """Uses a share of its node's CPUs. Ray gives one thread to a replica that reserves none."""

    def __init__(self, settings: EngineSettings, role: Role, num_replicas: int) -> None:
        if os.environ.get("OMP_NUM_THREADS", "1") == "1":
            settings = settings.model_copy(update={"num_threads": share_of_cpus(num_replicas)})
        super().__init__(settings, role)


def share_of_cpus(num_replicas: int) -> int:
    """At most half of this node's: the gateway needs a core, and two CPUs are often one core."""
    here = ray.get_runtime_context().get_node_id()
    [node] = (node for node in ray.nodes() if node["NodeID"] == here)
    return max(int(node["Resources"].get("CPU", 0)) // max(num_replicas, 2), 1)


class PoolEngine:
    """`count_replicas` tells when the pool is empty, as a call to an empty pool would wait.

    `ready` asks a replica only where that cannot queue behind calls, or keep an idle pool awake.
    """

    def __init__(
        self,
        role: Role,
        handle: DeploymentHandle[Any],
        count_replicas: Callable[[], int],
        *,
        is_always_on: bool,
        has_several: bool = False,
    ) -> None:
        self._conversations = Conversations() if has_several else None
        self._is_always_on = is_always_on
        self._open: set[Any] = set()
        self._role = role
        self._count_replicas = count_replicas
        self._model: str | None = None
        self._ready = by_grpc(handle, method_name="ready")
        self._complete = by_grpc(handle, method_name="complete")
        self._stream = by_grpc(handle, method_name="stream", stream=True)

    async def ready(self) -> str:
        """It is asked every few seconds, so it also ends the calls that wait for an empty pool."""
        if not self._count_replicas():
            for response in filter(waits_for_replica, self._open):
                response.cancel()
        self._require_replica()
        if self._model is None or (self._is_always_on and not self._open):
            self._model = str(await self._call(self._ready))
        return self._model

    async def complete(self, request: Json, headers: Headers) -> bytes:
        self._require_replica()
        reply: bytes = await self._call(self._in_session(self._complete, request), request, headers)
        return reply

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        self._require_replica()
        response: Any = self._in_session(self._stream, request).remote(request, headers)
        with self._awaiting(response):
            async for events in response:
                yield _value(events)

    async def close(self) -> None:
        """The pool is Serve's to stop."""

    def _in_session(self, method: DeploymentHandle[Any], request: Json) -> DeploymentHandle[Any]:
        key = self._conversations.key(request["messages"]) if self._conversations else None
        return method if key is None else method.options(session_id=str(key))

    async def _call(self, method: DeploymentHandle[Any], *arguments: object) -> Any:
        response: Any = method.remote(*arguments)
        with self._awaiting(response):
            return _value(await response)

    @contextmanager
    def _awaiting(self, response: Any) -> Iterator[None]:
        self._open.add(response)
        try:
            yield
        except _HANDLE_ERRORS as error:
            raise self._cold() if response.cancelled() else self._translate(error) from None
        except (asyncio.CancelledError, GeneratorExit) as error:
            # On a hang-up Serve cancels the call itself. Only `ready` marks the response.
            task = asyncio.current_task()
            is_leaving = isinstance(error, GeneratorExit) or (task and task.cancelling())
            if response.cancelled() and not is_leaving:
                raise self._cold() from None
            response.cancel()
            raise
        finally:
            self._open.discard(response)

    def _require_replica(self) -> None:
        if not self._count_replicas():
            raise self._cold()

    def _cold(self) -> EngineError:
        return EngineError(f"the {self._role} pool has no replica", 503, code=POOL_COLD)

    def _translate(self, error: Exception) -> EngineError:
        if isinstance(error, BackPressureError):
            return EngineError(f"the {self._role} pool's queue is full: retry shortly", 429)
        return EngineError(
            f"a replica of the {self._role} pool failed ({type(error).__name__})",
            worked=not isinstance(error, DeploymentUnavailableError),
        )


def _value(reply: T | EngineError) -> T:
    if isinstance(reply, EngineError):
        raise reply
    return reply
