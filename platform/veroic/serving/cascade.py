"""A request's path: the draft, the decision, and then the draft or the enhanced answer."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress

from veroic.engines.config import Role
from veroic.engines.protocol import EngineError
from veroic.serving.config import GatewaySettings, Routing
from veroic.serving.health import failure_kind
from veroic.serving.journal import Journal
from veroic.serving.judge import ESCALATING, Judge
from veroic.serving.link import BudgetLink
from veroic.serving.messages import Entry
from veroic.serving.models import Models, UnusableAnswerError
from veroic.serving.responder import Responder
from veroic.serving.turn import Turn

_FAILURE_REASONS = {
    "stalling": "enhanced_timeout",
    "rate_limited": "enhanced_full",
    "refusing": "enhanced_rejected",
}


class Cascade:
    def __init__(
        self, settings: GatewaySettings, models: Models, link: BudgetLink, journal: Journal
    ) -> None:
        self._settings = settings
        self._models = models
        self._link = link
        self._journal = journal
        self._judge = Judge(settings, models, link)
        self._background: set[asyncio.Task[None]] = set()

    async def answer(self, turn: Turn, alias: Routing, out: Responder) -> None:
        forced = self._link.directives.route
        if forced == "enhanced":
            await self.pass_through(turn, "enhanced", "forced", out)
        elif forced == "auto" and alias != "auto":
            await self.pass_through(turn, alias, "passthrough", out)
        elif forced == "auto" and self._settings.shadow == "enhanced":
            await self.pass_through(turn, "enhanced", "shadow", out)
            if len(self._background) < self._settings.limits.max_open_requests:
                self._in_background(self._draft_in_shadow(turn))
            else:
                turn.draft_error = "failed"
                self._journal.count_decision(turn)
        else:
            await self._draft_and_decide(turn, out)
        self._journal.count_answer(turn)

    async def pass_through(self, turn: Turn, role: Role, reason: str, out: Responder) -> None:
        """One model's answer, outside the budget and the belief."""
        turn.route, turn.reason = "enhanced" if role == "enhanced" else "default", reason
        if role == "enhanced":
            self._models.gate.open()
        await self._models.answer(turn, role, out)

    async def drain(self) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=self._settings.timeouts.drain_seconds)

    async def _draft_and_decide(self, turn: Turn, out: Responder) -> None:
        ban = self._judge.ban(turn)
        is_trial = self._settings.shadow is not None and ban != "forced"
        live_reason = hold_seconds = None
        if turn.chat.is_streamed:
            live_reason = "shadow" if is_trial else ban or self._judge.shortage(turn)
            hold_seconds = 0 if live_reason else self._settings.max_hold_seconds
        try:
            completion, stream = await self._models.draft(turn, hold_seconds)
        except EngineError as error:
            if not error.is_context_overflow and error.status < 500:
                raise
            reason = self._count_no_draft(turn, error)
            turn.reason = "shadow" if is_trial else self._judge.ban(turn) or ""
            try:
                if turn.reason or not await self._fall_back(turn, reason, out):
                    raise
            finally:
                self._journal.count_decision(turn)
            return

        obstacle = self._judge.ban(turn)  # The operator may have forced the route meanwhile.
        if completion is None:
            assert stream
            turn.reason = live_reason or "held_too_long"
            obstacle = ban if is_trial else turn.reason
            completion = await out.relay(turn, stream)
        turn.keep("default", completion)
        reason = await self._judge.decide(turn, completion, obstacle)

        if is_trial:
            turn.reason = "shadow"
            self._conclude_trial(turn, reason)
            await self._models.finish(turn, completion, stream, out)
            return
        if reason not in ESCALATING:
            turn.reason = reason
        else:
            await self._escalate(turn, reason, out)
        if turn.route == "default":
            await self._models.finish(turn, completion, stream, out)
        self._journal.count_decision(turn)

    def _count_no_draft(self, turn: Turn, error: EngineError) -> str:
        """The reason for which the large model would answer."""
        turn.draft_error = "overflow" if error.is_context_overflow else "failed"
        turn.risk = 1.0
        return f"default_{turn.draft_error}"

    async def _fall_back(self, turn: Turn, reason: str, out: Responder) -> bool:
        """Answer from the large model where only the small one cannot. The belief is untouched."""
        if refusal := await self._judge.reserve(turn, Entry.BORROW):
            turn.reason = refusal
            return False
        turn.propensity = 1
        await self._escalate(turn, reason, out)
        if turn.route == "enhanced":
            self._judge.earn(turn, 0.0)
        return turn.route == "enhanced"

    async def _escalate(self, turn: Turn, reason: str, out: Responder) -> None:
        """Leaves the route at default, with the reason, if the client can still have the draft."""
        turn.route, turn.reason = "enhanced", reason
        try:
            await self._spend(turn, out)
        except EngineError as error:
            if out.has_started:
                raise
            turn.route, turn.reason = "default", _failure_reason(error)

    async def _spend(self, turn: Turn, out: Responder | None) -> None:
        """Make the call that a held credit pays for. Unless it did no work, it is charged."""
        is_charged, tenant = True, turn.tenant
        try:
            await self._models.answer(turn, "enhanced", out)
        except EngineError as error:
            turn.propensity = 0
            is_refusal = failure_kind(error) == "refusing"
            is_charged = error.worked or (is_refusal and not tenant.refund_allowance.take())
            raise
        except asyncio.CancelledError:
            tenant.tally["abandoned",] += 1
            raise
        finally:
            if is_charged:
                tenant.tally["escalations",] += 1
            else:
                self._link.enter(tenant, Entry.REFUND)

    async def _draft_in_shadow(self, turn: Turn) -> None:
        try:
            completion, _ = await self._models.draft(turn, None)
        except EngineError as error:
            turn.shadow = {"route": "enhanced", "reason": self._count_no_draft(turn, error)}
            turn.propensity = 1
            self._journal.count_decision(turn)
            return
        assert completion
        turn.keep("default", completion)
        reason = await self._judge.decide(turn, completion, self._judge.ban(turn))
        turn.propensity = 1
        self._conclude_trial(turn, reason)

    def _conclude_trial(self, turn: Turn, reason: str) -> None:
        escalates = reason in ESCALATING
        turn.shadow = {"route": "enhanced" if escalates else "default", "reason": reason}
        turn.tenant.tally["shadow_escalations",] += escalates
        if escalates and self._judge.calls_enhanced:
            self._in_background(self._escalate_in_shadow(turn))
            return
        if escalates:
            self._models.gate.close()
        self._journal.count_decision(turn)

    async def _escalate_in_shadow(self, turn: Turn) -> None:
        with suppress(EngineError):
            await self._spend(turn, None)
        self._journal.count_decision(turn)

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)


def _failure_reason(error: EngineError) -> str:
    if isinstance(error, UnusableAnswerError):
        return str(error.code)
    return _FAILURE_REASONS.get(failure_kind(error), "enhanced_failed")
