"""The Controller deployment: the gateway on Ray Serve. It imports no torch."""

import asyncio
import gc
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.exceptions import RayError, RayTaskError
from ray.serve.handle import DeploymentHandle

from veroic.api.app import build_http_app
from veroic.cascade.runtime import Runtime
from veroic.config import GatewaySettings
from veroic.coordinator.client import CoordinatorAwayError
from veroic.coordinator.sync_protocol import BUDGET_ACTOR
from veroic.engines.config import Role
from veroic.errors import VeroicError
from veroic.serving.logs import log_with_serve
from veroic.serving.metrics import RequestMetrics
from veroic.serving.pools import PoolEngine

GC_THRESHOLD = 5_000


class BudgetCaller:
    """Serve replaces a dead actor with a new one, so the handle is looked up after each failure."""

    def __init__(self) -> None:
        self._actor: Any = None

    async def __call__(self, method: str, *arguments: object, timeout: float = 30) -> Any:
        try:
            async with asyncio.timeout(timeout):
                if self._actor is None:
                    self._actor = await asyncio.to_thread(serve.get_deployment_actor, BUDGET_ACTOR)
                return await getattr(self._actor, method).remote(*arguments)
        except RayTaskError as error:
            if isinstance(error.cause, VeroicError):
                raise error.cause from None
            raise CoordinatorAwayError from error
        except (RayError, ValueError, TimeoutError) as error:
            self._actor = None
            raise CoordinatorAwayError from error


@serve.ingress()
class Controller:
    async def __init__(  # type: ignore[misc]  # Serve awaits it.
        self, settings: GatewaySettings, pools: Mapping[Role, DeploymentHandle[Any]]
    ) -> None:
        log_with_serve()
        engines = {
            role: partial(
                PoolEngine,
                role,
                handle,
                is_always_on=settings.pool(role).replicas.min > 0,
                has_several=settings.pool(role).replicas.max > 1,
            )
            for role, handle in pools.items()
        }
        self._runtime = Runtime(settings, BudgetCaller(), engines, RequestMetrics())
        await self._runtime.start()
        # Open requests hold thousands of objects, so at Python's 700 the collector never rests.
        gc.set_threshold(GC_THRESHOLD)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_http_app(self._runtime)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._runtime.models.admission.demand.take_stats(time.monotonic())

    async def finish_requests(self) -> None:
        await self._runtime.finish_requests()

    async def __del__(self) -> None:
        if hasattr(self, "_runtime"):
            await self._runtime.close()
