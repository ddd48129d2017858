"""The tenants in force, with their keys and their own bundles, as the keys file changes."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from veroic.background import repeat
from veroic.control.bundle import Bundle, load_bundle
from veroic.coordinator.key_watcher import KeyWatcher
from veroic.coordinator.keys import Keyring
from veroic.errors import VeroicError

logger = logging.getLogger(__name__)

KEYS_POLL_SECONDS = 0.3


class TenantDirectory:
    """A change takes two steps, so that reading a bundle never delays a revocation.

    The known tenants' keys change at once. The rest follows when the bundles are read.
    """

    def __init__(
        self,
        watcher: KeyWatcher,
        *,
        check: Callable[[Bundle], Bundle],
        on_change: Callable[[], None],
    ) -> None:
        self._watcher = watcher
        self._check = check
        self._on_change = on_change
        self._new_keyrings: asyncio.Queue[Keyring] = asyncio.Queue()
        self.keyring = watcher.first()
        self.bundles, self._bundle_faults = self._read_bundles(self.keyring)

    @property
    def faults(self) -> list[str | None]:
        return [*self._bundle_faults, self._watcher.fault]

    async def follow(self) -> None:
        await asyncio.gather(
            repeat(self._follow_keys, KEYS_POLL_SECONDS), repeat(self._follow_tenants, 0)
        )

    async def _follow_keys(self) -> None:
        if keyring := await asyncio.to_thread(self._watcher.poll):
            known = self.keyring.tenants
            owners = {key: name for key, name in keyring.owners.items() if name in known}
            self.keyring = replace(self.keyring, owners=owners)
            self._on_change()
            self._new_keyrings.put_nowait(keyring)

    async def _follow_tenants(self) -> None:
        """Only the newest file counts: an older one would bring a revoked key back."""
        keyring = await self._new_keyrings.get()
        if self._new_keyrings.empty():
            bundles = await asyncio.to_thread(self._read_bundles, keyring)
            if self._new_keyrings.empty():
                self.keyring, (self.bundles, self._bundle_faults) = keyring, bundles
                self._on_change()

    def _read_bundles(self, keyring: Keyring) -> tuple[dict[str, Bundle], list[str]]:
        """The tenants' own bundles, and a warning for each that is faulty. Blocks."""
        bundles, faults = {}, []
        for name, tenant in keyring.tenants.items():
            try:
                if tenant.bundle:
                    bundles[name] = self._check(load_bundle(tenant.bundle))
            except VeroicError as error:
                logger.warning("%s", error)
                faults.append(str(error))
        return bundles, faults
