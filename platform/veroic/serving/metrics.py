"""Prometheus metrics. Ray exports each with the prefix `ray_`."""

import time
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from ray.serve.metrics import Counter, Gauge, Histogram

from veroic.cascade.bookkeeping import Metrics
from veroic.coordinator import money
from veroic.coordinator.accounts import Accounts
from veroic.coordinator.counters import Counters, Key

_LATENCY_EDGES_S = [0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300]
_NO_LIMIT = -1  # A gauge cannot be unset.
_RISK_EDGES = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]

# Counters key -> the counter's name, its description, and the labels of the key's other parts.
_COUNTERS = {
    "answers": ("veroic_requests", "Answered requests.", ("route", "reason")),
    "errors": ("veroic_errors", "Requests that ended in an error.", ("status",)),
    "decisions": ("veroic_decisions", "Requests that the budget is a share of.", ()),
    "escalations": ("veroic_escalations", "Large-model calls charged to the budget.", ()),
    "tokens": ("veroic_tokens", "Prompt and completion tokens.", ("source",)),
    "tokens_saved": ("veroic_tokens_saved", "Tokens that the large model was spared.", ()),
    "money": ("veroic_money", "The cost of drafts, the large model and signals.", ("source",)),
    "all_large": ("veroic_all_large_bill", "The cost of the large model alone.", ()),
    "money_chosen": ("veroic_chosen_money", "The money that spend caps.", ()),
    "all_large_decided": ("veroic_decided_bill", "The bill that spend is a share of.", ()),
}


def _tag_keys(*labels: str) -> Any:
    """Untyped, because Serve declares a tuple of exactly one key."""
    return ("tenant", *labels)


class RequestMetrics(Metrics):
    """A Controller replica's. They are fed in batches, off the request's path."""

    def __init__(self) -> None:
        self._counters = {
            key: (Counter(name, description, _tag_keys(*labels)), labels)
            for key, (name, description, labels) in _COUNTERS.items()
        }
        self._risk = Histogram("veroic_risk", "Risk of drafts.", _RISK_EDGES, _tag_keys())
        self._latency = Histogram(
            "veroic_latency_seconds", "Time to answer.", _LATENCY_EDGES_S, _tag_keys("route")
        )
        self._observed: dict[tuple[Histogram, str, str | None], list[float]] = defaultdict(list)
        self._corrections: dict[tuple[str, Key], float] = {}
        """A counter cannot fall, so a bill that settled lower is taken off the next increase."""

    def publish(self, tenant: str, counters: Counters) -> None:
        while self._observed:
            (histogram, owner, route), values = self._observed.popitem()
            tags = {"tenant": owner, "route": route} if route else {"tenant": owner}
            for value in values:
                histogram.observe(value, tags)
        for key, change in counters.items():
            kind, *parts = key
            value = change + self._corrections.pop((tenant, key), 0)
            if value < 0:
                self._corrections[tenant, key] = value
            elif value > 0 and kind in self._counters:
                counter, labels = self._counters[kind]
                counter.inc(value, dict(zip(labels, parts, strict=True), tenant=tenant))

    def observe_risk(self, tenant: str, risk: float) -> None:
        self._observed[self._risk, tenant, None].append(risk)

    def observe_latency(self, tenant: str, route: str, seconds: float) -> None:
        self._observed[self._latency, tenant, route].append(seconds)


class LedgerGauges:
    """The Budget actor's."""

    def __init__(self) -> None:
        descriptions = {
            "credits": "Escalations that the tenant has saved up.",
            "price": "The least worth that gets an escalation.",
            "budget": "The share of requests that may escalate.",
            "spend": "The share of the all-large bill that may be paid.",
            "month_money": "What this month has cost.",
            "month_forecast": "What this month will cost, at the rate so far.",
            "limit_left": "What is left of the tenant's limit, or -1 with none.",
        }
        self._gauges = {
            name: Gauge(f"veroic_{name}", description, _tag_keys())
            for name, description in descriptions.items()
        }
        self._gateway_left = Gauge(
            "veroic_gateway_limit_left", "What is left, or -1 with no limit."
        )
        self._failing = Gauge("veroic_model_failing", "1 while the model is failing.", ("role",))

    def publish_health(self, roles: Iterable[str], failing: Container[str]) -> None:
        for role in roles:
            self._failing.set(int(role in failing), {"role": role})

    def publish(self, accounts: Accounts) -> None:
        now = time.time()
        self._gateway_left.set(_limit_left(accounts, None, now))
        for tenant, account in accounts.by_tenant.items():
            ledger, month = account.ledger, money.month_of(accounts, tenant, now)
            values = {
                "credits": ledger.credits,
                "price": ledger.price,
                "budget": ledger.budget,
                "spend": ledger.spend,
                "month_money": month["spent"],
                "month_forecast": month["forecast"] or month["spent"],
                "limit_left": _limit_left(accounts, tenant, now),
            }
            for name, value in values.items():
                self._gauges[name].set(value, {"tenant": tenant})


def _limit_left(accounts: Accounts, tenant: str | None, now: float) -> float:
    limit = money.describe_limit(accounts.limit_use(tenant, now))
    return float(limit["left"]) if limit else _NO_LIMIT
