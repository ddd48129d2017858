"""What a Controller replica and the Budget actor tell each other."""

import uuid
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from veroic.control.policy import Routing
from veroic.control.reasons import Reason
from veroic.coordinator.counters import Counters
from veroic.coordinator.health import Finding
from veroic.coordinator.keys import Keyring
from veroic.coordinator.trail import Batch
from veroic.engines.config import Role

BUDGET_ACTOR = "budget"
SYNC_SECONDS = 0.2


class Entry(IntEnum):
    """A line for a tenant's ledger."""

    EARN = 0
    """Each request's estimate, and then what they all add to the all-large bill."""
    RESERVE = 1
    """A credit and an estimate. It is answered with a grant or a refusal."""
    REFUND = 2
    TURN_AWAY = 3
    SETTLE = 4
    """An escalation's estimate and its real cost."""
    BUY = 5
    """A paid signal's estimate. It is answered like a reservation."""
    CHARGE = 6
    """What a paid signal cost over its estimate, or under it."""

    def undo(self, amount: float) -> "tuple[Entry, float]":
        """The line that takes back a grant."""
        return (Entry.REFUND, amount) if self is Entry.RESERVE else (Entry.CHARGE, -amount)


Line = tuple[str, int, list[float], list[float]]
"""A tenant, an entry, each request's worth or highest price, and the entry's amounts of money."""


def new_hold_key(replica: str) -> str:
    return f"{replica}.{uuid.uuid4().hex}"


def holder(key: str) -> str:
    """The replica that made a hold's key."""
    return key.partition(".")[0]


class Bid(NamedTuple):
    """A call's worst case with the shortest answer worth having, an ample one and the longest."""

    least: float
    wanted: float
    most: float


class Denial(NamedTuple):
    """Why `limit` holds no money for a call."""

    cause: Literal["spent", "busy", "unavailable"]
    period: str = ""
    ends_at: float = 0.0


class Balance(NamedTuple):
    credits: float
    money: float
    price: float
    money_price: float
    spend: float
    pace: float


@dataclass(slots=True)
class Report:
    replica: str
    version: str | None
    entries: list[Line] = field(default_factory=list)
    """In the order in which they happened."""
    counters: dict[str, Counters] = field(default_factory=dict)
    samples: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    """Some requests' signal values, for drift warnings."""
    models: dict[Role, str] = field(default_factory=dict)
    adaptations: dict[Role, list[str]] = field(default_factory=dict)
    """What the replica has learned of each engine."""
    failures: dict[Role, Finding] = field(default_factory=dict)
    """For the `HealthBoard`. Empty in a report that is sent only for a reservation."""
    payments: dict[tuple[str | None, str], float] = field(default_factory=dict)
    """What calls cost, by the key of their hold, if they had one, and their tenant."""
    trail: list[Batch] = field(default_factory=list)
    open: tuple[int, int] | None = None
    """Requests, and leases of the large model. It comes with the counters."""


@dataclass(frozen=True)
class Directives:
    """Everything about serving that can change without a restart."""

    version: str
    keyring: Keyring
    route: Routing
    budgets: dict[str, float]
    bundles: dict[str, str]
    """The id of each tenant's bundle."""
    secret: bytes
    """Signs completion ids, so that any replica can tell whose a completion is."""
    has_limit: bool = False
    """Of the gateway."""

    def is_limited(self, tenant: str) -> bool:
        settings = self.keyring.tenants.get(tenant)
        return self.has_limit or settings is None or settings.limit is not None


@dataclass(slots=True)
class Reply:
    refusals: list[Reason | None]
    """For each line that is answered. None is a grant."""
    balances: dict[str, Balance]
    num_controllers: int
    pool_replicas: dict[Role, int]
    directives: Directives | None
    """Sent when the report's version is not the current one."""
