"""What a collection asks of which models."""

import os
from typing import Annotated

from pydantic import Field

from veroic.engines.config import DEFAULT_PAIR, Engines, EngineSettings, Role
from veroic.environment import ADMIN_KEY_VARIABLE, base_url
from veroic.errors import VeroicError


class CollectSettings(Engines):
    samples: Annotated[int, Field(ge=0, le=32)] = 0
    """Extra answers of the default model, for self-consistency."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 16
    """Questions in progress at once."""
    timeout_s: Annotated[float, Field(gt=0)] = 600
    """The limit on one call, and on the wait for a pool that is cold or full."""
    retries: Annotated[int, Field(ge=0)] = 2
    """Further tries of a call that failed through no fault of the request."""
    is_logged: bool = False
    """Every question has its enhanced answer already, so that model is not loaded or called."""

    @property
    def engines(self) -> dict[Role, EngineSettings]:
        engines = super().engines
        return {r: e for r, e in engines.items() if not (self.is_logged and r == "enhanced")}

    @property
    def num_embedded(self) -> int:
        """Distinct models that the collection loads itself."""
        return len({engine.source for engine in self.engines.values() if engine.kind == "model"})


def choose_engines(
    sources: dict[Role, str | None], models: dict[Role, str | None], *, url: str | None = None
) -> dict[str, dict[str, str | None]]:
    """Engine settings by role: as named, else the pools at `url`, else the embedded pair.

    The verifier `pool` is the one at `url`. A role that `sources` lacks gets no engine.
    """
    enhanced = sources.get("enhanced")
    if not (url or sources["default"] or enhanced):
        pair = {"default": DEFAULT_PAIR[0], "enhanced": DEFAULT_PAIR[1]}
        sources = {role: pair.get(role, source) for role, source in sources.items()}
    elif not url and not sources["default"] and str(enhanced).startswith("effort:"):
        sources = sources | {"default": DEFAULT_PAIR[0]}
    engines: dict[str, dict[str, str | None]] = {}
    for role, source in sources.items():
        if role == "verifier" and source is None:
            continue
        if source not in (None, "pool"):
            engines[role] = {"source": source, "model": models.get(role)}
        elif url:
            engines[role] = pool_engine(url, role)
        else:
            raise VeroicError(
                f"no {role} engine: give --{role} ENGINE, or --url of a running Veroic"
            )
    return engines


def pool_engine(url: str, role: Role) -> dict[str, str | None]:
    """Engine settings for a pool of the Veroic at `url`."""
    if not os.environ.get(ADMIN_KEY_VARIABLE):
        raise VeroicError(f"--url needs the admin key of that Veroic in {ADMIN_KEY_VARIABLE}")
    return {"source": f"{base_url(url)}/pools/{role}/v1", "api_key_env": ADMIN_KEY_VARIABLE}
