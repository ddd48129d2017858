"""`/v1/status`: the coordinator's state at one moment, as a tenant or the operator may see it."""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass

from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle
from veroic.coordinator import history, money, status
from veroic.coordinator.accounts import Accounts
from veroic.coordinator.counters import Counters, total_of
from veroic.coordinator.health import Failure
from veroic.coordinator.keys import ADMIN_TENANT
from veroic.coordinator.overrides import Overrides
from veroic.engines.config import Role
from veroic.text.chat import Json


@dataclass(frozen=True, kw_only=True)
class Overview:
    now: float
    settings: GatewaySettings
    overrides: Overrides
    accounts: Accounts
    tenants: Container[str]
    """The names of those in force."""
    bundles: Mapping[str, Bundle]
    samples: Mapping[str, Iterable[Mapping[str, float]]]
    models: Mapping[Role, str]
    pool_replicas: Mapping[Role, int]
    failures: Mapping[Role, Failure]
    adaptations: Mapping[Role, list[str]]
    num_controllers: int
    open: Collection[tuple[int, int]]
    """Each replica's requests, and its leases of the large model."""

    def for_tenant(self, tenant: str) -> Json:
        return {
            "tenant": tenant,
            **self._describe_tenant(tenant),
            "history": history.series(self.accounts.by_tenant[tenant].steps, self.now),
            **self._describe_gateway(is_operator=False),
        }

    def for_operator(self, history_of: str | None, warnings: list[str]) -> Json:
        """Everyone's totals. The history is one tenant's where `history_of` names one."""
        accounts = self.accounts.by_tenant
        tenants, removed = self._list_tenants()
        everyone = tenants | removed
        only = next(iter(tenants.values())) if len(tenants) == 1 else {}
        totals = total_of(account.totals for account in accounts.values())
        charted = [accounts[history_of]] if history_of in everyone else accounts.values()
        return {
            **status.figures(totals),
            "recent": {
                name: sum(each["recent"][name] for each in everyone.values())
                for name in history.COUNTS
            },
            **status.describe_overrides(self.overrides),
            **self._describe_money(None, totals),
            "burst": self.settings.burst,
            "credits": sum(each["credits"] for each in tenants.values()),
            "price": only.get("price"),
            "drift": [
                drifted | {"tenant": name}
                for name, each in tenants.items()
                for drifted in each["drift"]
            ],
            "history": history.series((step for each in charted for step in each.steps), self.now),
            **self._describe_gateway(is_operator=True),
            "open": {
                "requests": sum(count for count, _ in self.open),
                "enhanced_calls": sum(count for _, count in self.open),
            },
            "unrecorded_rows": round(totals[("unrecorded",)]),
            "trimmed_files": round(totals[("trimmed",)]),
            "warnings": warnings,
            "tenants": tenants,
            "removed_tenants": removed,
        }

    def _list_tenants(self) -> tuple[dict[str, Json], dict[str, Json]]:
        """Those in force, and those that left counts behind. The admin is one once it chats."""
        tenants, removed = {}, {}
        for name, account in self.accounts.by_tenant.items():
            is_used = any(account.totals.values())
            if name in self.tenants and (is_used or name != ADMIN_TENANT):
                tenants[name] = self._describe_tenant(name)
            elif is_used:
                no_ledger: Json = {"burst": 0, "credits": 0, "price": None, "drift": []}
                removed[name] = self._describe_tenant(name) | no_ledger
        return tenants, removed

    def _describe_tenant(self, tenant: str) -> Json:
        account = self.accounts.by_tenant[tenant]
        bundle = self.bundles.get(account.bundle, self.overrides.bundle)
        budget = account.ledger.budget
        is_trial = self.settings.shadow is not None
        return {
            **status.figures(account.totals),
            "recent": history.recent(account.steps, self.now, budget=budget, is_trial=is_trial),
            "budget": budget,
            "spend": account.ledger.spend,
            **self._describe_money(tenant, account.totals),
            "burst": account.ledger.burst,
            "credits": account.ledger.credits,
            "price": account.ledger.price,
            "bundle": status.describe_bundle(bundle),
            "drift": status.drift(self.samples.get(tenant, ()), bundle),
        }

    def _describe_money(self, tenant: str | None, totals: Counters) -> Json:
        return {
            "money": {
                "priced": self.settings.is_priced,
                **money.figures(totals),
                "month": money.month_of(self.accounts, tenant, self.now),
            },
            "limit": money.describe_limit(self.accounts.limit_use(tenant, self.now)),
        }

    def _describe_gateway(self, *, is_operator: bool) -> Json:
        """A tenant learns that the gateway's limit is reached, and not what the others paid."""
        limit = self.accounts.limit_use(None, self.now)
        return {
            "gateway_limit": limit
            and {key: limit[key] for key in ("period", "ends", "is_reached")},
            "route": self.overrides.route,
            "shadow": self.settings.shadow,
            "fallback": self.settings.fallback,
            "controllers": self.num_controllers,
            "pools": {
                role: self._describe_pool(role, is_operator=is_operator)
                for role in self.settings.engines
            },
        }

    def _describe_pool(self, role: Role, *, is_operator: bool) -> Json:
        """An effort engine's calls land on the default pool."""
        host: Role = "default" if self.settings.engines[role].kind == "effort" else role
        failure = self.failures.get(role)
        is_up = host in self.models and not (failure and failure.kind == "down")
        num_endpoints = (len(self.settings.engines[host].urls) or 1) if is_up else 0
        return {
            "model": self.models.get(role),
            "replicas": self.pool_replicas.get(host, num_endpoints),
            "failure": failure and status.describe_failure(failure, is_operator=is_operator),
            **({"adaptations": self.adaptations[host]} if host in self.adaptations else {}),
        }
