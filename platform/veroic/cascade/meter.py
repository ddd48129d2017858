"""Every paid model call goes through a meter, which counts its cost and keeps it within `limit`."""

import asyncio
import math
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw, Struct

from veroic.control.tariff import BYTES_PER_TOKEN, Tariff, Tokens
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.sync_protocol import Bid, Denial
from veroic.engines.bounds import OWN_BOUND, AnswerBound, max_prompt_tokens, num_answers, own_bound
from veroic.engines.faults import LIMIT_REACHED
from veroic.engines.protocol import Engine, EngineError, Headers
from veroic.engines.replies import MALFORMED, Usage, read_json, read_usage
from veroic.text.chat import Json

MIN_ANSWER_TOKENS = 128
"""With money for less, no call is made."""
AMPLE_ANSWER_TOKENS = 4096
"""A call waits for this much of the money that open calls hold, rather than start with less."""
RETRY_SECONDS = 0.1
MAX_AMENDMENTS = 4


class _Choice(Struct):
    message: Raw = Raw()
    delta: Raw = Raw()
    finish_reason: object = None


class _Billed(Struct):
    choices: list[_Choice] | None = None
    usage: Json | None = None


_read_billed = msgspec.json.Decoder(_Billed).decode


@dataclass(slots=True)
class _Reading:
    """What one call has shown of its cost."""

    request: Json
    """As it is sent."""
    is_bounded: bool = False
    """Whether its bound is Veroic's."""
    is_short: bool = False
    """Whether that bound is lower for lack of money."""
    refusals: list[tuple[Json, EngineError]] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    answer_bytes: int = 0
    is_cut: bool = False
    has_ended: bool = False

    def see(self, *replies: bytes) -> None:
        for raw in replies:
            with suppress(*MALFORMED):
                billed = read_json(_read_billed, raw)
                for choice in billed.choices or ():
                    self.answer_bytes += len(choice.message) + len(choice.delta)
                    self.is_cut |= self.is_short and choice.finish_reason == "length"
                if billed.usage:
                    self.usage = read_usage({"usage": billed.usage})


@dataclass(slots=True)
class Meter:
    """An engine, for one tenant's lease. An effort engine makes several calls through it."""

    engine: Engine
    tariff: Tariff
    bound: AnswerBound
    coordinator: CoordinatorClient
    tenant: str
    patience_seconds: float
    """How long a call may wait for money that open calls hold."""
    pause: Callable[[], AbstractContextManager[None]] = nullcontext
    """Stops the caller's clock while money is set aside."""

    cost: float = 0.0
    tokens: Tokens = field(default_factory=Tokens)
    is_exact: bool = True
    """Whether the server reported the usage of every call that it may have worked on."""
    is_cut: bool = False
    """Whether the money ran out before an answer did."""

    async def ready(self) -> str:
        return await self.engine.ready()

    async def close(self) -> None:
        """The engine belongs to whoever built it."""

    async def complete(self, request: Json, headers: Headers) -> bytes:
        async with self._metered(request) as reading:
            for may_amend in _attempts(reading):
                try:
                    reply = await self.engine.complete(reading.request, headers)
                    break
                except EngineError as error:
                    self._amend(reading, error, may_amend)
            reading.see(reply)
        return reply

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        async with self._metered(request) as reading:
            for may_amend in _attempts(reading):
                has_begun = False
                try:
                    async with aclosing(self.engine.stream(reading.request, headers)) as stream:
                        async for events in stream:
                            has_begun = True
                            reading.see(*(each[6:] for each in events.split(b"\n\n")[:-1]))
                            yield events
                    break
                except EngineError as error:
                    error.worked |= has_begun
                    self._amend(reading, error, may_amend)

    def _amend(self, reading: _Reading, error: EngineError, may_amend: bool) -> None:
        if not (may_amend and (amended := self.bound.amend(reading.request, error))):
            raise error
        reading.refusals.append((reading.request, error))
        reading.request = amended

    @asynccontextmanager
    async def _metered(self, request: Json) -> AsyncIterator[_Reading]:
        reading, key, held = _Reading(request), None, 0.0
        if self.coordinator.directives.is_limited(self.tenant):
            key, held, bound = await self._hold(request)
            reading.request = self.bound.apply(request, bound)
            reading.is_bounded = own_bound(reading.request) != own_bound(request)
            if reading.is_bounded:
                reading.request = reading.request | {OWN_BOUND: True}
            reading.is_short = bound < (own_bound(request) or self.bound.longest)
        has_worked = True
        try:
            yield reading
            reading.has_ended = True
            for refusal in reading.refusals:
                self.bound.learn(*refusal)
        except EngineError as error:
            has_worked = error.worked
            raise
        finally:
            charge = self._count(reading, held) if has_worked else 0.0
            self.coordinator.pay(key, self.tenant, charge)

    def _count(self, reading: _Reading, held: float) -> float:
        """Add the likely cost to the meter's. Returns the most that it can be, for `limit`."""
        usage = reading.usage
        answer = usage.completion_tokens or reading.answer_bytes / BYTES_PER_TOKEN
        prompt = usage.prompt_tokens or Tokens.of(reading.request, None).prompt
        cost = self.tariff.cost(Tokens(prompt, answer, usage.cached_tokens))
        self.cost += cost
        self.tokens = Tokens(
            self.tokens.prompt + prompt,
            self.tokens.answer + answer,
            self.tokens.cached + usage.cached_tokens,
        )
        self.is_cut |= reading.is_cut
        if reading.has_ended and usage.prompt_tokens and usage.completion_tokens:
            return cost
        self.is_exact = False
        if not (held and reading.has_ended):
            return max(cost, held)  # The server may write on, though no one listens.
        most = Tokens(
            usage.prompt_tokens or max_prompt_tokens(reading.request),
            usage.completion_tokens or reading.answer_bytes,
        )
        return min(self.tariff.cost(most), held)

    async def _hold(self, request: Json) -> tuple[str, float, int]:
        """The hold's key, its money, and the length of answer that this pays for."""
        try:
            prompt = max_prompt_tokens(request)
        except (ValueError, RecursionError) as error:
            raise EngineError(f"the request cannot be sent as JSON: {error}", 400) from None
        dearest = max(self.tariff.input, self.tariff.cached_input or 0.0)
        fixed = Tariff(dearest).cost(Tokens(prompt))
        rate = self.tariff.cost(Tokens(0, num_answers(request)))
        own = own_bound(request)
        most = own or self.bound.longest
        lengths = (MIN_ANSWER_TOKENS, own or AMPLE_ANSWER_TOKENS, most)
        bid = Bid(*(fixed + rate * min(length, most, 1e12) for length in lengths))
        deadline, has_reported = time.monotonic() + self.patience_seconds, False
        with self.pause():
            while True:
                key, held = await self.coordinator.hold(self.tenant, bid)
                if not isinstance(held, Denial):
                    return key, held, most if held >= bid.most else int((held - fixed) / rate)
                if held.cause != "busy" or (has_reported and time.monotonic() > deadline):
                    raise _denied(held)
                if has_reported:
                    await asyncio.sleep(RETRY_SECONDS * random.uniform(0.5, 1.5))
                else:  # A payment that would free the money may still be waiting here.
                    await self.coordinator.flush()
                    has_reported = True


def _attempts(reading: _Reading) -> Iterator[bool]:
    """For each, whether another may follow."""
    yield from [reading.is_bounded] * MAX_AMENDMENTS
    yield False


def _denied(denial: Denial) -> EngineError:
    if denial.cause == "unavailable":
        message = "the spending limit cannot be checked, so the large model is not called"
        return EngineError(f"{message}: retry shortly", 503, code=LIMIT_REACHED)
    if denial.cause == "busy":
        message = "calls in flight hold what is left of the spending limit: retry shortly"
        return EngineError(message, 429, code=LIMIT_REACHED)
    renewal = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(denial.ends_at))
    message = (
        f"what is left of this {denial.period}'s spending limit cannot pay for this request. It is "
        f"renewed at {renewal}, and the model `veroic` still answers"
    )
    error = EngineError(message, 429, code=LIMIT_REACHED)
    error.retry_after = max(math.ceil(denial.ends_at - time.time()), 1)
    return error
