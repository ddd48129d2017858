"""One model call under way, whole or streamed, within its time limit."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, nullcontext, suppress

from veroic.batching import fall_in
from veroic.cascade.meter import Meter
from veroic.cascade.steps import Step
from veroic.coordinator.health import ModelWatch
from veroic.engines.assembler import StreamAssembler
from veroic.engines.faults import LIMIT_REACHED, TIMED_OUT
from veroic.engines.protocol import Engine, EngineError
from veroic.engines.replies import Completion, parse_completion
from veroic.text.chat import Json


class Call:
    """With an `assembler` it streams, and its reader may hold it, or fall behind it."""

    def __init__(
        self,
        engine: Engine,
        request: Json,
        step: Step,
        timeout_s: float,
        watch: ModelWatch,
        assembler: StreamAssembler | None = None,
        meter: Meter | None = None,
    ) -> None:
        self._engine, self._request, self._headers = engine, request, step.headers
        self._step = step
        self._timeout_s = timeout_s
        self._watch = watch
        self._task: asyncio.Task[Completion] | None = None
        self._meter, self._num_pauses = meter, 0
        self._limit: asyncio.Timeout
        self.assembler = assembler
        self.completion: Completion | None = None
        """The whole reply, once `hold` or `deltas` has seen the end."""

    def start(self) -> "asyncio.Task[Completion]":
        """Read in the background."""
        if self._task is None:
            self._has_news = asyncio.Event()
            self._task = asyncio.create_task(self._read())
            self._task.add_done_callback(self._wake)
        return self._task

    async def hold(self, seconds: float = math.inf, *, until_answer: bool = False) -> None:
        """Wait for the end. A stream is let go after `seconds`, once it has output to send.

        With `until_answer` it is let go as soon as it has more than reasoning.
        """
        stream = self.assembler
        if stream is None:
            self.completion = await (asyncio.shield(self._task) if self._task else self._read())
            return
        task = self.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else seconds):
                while not (task.done() or (until_answer and stream.has_answer)):
                    await (self._news() if until_answer else asyncio.wait([task]))
        while not (task.done() or stream.has_output):
            await self._news()
        if task.done() and (seconds or not stream.has_output):
            self.completion = task.result()

    async def ends_within(self, seconds: float) -> bool:
        task = self.start()
        await asyncio.wait([task], timeout=seconds)
        if task.done():
            self.completion = task.result()
        return task.done()

    async def deltas(self) -> AsyncIterator[list[Json]]:
        """What has come and what comes, to the end."""
        assert self.assembler and self._task
        while self.completion is None:
            is_done = self._task.done()
            if choices := self.assembler.drain():
                yield choices
            if is_done:
                self.completion = self._task.result()
            else:
                await self._news()

    def close(self) -> None:
        """Stop the model's work."""
        if self._task:
            self._task.cancel()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """For a wait that is not the model's, so neither its time limit nor its health counts it.

        A wait that fails ends the call. An effort engine's waits can overlap.
        """
        clock = asyncio.get_running_loop().time
        self._num_pauses += 1
        if (deadline := self._limit.when()) is not None:
            self._seconds_left = deadline - clock()
            self._limit.reschedule(None)
            self._watch.end(self, None)
        yield
        self._num_pauses -= 1
        if not self._num_pauses:
            self._limit.reschedule(clock() + self._seconds_left)
            self._began_at = self._watch.begin(self)

    async def _news(self) -> None:
        await self._has_news.wait()
        self._has_news.clear()

    def _wake(self, task: "asyncio.Task[Completion]") -> None:
        if not task.cancelled():
            task.exception()  # The reader may have left, and asyncio would log it.
        self._has_news.set()

    async def _read(self) -> Completion:
        failure, self._began_at = None, self._watch.begin(self)
        if self._meter:
            self._meter.pause = self._paused
        try:
            async with asyncio.timeout(self._timeout_s) as self._limit:
                if self.assembler:
                    completion = await self._read_stream(self.assembler)
                else:
                    reply = await self._engine.complete(self._request, self._headers)
                    await fall_in()
                    completion = parse_completion(reply)
                    self._watch.hear(self._began_at)
            self._step.completion = completion
            self._step.end()
            return completion
        except TimeoutError:
            message = f"the model was silent for {self._timeout_s:g} s"
            failure = EngineError(message, 504, code=TIMED_OUT, worked=True)
            self._step.end(failure)
            raise failure from None
        except EngineError as error:
            failure = None if error.code == LIMIT_REACHED else error
            self._step.end(error)
            raise
        finally:
            self._step.cut()
            self._watch.end(self, failure)
            if self._meter:
                self._meter.pause = nullcontext  # A cycle would keep the request in memory.

    async def _read_stream(self, assembler: StreamAssembler) -> Completion:
        loop, has_begun, was_heard = asyncio.get_running_loop(), False, False
        try:
            async with aclosing(self._engine.stream(self._request, self._headers)) as stream:
                async for events in stream:
                    has_begun = True
                    self._limit.reschedule(loop.time() + self._timeout_s)
                    assembler.feed(events)
                    self._has_news.set()
                    if assembler.has_output:
                        self._watch.hear(None if was_heard else self._began_at)
                        was_heard = True
        except EngineError as error:
            error.worked |= has_begun
            raise
        return assembler.completion()
