"""What has been paid today and this month, kept so that no `limit` is ever passed.

The rule: a call's worst case is on disk before the call is made. A process first writes its claim,
then reads the others', and uses no more than the limit leaves beside them. Of two that claim at
once, at least one sees the other. A claim includes some headroom, so most calls wait for no write.
A process that dies leaves its last claim standing, so a crash can only lose money to spend. The
claim names its open calls, which the next process settles when their payments reach it.
"""

import asyncio
import math
import time
from collections.abc import Callable, Mapping

from veroic.config import LimitSettings
from veroic.control.limit import Limit, Period, period_bounds
from veroic.coordinator.claims import GATEWAY, Amounts, Claim, ClaimFiles, Hold, add_up, settle
from veroic.coordinator.sync_protocol import Bid, Denial
from veroic.errors import VeroicError

__all__ = ["GATEWAY", "Spending"]

HEADROOM_SHARE = 0.01
"""The most of a limit that is claimed ahead. Light traffic claims what it has lately asked for."""
SHARES = 4
"""Beyond what it needs, a call gets one of this many shares of what is free, and of one more for
each open call."""
IDLE_SECONDS = 2.0
"""After this long with no call, the headroom is given up."""
REREAD_SECONDS = 10.0
HEARTBEAT_SECONDS = 3.0
"""A process with money set aside writes this often. A silent one's is not waited for."""
MAX_HOLD_SECONDS = 900.0
"""Money that has been held this long is not expected back."""
RETIRE_SECONDS = 12 * 3600.0
"""After this long with no write, a process leaves its claim to be merged, and starts a new one."""
_ROUNDING = 1e-9


class Spending:
    def __init__(self, state_uri: str) -> None:
        self.limits: Mapping[str, LimitSettings] = {}
        self.fault: str | None = None
        self.is_awaited: Callable[[str], bool] = lambda key: True
        """By a hold's key. One whose replica is gone counts as spent, though it can be settled."""
        self._files = ClaimFiles(state_uri)
        self._lock = asyncio.Lock()
        self._holds: dict[str, Hold] = {}
        self._denied: dict[str, tuple[float, float]] = {}
        self._held_at = self._read_at = self._written_at = 0.0
        self._recent = 0.0
        """The sum of the holds, each fading over `IDLE_SECONDS`."""
        self._charged: Amounts = {}
        """By this process, with each open call at its worst case."""
        self._secured: Amounts = {}
        """How far `_charged` may grow with no write."""
        self._written = Claim(0, {}, {})
        self._named: set[str] = set()
        """The holds that the disk may name."""
        self._freed: dict[str, Hold] = {}
        """What those that are paid gave back. The next process may take it off this one's claim."""
        self._settled: dict[str, float] = {}
        """What was paid here for other processes' holds."""
        self._others: list[Claim] = []
        self._others_taken: Amounts = {}
        self._others_spent: Amounts = {}
        try:
            self._see(self._files.read_others(_day(time.time())))
        except VeroicError as error:
            self.fault = f"the spending cannot be read: {error}"

    def set_limits(self, limits: Mapping[str, LimitSettings]) -> None:
        if limits != self.limits:
            self.limits, self._secured = limits, {}

    def spent(self, scope: str, period: Period, now: float) -> float:
        return self._sum(scope, period, now, self._others_spent, self._charged) - self._held(
            scope, period, now
        )

    def limit(self, scope: str, now: float) -> Limit | None:
        """The scope's limit as it stands."""
        if (settings := self.limits.get(scope)) is None:
            return None
        period = settings.period
        taken = self._sum(scope, period, now, self._others_taken, self._charged)
        spent = max(self.spent(scope, period, now), 0.0)
        _, ends_at = period_bounds(period, now)
        return Limit(settings.amount, period, spent, max(taken - spent, 0.0), ends_at)

    def limits_of(self, tenant: str, now: float) -> dict[str, Limit]:
        return {scope: limit for scope in (GATEWAY, tenant) if (limit := self.limit(scope, now))}

    def pace(self, tenant: str, now: float) -> float:
        limits = self.limits_of(tenant, now).items()
        paces = (limit.pace(now, max(self.spent(scope, "day", now), 0)) for scope, limit in limits)
        return min(paces, default=1.0)

    def is_reached(self, scope: str, limit: Limit) -> bool:
        """Whether it is all but spent, or refused the last call that asked."""
        has_denied = self._denied.get(scope) == (limit.amount, limit.ends_at)
        return has_denied or limit.spent >= limit.amount * (1 - HEADROOM_SHARE)

    async def hold(self, key: str, tenant: str, bid: Bid) -> float | Denial:
        """The money that a call may cost. It counts as spent unless `pay` says otherwise."""
        async with self._lock:
            try:
                self._retire_if_silent()
                offer = self._offer(tenant, bid)
                if isinstance(offer, Denial) and time.time() - self._read_at > IDLE_SECONDS / 4:
                    await self._reread()
                    offer = self._offer(tenant, bid)
                if isinstance(offer, Denial):
                    return offer
                now = time.time()
                kept = math.exp(min(self._held_at - now, 0.0) / IDLE_SECONDS)
                self._held_at, self._recent = now, kept * self._recent + offer
                self._holds[key] = hold = Hold(tenant, _day(now), offer, now)
                self._charge(tenant, hold.day, offer)
                if not self._is_secured(hold):
                    await self._claim(tenant, now)
                if self._is_secured(hold):
                    return offer
                self.pay(key, tenant, 0.0)  # Another process was faster.
                await self._write({})
                return Denial("busy")
            except (OSError, VeroicError) as error:
                self.fault = f"the spending cannot be saved: {error}"
                self._secured = {}
                self.pay(key, tenant, 0.0)
                return Denial("unavailable")

    def pay(self, key: str | None, tenant: str, cost: float) -> None:
        """A hold is settled once. One that no claim names stands at its worst case."""
        if key is None:
            self._charge(tenant, _day(time.time()), cost)
        elif hold := self._holds.pop(key, None):
            self._charge(tenant, hold.day, cost - hold.amount)
            if key in self._named:
                self._freed[key] = Hold(tenant, hold.day, max(hold.amount - cost, 0.0), hold.time)
        elif any(key in claim.holds for claim in self._others):
            self._settled.setdefault(key, cost)
            self._add_up_others()

    async def save(self, *, is_stopping: bool = False) -> None:
        async with self._lock:
            self._retire_if_silent()
            now = time.time()
            self._holds = {k: h for k, h in self._holds.items() if now - h.time < MAX_HOLD_SECONDS}
            is_idle = is_stopping or now - self._held_at > IDLE_SECONDS
            try:
                if await self._write({} if is_idle else self._secured) or (
                    now - self._read_at > REREAD_SECONDS
                ):
                    await self._reread()
                self.fault = None
            except (OSError, VeroicError) as error:
                self.fault = f"the spending cannot be saved: {error}"

    def _offer(self, tenant: str, bid: Bid) -> float | Denial:
        """A call waits for open calls to end rather than have its answer cut for their sake."""
        now = time.time()
        if not (limits := self.limits_of(tenant, now)):
            return bid.most
        scope, tightest = min(limits.items(), key=lambda each: each[1].amount - each[1].spent)
        unspent = tightest.amount * (1 - _ROUNDING) - tightest.spent
        free = min(limit.left - limit.amount * _ROUNDING for limit in limits.values())
        if unspent < bid.least:
            self._denied[scope] = tightest.amount, tightest.ends_at
            return Denial("spent", tightest.period, tightest.ends_at)
        self._denied.pop(scope, None)
        if free < max(bid.least, min(bid.wanted, unspent * 0.9)):
            return Denial("busy")
        share = bid.least + (free - bid.least) / (SHARES + len(self._awaited()))
        return min(max(share, bid.wanted), bid.most, free)

    async def _claim(self, tenant: str, now: float) -> None:
        day, wanted = _day(now), _copy(self._secured)
        for scope in (GATEWAY, tenant):
            if limit := self.limit(scope, now):
                headroom = min(self._recent, limit.amount * HEADROOM_SHARE, limit.left / SHARES)
                wanted[scope] = {day: self._charged[scope][day] + headroom}
        await self._write(wanted)
        await self._reread()
        taken = self._written.taken
        for scope in (GATEWAY, tenant):
            if settings := self.limits.get(scope):
                claimed = self._sum(scope, settings.period, now, self._others_taken, taken)
                excess = max(claimed - settings.amount, 0.0)
                on_disk = taken.get(scope, {}).get(day, 0.0)
                self._secured[scope] = {day: on_disk - excess}

    def _is_secured(self, hold: Hold) -> bool:
        return all(
            self._charged.get(scope, {}).get(hold.day, 0.0)
            + sum(it.amount for it in self._freed.values() if scope in (GATEWAY, it.tenant))
            <= self._secured.get(scope, {}).get(hold.day, -1.0)
            for scope in (GATEWAY, hold.tenant)
            if scope in self.limits
        )

    async def _write(self, wanted: Amounts) -> bool:
        """Claim what is charged and `wanted`. Returns whether that took a write."""
        now = time.time()
        today = _day(now)
        if not wanted:
            self._secured = {}
        self._charged = _copy(self._charged, since=today[:7])
        spent, taken = _copy(self._charged), _copy(self._charged)
        for hold in self._awaited():
            for scope in (GATEWAY, hold.tenant) if hold.day >= today[:7] else ():
                spent[scope][hold.day] -= hold.amount
        for scope, days in _copy(wanted, since=today[:7]).items():
            for day, amount in days.items():
                taken.setdefault(scope, {})[day] = max(taken.get(scope, {}).get(day, 0.0), amount)
        is_due = spent != taken and now - self._written_at > HEARTBEAT_SECONDS
        claim = Claim(self._written.time, spent, taken, dict(self._holds), dict(self._settled))
        if claim == self._written and not is_due:
            return False
        # A write that fails may still have landed.
        self._written, claim.time = Claim(0, {}, {}), now
        self._named.update(claim.holds)
        await asyncio.to_thread(self._files.write, today, claim)
        self._written, self._written_at, self._named = claim, now, set(claim.holds)
        self._freed = {key: hold for key, hold in self._freed.items() if key in claim.holds}
        return True

    def _retire_if_silent(self) -> None:
        if self._written_at and time.time() - self._written_at > RETIRE_SECONDS:
            self._files.start_anew()
            for scope, days in self._charged.items():
                on_disk = self._written.taken.get(scope, {})
                self._charged[scope] = {
                    day: rest for day in days if (rest := days[day] - on_disk.get(day, 0.0)) > 0
                }
            self._others.append(self._written)
            self._written, self._written_at = Claim(0, {}, {}), 0.0
            self._holds, self._secured, self._settled = {}, {}, {}
            self._add_up_others()

    async def _reread(self) -> None:
        self._see(await asyncio.to_thread(self._files.read_others, _day(time.time())))

    def _see(self, claims: list[Claim]) -> None:
        self._others, self._read_at = claims, time.time()
        self._add_up_others()

    def _add_up_others(self) -> None:
        now, claims = time.time(), settle(self._others, self._settled)
        self._others_taken = add_up(claim.taken for claim in claims)
        self._others_spent = add_up(
            claim.spent if now - claim.time < 3 * HEARTBEAT_SECONDS else claim.taken
            for claim in claims
        )

    def _charge(self, tenant: str, day: str, amount: float) -> None:
        for scope in (GATEWAY, tenant):
            days = self._charged.setdefault(scope, {})
            days[day] = max(days.get(day, 0.0) + amount, 0.0)

    def _awaited(self) -> list[Hold]:
        return [hold for key, hold in self._holds.items() if self.is_awaited(key)]

    def _held(self, scope: str, period: Period, now: float) -> float:
        prefix = _prefix(period, now)
        return sum(
            hold.amount
            for hold in self._awaited()
            if scope in (GATEWAY, hold.tenant) and hold.day.startswith(prefix)
        )

    @staticmethod
    def _sum(scope: str, period: Period, now: float, *parts: Amounts) -> float:
        prefix = _prefix(period, now)
        return sum(
            amount
            for part in parts
            for name in (scope, ClaimFiles.ANY_SCOPE)
            for day, amount in part.get(name, {}).items()
            if day.startswith(prefix)
        )


def _day(now: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(now))


def _prefix(period: Period, now: float) -> str:
    return _day(now) if period == "day" else _day(now)[:7]


def _copy(amounts: Amounts, since: str = "") -> Amounts:
    return {
        scope: kept
        for scope, days in amounts.items()
        if (kept := {day: amount for day, amount in days.items() if day >= since})
    }
