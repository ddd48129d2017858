"""What the operator chose while Veroic ran: the caps, a forced route and promoted bundles."""

import secrets

import msgspec
from msgspec import Struct

from veroic import storage
from veroic.config import GatewaySettings, LimitSettings
from veroic.control.bundle import Bundle, load_bundle, save_bundle
from veroic.control.ledger import resolve_caps
from veroic.control.policy import Routing
from veroic.coordinator.state import Stored, read_state, write_state
from veroic.errors import VeroicError

MAX_BUNDLE_HISTORY = 20
NO_LIMIT = "none"


class _Configured(Struct):
    """What the configuration said at the time. Changing it is a later choice, and wins."""

    budget: float
    bundle: str | None
    spend: float | None = None
    limit: str = NO_LIMIT


class _StoredChoices(Stored):
    secret: bytes
    configured: _Configured
    route: Routing = "auto"
    budget: float | None = None
    bundles: list[str] = []
    """Ids, the live one last."""
    spend: float | None = None
    limit: str | None = None


class Overrides:
    """Each change is written before it takes effect. These calls block."""

    def __init__(self, settings: GatewaySettings, state_uri: str, bundle: Bundle) -> None:
        self._state_uri = state_uri
        self._uri = storage.join(state_uri, "choices.json")
        self._settings = settings
        limit = str(settings.limit or NO_LIMIT)
        configured = _Configured(settings.budget, settings.bundle, settings.spend, limit)
        stored = read_state(self._uri, _StoredChoices)
        self._stored = stored or _StoredChoices(secrets.token_bytes(32), configured)
        before = self._stored.configured
        if stored is None or before != configured:  # A plain restart must work on a full disk.
            self._change(
                configured=configured,
                budget=self._stored.budget if before.budget == configured.budget else None,
                spend=self._stored.spend if before.spend == configured.spend else None,
                limit=self._stored.limit if before.limit == configured.limit else None,
                bundles=self._stored.bundles if before.bundle == configured.bundle else [],
            )
        self.bundle = self._load(self._stored.bundles[-1]) if self._stored.bundles else bundle

    @property
    def secret(self) -> bytes:
        return self._stored.secret

    @property
    def route(self) -> Routing:
        return self._stored.route

    @property
    def budget(self) -> float:
        return self.caps()[0]

    @property
    def spend(self) -> float:
        return self.caps()[1]

    @property
    def limit(self) -> LimitSettings | None:
        limit = self._stored.limit or self._stored.configured.limit
        return None if limit == NO_LIMIT else LimitSettings.parse(limit, origin=self._uri)

    def caps(self, budget: float | None = None, spend: float | None = None) -> tuple[float, float]:
        """For a tenant that has these of its own. Each that no one has given gets its default."""
        settings, stored = self._settings, self._stored
        configured = settings.budget if "budget" in settings.model_fields_set else None
        return resolve_caps(
            _first(budget, stored.budget, configured), _first(spend, stored.spend, settings.spend)
        )

    def set(
        self,
        *,
        budget: float | None = None,
        route: Routing | None = None,
        spend: float | None = None,
        limit: str | None = None,
    ) -> None:
        if limit is not None and (limit := limit.strip().lower()) != NO_LIMIT:
            limit = str(LimitSettings.parse(limit, origin="limit"))
            self._settings.require_price()
        changes = {"budget": budget, "route": route, "spend": spend, "limit": limit}
        self._change(**{name: value for name, value in changes.items() if value is not None})

    def promote(self, bundle: Bundle) -> None:
        if bundle.id == self.bundle.id:
            return
        for kept in (self.bundle, bundle):
            save_bundle(kept, self._folder(kept.id))
        earlier = self._stored.bundles or [self.bundle.id]
        self._change(bundles=[*earlier, bundle.id][-MAX_BUNDLE_HISTORY:])
        self.bundle = bundle

    def rollback(self) -> None:
        earlier = self._stored.bundles[:-1]
        if not earlier:
            raise VeroicError("there is no earlier bundle to roll back to")
        bundle = self._load(earlier[-1])
        self._change(bundles=earlier)
        self.bundle = bundle

    def _change(self, **changes: object) -> None:
        stored = msgspec.structs.replace(self._stored, **changes)
        write_state(self._uri, stored)
        self._stored = stored

    def _load(self, bundle_id: str) -> Bundle:
        return load_bundle(self._folder(bundle_id))

    def _folder(self, bundle_id: str) -> str:
        return storage.join(self._state_uri, "bundles", bundle_id)


def _first(*shares: float | None) -> float | None:
    return next((share for share in shares if share is not None), None)
