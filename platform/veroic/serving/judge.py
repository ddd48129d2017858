"""From a draft to a decision: signals, belief, policy and the reservation."""

import asyncio
import random
from contextlib import suppress

from veroic.control.decider import Decider
from veroic.engines import evidence
from veroic.engines.protocol import EngineError
from veroic.engines.replies import Completion
from veroic.serving.config import GatewaySettings
from veroic.serving.link import BudgetLink
from veroic.serving.messages import Entry
from veroic.serving.models import Models
from veroic.serving.turn import Turn
from veroic.signals.paid import can_score, paid_scores
from veroic.signals.signal_set import SignalSet
from veroic.signals.types import SELF_CONSISTENCY
from veroic.text.chat import Draft

ESCALATING = ("risky", "explore")
"""The reasons for which a decision holds a credit."""
_NO_DEMAND = ("declined", "forced", "live_streaming", "held_too_long")
_POOL_OBSTACLES = ("enhanced_cold", "enhanced_full", "enhanced_down")


class Judge:
    def __init__(self, settings: GatewaySettings, models: Models, link: BudgetLink) -> None:
        self._settings = settings
        self._models = models
        self._link = link
        self._signals = SignalSet(settings.signals)
        self._explore = settings.explore if settings.record and settings.shadow != "enhanced" else 0
        self.calls_enhanced = settings.shadow is None or (
            settings.shadow == "default" and settings.record is not None
        )
        """Whether a credit pays for a call. In other shadow trials it is only counted."""

    def ban(self, turn: Turn) -> str | None:
        """Why this request may not escalate, whatever its draft and the budget."""
        if self._link.directives.route == "default":
            return "forced"
        if not turn.chat.options.escalate:
            return "declined"
        if turn.chat.is_streamed and turn.tenant.settings.live_streaming:
            return "live_streaming"
        return None

    def shortage(self, turn: Turn) -> str | None:
        """Why no request of this tenant could escalate just now, as far as is known here."""
        if not self._link.is_connected:
            return "budget_unavailable"
        return self._pool_obstacle(turn) or (None if turn.tenant.has_credit else "no_credit")

    async def decide(self, turn: Turn, completion: Completion, obstacle: str | None) -> str:
        """The reason for the route. For one of `ESCALATING`, the caller has a place at the gate."""
        tenant, chat, draft = turn.tenant, turn.chat, completion.drafts[0]
        signals = await self._signals.observe(chat.body, draft, chat.options.tests)
        await _bunch_up()
        decider, stream = tenant.decider, tenant.stream(chat.options.stream)
        assessment = decider.assess(stream, signals)
        tenant.paid_allowance.earn(1)
        if (
            decider.wants_paid(assessment, tenant.price)
            and can_score(decider.bundle.paid_signals, draft)
            and not (obstacle or self.shortage(turn))
            and tenant.paid_allowance.take()
        ):
            signals = signals.with_scores(await self._buy(turn, draft, decider))
            assessment = decider.assess(stream, signals)
        decider.commit(stream, assessment)
        turn.bundle, turn.signals, turn.risk = decider.bundle, signals, assessment.risk

        is_candidate = decider.is_candidate(assessment, tenant.price)
        is_candidate |= self._models.screen.blocks(completion)
        if not obstacle and self._is_refused(turn):
            self.earn(turn, 0.0)  # It can take no credit, so it must not raise their price.
            return "enhanced_down" if is_candidate else "accepted"
        chance = self._explore * tenant.budget
        if chance and (obstacle or self.shortage(turn)):
            chance = 0
        self.earn(turn, 0.0 if obstacle in _NO_DEMAND else assessment.worth)
        if obstacle:
            if is_candidate and obstacle in _POOL_OBSTACLES:
                self._turn_away(turn)
            return obstacle if is_candidate or obstacle in _NO_DEMAND else "accepted"
        if is_candidate:
            refusal = await self.reserve(turn, Entry.RESERVE)
            if refusal in _POOL_OBSTACLES:
                self._turn_away(turn)
            turn.propensity = 0 if refusal else 1
            return refusal or "risky"
        turn.propensity = chance
        if chance and random.random() < chance and not await self.reserve(turn, Entry.BORROW):
            return "explore"
        return "accepted"

    def earn(self, turn: Turn, worth: float) -> None:
        turn.tenant.tally["decisions",] += 1
        turn.tenant.refund_allowance.earn()
        self._link.earn(turn.tenant, worth)
        self._models.gate.count_earned(turn.tenant.budget)

    async def reserve(self, turn: Turn, entry: Entry) -> str | None:
        """Take a place at the gate and a credit; or neither, and say why."""
        if obstacle := self._pool_obstacle(turn):
            return obstacle
        if self._is_refused(turn):
            return "enhanced_down"
        granted = False
        self._models.gate.open()
        try:
            granted = await self._link.reserve(turn.tenant, entry)
        finally:
            if not granted:
                self._models.gate.close()
        if granted:
            return None
        return "no_credit" if self._link.is_connected else "budget_unavailable"

    def _pool_obstacle(self, turn: Turn) -> str | None:
        return self._models.gate.obstacle(turn.tenant.name) if self.calls_enhanced else None

    def _is_refused(self, turn: Turn) -> bool:
        return self._models.gate.refuses(turn.tenant.name, turn.kind)

    def _turn_away(self, turn: Turn) -> None:
        self._link.enter(turn.tenant, Entry.TURN_AWAY)
        self._models.gate.count_unmet()

    async def _buy(self, turn: Turn, draft: Draft, decider: Decider) -> dict[str, float]:
        """A paid signal that fails or is late is missing."""
        engines, request, bundle = self._models.engines, turn.chat.body, decider.bundle

        async def buy(name: str) -> None:
            with suppress(EngineError, TimeoutError):
                async with asyncio.timeout(self._settings.timeouts.paid_seconds):
                    if name == SELF_CONSISTENCY:
                        turn.samples, usage = await evidence.draw_samples(
                            engines["default"], request, bundle.num_samples, turn.headers
                        )
                    else:
                        turn.verifier, usage = await evidence.verify(
                            engines["verifier"], request, draft, turn.headers
                        )
                turn.count_tokens(name, usage)

        await asyncio.gather(*map(buy, bundle.paid_signals))
        return paid_scores(draft, samples=turn.samples, verifier=turn.verifier)


async def _bunch_up() -> None:
    """Let the other ready requests reach this point too.

    They then run the next step back to back, while its code is in the processor's caches.
    """
    await asyncio.sleep(0)
