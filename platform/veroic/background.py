"""Loops that serving depends on, and so must outlive any one failure."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable

logger = logging.getLogger(__name__)


async def repeat(step: Callable[[], Awaitable[object]], pause_seconds: float) -> None:
    while True:
        try:
            await step()
        except Exception as error:
            log_failure(error, "in the background")
        await asyncio.sleep(pause_seconds)


def log_failure(error: Exception, during: str) -> None:
    """Logs where it happened but not its message, which could quote a prompt or a key."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s %s:\n%s", type(error).__name__, during, frames)
