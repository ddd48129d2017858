"""The environment variables and the address that the gateway and its commands agree on."""

import os
from pathlib import Path

ADMIN_KEY_VARIABLE = "VEROIC_ADMIN_KEY"
KEY_VARIABLE = "VEROIC_API_KEY"
NAMED_KEYS_VARIABLE = "VEROIC_API_KEYS"
URL_VARIABLE = "VEROIC_URL"
DEFAULT_URL = "http://127.0.0.1:8000"


def base_url(url: str) -> str:
    """A gateway's address as a user may give it: with no scheme, or ending in `/v1`."""
    return (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1")


def state_home() -> Path:
    """Where Veroic keeps this user's state."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "veroic"
