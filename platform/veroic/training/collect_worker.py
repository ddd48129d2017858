"""Put questions to the models, and make recordings of their answers."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from veroic.data.question import Question, user_says
from veroic.data.recording import Attempt, Recording
from veroic.engines.build import build_engine
from veroic.engines.config import Role
from veroic.engines.evidence import draw_samples, verify
from veroic.engines.patience import is_refusal, patiently
from veroic.engines.protocol import Engine, EngineError
from veroic.engines.replies import parse_completion
from veroic.errors import VeroicError
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER
from veroic.text.chat import Json
from veroic.training.collect_settings import CollectSettings

T = TypeVar("T")

_BAD_REQUEST = (400, 413, 422)
_SET_BY_COLLECTION = ("model", "stream", "stream_options", "n", "veroic")


class Failure(msgspec.Struct):
    id: str
    message: str
    is_refusal: bool
    """A model refused this request, which says nothing of the next."""


class Outcome(msgspec.Struct):
    """What came of a block of questions."""

    rows: list[Recording] = []
    failures: list[Failure] = []
    refusals: list[str] = []
    """The default model's words, for each row that is recorded with no draft."""
    fatal: str | None = None


class Collector:
    """The Ray Data actor. A cell holds questions as JSON, and comes back as an `Outcome`."""

    def __init__(self, settings: CollectSettings, api_keys: dict[str, str]) -> None:
        os.environ.update(api_keys)
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._can_draft = False

    async def __call__(self, block: pa.Table) -> pa.Table:
        cells = []
        for cell in block["cell"].to_pylist():
            outcome = await self.collect(msgspec.json.decode(cell, type=list[Question]))
            cells.append(msgspec.json.encode(outcome))
        return pa.table({"cell": cells})

    async def collect(self, questions: list[Question]) -> Outcome:
        try:
            _ = self._engines
        except VeroicError as error:
            return Outcome(fatal=str(error))
        refusals: list[str] = []
        results = await asyncio.gather(*(self._try_question(q, refusals) for q in questions))
        return Outcome(
            rows=[result for result in results if isinstance(result, Recording)],
            failures=[result for result in results if isinstance(result, Failure)],
            refusals=refusals,
        )

    async def close(self) -> None:
        for engine in self._engines.values():
            await engine.close()

    @functools.cached_property
    def _engines(self) -> dict[Role, Engine]:
        """Built on first use: Ray would bury a constructor's error in a traceback."""
        engines: dict[Role, Engine] = {}
        loaded: dict[str, Engine] = {}
        for role, settings in self._settings.engines.items():
            if settings.kind != "model":
                engines[role] = build_engine(settings, role, base=engines.get("default"))
                continue
            if settings.source not in loaded:
                # A batch as wide as the collection is fastest, and nobody waits on one answer.
                wide = settings.model_copy(update={"max_batch_size": self._settings.concurrency})
                loaded[settings.source] = build_engine(wide, role)
            engines[role] = loaded[settings.source]
        return engines

    async def _try_question(self, question: Question, refusals: list[str]) -> Recording | Failure:
        async with self._slots:
            try:
                return await self._ask(question, refusals)
            except EngineError as error:
                return Failure(question.id, error.message, is_refusal=is_refusal(error))

    def _options(self, given: Json) -> Json:
        settings = self._settings
        options = {k: v for k, v in given.items() if k not in _SET_BY_COLLECTION}
        options.setdefault("temperature", settings.temperature)
        if settings.max_tokens and "max_completion_tokens" not in options:
            options.setdefault("max_tokens", settings.max_tokens)
        return options

    async def _ask(self, question: Question, refusals: list[str]) -> Recording:
        options = self._options(question.options)
        request = options | {"messages": question.messages}
        draft, refusal = await self._draft(request)
        if not draft.error:
            await self._add_paid_signals(request, draft)
        enhanced = question.enhanced or await self._attempt("enhanced", request)
        if refusal:
            refusals.append(f"{question.id}: {refusal}")
        fields: dict[str, Any] = msgspec.structs.asdict(question)
        fields.update(options=options, default=draft, enhanced=enhanced)
        return Recording(**fields)

    async def _draft(self, request: Json) -> tuple[Attempt, str | None]:
        """A refusal of this one request would recur on each run, so it is what is recorded."""
        model = await self._call(self._engines["default"].ready)
        try:
            draft = await self._attempt("default", request | {"logprobs": True})
        except EngineError as error:
            if error.is_context_overflow:
                return Attempt(model=model, text="", error="overflow"), None
            if error.status not in _BAD_REQUEST or not await self._drafts_others():
                raise
            return Attempt(model=model, text="", error="failed"), error.message
        self._can_draft = True
        return draft, None

    async def _drafts_others(self) -> bool:
        """A server that refuses a plain request too is set up wrongly, and that can be mended."""
        if not self._can_draft:
            plain = self._options({}) | {"messages": user_says("Say OK."), "logprobs": True}
            with suppress(EngineError):
                await self._attempt("default", plain)
                self._can_draft = True
        return self._can_draft

    async def _add_paid_signals(self, request: Json, draft: Attempt) -> None:
        settings, engine = self._settings, self._engines["default"]
        if settings.samples:
            with _unless_overflow():
                draft.samples, usage = await self._call(
                    lambda: draw_samples(engine, request, settings.samples, {})
                )
                draft.paid_tokens[SELF_CONSISTENCY] = usage.total_tokens
        if settings.verifier:
            with _unless_overflow():
                draft.verifier, usage = await self._call(
                    lambda: verify(self._engines["verifier"], request, draft.to_draft(), {})
                )
                draft.paid_tokens[VERIFIER] = usage.total_tokens

    async def _attempt(self, role: Role, request: Json) -> Attempt:
        engine = self._engines[role]

        async def answer() -> Attempt:
            model = await engine.ready()
            return parse_completion(await engine.complete(request, {})).to_attempt(model)

        return await self._call(answer)

    async def _call(self, call: Callable[[], Awaitable[T]]) -> T:
        return await patiently(call, self._settings.timeout_s, self._settings.retries)


@contextmanager
def _unless_overflow() -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        if not error.is_context_overflow:
            raise
