"""One process's parts, put together: a Controller replica's, or the library's."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from veroic.background import repeat
from veroic.cascade.admission import POOL_COLD
from veroic.cascade.bookkeeping import Bookkeeper, Metrics
from veroic.cascade.models import Models
from veroic.cascade.request import ChatRequest
from veroic.cascade.run import Cascade
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.control.policy import Routing, State
from veroic.coordinator.client import Call, CoordinatorClient
from veroic.coordinator.tenant import Tenant
from veroic.engines.adapter import AdaptedEngine
from veroic.engines.build import build_engine
from veroic.engines.config import Role
from veroic.engines.protocol import ApiError, Engine, EngineError, Headers

WATCH_SECONDS = 0.5
PROBE_SECONDS = 2.0
STOP_POLL_SECONDS = 0.05
WARM_UP_GRACE_SECONDS = 20
"""How long a new replica that can draft waits for the other pools before it reports healthy."""


def stopping_error() -> ApiError:
    return ApiError(503, "Veroic is stopping: retry shortly")


class Runtime:
    def __init__(
        self,
        settings: GatewaySettings,
        call_coordinator: Call,
        pools: Mapping[Role, Callable[[Callable[[], int]], Engine]] = {},
        metrics: Metrics | None = None,
    ) -> None:
        """`pools` makes the engine of each deployed role, given a count of its replicas."""
        self.settings = settings
        metrics = metrics or Metrics()
        self.coordinator = coordinator = CoordinatorClient(
            call_coordinator,
            max_streams=settings.limits.max_streams,
            on_counters=metrics.publish,
            tariff=settings.tariffs["enhanced"],
        )
        engines: dict[Role, Engine] = {}
        for role, engine_settings in settings.engines.items():
            if role in pools:
                pool = pools[role](partial(self._count_replicas, role))
                engines[role] = AdaptedEngine(pool, engine_settings, role)
            else:
                engines[role] = build_engine(engine_settings, role, base=engines.get("default"))
        coordinator.adapters = {
            role: engine for role, engine in engines.items() if isinstance(engine, AdaptedEngine)
        }
        self.models = Models(settings, engines, coordinator)
        self.books = Bookkeeper(settings, coordinator, metrics)
        self.cascade = Cascade(settings, self.models, coordinator, self.books)
        self._aliases = settings.model_names
        self._fails_over = settings.fallback == "always"
        self._explore = settings.explore if settings.record and settings.shadow != "enhanced" else 0
        self._is_warm = False
        self.num_open = 0
        """Chat requests that came over HTTP."""
        self.is_stopping = False

    async def start(self) -> None:
        await self.coordinator.start()
        probes = (repeat(partial(self._probe, role), PROBE_SECONDS) for role in self.models.engines)
        self._watcher = asyncio.gather(self._find_models(), *probes)

    async def finish_requests(self) -> None:
        """Take no new request, and wait for the open ones and what they left running."""
        self.is_stopping = True
        while self.num_open:  # noqa: ASYNC110  # An event would cost every request.
            await asyncio.sleep(STOP_POLL_SECONDS)
        await self.cascade.drain()

    async def close(self) -> None:
        self._watcher.cancel()
        with suppress(asyncio.CancelledError):
            await self._watcher
        await self.cascade.drain()
        await self.books.close()
        await self.coordinator.close()
        for engine in self.models.engines.values():
            await engine.close()

    async def check_ready(self) -> None:
        """Ready means that the model which answers first can answer."""
        if self.is_stopping:
            raise stopping_error()
        route = self.coordinator.directives.route
        is_large_first = route == "enhanced" or (route, self.settings.shadow) == (
            "auto",
            "enhanced",
        )
        await self.models.wake("enhanced" if is_large_first else "default")
        if not self._is_warm:
            raise ApiError(503, "the models are starting")

    def new_turn(
        self, tenant: Tenant, chat: ChatRequest, headers: Headers, pool: str | None = None
    ) -> Turn:
        """Its run must begin before the next `await`: its id says whether it will be recorded."""
        role = self.role(pool) if pool else None
        alias = self.alias(chat.model) if role is None else None
        state = State(tenant.stream(chat.options.stream), tenant.paid_allowance)
        if self._explore:
            state.explore = self._explore * min(tenant.budget, tenant.spend)
            state.dice = random.random()
        routing = alias or ("enhanced" if role == "enhanced" else "default")
        turn_id = self.books.new_id(tenant, None if chat.options.escalate else alias)
        policy = replace(tenant.policy, fails_over=True) if self._fails_over else tenant.policy
        return Turn(turn_id, chat, tenant, policy, headers, state, routing, role)

    def alias(self, model: str) -> Routing:
        if model not in self._aliases:
            choices = " or ".join(self._aliases)
            message = f"there is no model {model[:100]!r}: use {choices}, or add it to `aliases`"
            raise ApiError(404, message, code="model_not_found", param="model")
        return self._aliases[model]

    def limit_rate(self, tenant: Tenant) -> None:
        if wait := tenant.admit(self.coordinator.num_controllers):
            raise ApiError(
                429,
                f"this key's limit is {tenant.settings.requests_per_minute:g} requests a minute",
                code="rate_limit_exceeded",
                retry_after=math.ceil(wait),
            )

    def role(self, name: str) -> Role:
        for role in self.settings.engines:
            if role == name:
                return role
        raise ApiError(404, f"no such pool: there are {', '.join(self.settings.engines)}")

    def _count_replicas(self, role: Role) -> int:
        return self.coordinator.pool_replicas.get(role, 0)

    async def _probe(self, role: Role) -> None:
        """Ask a model that has been quiet whether it is there."""
        watch, began_at, failure = self.models.watches[role], time.time(), None
        if began_at - watch.answered_at < PROBE_SECONDS:
            return
        try:
            await self.models.ready(role)
        except EngineError as error:
            is_due = role in self.coordinator.models and self.settings.pool(role).replicas.min
            failure = error if is_due or error.code != POOL_COLD else None
        watch.count_probe(failure, began_at)

    async def _find_models(self) -> None:
        """Learn each model's name as it comes up."""
        settings, known = self.settings, self.coordinator.models
        awaited = {role for role in settings.deployed_roles if settings.pool(role).replicas.min}
        deadline = math.inf
        while len(known) < len(settings.engines):
            for role in settings.engines.keys() - known.keys():
                with suppress(EngineError):
                    await self.models.ready(role)
            if "default" in known:
                deadline = min(deadline, time.monotonic() + WARM_UP_GRACE_SECONDS)
            is_warm = awaited <= known.keys() or time.monotonic() > deadline
            await asyncio.sleep(WATCH_SECONDS)  # The other replicas learn the same meanwhile.
            self._is_warm = is_warm
        self._is_warm = True
