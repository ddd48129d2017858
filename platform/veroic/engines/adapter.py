"""Fits each request to one engine: as its settings say, and as its refusals have taught.

A refused call did no work, so it is sent again with a change that the refusal suggests. The change
is remembered only if the refusal then went away and the call was answered.
"""

import logging
import re
import time
from collections.abc import AsyncGenerator, Hashable
from contextlib import aclosing
from dataclasses import dataclass, field

from veroic.engines import changes, makers
from veroic.engines.bounds import OWN_BOUND
from veroic.engines.changes import Change, Drop, Lower, Rename
from veroic.engines.config import IN_MESSAGES, EngineSettings, Role
from veroic.engines.faults import without_request
from veroic.engines.protocol import Engine, EngineError, Headers
from veroic.engines.remedies import Remedy, remedies
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

MAX_RETRIES = 8
MAX_LESSONS = 64
REMEMBER_SECONDS = 3600.0

_MAX_SHAPES = 1024
_WORD = re.compile(r"\b[^\W\d]++\b")
_NO_LOGPROBS = Drop("logprobs")
_NOT_OF_SHAPE = frozenset({"logprobs", "top_logprobs", NEEDS_LOGPROBS})
_SHOWN_OF_SHAPE = ("stream", "tools", "response_format", "reasoning_effort")


@dataclass(slots=True)
class _Lesson:
    text: str
    until: float


@dataclass(slots=True)
class _Exchange:
    """One call, through its refusals."""

    asked: Json
    sent: Json
    has_own_bound: bool
    tried: list[tuple[Remedy, list[str]]] = field(default_factory=list)
    """Each with the words of the refusal that it answered, less any ids and numbers."""

    def allows(self, change: Change) -> bool:
        if isinstance(change, Drop | Lower) and "logprobs" in change.field:
            return not self.asked.get(NEEDS_LOGPROBS)
        return not (self.has_own_bound and isinstance(change, Lower))

    def mend(self, error: EngineError) -> None:
        """Raises the error, unless there is something new to send."""
        if len(self.tried) < MAX_RETRIES:
            for remedy in remedies(self.sent, error):
                is_new = all(remedy.change != each.change for each, _ in self.tried)
                if not (is_new and self.allows(remedy.change)):
                    continue
                if (mended := remedy.change.apply(self.sent)) is not self.sent:
                    self.sent = mended
                    self.tried.append((remedy, _WORD.findall(without_request(error.message))))
                    return
        raise error


class AdaptedEngine:
    def __init__(
        self,
        engine: Engine,
        settings: EngineSettings,
        role: Role,
        maker: makers.Maker | None = None,
    ) -> None:
        self._engine = engine
        self._role = role
        self._maker = maker
        self._told = _told_changes(settings)
        self._stream_fields = (
            {"stream": True, "stream_options": {"include_usage": True}} if maker else {}
        )
        self._lessons: dict[tuple[Change, Hashable], _Lesson] = {}
        """By the change and the shape of request that it is for, or None for any. Oldest first."""
        self._shapes_with_logprobs: set[Hashable] = set()

    @property
    def adaptations(self) -> list[str]:
        """What has been learned, in words."""
        now = time.monotonic()
        known = map(str, self._maker.changes if self._maker else ())
        return [*known, *(each.text for each in self._lessons.values() if now < each.until)]

    async def ready(self) -> str:
        return await self._engine.ready()

    async def close(self) -> None:
        await self._engine.close()

    async def complete(self, request: Json, headers: Headers) -> bytes:
        exchange = self._begin(request)
        while True:
            try:
                reply = await self._engine.complete(exchange.sent, headers)
            except EngineError as error:
                exchange.mend(error)
                continue
            self._learn(exchange)
            if self._maker:
                self._maker.see_reply(reply)
                self._maker.check_whole_prompt(exchange.sent, reply)
            return reply

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        exchange, last = self._begin(request | self._stream_fields), None
        while True:
            try:
                async with aclosing(self._engine.stream(exchange.sent, headers)) as stream:
                    async for events in stream:
                        if last is None:
                            self._learn(exchange)
                            if self._maker:
                                self._maker.see_reply(events)
                        yield (last := events)
            except EngineError as error:
                if last is not None:
                    raise
                exchange.mend(error)
                continue
            if self._maker and last:
                self._maker.check_whole_prompt(exchange.sent, last)
            return

    def _begin(self, request: Json) -> _Exchange:
        if has_own_bound := OWN_BOUND in request:
            request = Drop(OWN_BOUND).apply(request)
        for change in self._maker.changes if self._maker else ():
            request = change.apply(request)
        for change in self._told:
            request = change.apply(request)
        exchange = _Exchange(request, request, has_own_bound)
        if self._lessons:
            now, scopes = time.monotonic(), (None, _shape(request))
            for (change, scope), lesson in list(self._lessons.items()):
                if now >= lesson.until:
                    del self._lessons[change, scope]
                elif scope in scopes and exchange.allows(change):
                    exchange.sent = change.apply(exchange.sent)
        return exchange

    def _learn(self, exchange: _Exchange) -> None:
        asked = exchange.asked
        if exchange.sent.get("logprobs"):
            if len(self._shapes_with_logprobs) >= _MAX_SHAPES:
                self._shapes_with_logprobs.clear()
            self._shapes_with_logprobs.add(shape := _shape(asked))
            if self._lessons:
                self._lessons.pop((_NO_LOGPROBS, shape), None)
        for at, ((change, reach), refusal) in enumerate(exchange.tried):
            has_helped = all(refusal != later for _, later in exchange.tried[at + 1 :])
            if not has_helped or reach == "request":
                continue
            if reach == "server":
                self._remember(change, None, str(change))
            elif change != _NO_LOGPROBS or not self._may_have_logprobs(asked):
                shown = " and ".join(name for name in _SHOWN_OF_SHAPE if asked.get(name))
                where = f"some requests with {shown}" if shown else "some requests"
                self._remember(change, _shape(asked), f"{change} in {where}")

    def _may_have_logprobs(self, request: Json) -> bool:
        """Whether others of its shape may, so that the cause can be in this request's messages."""
        is_known = _shape(request) in self._shapes_with_logprobs
        return is_known or any(map(changes.has_attachment, request["messages"]))

    def _remember(self, change: Change, scope: Hashable, text: str) -> None:
        if text not in self.adaptations:
            logger.warning("To suit the %s model's server, Veroic will %s", self._role, text)
        self._lessons[change, scope] = _Lesson(text, time.monotonic() + REMEMBER_SECONDS)
        if len(self._lessons) > MAX_LESSONS:
            narrow = (key for key in self._lessons if key[1] is not None)
            del self._lessons[next(narrow, None) or next(iter(self._lessons))]


def _shape(request: Json) -> Hashable:
    """Which fields a request has, and the values on which servers make others depend."""
    fields = [(name, not value) for name, value in request.items() if name not in _NOT_OF_SHAPE]
    return hash((frozenset(fields), str(request.get("reasoning_effort")), request.get("n") == 1))


def _told_changes(settings: EngineSettings) -> list[Change]:
    told: list[Change] = []
    for path in settings.drop:
        name = path.removeprefix(IN_MESSAGES)
        told.append(Drop(name) if name == path else changes.DropFromMessages(name))
    for path, new_path in settings.rename.items():
        rename = Rename(path.removeprefix(IN_MESSAGES), new_path.removeprefix(IN_MESSAGES))
        told.append(rename if rename.field == path else changes.RenameInMessages(rename))
    return told + [changes.Set(name, value) for name, value in settings.set.items()]
