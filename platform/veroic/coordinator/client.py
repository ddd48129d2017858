"""A Controller replica's side of the coordinator.

Ledger lines queue up in order and travel in one call at a time: soon for a reservation, else a
few times a second. Lines that may or may not have arrived are dropped, never sent twice, so a
fault can only lose credit. So are the requests of an outage: counted late, they would refill a
bucket that was just spent.
"""

import asyncio
import logging
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from veroic.background import repeat
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.reasons import Reason
from veroic.control.tariff import LARGE, Tariff
from veroic.coordinator.counters import Counters, add, new_counters
from veroic.coordinator.health import ModelWatch
from veroic.coordinator.sync_protocol import (
    SYNC_SECONDS,
    Bid,
    Denial,
    Directives,
    Entry,
    Line,
    Reply,
    Report,
    new_hold_key,
)
from veroic.coordinator.tenant import Tenant
from veroic.coordinator.trail import Batch
from veroic.engines.adapter import AdaptedEngine
from veroic.engines.config import Role
from veroic.errors import VeroicError
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

SYNC_TIMEOUT_SECONDS = 5.0
MAX_UNREPORTED_CREDITS = 2.0
"""Earning this much sends a report early, so that the price keeps up with fast traffic."""
REST_SECONDS_A_REQUEST, MAX_REST_SECONDS = 0.005, 0.08
"""A report costs the processor as much as two or three requests. The next waits this long for each
other open request, times the share of a core that the replica uses. So the reservations of a busy
replica travel together, and one that mostly waits for its models sends each at once."""

Call = Callable[..., Awaitable[Any]]
"""Calls a method of the coordinator by name."""


_Waiter = tuple[Tenant, Entry, float, asyncio.Future[Reason | None]]


class CoordinatorAwayError(Exception):
    """The call did not come back. It may have taken effect."""


class CoordinatorClient:
    def __init__(
        self,
        call: Call,
        *,
        max_streams: int,
        on_counters: Callable[[str, Counters], None],
        tariff: Tariff = LARGE,
    ) -> None:
        self.call = call
        self.tenants: dict[str, Tenant] = {}
        self.models: dict[Role, str] = {}
        self.adapters: dict[Role, AdaptedEngine] = {}
        self.watches: dict[Role, ModelWatch] = {}
        self.count_leases: Callable[[], int] = lambda: 0
        self.pool_replicas: dict[Role, int] = {}
        self.num_controllers = 1
        self.is_connected = False
        self.directives: Directives
        self._max_streams = max_streams
        self._tariff = tariff
        self._on_counters = on_counters
        self._replica = uuid.uuid4().hex
        self._version: str | None = None
        self._deciders: dict[str, Decider] = {}
        self._entries: list[Line] = []
        self._waiters: list[_Waiter] = []
        self._payments: defaultdict[tuple[str | None, str], float] = defaultdict(float)
        self._unreported_credits = 0.0
        self._unsent: dict[str, Counters] = defaultdict(new_counters)
        self._counted_at = 0.0
        self._due = asyncio.Event()
        self._syncing = asyncio.Lock()

    async def start(self) -> None:
        """Returns once the keys and bundles are known, since nothing can be served before."""
        while self._version is None:
            await self._sync()
            if self._version is None:
                await asyncio.sleep(SYNC_SECONDS)
        self._task = asyncio.create_task(repeat(self._sync_when_due, 0))

    async def close(self) -> None:
        async with self._syncing:
            self._task.cancel()
        await self._sync()
        with suppress(CoordinatorAwayError):
            await self.call("checkpoint", timeout=SYNC_TIMEOUT_SECONDS)

    def earn(self, tenant: Tenant, worth: float, cost: float = 0.0, bill: float = 0.0) -> None:
        if not self.is_connected:
            return
        entries = self._entries
        if entries and entries[-1][0] is tenant.name and entries[-1][1] == Entry.EARN:
            entries[-1][2].append(worth)
            amounts = entries[-1][3]
            amounts[-1:] = cost, amounts[-1] + bill
        else:
            entries.append((tenant.name, Entry.EARN.value, [worth], [cost, bill]))
        _foresee(tenant, Entry.EARN, 1, [bill])
        self._unreported_credits += tenant.budget
        if self._unreported_credits >= MAX_UNREPORTED_CREDITS:
            self._due.set()

    def enter(self, tenant: Tenant, entry: Entry, *amounts: float) -> None:
        self._entries.append((tenant.name, entry.value, [], list(amounts)))
        _foresee(tenant, entry, 0, amounts)
        # A call within its estimate can wait for the next report.
        if entry is not Entry.SETTLE or amounts[1] > amounts[0] * (1 + 1e-6):
            self._due.set()

    async def reserve(
        self, tenant: Tenant, entry: Entry, cost: float, max_price: float = math.inf
    ) -> Reason | None:
        """Ask for a grant, or say why there is none. It goes back if the caller is cancelled.

        Where worths tie, every request is a candidate, and a report for each would double the
        gateway's work. So one with a `max_price`, whose draft will do, goes by the balance here.
        """
        if not self.is_connected:
            return Reason.BUDGET_UNAVAILABLE
        if max_price < math.inf and (shortage := tenant.shortage(cost, max_price)):
            return shortage
        answer: asyncio.Future[Reason | None] = asyncio.get_running_loop().create_future()
        self._waiters.append((tenant, entry, cost, answer))
        self._entries.append((tenant.name, entry.value, [max_price], [cost]))
        self._due.set()
        bids = tenant.bids if entry is Entry.RESERVE else []
        bids.append((max_price, cost))
        try:
            return await answer
        except asyncio.CancelledError:
            if not answer.cancelled() and answer.result() is None:
                self.enter(tenant, *entry.undo(cost))
            raise
        finally:
            bids.remove((max_price, cost))

    async def hold(self, tenant: str, bid: Bid) -> tuple[str, float | Denial]:
        """Set a call's worst case aside under `limit`. Its key must then be given to `pay`."""
        key = new_hold_key(self._replica)
        if not self.is_connected:
            return key, Denial("unavailable")

        def release(ended: "asyncio.Future[Any]") -> None:
            if not ended.cancelled():
                ended.exception()  # Or asyncio would log it.
            self.pay(key, tenant, 0.0)

        asking = asyncio.ensure_future(
            self.call("hold", key, tenant, bid, timeout=SYNC_TIMEOUT_SECONDS)
        )
        try:
            return key, await asyncio.shield(asking)
        except CoordinatorAwayError:
            release(asking)
            return key, Denial("unavailable")
        except asyncio.CancelledError:
            asking.add_done_callback(release)
            raise

    def pay(self, key: str | None, tenant: str, cost: float) -> None:
        if key or cost:
            self._payments[key, tenant] += cost
        if key:
            self._due.set()

    async def status(self, tenant: str | None, history_of: str | None = None) -> Json:
        await self.flush()
        status: Json = await self.call("status", tenant, history_of)
        return status

    async def flush(self) -> None:
        """Report now. A caller that is cancelled must not take others' reservations with it."""
        if self.is_connected:
            await asyncio.shield(self._sync())

    async def _sync_when_due(self) -> None:
        began, had_worked = time.perf_counter(), time.thread_time()
        counters_due = self._counted_at + SYNC_SECONDS
        timer = asyncio.get_running_loop().call_later(
            counters_due - time.monotonic(), self._due.set
        )
        await self._due.wait()
        timer.cancel()
        self._due.clear()
        await self._sync(with_counters=time.monotonic() > counters_due - SYNC_SECONDS / 10)
        load = (time.thread_time() - had_worked) / (time.perf_counter() - began)
        rest = min(REST_SECONDS_A_REQUEST * (self._count_open() - 1), MAX_REST_SECONDS)
        await asyncio.sleep(rest * load)

    def _count_open(self) -> int:
        return sum(tenant.num_open for tenant in self.tenants.values())

    async def _sync(self, *, with_counters: bool = True) -> None:
        async with self._syncing:
            report = Report(self._replica, self._version, self._entries)
            waiters, self._waiters, self._entries = self._waiters, [], []
            self._unreported_credits = 0
            if self.is_connected:
                report.payments, self._payments = self._payments, defaultdict(float)
            if with_counters:
                self._take_counters(report)
            try:
                reply: Reply = await self.call("sync", report, timeout=SYNC_TIMEOUT_SECONDS)
                self._settle(waiters, reply.refusals)
                if reply.directives:
                    await self._follow(reply.directives)
                self._update(reply)
            except (CoordinatorAwayError, VeroicError):
                if self.is_connected:
                    logger.warning("The Budget actor is away: nothing escalates until it is back.")
                self.is_connected = False
                # A hold is settled once, however often its payment is sent.
                self._payments |= {key: cost for key, cost in report.payments.items() if key[0]}
                waiters, self._waiters, self._entries = waiters + self._waiters, [], []
            finally:
                for *_, answer in waiters:
                    if not answer.done():
                        answer.set_result(Reason.BUDGET_UNAVAILABLE)

    def _take_counters(self, report: Report) -> None:
        self._counted_at = time.monotonic()
        report.models = self.models
        report.open = self._count_open(), self.count_leases()
        report.adaptations = {role: each.adaptations for role, each in self.adapters.items()}
        report.failures = {role: watch.look() for role, watch in self.watches.items()}
        for name, tenant in self.tenants.items():
            if tenant.counters:
                self._on_counters(name, tenant.counters)
                add(self._unsent[name], tenant.counters)
                tenant.counters.clear()
                report.samples[name], tenant.samples = tenant.samples, []
            if tenant.trail and self.is_connected:
                report.trail.append(Batch.of(name, list(tenant.trail)))
                tenant.trail.clear()
        if self.is_connected:  # Metrics go on through an outage, and the totals catch up after it.
            report.counters, self._unsent = dict(self._unsent), defaultdict(new_counters)

    def _settle(self, waiters: list[_Waiter], refusals: list[Reason | None]) -> None:
        for (tenant, entry, cost, answer), refusal in zip(waiters, refusals, strict=True):
            if not answer.cancelled():
                answer.set_result(refusal)
            elif refusal is None:
                self.enter(tenant, *entry.undo(cost))

    def _update(self, reply: Reply) -> None:
        for name, balance in reply.balances.items():
            if tenant := self.tenants.get(name):
                tenant.credits, tenant.money, tenant.price, tenant.money_price = balance[:4]
                tenant.spend, tenant.pace = balance.spend, balance.pace
        for name, entry, worths, amounts in self._entries:
            if name in reply.balances and (tenant := self.tenants.get(name)):
                _foresee(tenant, entry, len(worths), amounts)
        self.pool_replicas = reply.pool_replicas
        self.num_controllers = max(reply.num_controllers, 1)
        self.is_connected = True

    async def _follow(self, directives: Directives) -> None:
        """Load any new bundle first, then switch everything between two requests."""
        deciders = {}
        for bundle_id in set(directives.bundles.values()):
            if (decider := self._deciders.get(bundle_id)) is None:
                files = await self.call("bundle_files", bundle_id)
                decider = Decider(await asyncio.to_thread(Bundle.from_files, files))
            deciders[bundle_id] = decider
        for name, settings in directives.keyring.tenants.items():
            if name not in self.tenants:
                self.tenants[name] = Tenant(
                    name, max_streams=self._max_streams, tariff=self._tariff
                )
            decider = deciders[directives.bundles[name]]
            self.tenants[name].configure(settings, directives.budgets[name], decider)
        self._deciders, self.directives, self._version = deciders, directives, directives.version


def _foresee(tenant: Tenant, entry: int, num_requests: int, amounts: Sequence[float]) -> None:
    """Add to the tenant's balance the most that a line will bring, once it is reported."""
    match entry:
        case Entry.EARN:
            tenant.credits += tenant.budget * num_requests
            tenant.money += tenant.spend * amounts[-1]
        case Entry.REFUND:
            tenant.credits += 1
            tenant.money += sum(amounts)
        case Entry.SETTLE:
            tenant.money += max(amounts[0] - amounts[1], 0.0)
        case Entry.CHARGE:
            tenant.money += max(-amounts[0], 0.0)
