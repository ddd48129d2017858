"""Tenants and their API keys, from a file and the environment. Only digests leave this module."""

import hashlib
import os
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, SecretStr, model_validator

from veroic.config import Burst, OptionalLimit, Share
from veroic.environment import ADMIN_KEY_VARIABLE, KEY_VARIABLE, NAMED_KEYS_VARIABLE
from veroic.errors import VeroicError
from veroic.settings import Settings, read_yaml

DEFAULT_TENANT = "default"
ADMIN_TENANT = "admin"


class TenantSettings(Settings):
    budget: Share | None = None
    spend: Share | None = None
    limit: OptionalLimit = None
    burst: Burst | None = None
    bundle: str | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    live_streaming: bool = False
    """Stream every draft as it is written, and so never escalate a streamed request."""


class _TenantEntry(TenantSettings):
    key: list[SecretStr]
    """One key, or several while one replaces another."""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_key(cls, values: Any) -> Any:
        values = values if isinstance(values, dict) else {"key": values}
        if "key" in values and not isinstance(values["key"], list):
            return values | {"key": [values["key"]]}
        return values


class _KeysFile(Settings):
    tenants: dict[str, _TenantEntry] | None


@dataclass(frozen=True)
class Keyring:
    tenants: dict[str, TenantSettings]
    owners: dict[bytes, str]
    """The tenant of each key's digest."""
    admin_digest: bytes | None
    is_open: bool
    """No tenant key is configured, so every caller is the one default tenant."""


def digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def read_keyring(keys_file: str | None) -> Keyring:
    entries = list(_environment_entries())
    is_open = not entries and keys_file is None
    if keys_file is not None:
        document = read_yaml(keys_file) or {"tenants": None}
        entries += (_KeysFile.parse(document, origin=keys_file).tenants or {}).items()

    tenants = {DEFAULT_TENANT: TenantSettings()} if is_open else {}
    owners: dict[bytes, str] = {}
    for name, entry in entries:
        if name == ADMIN_TENANT or not re.fullmatch(r"[\w.@-]{1,64}", name, re.ASCII):
            raise VeroicError(
                "a tenant's name is 1 to 64 ASCII letters, digits and _ . @ -, and is not "
                f"{ADMIN_TENANT!r}"
            )
        tenants[name] = TenantSettings(**entry.model_dump(exclude={"key"}))
        for key in entry.key:
            owner = owners.setdefault(_digest_of(key.get_secret_value(), name), name)
            if owner != name:
                raise VeroicError(f"tenants {owner} and {name} have the same key: change one")

    admin_digest = None
    if admin_key := os.environ.get(ADMIN_KEY_VARIABLE):
        admin_digest = _digest_of(admin_key, ADMIN_KEY_VARIABLE)
        if admin_digest in owners:
            raise VeroicError(f"{ADMIN_KEY_VARIABLE} is also {owners[admin_digest]}'s key")
        owners[admin_digest] = DEFAULT_TENANT if is_open else ADMIN_TENANT
        tenants.setdefault(owners[admin_digest], TenantSettings())
    return Keyring(tenants, owners, admin_digest, is_open)


def _environment_entries() -> list[tuple[str, _TenantEntry]]:
    pairs = [(DEFAULT_TENANT, key)] if (key := os.environ.get(KEY_VARIABLE)) else []
    for pair in os.environ.get(NAMED_KEYS_VARIABLE, "").split(","):
        name, _, key = pair.partition("=")
        if pair.strip() and not key.strip("= "):
            raise VeroicError(f"write {NAMED_KEYS_VARIABLE} as NAME=KEY,NAME=KEY")
        if key:
            pairs.append((name.strip(), key))
    return [(name, _TenantEntry(key=[SecretStr(key)])) for name, key in pairs]


def _digest_of(key: str, owner: str) -> bytes:
    if not re.fullmatch(r"[!-~]+", key := key.strip()):
        raise VeroicError(f"the key of {owner} must be ASCII, with no spaces, and not empty")
    return digest(key.encode())
