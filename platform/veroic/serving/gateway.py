"""One Controller replica's parts, put together, and who may use them."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from starlette.types import Receive

from veroic.engines.build import build_engine
from veroic.engines.config import Role
from veroic.engines.protocol import ApiError, Engine, EngineError
from veroic.serving.background import repeat
from veroic.serving.cascade import Cascade
from veroic.serving.config import GatewaySettings
from veroic.serving.environment import ADMIN_KEY_VARIABLE
from veroic.serving.gate import POOL_COLD
from veroic.serving.journal import Journal
from veroic.serving.keys import DEFAULT_TENANT, digest
from veroic.serving.link import BudgetLink, Call
from veroic.serving.metrics import RequestMetrics
from veroic.serving.models import Models
from veroic.serving.tenant import Tenant

WATCH_SECONDS = 0.5
PROBE_SECONDS = 2.0
WARM_UP_GRACE_SECONDS = 20
"""How long a new replica that can draft waits for the other pools before it reports healthy."""


class Gateway:
    def __init__(
        self,
        settings: GatewaySettings,
        call_budget: Call,
        pools: Mapping[Role, Callable[[Callable[[], int]], Engine]],
    ) -> None:
        """`pools` makes the engine of each deployed role, given a count of its replicas."""
        self.settings = settings
        metrics = RequestMetrics()
        self.link = link = BudgetLink(
            call_budget, max_streams=settings.limits.max_streams, on_tally=metrics.publish
        )
        engines: dict[Role, Engine] = {}
        for role, engine_settings in settings.engines.items():
            if role in pools:
                engines[role] = pools[role](partial(self._count_replicas, role))
            else:
                engines[role] = build_engine(engine_settings, role, base=engines.get("default"))
        self.models = Models(settings, engines, link)
        self.journal = Journal(settings, link, metrics)
        self.cascade = Cascade(settings, self.models, link, self.journal)
        self._is_warm = False

    async def start(self) -> None:
        await self.link.start()
        probes = (repeat(partial(self._probe, role), PROBE_SECONDS) for role in self.models.engines)
        self._watcher = asyncio.gather(self._find_models(), *probes)

    async def close(self) -> None:
        self._watcher.cancel()
        with suppress(asyncio.CancelledError):
            await self._watcher
        await self.cascade.drain()
        await self.journal.close()
        await self.link.close()
        for engine in self.models.engines.values():
            await engine.close()

    async def check_ready(self) -> None:
        """Ready means that the model which answers first can answer."""
        route = self.link.directives.route
        is_large_first = route == "enhanced" or (route, self.settings.shadow) == (
            "auto",
            "enhanced",
        )
        await self.models.wake("enhanced" if is_large_first else "default")
        if not self._is_warm:
            raise ApiError(503, "the models are starting")

    def authenticate(self, authorization: bytes | None) -> tuple[Tenant, bool]:
        """The caller's tenant, and whether the key is the admin's."""
        keyring = self.link.directives.keyring
        scheme, _, key = (authorization or b"").partition(b" ")
        key_digest = digest(key.strip()) if keyring.owners and scheme.lower() == b"bearer" else b""
        name = keyring.owners.get(key_digest, DEFAULT_TENANT if keyring.is_open else None)
        if name is None:
            problem = "this API key is not valid" if key else "no API key was given"
            message = f"{problem}; send yours as `Authorization: Bearer KEY`"
            raise ApiError(401, message, code="invalid_api_key")
        return self.link.tenants[name], key_digest == keyring.admin_digest

    def authenticate_admin(self, authorization: bytes | None) -> Tenant:
        tenant, is_admin = self.authenticate(authorization)
        if self.link.directives.keyring.admin_digest is None:
            raise ApiError(403, f"admin calls are off: start Veroic with {ADMIN_KEY_VARIABLE} set")
        if not is_admin:
            raise ApiError(403, f"this call needs the admin key ({ADMIN_KEY_VARIABLE})")
        return tenant

    def limit_rate(self, tenant: Tenant) -> None:
        if wait := tenant.admit(self.link.num_controllers):
            raise ApiError(
                429,
                f"this key's limit is {tenant.settings.requests_per_minute:g} requests a minute",
                code="rate_limit_exceeded",
                retry_after=math.ceil(wait),
            )

    async def read_body(
        self, headers: Mapping[bytes, bytes], receive: Receive, max_bytes: int
    ) -> bytes:
        pieces, size = [], 0
        declared = int(headers.get(b"content-length", 0))
        try:
            async with asyncio.timeout(self.settings.timeouts.upload_seconds):
                while max(size, declared) <= max_bytes:
                    message = await receive()
                    pieces.append(message.get("body", b""))
                    size += len(pieces[-1])
                    if not message.get("more_body") and size <= max_bytes:
                        return b"".join(pieces)
        except TimeoutError:
            raise ApiError(408, "the request's body did not arrive in time") from None
        raise ApiError(413, f"the body is larger than {max_bytes} bytes", code="request_too_large")

    def role(self, name: str) -> Role:
        for role in self.settings.engines:
            if role == name:
                return role
        raise ApiError(404, f"no such pool: there are {', '.join(self.settings.engines)}")

    def _count_replicas(self, role: Role) -> int:
        return self.link.pool_replicas.get(role, 0)

    async def _probe(self, role: Role) -> None:
        """Ask a model that has been quiet whether it is there."""
        watch, began_at, failure = self.models.watches[role], time.time(), None
        if began_at - watch.answered_at < PROBE_SECONDS:
            return
        try:
            await self.models.ready(role)
        except EngineError as error:
            is_due = role in self.link.models and self.settings.pool(role).replicas.min
            failure = error if is_due or error.code != POOL_COLD else None
        watch.count_probe(failure, began_at)

    async def _find_models(self) -> None:
        """Learn each model's name as it comes up."""
        settings, known = self.settings, self.link.models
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
