"""The gateway's models: how each is called, and whether it can be."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress

from veroic.cascade.admission import Admission
from veroic.cascade.call import Call
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.health import ModelWatch
from veroic.engines import evidence
from veroic.engines.assembler import StreamAssembler
from veroic.engines.config import Role
from veroic.engines.faults import TIMED_OUT
from veroic.engines.protocol import Engine, EngineError
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.signals.types import SELF_CONSISTENCY

READY_TIMEOUT_SECONDS = 6


class Models:
    def __init__(
        self,
        settings: GatewaySettings,
        engines: Mapping[Role, Engine],
        coordinator: CoordinatorClient,
    ) -> None:
        self._settings = settings
        self._coordinator = coordinator
        self.engines = engines
        self.watches = coordinator.watches = {role: ModelWatch() for role in engines}
        self.admission = Admission(
            settings.breaker, self._enhanced_capacity, self.watches["enhanced"]
        )
        # An effort engine's calls land on the default pool.
        self._enhanced_pool: Role = "default" if settings.enhanced.kind == "effort" else "enhanced"
        self._max_concurrency = settings.max_concurrency(self._enhanced_pool)

    async def ready(self, role: Role) -> str:
        try:
            async with asyncio.timeout(READY_TIMEOUT_SECONDS):
                self._coordinator.models[role] = name = await self.engines[role].ready()
        except TimeoutError:
            raise EngineError(f"the {role} model does not respond", 503, code=TIMED_OUT) from None
        return name

    async def wake(self, role: Role) -> str:
        """Like `ready`, and it counts as demand, so that a pool at zero replicas starts."""
        if role == "enhanced" and not self._enhanced_capacity():
            self.admission.count_call()
        return await self.ready(role)

    def call(self, turn: Turn, role: Role, *, is_draft: bool = False) -> Call:
        """A call that has not begun. A draft is asked for log-probabilities, a signal."""
        chat, request, timeouts = turn.chat, turn.chat.body, self._settings.timeouts
        if chat.wants_logprobs:
            request = request | {NEEDS_LOGPROBS: True}
        elif is_draft and self._settings.logprobs:
            request = request | {"logprobs": True}
            if request.get("top_logprobs", 0) is None:  # With a null here, vLLM sends none.
                del request["top_logprobs"]
        return Call(
            self.engines[role],
            request,
            turn.headers,
            timeouts.enhanced_seconds if role == "enhanced" else timeouts.default_seconds,
            self.watches[role],
            StreamAssembler(keep_logprobs=chat.wants_logprobs) if turn.is_streamed else None,
        )

    async def buy(self, turn: Turn, signal: str, samples: range) -> None:
        """Add a paid signal's evidence to the turn. One that fails or is late is missing."""
        request, draft = turn.chat.body, turn.completions["default"].drafts[0]
        with suppress(EngineError, TimeoutError):
            async with asyncio.timeout(self._settings.timeouts.paid_seconds):
                if signal == SELF_CONSISTENCY:
                    texts, usage = await evidence.draw_samples(
                        self.engines["default"],
                        request,
                        len(samples),
                        turn.headers,
                        first=samples.start,
                    )
                    turn.samples += texts
                else:
                    turn.verifier, usage = await evidence.verify(
                        self.engines["verifier"], request, draft, turn.headers
                    )
            turn.count_tokens(signal, usage)

    def _enhanced_capacity(self) -> int:
        num_replicas = self._coordinator.pool_replicas.get(self._enhanced_pool, 1)
        return math.ceil(num_replicas * self._max_concurrency / self._coordinator.num_controllers)
