"""Gathers the work of requests that are under way together, so that it is done in one go.

Python spends most of a short request on fetching its own code into the processor's caches. Requests
that pass a step together share that cost, and they stay together through the steps that follow.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_ITEMS = 32
MAX_TURNS = 16
"""Of the event loop: about as many as a request takes from end to end."""
IDLE_TURN_SECONDS = 25e-6
"""In a shorter turn, nothing else ran."""


def fall_in() -> Awaitable[None]:
    """Let the other ready requests reach this point, so that all take the next step together.

    Under load, the call before a reply is sent gains about 6% in throughput, and the others 3%.
    """
    return asyncio.sleep(0)


class Batcher(Generic[Item, Result]):
    """An item waits only while the event loop has other work, so a lone one is not held up."""

    def __init__(self, run: Callable[[Sequence[Item]], Sequence[Result]]) -> None:
        self._run = run
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []

    def __call__(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._wait, loop, MAX_TURNS, perf_counter())
        result: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, result))
        return result

    def _wait(self, loop: asyncio.AbstractEventLoop, num_turns: int, since: float) -> None:
        now = perf_counter()
        if num_turns and len(self._waiting) < MAX_ITEMS and now - since > IDLE_TURN_SECONDS:
            loop.call_soon(self._wait, loop, num_turns - 1, now)
            return
        batch = [(item, result) for item, result in self._waiting if not result.cancelled()]
        self._waiting = []
        self._settle(batch)

    def _settle(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            values = self._run([item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            for entry in batch:  # One item's fault must not fail the others.
                self._settle([entry])
        else:
            for (_, result), value in zip(batch, values, strict=True):
                result.set_result(value)
