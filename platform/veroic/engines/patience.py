"""Model calls of a batch job, which can wait where a gateway cannot."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from veroic.engines.faults import OUT_OF_QUOTA, UNREACHABLE
from veroic.engines.protocol import EngineError

T = TypeVar("T")

_BUSY = (429, 503)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0


async def patiently(call: Callable[[], Awaitable[T]], timeout_s: float, retries: int) -> T:
    """Wait out a server that is busy or starting, and try other faults `retries` times more."""
    deadline = time.monotonic() + timeout_s
    num_faults = itertools.count()
    pause_s = _FIRST_PAUSE_S
    while True:
        try:
            return await asyncio.wait_for(call(), timeout_s)
        except TimeoutError:
            raise EngineError(
                f"no answer in {timeout_s:g} s; `collect` waits longer with --timeout", 504
            ) from None
        except EngineError as error:
            is_lasting = error.code in (UNREACHABLE, OUT_OF_QUOTA) or error.retry_after > timeout_s
            if error.status in _BUSY and not is_lasting:
                if time.monotonic() > deadline:
                    raise
            elif is_refusal(error) or next(num_faults) >= retries:
                raise
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


def is_refusal(error: EngineError) -> bool:
    return 400 <= error.status < 500 and error.status not in (408, 409, 429)
