"""Follows the keys file. While that is faulty, the last good keys stand."""

import logging
from contextlib import suppress

from veroic import storage
from veroic.coordinator.keys import Keyring, TenantSettings, read_keyring
from veroic.coordinator.state import Stored, read_state, write_state
from veroic.errors import VeroicError
from veroic.text.chat import Json

logger = logging.getLogger(__name__)


class _StoredKeys(Stored):
    tenants: dict[str, Json]
    owners: dict[bytes, str]
    admin_digest: bytes | None


class KeyWatcher:
    """These calls block."""

    def __init__(self, keys_file: str | None, state_uri: str) -> None:
        self._keys_file = keys_file
        self._copy_uri = storage.join(state_uri, "keys.json")
        self._seen: bytes | None = None
        self._loaded: bytes | None = None
        self.fault: str | None = None

    def first(self) -> Keyring:
        """The application starts only with a good file, but the actor may restart at any time."""
        try:
            return self._read()
        except VeroicError as error:
            stored = read_state(self._copy_uri, _StoredKeys) if self._keys_file else None
            if stored is None:
                raise
            self._warn(error)
            tenants = {name: TenantSettings(**each) for name, each in stored.tenants.items()}
            return Keyring(tenants, stored.owners, stored.admin_digest, is_open=False)

    def poll(self) -> Keyring | None:
        """New keys, once the file has changed and then settled: editors write in steps."""
        if self._keys_file is None:
            return None
        try:
            previous, self._seen = self._seen, storage.read_bytes(self._keys_file)
            if self._seen == previous != self._loaded:
                keyring = self._read()
                self._loaded, self.fault = self._seen, None
                return keyring
        except VeroicError as error:
            self._loaded = None
            self._warn(error)
        return None

    def _read(self) -> Keyring:
        keyring = read_keyring(self._keys_file)
        if self._keys_file:
            tenants = {name: each.model_dump() for name, each in keyring.tenants.items()}
            copy = _StoredKeys(tenants, keyring.owners, keyring.admin_digest)
            with suppress(OSError):  # A full disk must not hold up a revocation.
                write_state(self._copy_uri, copy)
        return keyring

    def _warn(self, error: VeroicError) -> None:
        fault = f"the last good keys are still in use: {error}"
        if fault != self.fault:
            logger.warning("%s", fault)
        self.fault = fault
