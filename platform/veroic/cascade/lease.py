"""All that a large-model call holds: a slot in the pool and, for an escalation, a credit."""

import asyncio
import time

from veroic.cascade.admission import Admission
from veroic.cascade.turn import Turn
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.health import failure_kind
from veroic.coordinator.sync_protocol import Entry
from veroic.engines.protocol import EngineError
from veroic.engines.replies import Completion


class Lease:
    """Making one takes the slot. It is settled once: when its call ends, or by `close`."""

    def __init__(self, turn: Turn, admission: Admission, coordinator: CoordinatorClient) -> None:
        self._tenant, self._kind = turn.tenant, turn.kind()
        self._admission = admission
        self._coordinator = coordinator
        self._has_credit = False
        self._is_unused = True
        admission.num_slots_taken += 1

    async def reserve(self) -> bool:
        self._has_credit = await self._coordinator.reserve(self._tenant)
        return self._has_credit

    def pay_for(self, call: "asyncio.Task[Completion]") -> None:
        """The slot is free as soon as the model ends, however slow its client is."""
        self._is_unused, self._started = False, time.perf_counter()
        self._admission.count_start(self._tenant.name, self._kind)
        call.add_done_callback(self._settle)

    def close(self) -> None:
        """If no call was made. A credit stays spent, as a shadow trial needs."""
        if self._is_unused:
            self._is_unused = False
            self._settle(None)

    def _settle(self, call: "asyncio.Task[Completion] | None") -> None:
        self._admission.num_slots_taken -= 1
        if call is None:
            return
        tenant, error = self._tenant, None if call.cancelled() else call.exception()
        if not call.cancelled() and isinstance(error, EngineError | None):
            seconds = time.perf_counter() - self._started
            self._admission.count_result(tenant.name, self._kind, seconds, error)
        if not self._has_credit:
            return
        if isinstance(error, EngineError) and self._earns_refund(error):
            self._coordinator.enter(tenant, Entry.REFUND)
        else:
            tenant.counters["escalations",] += 1
            tenant.counters["abandoned",] += call.cancelled()

    def _earns_refund(self, error: EngineError) -> bool:
        """The model surely did no work, and its refusals are within their allowance."""
        return not error.worked and (
            failure_kind(error) != "refusing" or self._tenant.refund_allowance.take()
        )
