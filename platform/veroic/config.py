"""The application's settings: the `args` of a Serve config file."""

import hashlib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from veroic import storage
from veroic.control.ledger import DEFAULT_BUDGET, resolve_caps
from veroic.control.limit import Period
from veroic.control.policy import Routing
from veroic.data.recorder import DEFAULT_MAX_BYTES
from veroic.engines.config import MAX_CHOICES, Engines, Role
from veroic.environment import state_home
from veroic.errors import VeroicError
from veroic.settings import Settings
from veroic.signals.signal_set import SignalSettings
from veroic.text.chat import Route

MODEL_NAME = "veroic"
POOL_NAMES: dict[Role, str] = {
    "default": "DefaultPool",
    "enhanced": "EnhancedPool",
    "verifier": "VerifierPool",
}

Share = Annotated[float, Field(ge=0, le=1)]
Burst = Annotated[float, Field(ge=1, le=1e9)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]


class LimitSettings(Settings):
    """`500/month` or `20/day`."""

    amount: Annotated[float, Field(ge=0, le=1e15)]
    period: Period

    @model_validator(mode="before")
    @classmethod
    def _accept_string(cls, values: Any) -> Any:
        if isinstance(values, dict):
            return values
        text = "".join(str(values).lower().split())
        if not (parts := re.fullmatch(r"[$€£]?([\d.e+-]+)/(day|month)", text)):
            raise ValueError("write an amount and a period, such as 500/month or 12.50/day")
        return {"amount": parts[1], "period": parts[2]}

    def __str__(self) -> str:
        return f"{self.amount:.15g}/{self.period}"


def _accept_none(value: Any) -> Any:
    return None if value is False or str(value).strip().lower() == "none" else value


OptionalLimit = Annotated[LimitSettings | None, BeforeValidator(_accept_none)]


class Replicas(Settings):
    """`N`, or `"MIN:MAX"` to autoscale."""

    min: Annotated[int, Field(ge=0)] = 1
    max: Count = 1

    @model_validator(mode="before")
    @classmethod
    def _accept_range(cls, values: Any) -> Any:
        if not isinstance(values, int | str):
            return values
        if isinstance(values, int) and values > 60:
            raise ValueError('YAML reads MIN:MAX as one number in base 60: quote it, as in "1:4"')
        least, _, most = str(values).partition(":")
        return {"min": least, "max": most or least}

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"the minimum ({self.min}) is above the maximum ({self.max})")
        return self


class PoolSettings(Settings):
    """The deployment of a model that Veroic runs. For a URL only `max_concurrency` applies."""

    replicas: Replicas = Replicas()
    max_concurrency: Count | None = None
    """Requests that one replica, or all of a URL's endpoints, may have open."""
    autoscaling: dict[str, Any] = {}
    """Fields of Serve's `autoscaling_config`, such as `downscale_delay_s`."""
    ray_actor_options: dict[str, Any] = {}


class Pools(Settings):
    default: PoolSettings = PoolSettings()
    enhanced: PoolSettings = PoolSettings()
    verifier: PoolSettings = PoolSettings()


class Limits(Settings):
    max_body_bytes: Count = 16 << 20
    max_choices: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 16
    max_open_requests: Count = 1024
    """For each Controller replica. Beyond it a request gets a 429."""
    max_streams: Count = 4096
    """Beliefs that a replica keeps for each tenant. The least recently used goes first."""


class Timeouts(Settings):
    """Limits on a whole model call or, when it streams, on each silence within it."""

    default_seconds: Seconds = 300
    enhanced_seconds: Seconds = 240
    upload_seconds: Seconds = 60
    """For a client to send its request's body."""
    paid_seconds: Seconds = 30
    drain_seconds: Seconds = 60
    """How long a stopping replica waits for its open requests."""


class BreakerSettings(Settings):
    max_failures: Count = 5
    """Enhanced calls that fail in a row before a replica stops making them."""
    rest_seconds: Seconds = 10


class GatewaySettings(Engines):
    pools: Pools = Pools()
    replicas: Replicas = Replicas()
    ray_actor_options: dict[str, Any] = {}
    """Of the Controller."""

    bundle: str | None = None
    """A folder or URI, or `none` for the general model, which is the default."""
    budget: Share = DEFAULT_BUDGET
    spend: Share | None = None
    """Unset, twice the budget in force."""
    limit: OptionalLimit = None
    burst: Burst = 10
    fallback: Literal["budget", "always"] = "budget"
    """Whether the large model stands in for a failed draft within `budget` and `spend`."""
    signals: SignalSettings = SignalSettings()
    logprobs: bool = True
    """Ask the default model for log-probabilities, which are a signal."""
    max_hold_seconds: Seconds = 2
    """How long streamed text waits for its decision, from the first token of the answer."""

    state: str | None = None
    record: str | None = None
    max_record_bytes: Annotated[int, Field(ge=1 << 20)] = DEFAULT_MAX_BYTES
    explore: Share = 0.1
    """While recording, the share of the lower cap that goes to random requests."""
    shadow: Route | None = None

    keys_file: str | None = None
    allowed_origins: list[str] = []
    """Sites whose pages may call the gateway, with CORS. `*` is every site."""
    allowed_hosts: list[str] = []
    """Further names by which a gateway with no keys is reached."""
    aliases: dict[str, Routing] = {}
    limits: Limits = Limits()
    timeouts: Timeouts = Timeouts()
    breaker: BreakerSettings = BreakerSettings()

    @model_validator(mode="before")
    @classmethod
    def _default_budget(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("spend") is not None:
            return {"budget": resolve_caps(None, 1.0)[0]} | values
        return values

    @field_validator("record", "shadow", mode="before")
    @classmethod
    def _accept_off(cls, value: Any) -> Any:
        return None if value is False else value

    @field_validator("allowed_origins")
    @classmethod
    def _spell_origins(cls, origins: list[str]) -> list[str]:
        """As a browser sends them."""
        spelt = [origin.strip().lower().removesuffix("/") for origin in origins]
        for origin in spelt:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[\w.:\[\]-]+", origin, re.ASCII):
                raise ValueError(f"write {origin!r} as SCHEME://HOST[:PORT], with no path or *")
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", each) for each in spelt]

    @field_validator("allowed_hosts")
    @classmethod
    def _spell_hosts(cls, hosts: list[str]) -> list[str]:
        """A port may come with a name, and says nothing."""
        for host in hosts:
            if not re.fullmatch(r"[\w.-]+(:\d+)?", host, re.ASCII):
                raise ValueError(f"write {host!r} as a name alone, such as gateway.example.com")
        return [host.lower().partition(":")[0].removesuffix(".") for host in hosts]

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        always_on = {
            "replicas": self.replicas,
            "pools.default.replicas": self.pools.default.replicas,
            "pools.verifier.replicas": self.pools.verifier.replicas,
        }
        for name, replicas in always_on.items():
            if not replicas.min:
                raise ValueError(f"{name} must be at least 1: only the enhanced pool scales to 0")
        if self.shadow == "enhanced" and not self.pools.enhanced.replicas.min:
            raise ValueError("shadow: enhanced needs at least 1 enhanced replica at all times")
        if self.default.kind == "model" and self.enhanced == self.default:
            raise ValueError(
                "default and enhanced are the same model: name a larger one, or effort:majority, "
                "effort:refine or effort:reason"
            )
        try:
            if self.limit:
                self.require_price()
        except VeroicError as error:
            raise ValueError(str(error)) from None
        return self

    @property
    def model_names(self) -> dict[str, Routing]:
        return {MODEL_NAME: "auto", **self.aliases}

    @property
    def deployed_roles(self) -> list[Role]:
        """The engines that get a deployment. The others run in the Controller, a hop less."""
        return [role for role, engine in self.engines.items() if engine.kind in ("model", "replay")]

    def pool(self, role: Role) -> PoolSettings:
        pool: PoolSettings = getattr(self.pools, role)
        return pool

    def max_concurrency(self, role: Role) -> int:
        engine = self.engines[role]
        embedded = engine.kind == "model" and engine.vllm is None
        return self.pool(role).max_concurrency or (64 if embedded else 256)

    @property
    def bundle_uri(self) -> str | None:
        return None if self.bundle == "none" else self.bundle

    def state_uri(self, port: int | str) -> str:
        """Unless set, each pair of engines on each port has a folder in the user's state home."""
        if self.state:
            return storage.absolute(self.state)
        names = [(engine.source, engine.model) for engine in (self.default, self.enhanced)]
        return str(state_home() / f"{port}-{hashlib.sha256(repr(names).encode()).hexdigest()[:12]}")
