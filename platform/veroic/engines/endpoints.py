"""The servers behind a URL engine: their health, and which one gets the next call."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import mmh3
from yarl import URL

from veroic.engines.protocol import EngineError
from veroic.text.chat import Json
from veroic.text.conversation import Conversations

logger = logging.getLogger(__name__)

HEALTH_INTERVAL_S = 2.0
MAX_LOAD = 1.4
SPARE_CALLS = 2
"""A conversation leaves an endpoint with that multiple of the mean load, and these calls more."""


@dataclass(slots=True, eq=False)
class Endpoint:
    chat_url: URL
    models_url: URL
    healthy: bool = True
    num_in_flight: int = 0

    @classmethod
    def from_base(cls, url: str) -> "Endpoint":
        base = URL(url)
        return cls(
            (base / "chat" / "completions").with_query(base.query),
            (base / "models").with_query(base.query),
        )

    @property
    def address(self) -> str:
        """For messages. A path or a query can hold a secret."""
        return str(self.chat_url.origin())


class Endpoints:
    """`probe` checks one endpoint, and raises if it cannot serve."""

    def __init__(self, urls: Sequence[str], probe: Callable[[Endpoint], Awaitable[None]]) -> None:
        self._all = [Endpoint.from_base(url) for url in urls]
        self._probe = probe
        self._conversations = Conversations()
        self._turn = 0
        self._checked_at = -HEALTH_INTERVAL_S
        self._watchers: list[asyncio.Task[None]] = []

    def ranked(self, request: Json) -> list[Endpoint]:
        """In the order to try them, the healthy first.

        A conversation has its own order, by rendezvous hashing: the same in every process, and the
        loss of one endpoint moves no other's conversations. Other calls go to the least loaded.
        """
        if len(self._all) == 1:
            return self._all
        if not self._watchers:
            self._watchers = [asyncio.create_task(self._watch(each)) for each in self._all]
        if (key := self._conversations.key(request.get("messages", ()))) is not None:
            loads = [each.num_in_flight for each in self._all if each.healthy] or [0]
            bound = MAX_LOAD * sum(loads) / len(loads) + SPARE_CALLS
            return sorted(
                self._all,
                key=lambda each: (
                    not each.healthy,
                    each.num_in_flight >= bound,
                    mmh3.hash(f"{key} {each.chat_url}"),
                ),
            )
        self._turn = (self._turn + 1) % len(self._all)
        rotated = self._all[self._turn :] + self._all[: self._turn]
        return sorted(rotated, key=lambda each: (not each.healthy, each.num_in_flight))

    async def require_healthy(self) -> None:
        """Return as soon as one endpoint passes its check. A recent pass still counts."""
        recent = time.monotonic() - self._checked_at < HEALTH_INTERVAL_S
        if recent and any(each.healthy for each in self._all):
            return
        checks = [asyncio.create_task(self._check(each)) for each in self._all]
        try:
            errors = []
            for check in asyncio.as_completed(checks):
                if (error := await check) is None:
                    return
                errors.append(error)
            # A server that is up and set up wrongly says more than one that is down.
            raise min(errors, key=lambda error: error.status)
        finally:
            for task in checks:
                task.cancel()

    def mark(self, endpoint: Endpoint, error: EngineError | None) -> None:
        """Record the outcome of a check, or a call's failure."""
        if endpoint.healthy != (error is None) and len(self._all) > 1:
            state = f"out of rotation (HTTP {error.status})" if error else "back in rotation"
            logger.warning("%s is %s", endpoint.address, state)
        endpoint.healthy = error is None

    async def close(self) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            watcher.cancel()
        for watcher in watchers:
            with suppress(asyncio.CancelledError):
                await watcher

    async def _check(self, endpoint: Endpoint) -> EngineError | None:
        try:
            await self._probe(endpoint)
        except EngineError as error:
            self.mark(endpoint, error)
            return error
        self.mark(endpoint, None)
        self._checked_at = time.monotonic()
        return None

    async def _watch(self, endpoint: Endpoint) -> None:
        while True:
            await self._check(endpoint)
            await asyncio.sleep(HEALTH_INTERVAL_S)
