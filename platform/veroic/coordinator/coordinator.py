"""The state that all Controller replicas share: ledgers, keys, bundles and totals.

Replicas report in the background, and each reply brings them up to date. So only a request that
wants a credit ever waits for this, and it serves on without it. `budget_actor` runs it on Ray.
"""

import asyncio
import logging
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Mapping

from veroic.background import repeat
from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.policy import Routing
from veroic.control.reasons import Reason
from veroic.coordinator import history, status
from veroic.coordinator.accounts import Account, Accounts
from veroic.coordinator.adaptations import AdaptationBoard
from veroic.coordinator.counters import add
from veroic.coordinator.health import REPLICA_SILENCE_SECONDS, HealthBoard
from veroic.coordinator.key_watcher import KeyWatcher
from veroic.coordinator.overrides import Overrides
from veroic.coordinator.overview import Overview
from veroic.coordinator.preflight import check_bundle, unmeasured_signals
from veroic.coordinator.scores import Scores
from veroic.coordinator.spending import GATEWAY
from veroic.coordinator.sync_protocol import (
    SYNC_SECONDS,
    Balance,
    Bid,
    Denial,
    Directives,
    Entry,
    Line,
    Reply,
    Report,
    holder,
)
from veroic.coordinator.tenant_directory import TenantDirectory
from veroic.coordinator.trail import Batch, TrailStore
from veroic.engines.config import Role
from veroic.errors import VeroicError
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

SAVE_SECONDS = 1.0
_UNPRICED = (
    "the enhanced engine has no price, so a limit counts 1 for a million of its input tokens, "
    "and 4 for a million of output"
)


class Coordinator:
    def __init__(
        self, settings: GatewaySettings, state_uri: str, bundle_files: Mapping[str, bytes]
    ) -> None:
        self._settings = settings
        self._overrides = Overrides(settings, state_uri, Bundle.from_files(bundle_files))
        self._accounts = Accounts(state_uri)
        self._spending = self._accounts.spending
        self._samples: defaultdict[str, deque[dict[str, float]]] = defaultdict(
            lambda: deque(maxlen=status.NUM_DRIFT_SAMPLES)
        )
        self._is_trial = settings.shadow is not None
        self._models: dict[Role, str] = {}
        self._adaptations = AdaptationBoard()
        self._replicas_seen: dict[str, float] = {}
        self._open: dict[str, tuple[int, int]] = {}
        self._spending.is_awaited = lambda key: holder(key) in self._replicas_seen
        self._scores = Scores()
        self._trail = TrailStore()
        self._health = HealthBoard()
        self._bundle_fault: str | None = None
        self._changing = asyncio.Lock()
        self._bundles: dict[str, Bundle] = {}
        self.pool_replicas: dict[Role, int] = {}
        watcher = KeyWatcher(settings.keys_file, state_uri)
        self._directory = TenantDirectory(
            watcher, check=self._check, on_change=self._issue_directives
        )
        self._issue_directives()

    async def run(self) -> None:
        await asyncio.gather(
            repeat(self._accounts.save, SAVE_SECONDS),
            repeat(self._spending.save, SAVE_SECONDS),
            self._directory.follow(),
        )

    async def sync(self, report: Report) -> Reply:
        now = time.time()
        self._replicas_seen[report.replica] = now
        if report.open:
            self._open[report.replica] = report.open
        self._health.update(report.replica, report.failures, now)
        self._adaptations.update(report.adaptations, now)
        self._trail.add(report.trail)
        accounts = self._accounts.by_tenant
        for (key, tenant), cost in report.payments.items():
            self._spending.pay(key, tenant, cost)
        for tenant, counters in report.counters.items():
            account = accounts[tenant]
            add(account.totals, counters)
            account.month = account.month.plus(counters, now)
            history.count(
                account.steps, counters, now, budget=account.ledger.budget, is_trial=self._is_trial
            )
        for tenant, samples in report.samples.items():
            self._samples[tenant].extend(samples)
        if not report.models.items() <= self._models.items():
            self._models |= report.models
            self._check_shared_bundle()
        refusals = await self._enter(report.entries)
        is_current = report.version == self._directives.version
        active = (
            {line[0] for line in report.entries} if None in refusals and is_current else accounts
        )
        return Reply(
            refusals,
            {name: self._balance(name, now) for name in active},
            self._count_controllers(now),
            self.pool_replicas,
            None if is_current else self._directives,
        )

    async def hold(self, key: str, tenant: str, bid: Bid) -> float | Denial:
        return await self._spending.hold(key, tenant, bid)

    async def count_feedback(self, tenant: str, completion_id: str, score: float) -> None:
        self._scores.count(self._accounts.by_tenant[tenant].totals, completion_id, score)

    async def find_trail(self, tenant: str | None, id: str | None) -> list[Batch]:
        return await self._trail.find(tenant, id)

    async def bundle_files(self, bundle_id: str | None = None) -> dict[str, bytes]:
        """Of a bundle in use; by default the shared one."""
        bundle = self._bundles.get(bundle_id) if bundle_id else self._overrides.bundle
        if bundle is None:
            raise VeroicError(f"bundle {bundle_id} is no longer in use")
        return await asyncio.to_thread(bundle.to_files)

    async def set(
        self,
        budget: float | None,
        route: Routing | None,
        spend: float | None = None,
        limit: str | None = None,
    ) -> Json:
        return await self._change(
            lambda: self._overrides.set(budget=budget, route=route, spend=spend, limit=limit)
        )

    async def promote(self, files: Mapping[str, bytes]) -> Json:
        return await self._change(
            lambda: self._overrides.promote(self._check(Bundle.from_files(files)))
        )

    async def rollback(self) -> Json:
        return await self._change(self._overrides.rollback)

    async def checkpoint(self) -> None:
        await self._spending.save(is_stopping=True)
        await self._accounts.save(is_stopping=True)

    async def status(self, tenant: str | None, history_of: str | None = None) -> Json:
        """One tenant's view or, for None, the operator's, whose history can be one tenant's."""
        if self._count_controllers(time.time()) > 1:
            await asyncio.sleep(1.5 * SYNC_SECONDS)  # The other replicas' last counts arrive.
        now = time.time()
        overview = Overview(
            now=now,
            settings=self._settings,
            overrides=self._overrides,
            accounts=self._accounts,
            tenants=self._directory.keyring.tenants,
            bundles=self._bundles,
            samples=self._samples,
            models=self._models,
            pool_replicas=self.pool_replicas,
            failures=self._health.failures(now),
            adaptations=self._adaptations.current(now),
            num_controllers=self._count_controllers(now),
            open=self._open.values(),
        )
        if tenant is not None:
            return overview.for_tenant(tenant)
        return overview.for_operator(history_of, self._all_warnings())

    async def _enter(self, lines: list[Line]) -> list[Reason | None]:
        """Returns the answers, once the disk is safe for the grants among them."""
        accounts = self._accounts.by_tenant
        granted: list[tuple[Account, int, float]] = []
        refusals: list[Reason | None] = []
        for name, entry, worths, amounts in lines:
            # A grant has made the price old for the rest of the report.
            if granted and entry == Entry.RESERVE and accounts[name].ledger.is_dearer(worths[0]):
                refusals.append(Reason.ACCEPTED)
                continue
            if answer := accounts[name].enter(entry, worths, amounts):
                granted.append((accounts[name], entry, sum(amounts)))
            if answer is not None:
                refusals.append(None if answer else accounts[name].ledger.shortage)
        if not granted or await self._accounts.secure([account for account, _, _ in granted]):
            return refusals
        for account, entry, amount in () if self._accounts.is_superseded else granted:
            undoing, amount = Entry(entry).undo(amount)
            account.enter(undoing, (), [amount])
        return [refusal or Reason.NO_CREDIT for refusal in refusals]

    def _balance(self, tenant: str, now: float) -> Balance:
        ledger = self._accounts.by_tenant[tenant].ledger
        ledger.pace = self._spending.pace(tenant, now)
        return Balance(ledger.credits, ledger.money, *ledger.prices(), ledger.spend, ledger.pace)

    def _all_warnings(self) -> list[str]:
        unmeasured = {unmeasured_signals(each, self._settings) for each in self._bundles.values()}
        faults = [self._bundle_fault, self._accounts.fault, *self._directory.faults, *unmeasured]
        if self._spending.limits and not self._settings.is_priced:
            faults.append(_UNPRICED)
        return list(filter(None, [*faults, self._spending.fault]))

    def _count_controllers(self, now: float) -> int:
        since = now - REPLICA_SILENCE_SECONDS
        self._replicas_seen = {name: at for name, at in self._replicas_seen.items() if at > since}
        for name in self._open.keys() - self._replicas_seen.keys():
            del self._open[name]
        return len(self._replicas_seen)

    async def _change(self, change: Callable[[], None]) -> Json:
        async with self._changing:
            try:
                await asyncio.to_thread(change)
            except OSError as error:
                raise VeroicError(f"the change cannot be saved: {error}") from error
            self._issue_directives()
            self._check_shared_bundle()
        await asyncio.sleep(2 * SYNC_SECONDS)  # So that the caller's next request sees it.
        return status.describe_overrides(self._overrides)

    def _issue_directives(self) -> None:
        budgets, bundles, limits = {}, {}, {GATEWAY: self._overrides.limit}
        for name, tenant in self._directory.keyring.tenants.items():
            bundles[name] = self._directory.bundles.get(name, self._overrides.bundle)
            budgets[name], spend = self._overrides.caps(tenant.budget, tenant.spend)
            self._accounts.configure(
                name,
                budget=budgets[name],
                spend=spend,
                burst=tenant.burst or self._settings.burst,
                decider=Decider(bundles[name]),
                tariff=self._settings.tariffs["enhanced"],
            )
            limits[name] = tenant.limit
        self._spending.set_limits({scope: limit for scope, limit in limits.items() if limit})
        self._bundles = {bundle.id: bundle for bundle in bundles.values()}
        ids = {name: bundle.id for name, bundle in bundles.items()}
        version = uuid.uuid4().hex
        self._directives: Directives = Directives(
            version,
            self._directory.keyring,
            self._overrides.route,
            budgets,
            ids,
            self._overrides.secret,
            has_limit=GATEWAY in self._spending.limits,
        )

    def _check(self, bundle: Bundle) -> Bundle:
        check_bundle(bundle, self._settings, self._models)
        return bundle

    def _check_shared_bundle(self) -> None:
        try:
            self._check(self._overrides.bundle)
        except VeroicError as error:
            logger.warning("%s", error)
            self._bundle_fault = str(error)
        else:
            self._bundle_fault = None
