"""Checks that turn a bad set-up into one clear error, before any model is loaded."""

import asyncio
import ipaddress
from collections.abc import Mapping

from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle, load_bundle
from veroic.coordinator.keys import Keyring, read_keyring
from veroic.engines.build import find_model
from veroic.engines.config import Role
from veroic.engines.protocol import EngineError
from veroic.environment import KEY_VARIABLE
from veroic.errors import VeroicError
from veroic.signals.signal_set import SignalSet
from veroic.signals.types import VERIFIER
from veroic.text import sandbox


def preflight(settings: GatewaySettings, host: str, *, asks_engines: bool = True) -> Bundle:
    """The configured bundle, once it, the keys and the signals are known to be usable."""
    keyring = read_keyring(settings.keys_file)
    check_exposure(keyring, host)
    if any(tenant.limit for tenant in keyring.tenants.values()):
        settings.require_price()
    if settings.signals.run_tests:
        sandbox.require()
    bundle = load_bundle(settings.bundle_uri) if settings.bundle_uri else Bundle.prior()
    tenants_uris = {tenant.bundle for tenant in keyring.tenants.values() if tenant.bundle}
    models = asyncio.run(_find_models(settings)) if asks_engines else {}
    for each in (bundle, *map(load_bundle, tenants_uris)):
        check_bundle(each, settings, models)
    return bundle


def check_exposure(keyring: Keyring, host: str) -> None:
    if keyring.is_open and not is_loopback(host):
        raise VeroicError(
            f"listening on {host} needs an API key: set {KEY_VARIABLE}, or give a keys file"
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_bundle(bundle: Bundle, settings: GatewaySettings, models: Mapping[Role, str]) -> None:
    """`models` holds the names that are known so far."""
    bundle.check_serves(
        {role: name for role, name in models.items() if role in ("default", "enhanced")},
        SignalSet(settings.signals).custom_names,
    )
    if VERIFIER in bundle.paid_signals and settings.verifier is None:
        raise VeroicError(
            "the bundle was fitted with a verifier: name the same one with --verifier"
        )


def unmeasured_signals(bundle: Bundle, settings: GatewaySettings) -> str | None:
    """A warning. Such a signal is missing, which is safe, but the bundle then ranks less well."""
    if bundle.uses_tests and not settings.signals.run_tests:
        return "the bundle was fitted with requests' tests, which are not run: add --run-tests"
    if "no_patterns" in bundle.signal_stats and not settings.signals.patterns:
        return "the bundle was fitted with signals.patterns, and none are configured"
    return None


async def _find_models(settings: GatewaySettings) -> dict[Role, str]:
    """The names that need no weights. A server that is down has none yet, and may come later."""
    models: dict[Role, str] = {}
    for role, engine in settings.engines.items():
        if engine.kind != "effort":
            try:
                models[role] = await find_model(engine, role)
            except EngineError as error:
                if error.status != 503:
                    raise
    return models
