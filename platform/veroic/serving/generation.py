"""One model call under way, whole or streamed, within its time limit."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from veroic.engines.assembler import StreamAssembler
from veroic.engines.faults import TIMED_OUT
from veroic.engines.protocol import Engine, EngineError, Headers
from veroic.engines.replies import Completion, parse_completion
from veroic.serving.health import ModelWatch
from veroic.text.chat import Json


async def complete(
    engine: Engine, request: Json, headers: Headers, timeout_s: float, watch: ModelWatch
) -> Completion:
    failure, began_at = None, watch.begin(call := object())
    try:
        async with asyncio.timeout(timeout_s):
            completion = parse_completion(await engine.complete(request, headers))
    except (TimeoutError, EngineError) as error:
        failure = error if isinstance(error, EngineError) else _timed_out(timeout_s)
        raise failure from None
    finally:
        watch.end(call, failure)
    watch.hear(began_at)
    return completion


class LiveStream:
    """Reads a stream in the background, so that its reader may hold it, or fall behind it."""

    def __init__(
        self,
        engine: Engine,
        request: Json,
        headers: Headers,
        timeout_s: float,
        watch: ModelWatch,
        *,
        keep_logprobs: bool,
    ) -> None:
        self.assembler = StreamAssembler(keep_logprobs=keep_logprobs)
        self._has_news = asyncio.Event()
        self._watch = watch
        self.task = asyncio.create_task(self._read(engine, request, headers, timeout_s))
        self.task.add_done_callback(self._finish)

    async def hold(self, seconds: float, *, until_answer: bool = False) -> Completion | None:
        """The whole reply if it ends within `seconds`; else None, once there is output to send.

        With `until_answer` the hold ends as soon as there is more than reasoning to send.
        """
        if until_answer:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not (self.task.done() or self.assembler.has_answer):
                        await self._news()
        elif seconds:
            await asyncio.wait([self.task], timeout=None if seconds == math.inf else seconds)
        while not (self.task.done() or self.assembler.has_output):
            await self._news()
        if self.task.done() and (seconds or not self.assembler.has_output):
            return self.task.result()
        return None

    async def relay(self, send: Callable[[list[Json]], Awaitable[None]]) -> Completion:
        """Pass on what has come and what comes, to the end."""
        while True:
            is_done = self.task.done()
            if deltas := self.assembler.drain():
                await send(deltas)
            if is_done:
                return self.task.result()
            await self._news()

    def close(self) -> None:
        self.task.cancel()

    async def _news(self) -> None:
        await self._has_news.wait()
        self._has_news.clear()

    def _finish(self, task: "asyncio.Task[Completion]") -> None:
        if not task.cancelled():
            task.exception()  # The reader may have left, and asyncio would log it.
        self._has_news.set()

    async def _read(
        self, engine: Engine, request: Json, headers: Headers, timeout_s: float
    ) -> Completion:
        loop, watch, failure = asyncio.get_running_loop(), self._watch, None
        waiting_since: float | None = watch.begin(self)
        has_begun = False
        try:
            async with (
                asyncio.timeout(timeout_s) as limit,
                aclosing(engine.stream(request, headers)) as stream,
            ):
                async for events in stream:
                    has_begun = True
                    limit.reschedule(loop.time() + timeout_s)
                    self.assembler.feed(events)
                    self._has_news.set()
                    if self.assembler.has_output:
                        watch.hear(waiting_since)
                        waiting_since = None
            return self.assembler.completion()
        except (TimeoutError, EngineError) as error:
            failure = error if isinstance(error, EngineError) else _timed_out(timeout_s)
            failure.worked |= has_begun
            raise failure from None
        finally:
            watch.end(self, failure)


def _timed_out(seconds: float) -> EngineError:
    return EngineError(f"the model was silent for {seconds:g} s", 504, code=TIMED_OUT, worked=True)
