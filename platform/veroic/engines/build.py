"""From settings to an engine."""

import os

from veroic.engines.adapter import AdaptedEngine
from veroic.engines.config import EngineSettings, Role
from veroic.engines.protocol import Engine
from veroic.errors import VeroicError


def build_engine(
    settings: EngineSettings, role: Role, *, base: Engine | None = None, is_in_pool: bool = False
) -> Engine:
    """The engine that `settings` names. `base` is the default engine, which an effort engine wraps.

    This blocks while it reads recordings or weights. It needs no running event loop, and only the
    embedded engine imports torch. Requests for a pool are adapted before they reach it.
    """
    match settings.kind:
        case "url":
            from veroic.engines.url import UrlEngine

            server = UrlEngine(settings, role, api_key=_api_key(settings, role))
            return AdaptedEngine(server, settings, role, server.maker)
        case "replay":
            from veroic.engines.replay import ReplayEngine

            return ReplayEngine(settings, role)
        case "effort":
            from veroic.engines.effort import build_effort_engine

            assert base is not None  # `Engines` admits an effort engine only as the enhanced one.
            return build_effort_engine(settings.effort, base)
        case "model":
            from veroic.engines.embedded.engine import EmbeddedEngine

            embedded = EmbeddedEngine(settings)
            return embedded if is_in_pool else AdaptedEngine(embedded, settings, role)


async def find_model(settings: EngineSettings, role: Role) -> str:
    """The name of the engine's model. This asks a server or reads recordings, but no weights."""
    if settings.kind in ("model", "effort"):
        return settings.model or settings.source.rstrip("/")
    engine = build_engine(settings, role)
    try:
        return await engine.ready()
    finally:
        await engine.close()


def api_key_variable(settings: EngineSettings, role: Role) -> str:
    """The environment variable that holds the key of a URL engine."""
    return settings.api_key_env or f"VEROIC_{role.upper()}_API_KEY"


def _api_key(settings: EngineSettings, role: Role) -> str | None:
    key = os.environ.get(api_key_variable(settings, role), "").strip()
    # Neither message repeats api_key_env: a common slip is to put the key itself there.
    if settings.api_key_env and not key:
        raise VeroicError(
            f"the environment variable that the {role} engine's api_key_env names is not set: "
            "export the key under that name"
        )
    if not (key.isascii() and key.isprintable()):
        raise VeroicError(f"the {role} engine's API key must be one line of ASCII")
    return key or None
