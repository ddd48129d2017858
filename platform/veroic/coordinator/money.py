"""The money in `/v1/status`, in the currency of the tariffs."""

from collections.abc import Iterable

from veroic.control.limit import DAY_SECONDS, period_bounds
from veroic.coordinator.accounts import Accounts
from veroic.coordinator.counters import Counters
from veroic.coordinator.month import SOURCES, Month
from veroic.text.chat import Json


def figures(counters: Counters) -> Json:
    spent = {source: counters.get(("money", source), 0.0) for source in SOURCES}
    total = sum(spent.values())
    all_large, chosen, decided_bill = (
        counters.get((name,), 0.0) for name in ("all_large", "money_chosen", "all_large_decided")
    )
    return {
        "spent": spent | {"total": total},
        "all_large": all_large,
        "saved": all_large - total,
        "chosen": chosen,
        "decided_bill": decided_bill,
        "chosen_share": chosen / decided_bill if decided_bill else None,
    }


def describe_limit(use: Json | None) -> Json | None:
    return use and use | {"left": max(use["amount"] - use["used"] - use["reserved"], 0.0)}


def month_of(accounts: Accounts, tenant: str | None, now: float) -> Json:
    """A tenant's or, for None, everyone's. A tenant's leaves out the limit that others share."""
    tenants = [
        (accounts.by_tenant[name].month, accounts.limit_use(name, now))
        for name in (accounts.by_tenant if tenant is None else [tenant])
    ]
    return forecast(tenants, accounts.limit_use(None, now) if tenant is None else None, now)


def forecast(
    tenants: Iterable[tuple[Month, Json | None]], gateway_limit: Json | None, now: float
) -> Json:
    """For tenants' months, each with its limit. Drafts go on, and the rest stops at a limit."""
    months = [(month.at(now), limit) for month, limit in tenants]
    rests = [(rest, limit) for month, limit in months if (rest := month.rest(now))]
    spent = sum(month.drafts + month.paid for month, _ in months)
    paid = sum(_within(limit, rest.paid, now) for rest, limit in rests)
    drafts = sum(rest.drafts for rest, _ in rests)
    return {
        "spent": spent,
        "since": min((month.since for month, _ in months), default=now),
        "forecast": spent + drafts + _within(gateway_limit, paid, now) if rests else None,
    }


def _within(limit: Json | None, amount: float, now: float) -> float:
    """As much of `amount` as the limit allows in the rest of the month."""
    if limit is None:
        return amount
    _, end = period_bounds("month", now)
    num_later_days = (end - limit["ends"]) // DAY_SECONDS
    return float(
        min(amount, max(limit["amount"] - limit["used"], 0) + num_later_days * limit["amount"])
    )
