"""Which web pages may call the gateway.

With no keys, being on this machine is the only credential, and every page in the user's browser
has it. Such a page shows itself by its `Origin` or, where its own name was made to resolve to
loopback, by the `Host`.
"""

import ipaddress
from functools import lru_cache

from veroic.config import GatewaySettings
from veroic.engines.protocol import ApiError

# Nobody can register these. The last two are how a container names the machine that it is on.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")
_MAX_SHOWN_CHARS = 100


class OriginPolicy:
    def __init__(self, settings: GatewaySettings) -> None:
        self._origins = frozenset(settings.allowed_origins)
        self._names = frozenset((*_LOCAL_NAMES, *settings.allowed_hosts))
        self._is_own = lru_cache(maxsize=64)(self._is_own_host)

    def shares_with(self, origin: bytes | None) -> bool:
        """Whether the operator has allowed this other site's pages."""
        return origin is not None and not self._origins.isdisjoint(("*", _text(origin)))

    def refusal(self, host: bytes | None, origin: bytes | None) -> ApiError | None:
        """For a gateway with no keys."""
        if host and not self._is_own(host):
            return _refuse("Host", host, "allowed_hosts")
        if origin and origin.partition(b"://")[2] != host and not self.shares_with(origin):
            return _refuse("Origin", origin, "allowed_origins")
        return None

    def _is_own_host(self, host: bytes) -> bool:
        text = _text(host)
        name = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
        try:
            ipaddress.ip_address(name)  # An address cannot be made to lead elsewhere.
        except ValueError:
            name = name.removesuffix(".")
            return name in self._names or name.endswith(".localhost")
        return True


def _text(header: bytes) -> str:
    return header.decode("latin-1").lower()


def _refuse(header: str, value: bytes, setting: str) -> ApiError:
    return ApiError(
        403,
        f"a gateway with no API keys refuses the {header} {_text(value)[:_MAX_SHOWN_CHARS]!r}: "
        f"add it to `{setting}`, or start Veroic with a key",
        code=f"{header.lower()}_not_allowed",
    )
