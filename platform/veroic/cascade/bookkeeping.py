"""What is kept of a finished request: counters, metrics, the trail and any recording."""

import asyncio
import time
from contextlib import suppress

from veroic.background import repeat
from veroic.cascade import completion_ids
from veroic.cascade.trail import Trail
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.control.policy import Routing
from veroic.control.reasons import Reason
from veroic.coordinator.client import SYNC_TIMEOUT_SECONDS, CoordinatorAwayError, CoordinatorClient
from veroic.coordinator.counters import Counters, latency_bin, risk_bin, signal_values
from veroic.coordinator.scores import add_score
from veroic.coordinator.sync_protocol import SYNC_SECONDS
from veroic.coordinator.tenant import Tenant
from veroic.data.recorder import Recorder
from veroic.data.recording import Feedback
from veroic.engines.protocol import ApiError
from veroic.signals.structure import called_functions
from veroic.text.chat import Draft, last_user_text
from veroic.text.matching import answers_differ

MAX_SAMPLES_PER_REPORT = 16


class Metrics:
    """Where no one exports them. Serve's replicas do."""

    def publish(self, tenant: str, counters: Counters) -> None: ...

    def observe_risk(self, tenant: str, risk: float) -> None: ...

    def observe_latency(self, tenant: str, route: str, seconds: float) -> None: ...


class Bookkeeper:
    def __init__(
        self, settings: GatewaySettings, coordinator: CoordinatorClient, metrics: Metrics
    ) -> None:
        self._settings = settings
        self._coordinator = coordinator
        self._metrics = metrics
        self.trail = Trail(settings, coordinator)
        self._recorder = (
            Recorder(settings.record, max_bytes=settings.max_record_bytes)
            if settings.record
            else None
        )
        self._losses = {"unrecorded": 0, "trimmed": 0}
        self._last_tenant: Tenant | None = None
        self._watcher: asyncio.Task[None] | None = None

    def new_id(self, tenant: Tenant, alias: Routing | None) -> str:
        """Only a request that Veroic decides on is recorded. A pool's own call has no `alias`."""
        directives = self._coordinator.directives
        is_decided = directives.route == "default" or directives.route == alias == "auto"
        is_recorded = bool(self._recorder and alias and is_decided)
        return completion_ids.new_id(directives.secret, tenant.name, is_recorded=is_recorded)

    def count_answer(self, turn: Turn) -> None:
        counters, seconds = turn.tenant.counters, time.perf_counter() - turn.started
        counters["answers", turn.route, turn.reason.value] += 1
        counters["latency", turn.route, latency_bin(seconds)] += 1
        counters["all_large",] += turn.all_large_cost
        if turn.route == "default":
            counters["tokens_saved",] += turn.tokens["default"].total_tokens
        self._metrics.observe_latency(turn.tenant.name, turn.route, seconds)

    def count_decision(self, turn: Turn) -> None:
        if turn.is_counted:
            return
        if turn.signals is not None:
            self._count_draft(turn)
        if self._recorder:
            self._recorder.add(turn.to_recording(self._coordinator.models, self._settings))
            self._watch_losses(turn.tenant)

    def _count_draft(self, turn: Turn) -> None:
        tenant, counters = turn.tenant, turn.tenant.counters
        assert turn.signals is not None and turn.risk is not None
        counters["risk", risk_bin(turn.risk)] += 1
        self._metrics.observe_risk(tenant.name, turn.risk)
        if len(tenant.samples) < MAX_SAMPLES_PER_REPORT:
            tenant.samples.append(signal_values(turn.signals, turn.risk))
        if (turn.shadow or turn).reason is Reason.RISKY:
            failed = [name for name, passed in turn.signals.checks.items() if not passed]
            for cause in failed or ["low_confidence"]:
                counters["causes", cause] += 1
        if len(turn.completions) == 2:
            first, second = (each.drafts[0] for each in turn.completions.values())
            differ = _differ(first, second, last_user_text(turn.chat.body["messages"]))
            if differ is None:
                counters["uncompared",] += 1
            else:
                counters["compared",] += 1
                counters["changed",] += differ

    async def count_feedback(self, tenant: Tenant, completion_id: str, score: float) -> bool:
        """Whether the verdict is in the recording, and not only counted."""
        if not completion_ids.is_owner(
            self._coordinator.directives.secret, tenant.name, completion_id
        ):
            raise ApiError(404, "this key made no completion with that id", param="id")
        verdict = Feedback(id=completion_id, score=score, tenant=tenant.name, time=time.time())
        if not await self._send_score(verdict):
            add_score(tenant.counters, score)
        if not self._recorder or not completion_ids.is_recorded(completion_id):
            return False
        self._watch_losses(tenant)
        return await self._recorder.confirm(verdict)

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._recorder:
            await self._recorder.close()
            await self._count_losses()
        await self.trail.close()

    async def _send_score(self, verdict: Feedback) -> bool:
        """Only the coordinator knows what other replicas were told of the same completion."""
        if self._coordinator.is_connected:
            with suppress(CoordinatorAwayError):
                arguments = verdict.tenant, verdict.id, verdict.score
                await self._coordinator.call(
                    "count_feedback", *arguments, timeout=SYNC_TIMEOUT_SECONDS
                )
                return True
        return False

    def _watch_losses(self, tenant: Tenant) -> None:
        """Rows and files are lost on the recorder's thread, maybe after the last request."""
        self._last_tenant = tenant
        if self._watcher is None:
            self._watcher = asyncio.create_task(repeat(self._count_losses, SYNC_SECONDS))

    async def _count_losses(self) -> None:
        """They are the gateway's, but every count travels as some tenant's."""
        if self._recorder and self._last_tenant:
            now = {"unrecorded": self._recorder.num_dropped, "trimmed": self._recorder.num_trimmed}
            for name, count in now.items():
                if count > self._losses[name]:
                    self._last_tenant.counters[name,] += count - self._losses[name]
            self._losses = now


def _differ(first: Draft, second: Draft, question: str) -> bool | None:
    """None where it cannot be told, as for the same tools with arguments that are not identical."""
    if not first.tool_calls and not second.tool_calls:
        return answers_differ(first.text, second.text, question)
    ours, theirs = (sorted(called_functions(draft)) for draft in (first, second))
    if [name for name, _ in ours] != [name for name, _ in theirs]:
        return True
    return False if ours and ours == theirs else None
