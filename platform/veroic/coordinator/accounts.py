"""Every tenant's ledger and totals, kept so that no crash can create a credit or money.

The rule: the balance on disk is never above the true one when a reservation is granted. A tenant
that is spending has zero on disk, so a run of reservations costs one write. Once it pauses, its
true balance is written back. A successor starts from the disk, and so can only start too low.
"""

import asyncio
import logging
import math
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from veroic import storage
from veroic.control.decider import Decider
from veroic.control.ledger import Ledger, resolve_caps
from veroic.control.limit import period_bounds
from veroic.control.tariff import LARGE, Tariff
from veroic.coordinator.counters import Counters, Key, new_counters
from veroic.coordinator.history import Step
from veroic.coordinator.month import Month
from veroic.coordinator.spending import GATEWAY, Spending
from veroic.coordinator.state import DamagedStateError, Stored, read_state, write_state
from veroic.coordinator.sync_protocol import Entry
from veroic.errors import VeroicError
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 1.0
REMOTE_WRITE_SECONDS = 1.0
"""Between two writes to one name, which is all that GCS allows."""
_SUPERSEDED = "another Budget actor has taken over the state folder, so this one saves nothing"


class _StoredAccount(Struct):
    bundle: str
    ledger: Json
    totals: list[tuple[Key, float]]
    steps: tuple[Step, ...] = ()
    month: Month = Month()


class _StoredLedger(Stored):
    writer: str
    accounts: dict[str, _StoredAccount]


@dataclass
class Account:
    ledger: Ledger
    bundle: str
    totals: Counters = field(default_factory=new_counters)
    steps: list[Step] = field(default_factory=list)
    month: Month = field(default_factory=Month)
    stored_credits: float = 0
    stored_money: float = 0
    """The most that the disk can be holding."""
    spent_at: float = -PAUSE_SECONDS

    def enter(
        self, entry: int, worths: Sequence[float] = (), amounts: Sequence[float] = ()
    ) -> bool | None:
        """Apply one line. A grant may be given only after `Accounts.secure`."""
        ledger = self.ledger
        match entry:
            case Entry.EARN:
                count = len(worths)
                ledger.earn(count, worths, amounts[:count], *amounts[count:])
            case Entry.TURN_AWAY:
                ledger.turn_away()
            case Entry.REFUND:
                ledger.refund(*amounts)
            case Entry.SETTLE:
                ledger.settle(*amounts)
            case Entry.CHARGE:
                ledger.charge(*amounts)
            case Entry.BUY if amounts[0] > ledger.money:
                return False
            case Entry.RESERVE if not ledger.reserve(*amounts):
                return False
            case _:
                if entry == Entry.BUY:
                    ledger.charge(*amounts)
                self.spent_at = time.monotonic()
                return True
        return None

    @property
    def is_secure(self) -> bool:
        return self.ledger.credits >= self.stored_credits and self.ledger.money >= self.stored_money

    def forfeit(self) -> None:
        self.ledger = Ledger.from_state(self.ledger.to_state(is_emptied=True))


class Accounts:
    def __init__(self, state_uri: str) -> None:
        self._uri = storage.join(state_uri, "ledger.json")
        self._writer = uuid.uuid4().hex
        self._lock = asyncio.Lock()
        self._written: _StoredLedger | None = None
        self._written_at = -math.inf
        self._knows_all = True
        self.spending = Spending(state_uri)
        self.is_superseded = False
        """A successor has taken the file over, as happens during a rolling update."""
        self.fault: str | None = None
        self.by_tenant: dict[str, Account] = {}
        try:
            self._take_over()
        except DamagedStateError:
            logger.warning("%s is damaged, so every ledger starts with no credit.", self._uri)
            copy = storage.join(state_uri, "ledger.json.damaged")
            storage.write_bytes(copy, storage.read_bytes(self._uri), private=True)
            self.by_tenant, self._knows_all = {}, False

    def _take_over(self) -> None:
        """Read the file and claim it at once, so that an earlier actor stops drawing on it."""
        stored = read_state(self._uri, _StoredLedger)
        if stored is None:
            return
        for name, account in stored.accounts.items():
            try:
                ledger = Ledger.from_state(account.ledger)
            except VeroicError as error:
                raise DamagedStateError(str(error)) from None
            self.by_tenant[name] = Account(
                ledger,
                account.bundle,
                steps=list(account.steps),
                month=account.month,
                stored_credits=ledger.credits,
                stored_money=ledger.money,
            )
            self.by_tenant[name].totals.update(account.totals)
        try:
            self._write(_StoredLedger(writer=self._writer, accounts=stored.accounts))
        except OSError:  # Unclaimed, the saved credits are still the earlier actor's to spend.
            for each in self.by_tenant.values():
                each.forfeit()

    def configure(
        self,
        tenant: str,
        *,
        budget: float,
        burst: float,
        decider: Decider,
        spend: float | None = None,
        tariff: Tariff = LARGE,
    ) -> None:
        """Open the tenant's account, or bring it up to date. Only a new one gets credit."""
        if (account := self.by_tenant.get(tenant)) is None:
            # A successor gives the tenant its first credits.
            credits = burst if self._knows_all and not self.is_superseded else 0
            ledger = decider.new_ledger(
                budget=budget, burst=burst, credits=credits, spend=spend, tariff=tariff
            )
            account = self.by_tenant[tenant] = Account(ledger, decider.bundle.id)
            if not self.is_superseded:
                # While the file does not name the tenant, a successor would take it to be new.
                account.stored_credits, account.stored_money = burst, math.inf
            return
        ledger, money = account.ledger, account.ledger.money
        if (ledger.burst, account.bundle) != (burst, decider.bundle.id):
            ledger.set_pricing(decider.pricing, burst)
            account.bundle = decider.bundle.id
        if (ledger.budget, ledger.spend) != resolve_caps(budget, spend):
            ledger.set_budget(budget, spend)
        ledger.set_tariff(tariff)
        if ledger.money != money:  # The disk's is in another currency.
            account.stored_money = math.inf

    def limit_use(self, tenant: str | None, now: float) -> Json | None:
        """Of a tenant's own limit or, for None, the gateway's."""
        if (limit := self.spending.limit(tenant or GATEWAY, now)) is None:
            return None
        starts, ends = period_bounds(limit.period, now)
        return {
            "amount": limit.amount,
            "period": limit.period,
            "used": limit.spent,
            "reserved": limit.reserved,
            "starts": starts,
            "ends": ends,
            "is_reached": self.spending.is_reached(tenant or GATEWAY, limit),
        }

    async def secure(self, granted: Sequence[Account]) -> bool:
        """Make the disk safe for the grants to these. False means: they must be withdrawn."""
        while not all(account.is_secure for account in granted):
            if not await self.save(needed_by=granted):
                return False
        return True

    async def save(self, *, is_stopping: bool = False, needed_by: Sequence[Account] = ()) -> bool:
        """Whether the file now holds this actor's ledgers."""
        async with self._lock:
            if self.is_superseded:
                return False
            if needed_by and all(account.is_secure for account in needed_by):
                return True  # By the save that this one waited for.
            if not storage.is_local(self._uri):
                await asyncio.sleep(self._written_at + REMOTE_WRITE_SECONDS - time.monotonic())
            paused_before = time.monotonic() - (0 if is_stopping else PAUSE_SECONDS)
            stored = _StoredLedger(writer=self._writer, accounts={})
            balances = {}
            for name, account in self.by_tenant.items():
                is_emptied = account.spent_at > paused_before
                credits, money = account.ledger.credits, account.ledger.money
                if is_emptied:
                    credits, money = 0.0, min(money, 0.0)
                balances[name] = credits, money
                account.stored_credits = max(account.stored_credits, credits)
                account.stored_money = max(account.stored_money, money)
                ledger = account.ledger.to_state(is_emptied=is_emptied)
                totals, steps = list(account.totals.items()), tuple(account.steps)
                stored.accounts[name] = _StoredAccount(
                    account.bundle, ledger, totals, steps, account.month
                )
            try:
                self.is_superseded = not await asyncio.to_thread(self._write, stored)
            except (OSError, VeroicError) as error:
                self.fault = f"the ledger cannot be saved: {error}"
                return False
            if self.is_superseded:
                self._give_up_credits()
                return False
            self.fault = None
            for name, balance in balances.items():
                self.by_tenant[name].stored_credits, self.by_tenant[name].stored_money = balance
            return True

    def _give_up_credits(self) -> None:
        """The successor has the saved ones."""
        self.fault = _SUPERSEDED
        for account in self.by_tenant.values():
            account.forfeit()
            account.stored_credits, account.stored_money = 0, -math.inf

    def _write(self, stored: _StoredLedger) -> bool:
        if stored == self._written:
            return True
        current = self._written and read_state(self._uri, _StoredLedger)
        if current and current.writer != self._writer:
            return False
        try:
            write_state(self._uri, stored)
        finally:
            self._written_at = time.monotonic()
        self._written = stored
        return True
