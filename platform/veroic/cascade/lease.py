"""All that a paid call holds: its money and, at the large model, a slot and perhaps a credit."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from veroic.cascade.admission import Admission
from veroic.cascade.meter import Meter
from veroic.cascade.turn import Turn
from veroic.control.reasons import Reason
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.health import failure_kind
from veroic.coordinator.sync_protocol import Entry
from veroic.engines.faults import LIMIT_REACHED
from veroic.engines.protocol import EngineError
from veroic.engines.replies import Completion


class Lease:
    """Making one takes the slot. It is settled once: when its call ends, or by `close`."""

    def __init__(self, turn: Turn, admission: Admission, coordinator: CoordinatorClient) -> None:
        self._tenant, self._find_kind, self._draft = turn.tenant, turn.kind, turn.draft_tokens
        self._bound = turn.answer_bound
        self._is_doubtful = turn.refusal is not None
        self._admission = admission
        self._coordinator = coordinator
        self._reserved: float | None = None
        """With a credit, the estimate that `spend` has paid."""
        self._is_unused = True
        admission.num_slots_taken += 1

    async def reserve(self, cost: float, max_price: float) -> Reason | None:
        """Take a credit and the money, or say why not."""
        refusal = await self._coordinator.reserve(self._tenant, Entry.RESERVE, cost, max_price)
        self._reserved = None if refusal else cost
        return refusal

    def pay_for(self, call: "asyncio.Task[Completion]", meter: Meter) -> None:
        """The slot is free as soon as the model ends, however slow its client is."""
        self._is_unused, self._started, self._meter = False, time.perf_counter(), meter
        self._kind = self._find_kind()
        self._admission.count_start(self._tenant.name, self._kind)
        if self._reserved is not None:
            self._admission.demand.count_spent(self._tenant.name, self._reserved)
            if self._draft:
                self._tenant.estimator.survey.count_call(self._draft)
        call.add_done_callback(self._settle)

    def close(self) -> None:
        """If no call was made. A credit and its money stay spent, as a shadow trial needs."""
        if self._is_unused:
            self._is_unused = False
            self._settle(None)

    def _settle(self, call: "asyncio.Task[Completion] | None") -> None:
        self._admission.num_slots_taken -= 1
        if call is None:
            return
        tenant, meter, reserved = self._tenant, self._meter, self._reserved
        error = None if call.cancelled() else call.exception()
        is_denied = isinstance(error, EngineError) and error.code == LIMIT_REACHED
        if not (call.cancelled() or is_denied) and isinstance(error, EngineError | None):
            seconds = time.perf_counter() - self._started
            self._admission.count_result(tenant.name, self._kind, seconds, error)
        cost = meter.cost if meter.is_exact else max(meter.cost, reserved or 0.0)
        tenant.counters["money", "enhanced"] += cost
        if reserved is None:
            return
        tenant.counters["money_chosen",] += cost
        if isinstance(error, EngineError) and self._earns_refund(error):
            self._coordinator.enter(tenant, Entry.REFUND, reserved)
            return
        tenant.counters["escalations",] += 1
        tenant.counters["abandoned",] += call.cancelled()
        has_ended = not (call.cancelled() or error)
        if has_ended and self._draft and not meter.is_cut:
            tenant.estimator.learn(self._draft, meter.tokens, self._bound)
        cost = cost if has_ended else max(cost, reserved)
        tenant.counters["all_large_decided",] += cost - reserved
        self._coordinator.enter(tenant, Entry.SETTLE, reserved, cost)

    def _earns_refund(self, error: EngineError) -> bool:
        """The model surely did no work, and its refusals are within their allowance.

        A request that both models refuse is the client's mistake, which the breaker alone bounds.
        """
        is_free = self._is_doubtful or failure_kind(error) != "refusing"
        return not error.worked and (is_free or self._tenant.refund_allowance.take())


@asynccontextmanager
async def purchase(turn: Turn, coordinator: CoordinatorClient, cost: float) -> AsyncIterator[bool]:
    """The lease of paid signals, which is money alone. It says whether they may be bought."""
    tenant, num_earlier = turn.tenant, len(turn.signal_meters)
    if await coordinator.reserve(tenant, Entry.BUY, cost):
        yield False
        return
    try:
        yield True
    finally:
        meters = turn.signal_meters[num_earlier:]
        paid = sum(meter.cost for meter in meters)
        tenant.counters["money", "signals"] += paid
        tenant.counters["money_chosen",] += paid
        if not all(meter.is_exact for meter in meters):
            paid = max(paid, cost)
        coordinator.enter(tenant, Entry.CHARGE, paid - cost)
