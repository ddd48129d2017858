"""Work through a stream of rows in bounded memory, with sandbox runs side by side."""

import asyncio
import itertools
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def batched(items: Iterable[T], size: int = 256) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def num_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def map_concurrently(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """Await `work` on each item, one a core. It is safe to call from inside an event loop."""
    if not items:
        return []

    async def run_all() -> list[R]:
        slots = asyncio.Semaphore(num_cores())

        async def run(item: T) -> R:
            async with slots:
                return await work(item)

        return await asyncio.gather(*map(run, items))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: asyncio.run(run_all())).result()
