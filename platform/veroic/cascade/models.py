"""The gateway's models: how each is called, and whether it can be."""

import asyncio
import math
from collections.abc import Mapping

from veroic.cascade.admission import Admission
from veroic.cascade.call import Call
from veroic.cascade.meter import Meter
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.health import ModelWatch
from veroic.engines import evidence
from veroic.engines.assembler import StreamAssembler
from veroic.engines.bounds import AnswerBound
from veroic.engines.config import Role
from veroic.engines.effort import build_effort_engine
from veroic.engines.faults import TIMED_OUT
from veroic.engines.protocol import Engine, EngineError
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.signals.types import SELF_CONSISTENCY

READY_TIMEOUT_SECONDS = 6
PATIENCE_SECONDS = 20.0
PATIENCE_WITH_DRAFT_SECONDS = 2.0
"""How long a call waits for the part of a `limit` that open calls hold."""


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
        coordinator.count_leases = lambda: self.admission.num_slots_taken
        # An effort engine's calls land on the default pool.
        self._enhanced_pool: Role = "default" if settings.enhanced.kind == "effort" else "enhanced"
        self._max_concurrency = settings.max_concurrency(self._enhanced_pool)
        self._effort = settings.enhanced.effort if settings.enhanced.kind == "effort" else None
        self.tariffs = settings.tariffs
        self._bounds = {
            role: AnswerBound(
                engine.max_tokens
                if engine.kind == "model" and engine.vllm is None
                else engine.max_answer_tokens
            )
            for role, engine in settings.engines.items()
        }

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
            self.admission.demand.count_call()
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
        engine = self.engines[role]
        if role != "default":
            engine = turn.meter = self._meter(turn, role)
            if role == "enhanced" and self._effort:
                engine = build_effort_engine(self._effort, engine)
        name = "draft" if is_draft else "escalation" if turn.state.is_escalating else role
        return Call(
            engine,
            request,
            turn.begin(name, role),
            timeouts.enhanced_seconds if role == "enhanced" else timeouts.default_seconds,
            self.watches[role],
            StreamAssembler(keep_logprobs=chat.wants_logprobs) if turn.is_streamed else None,
            None if role == "default" else turn.meter,
        )

    async def buy(self, turn: Turn, signal: str, samples: range) -> None:
        """Add a paid signal's evidence to the turn. One that fails or is late is missing."""
        request, draft = turn.chat.body, turn.completions["default"].drafts[0]
        role: Role = "default" if signal == SELF_CONSISTENCY else "verifier"
        meter, step = self._meter(turn, role), turn.begin(signal, role)
        turn.signal_meters.append(meter)
        deadline = asyncio.get_running_loop().time() + self._settings.timeouts.paid_seconds
        turn.paid_deadline = turn.paid_deadline or deadline
        try:
            async with asyncio.timeout_at(turn.paid_deadline):
                if signal == SELF_CONSISTENCY:
                    texts, usage = await evidence.draw_samples(
                        meter,
                        request,
                        len(samples),
                        step.headers,
                        first=samples.start,
                    )
                    turn.samples += texts
                else:
                    turn.verifier, usage = await evidence.verify(
                        meter, request, draft, step.headers
                    )
        except EngineError as error:
            step.end(error)
        except TimeoutError:
            step.end(EngineError("the paid signal came too late", 504, code=TIMED_OUT))
        else:
            step.end()
            turn.count_tokens(signal, usage)

    def _meter(self, turn: Turn, role: Role) -> Meter:
        pool = self._enhanced_pool if role == "enhanced" else role
        return Meter(
            self.engines[pool],
            self.tariffs[role],
            self._bounds[pool],
            self._coordinator,
            turn.tenant.name,
            PATIENCE_WITH_DRAFT_SECONDS if turn.has_draft else PATIENCE_SECONDS,
        )

    def _enhanced_capacity(self) -> int:
        num_replicas = self._coordinator.pool_replicas.get(self._enhanced_pool, 1)
        return math.ceil(num_replicas * self._max_concurrency / self._coordinator.num_controllers)
