"""A request's path: the draft, the decision, and then the draft or the enhanced answer."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress

from veroic.engines.config import Role
from veroic.engines.protocol import EngineError
from veroic.serving.config import GatewaySettings, Routing
from veroic.serving.generation import TIMED_OUT
from veroic.serving.journal import Journal
from veroic.serving.judge import ESCALATING, Judge
from veroic.serving.link import BudgetLink
from veroic.serving.messages import Entry
from veroic.serving.models import Models
from veroic.serving.responder import Responder
from veroic.serving.turn import Turn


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
            if is_trial or self._judge.ban(turn) or not await self._fall_back(turn, error, out):
                raise
            return

        obstacle = self._judge.ban(turn)  # The operator may have forced the route meanwhile.
        if completion is None:
            assert stream
            turn.reason = live_reason or "held_too_long"
            obstacle = ban if is_trial else turn.reason
            completion = await out.relay(turn, stream)
        turn.keep("default", completion)
        reason = await self._judge.decide(turn, completion.drafts[0], obstacle)

        if is_trial:
            turn.reason = "shadow"
            self._conclude_trial(turn, reason)
            await out.finish(turn, completion, stream)
            return
        if reason not in ESCALATING:
            turn.reason = reason
        else:
            await self._escalate(turn, reason, out)
        if turn.route == "default":
            await out.finish(turn, completion, stream)
        self._journal.count_decision(turn)

    async def _fall_back(self, turn: Turn, error: EngineError, out: Responder) -> bool:
        """Answer from the large model where only the small one cannot. The belief is untouched."""
        if not error.is_context_overflow and error.status < 500:
            return False
        if await self._judge.reserve(turn, Entry.BORROW):
            return False
        turn.risk = 1.0
        reason = "default_overflow" if error.is_context_overflow else "default_failed"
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
        is_charged = True
        try:
            await self._models.answer(turn, "enhanced", out)
        except EngineError as error:
            turn.propensity = 0
            is_charged = error.worked
            raise
        finally:
            if is_charged:
                turn.tenant.tally["escalations",] += 1
            else:
                self._link.enter(turn.tenant, Entry.REFUND)

    async def _draft_in_shadow(self, turn: Turn) -> None:
        with suppress(EngineError):
            completion, _ = await self._models.draft(turn, None)
            assert completion
            turn.keep("default", completion)
            reason = await self._judge.decide(turn, completion.drafts[0], self._judge.ban(turn))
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
    if error.code == TIMED_OUT:
        return "enhanced_timeout"
    if error.status == 429:
        return "enhanced_full"
    return "enhanced_rejected" if error.status < 500 else "enhanced_failed"
