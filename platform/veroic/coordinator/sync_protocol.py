"""What a Controller replica and the Budget actor tell each other."""

from dataclasses import dataclass, field
from enum import IntEnum

from veroic.control.policy import Routing
from veroic.coordinator.counters import Counters
from veroic.coordinator.health import Finding
from veroic.coordinator.keys import Keyring
from veroic.engines.config import Role

BUDGET_ACTOR = "budget"
SYNC_SECONDS = 0.2


class Entry(IntEnum):
    """A line for a tenant's ledger."""

    EARN = 0
    RESERVE = 1
    """It is answered with a grant or a refusal."""
    REFUND = 2
    TURN_AWAY = 3


@dataclass(slots=True)
class Report:
    replica: str
    version: str | None
    entries: list[tuple[str, int, list[float]]] = field(default_factory=list)
    """Tenant, entry and, for EARN, each request's worth; in the order in which they happened."""
    counters: dict[str, Counters] = field(default_factory=dict)
    samples: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    """Some requests' signal values, for drift warnings."""
    models: dict[Role, str] = field(default_factory=dict)
    failures: dict[Role, Finding] = field(default_factory=dict)
    """For the `HealthBoard`. Empty in a report that is sent only for a reservation."""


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


@dataclass(slots=True)
class Reply:
    grants: list[bool]
    balances: dict[str, tuple[float, float]]
    """Each tenant's credits and price."""
    num_controllers: int
    pool_replicas: dict[Role, int]
    directives: Directives | None
    """Sent when the report's version is not the current one."""
