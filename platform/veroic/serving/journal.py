"""What is kept of a finished request: tallies, metrics and, if asked for, a recording."""

import time

from veroic.data.recorder import Recorder
from veroic.data.recording import Feedback
from veroic.engines.evidence import answer_text
from veroic.serving import completion_ids
from veroic.serving.config import GatewaySettings, Routing
from veroic.serving.link import BudgetLink
from veroic.serving.metrics import RequestMetrics
from veroic.serving.tally import latency_bin, risk_bin, signal_values
from veroic.serving.tenant import Tenant
from veroic.serving.turn import Turn
from veroic.text.matching import agreement

MAX_SAMPLES_PER_REPORT = 16


class Journal:
    def __init__(
        self, settings: GatewaySettings, link: BudgetLink, metrics: RequestMetrics
    ) -> None:
        self._settings = settings
        self._link = link
        self._metrics = metrics
        self._recorder = (
            Recorder(settings.record, max_bytes=settings.max_record_bytes)
            if settings.record
            else None
        )
        self._num_dropped = 0

    def new_id(self, tenant: Tenant, alias: Routing | None) -> str:
        """Only a request that Veroic decides on is recorded. A pool's own call has no `alias`."""
        directives = self._link.directives
        is_decided = directives.route == "default" or directives.route == alias == "auto"
        is_recorded = bool(self._recorder and alias and is_decided)
        return completion_ids.new_id(directives.secret, tenant.name, is_recorded=is_recorded)

    def count_answer(self, turn: Turn) -> None:
        tally, seconds = turn.tenant.tally, time.perf_counter() - turn.started
        tally["answers", turn.route, turn.reason] += 1
        tally["latency", turn.route, latency_bin(seconds)] += 1
        if turn.route == "default":
            tally["tokens_saved",] += turn.tokens["default"].total_tokens
        self._metrics.observe_latency(turn.tenant.name, turn.route, seconds)

    def count_decision(self, turn: Turn) -> None:
        if turn.signals is not None:
            self._count_draft(turn)
        if self._recorder:
            self._recorder.add(turn.to_recording(self._link.models, self._settings))
            if (num_dropped := self._recorder.num_dropped) > self._num_dropped:
                turn.tenant.tally["unrecorded",] += num_dropped - self._num_dropped
                self._num_dropped = num_dropped

    def _count_draft(self, turn: Turn) -> None:
        tenant, tally = turn.tenant, turn.tenant.tally
        assert turn.signals is not None and turn.risk is not None
        tally["risk", risk_bin(turn.risk)] += 1
        self._metrics.observe_risk(tenant.name, turn.risk)
        if len(tenant.samples) < MAX_SAMPLES_PER_REPORT:
            tenant.samples.append(signal_values(turn.signals, turn.risk))
        if (turn.shadow["reason"] if turn.shadow else turn.reason) == "risky":
            failed = [name for name, passed in turn.signals.checks.items() if not passed]
            for cause in failed or ["low_confidence"]:
                tally["causes", cause] += 1
        if len(turn.completions) == 2:
            texts = (answer_text(each.drafts[0]) for each in turn.completions.values())
            tally["compared",] += 1
            tally["changed",] += agreement(*texts) < 0.5

    def count_feedback(self, tenant: Tenant, completion_id: str, score: float) -> bool:
        """Whether the verdict is recorded, and not only counted."""
        tenant.tally["feedback",] += 1
        tenant.tally["feedback_score",] += score
        if self._recorder:
            self._recorder.add(
                Feedback(id=completion_id, score=score, tenant=tenant.name, time=time.time())
            )
        return self._recorder is not None

    async def close(self) -> None:
        if self._recorder:
            await self._recorder.close()
