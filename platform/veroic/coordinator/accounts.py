"""Every tenant's ledger and totals, kept so that no crash can create a credit.

The rule: the balance on disk is never above the true one when a reservation is granted. A tenant
that is spending has zero on disk, so a run of reservations costs one write. Once it pauses, its
true balance is written back. A successor starts from the disk, and so can only start too low.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from veroic import storage
from veroic.control.decider import Decider
from veroic.control.ledger import Ledger
from veroic.coordinator.counters import Counters, Key, new_counters
from veroic.coordinator.history import Step
from veroic.coordinator.state import DamagedStateError, Stored, read_state, write_state
from veroic.coordinator.sync_protocol import Entry
from veroic.errors import VeroicError
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 1.0
_SUPERSEDED = "another Budget actor has taken over the state folder, so this one saves nothing"


class _StoredAccount(Struct):
    bundle: str
    ledger: Json
    totals: list[tuple[Key, float]]
    steps: tuple[Step, ...] = ()


class _StoredLedger(Stored):
    writer: str
    accounts: dict[str, _StoredAccount]


@dataclass
class Account:
    ledger: Ledger
    bundle: str
    totals: Counters = field(default_factory=new_counters)
    steps: list[Step] = field(default_factory=list)
    stored_credits: float = 0
    """The most that the disk can be holding."""
    spent_at: float = -PAUSE_SECONDS

    def enter(self, entry: int, worths: list[float]) -> bool | None:
        """Apply one line. A reservation's answer may be given only after `Accounts.secure`."""
        if entry == Entry.EARN:
            self.ledger.earn(len(worths), worths)
        elif entry == Entry.TURN_AWAY:
            self.ledger.turn_away()
        elif entry == Entry.REFUND:
            self.ledger.refund()
        else:
            granted = self.ledger.reserve()
            if granted:
                self.spent_at = time.monotonic()
            return granted
        return None

    def forfeit_credits(self) -> None:
        self.ledger = Ledger.from_state(self.ledger.to_state() | {"credits": 0})


class Accounts:
    def __init__(self, state_uri: str) -> None:
        self._uri = storage.join(state_uri, "ledger.json")
        self._writer = uuid.uuid4().hex
        self._lock = asyncio.Lock()
        self._written: _StoredLedger | None = None
        self._knows_all = True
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
                ledger, account.bundle, steps=list(account.steps), stored_credits=ledger.credits
            )
            self.by_tenant[name].totals.update(account.totals)
        try:
            self._write(_StoredLedger(writer=self._writer, accounts=stored.accounts))
        except OSError:  # Unclaimed, the saved credits are still the earlier actor's to spend.
            for each in self.by_tenant.values():
                each.forfeit_credits()

    def configure(self, tenant: str, *, budget: float, burst: float, decider: Decider) -> None:
        """Open the tenant's account, or bring it up to date. Only a new one gets credit."""
        account = self.by_tenant.get(tenant)
        if account and (account.ledger.burst, account.bundle) == (burst, decider.bundle.id):
            if account.ledger.budget != budget:
                account.ledger.set_budget(budget)
        elif account:
            credits = min(account.ledger.credits, burst)
            account.ledger = decider.new_ledger(budget=budget, burst=burst, credits=credits)
            account.bundle = decider.bundle.id
        elif self.is_superseded:  # The successor gives the tenant its first credits.
            ledger = decider.new_ledger(budget=budget, burst=burst, credits=0)
            self.by_tenant[tenant] = Account(ledger, decider.bundle.id)
        else:
            credits = burst if self._knows_all else 0
            ledger = decider.new_ledger(budget=budget, burst=burst, credits=credits)
            # While the file does not name the tenant, a successor would take it to be new.
            self.by_tenant[tenant] = Account(ledger, decider.bundle.id, stored_credits=burst)

    async def secure(self, granted: Sequence[Account]) -> bool:
        """Make the disk safe for one grant to each of these. False means: they are withdrawn."""
        while any(account.ledger.credits < account.stored_credits for account in granted):
            if not await self.save():
                for account in () if self.is_superseded else granted:
                    account.ledger.refund()
                return False
        return True

    async def save(self, *, is_stopping: bool = False) -> bool:
        """Whether the file now holds this actor's ledgers."""
        async with self._lock:
            if self.is_superseded:
                return False
            paused_before = time.monotonic() - (0 if is_stopping else PAUSE_SECONDS)
            stored = _StoredLedger(writer=self._writer, accounts={})
            for name, account in self.by_tenant.items():
                credits = account.ledger.credits if account.spent_at <= paused_before else 0
                account.stored_credits = max(account.stored_credits, credits)
                ledger = account.ledger.to_state() | {"credits": credits}
                totals, steps = list(account.totals.items()), tuple(account.steps)
                stored.accounts[name] = _StoredAccount(account.bundle, ledger, totals, steps)
            try:
                self.is_superseded = not await asyncio.to_thread(self._write, stored)
            except (OSError, VeroicError) as error:
                self.fault = f"the ledger cannot be saved: {error}"
                return False
            if self.is_superseded:
                self._give_up_credits()
                return False
            self.fault = None
            for name, written in stored.accounts.items():
                self.by_tenant[name].stored_credits = written.ledger["credits"]
            return True

    def _give_up_credits(self) -> None:
        """The successor has the saved ones."""
        self.fault = _SUPERSEDED
        for account in self.by_tenant.values():
            account.forfeit_credits()
            account.stored_credits = 0

    def _write(self, stored: _StoredLedger) -> bool:
        if stored == self._written:
            return True
        current = self._written and read_state(self._uri, _StoredLedger)
        if current and current.writer != self._writer:
            return False
        write_state(self._uri, stored)
        self._written = stored
        return True
