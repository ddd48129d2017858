"""Calls to the gateway's models, with their time limits, the retry and the enhanced gate."""

import asyncio
import math
from collections.abc import Awaitable, Mapping

from veroic.engines.config import Role
from veroic.engines.faults import TIMED_OUT
from veroic.engines.protocol import Engine, EngineError
from veroic.engines.replies import Completion
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.serving.config import GatewaySettings
from veroic.serving.gate import EnhancedGate
from veroic.serving.generation import LiveStream, complete
from veroic.serving.health import ModelWatch
from veroic.serving.link import BudgetLink
from veroic.serving.responder import Responder
from veroic.serving.screen import Screen, is_empty, withheld
from veroic.serving.turn import Turn
from veroic.text.chat import Json, Route

READY_TIMEOUT_SECONDS = 6
TRIAL_WAIT_SECONDS = 1.0
"""How long a ready draft waits for the call that finds out whether a stalled model is back."""

_Started = tuple[Completion | None, LiveStream | None]


class UnusableAnswerError(EngineError):
    """An escalation that has nothing better than the draft. `code` is the reason."""


class Models:
    def __init__(
        self, settings: GatewaySettings, engines: Mapping[Role, Engine], link: BudgetLink
    ) -> None:
        self._settings = settings
        self._link = link
        self.engines = engines
        self.watches = link.watches = {role: ModelWatch() for role in engines}
        self.gate = EnhancedGate(
            settings.breaker, self._enhanced_capacity, self.watches["enhanced"]
        )
        self.screen = Screen(settings.signals.patterns)
        self._trials: set[asyncio.Future[_Started]] = set()
        # An effort engine's calls land on the default pool.
        self._enhanced_pool: Role = "default" if settings.enhanced.kind == "effort" else "enhanced"

    async def ready(self, role: Role) -> str:
        try:
            async with asyncio.timeout(READY_TIMEOUT_SECONDS):
                self._link.models[role] = name = await self.engines[role].ready()
        except TimeoutError:
            raise EngineError(f"the {role} model does not respond", 503, code=TIMED_OUT) from None
        return name

    async def wake(self, role: Role) -> str:
        """Like `ready`, and it counts as demand, so that a pool at zero replicas starts."""
        if role == "enhanced" and not self._enhanced_capacity():
            self.gate.count_call()
        return await self.ready(role)

    async def draft(self, turn: Turn, hold_seconds: float | None) -> _Started:
        """The draft, or its stream if that runs past `hold_seconds`. None means unstreamed.

        Nothing has been sent yet, so a failure of the server is retried once.
        """
        request = _request(turn)
        if self.screen and hold_seconds is not None:
            hold_seconds = math.inf
        if self._settings.logprobs and not turn.chat.wants_logprobs:
            request = request | {"logprobs": True}
            if request.get("top_logprobs", 0) is None:  # With a null here, vLLM sends none.
                del request["top_logprobs"]
        try:
            return await self._start(turn, "default", request, hold_seconds)
        except EngineError as error:
            if error.status < 500 or error.code == TIMED_OUT:
                raise
        return await self._start(turn, "default", request, hold_seconds)

    async def answer(self, turn: Turn, role: Role, out: Responder | None) -> None:
        """Give the client this model's answer, live if streamed. With no `out`, only keep it.

        A call to the enhanced model uses up a place that the caller took at the gate. Where there
        is a draft, an answer that is no better raises `UnusableAnswerError`.
        """
        has_draft = bool(out) and "default" in turn.completions
        is_screened = bool(self.screen) and turn.is_screened
        hold_seconds: float | None = None
        if out and turn.chat.is_streamed:
            hold_seconds = math.inf if is_screened else has_draft * self._settings.max_hold_seconds
        start = self._start(turn, role, _request(turn), hold_seconds, until_answer=not is_screened)
        is_trial = has_draft and self.gate.is_stalled
        completion, stream = await (self._try_out(turn, start) if is_trial else start)
        if completion is None:
            assert out and stream
            completion = await out.relay(turn, stream)
        route: Route = "enhanced" if role == "enhanced" else "default"
        if has_draft and out and not out.has_started and is_empty(completion):
            turn.count_tokens(route, completion.usage)
            raise UnusableAnswerError("the answer is empty", code="enhanced_empty", worked=True)
        turn.keep(route, completion)
        if has_draft and self.screen.blocks(completion):
            raise UnusableAnswerError("the answer is blocked", code="enhanced_blocked", worked=True)
        if out:
            await self.finish(turn, completion, stream, out)

    async def finish(
        self, turn: Turn, completion: Completion, stream: LiveStream | None, out: Responder
    ) -> None:
        """Every answer leaves by this call. One that the screen applies to is still unsent."""
        if turn.is_screened and self.screen.blocks(completion):
            turn.reason, completion = "blocked", withheld(completion)
            stream = None
        await out.finish(turn, completion, stream)

    async def _try_out(self, turn: Turn, start: Awaitable[_Started]) -> _Started:
        """A call that is not answered soon goes on without the client, to learn how it ends."""
        trial = asyncio.ensure_future(start)
        self._trials.add(trial)
        trial.add_done_callback(self._end_trial)
        try:
            return await asyncio.wait_for(asyncio.shield(trial), TRIAL_WAIT_SECONDS)
        except TimeoutError:
            del turn.streams[-1:]  # Which would be closed with the request.
            raise UnusableAnswerError("still silent", code="enhanced_down", worked=True) from None

    def _end_trial(self, trial: asyncio.Future[_Started]) -> None:
        self._trials.discard(trial)
        if not trial.cancelled():
            trial.exception()  # No one may be waiting, and asyncio would log it.

    async def _start(
        self,
        turn: Turn,
        role: Role,
        request: Json,
        hold_seconds: float | None,
        *,
        until_answer: bool = False,
    ) -> _Started:
        is_enhanced, timeouts = role == "enhanced", self._settings.timeouts
        limit = timeouts.enhanced_seconds if is_enhanced else timeouts.default_seconds
        call = (self.engines[role], request, turn.headers, limit, self.watches[role])
        if hold_seconds is None:
            reply: Awaitable[Completion] = complete(*call)
            if is_enhanced:
                reply = asyncio.ensure_future(reply)
                self.gate.watch(turn.tenant.name, turn.kind(), reply)
            return await reply, None
        stream = LiveStream(*call, keep_logprobs=turn.chat.wants_logprobs)
        turn.streams.append(stream)
        if is_enhanced:
            self.gate.watch(turn.tenant.name, turn.kind(), stream.task)
        return await stream.hold(hold_seconds, until_answer=until_answer), stream

    def _enhanced_capacity(self) -> int:
        num_replicas = self._link.pool_replicas.get(self._enhanced_pool, 1)
        total = num_replicas * self._settings.max_concurrency(self._enhanced_pool)
        return math.ceil(total / self._link.num_controllers)


def _request(turn: Turn) -> Json:
    return turn.chat.body | {NEEDS_LOGPROBS: True} if turn.chat.wants_logprobs else turn.chat.body
