"""An engine that answers from recordings, with no model."""

import asyncio
import hashlib
import math
from collections.abc import AsyncGenerator, Sequence
from functools import lru_cache

import msgspec

from veroic.control.tariff import text_tokens
from veroic.data.metering import meter
from veroic.data.recording import Attempt, Recording
from veroic.data.recordings import read_recordings
from veroic.engines.config import MAX_CHOICES, EngineSettings, Role
from veroic.engines.evidence import SAMPLE_SEED, verifier_messages
from veroic.engines.faults import NOT_RECORDED
from veroic.engines.protocol import CONTEXT_OVERFLOW, EngineError, Headers
from veroic.engines.replies import Usage
from veroic.engines.wire import ReplyWriter, num_choices, token_logprob
from veroic.errors import VeroicError
from veroic.signals.types import VERIFIER
from veroic.text.chat import Json, content_text

_IMPOSSIBLE = -9999.0


class ReplayEngine:
    """Finds a request's row by its messages. Of rows with the same messages, the first answers.

    A row's samples answer the seeds that `draw_samples` sends, and its verifier score answers the
    question that `verify` asks, so the paid signals replay through the code that serves them.
    """

    def __init__(self, settings: EngineSettings, role: Role) -> None:
        replay = settings.replay
        self._role = role
        self._delay = replay.delay
        self._attempts: dict[bytes, Attempt] = {}
        self._verdicts: dict[bytes, Attempt] = {}
        for row in read_recordings(replay.recordings):
            self._add(row)
        first = next(iter((self._attempts or self._verdicts).values()), None)
        if first is None:
            wanted = "verifier score" if role == "verifier" else f"{role} answer"
            raise VeroicError(f"{replay.recordings} holds no {wanted}: `veroic collect` adds them")
        self._model = settings.model or first.model or "replay"
        self._logprobs = lru_cache(maxsize=4096)(self._encode_logprobs)

    async def ready(self) -> str:
        return self._model

    async def complete(self, request: Json, headers: Headers) -> bytes:
        return ReplyWriter(self._model).completion(*await self._answer(request))

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        yield ReplyWriter(self._model).events(*await self._answer(request))

    async def close(self) -> None:
        pass

    def _add(self, row: Recording) -> None:
        attempt = row.enhanced if self._role == "enhanced" else row.default
        if attempt is not None and self._role != "verifier":
            self._attempts.setdefault(_key(row.messages), attempt)
        if row.default.verifier is not None:
            question = verifier_messages(row.to_request(), row.default.to_draft())
            read = round(meter(row).paid[VERIFIER].prompt)
            verdict = Attempt(text="", verifier=row.default.verifier, prompt_tokens=read)
            self._verdicts.setdefault(_key(question), verdict)

    async def _answer(self, request: Json) -> tuple[list[Json], Usage]:
        count, messages = num_choices(request), request.get("messages") or []
        key = _key(messages)
        attempt = self._attempts.get(key) or self._verdicts.get(key)
        if attempt is None:
            message = f"the recordings hold no {self._role} answer to these messages"
            raise EngineError(message, 404, code=NOT_RECORDED, param="messages")
        if attempt.error == "overflow":
            raise EngineError("the recorded prompt was too long", 400, code=CONTEXT_OVERFLOW)
        if attempt.error:
            raise EngineError("the recorded call failed")
        if self._delay:
            await asyncio.sleep(self._delay)
        num_prompt_tokens = attempt.prompt_tokens or _estimate_tokens(
            [content_text(message.get("content")) for message in messages]
        )
        if key not in self._attempts:
            return [_verdict(attempt.verifier or 0.0)], Usage(num_prompt_tokens, 1)

        seed = request.get("seed")
        if isinstance(seed, int) and 0 <= (first := seed - SAMPLE_SEED) < MAX_CHOICES:
            texts = attempt.samples[first : first + count]
            choices = [_choice(index, text) for index, text in enumerate(texts)]
            choices += [_choice(index, "", NOT_RECORDED) for index in range(len(texts), count)]
            if not texts:
                return choices, Usage()
            # Each at the samples' mean length, as `decide` counts them.
            each = math.ceil(text_tokens(*attempt.samples) / len(attempt.samples))
            return choices, Usage(num_prompt_tokens, each * len(texts))

        choice = _choice(0, attempt.text, attempt.finish_reason)
        if attempt.tool_calls:
            choice["message"] |= {"content": attempt.text or None, "tool_calls": attempt.tool_calls}
        if attempt.logprobs and request.get("logprobs"):
            choice["logprobs"] = self._logprobs(key)
        texts = attempt.samples[: count - 1]
        choices = [choice, *(_choice(index, text) for index, text in enumerate(texts, 1))]
        choices += [choice | {"index": index} for index in range(len(choices), count)]
        num_tokens = (
            attempt.completion_tokens or len(attempt.logprobs) or _estimate_tokens([attempt.text])
        )
        num_tokens = num_tokens * (count - len(texts)) + _estimate_tokens(texts)
        return choices, Usage(num_prompt_tokens, num_tokens)

    def _encode_logprobs(self, key: bytes) -> msgspec.Raw:
        """A recording keeps no token boundaries, so the text is cut into even pieces."""
        attempt = self._attempts[key]
        text, count = attempt.text, len(attempt.logprobs)
        pieces = (
            text[len(text) * at // count : len(text) * (at + 1) // count] for at in range(count)
        )
        content: list[Json] = [
            token_logprob(piece.encode(), logprob) | {"top_logprobs": []}
            for piece, logprob in zip(pieces, attempt.logprobs, strict=True)
        ]
        return msgspec.Raw(msgspec.json.encode({"content": content}))


def _key(messages: Sequence[Json]) -> bytes:
    """The same for a string and for the same text in parts."""
    turns = [
        (turn.get("role"), _content_key(turn.get("content")), turn.get("tool_calls") or None)
        for turn in messages
    ]
    return hashlib.sha256(msgspec.json.encode(turns, order="deterministic")).digest()


def _content_key(content: object) -> list[object]:
    """The text, and then the parts that have none, such as images."""
    parts = content if isinstance(content, list) else ()
    others = (part for part in parts if isinstance(part, dict) and "text" not in part)
    return [content_text(content), *others]


def _choice(index: int, text: str, finish_reason: str = "stop") -> Json:
    message = {"role": "assistant", "content": text}
    return {"index": index, "message": message, "logprobs": None, "finish_reason": finish_reason}


def _verdict(score: float) -> Json:
    options = [
        token_logprob(word, math.log(chance) if chance else _IMPOSSIBLE)
        for word, chance in ((b"Yes", score), (b"No", 1 - score))
    ]
    best = options[score < 0.5]
    return _choice(0, best["token"]) | {"logprobs": {"content": [best | {"top_logprobs": options}]}}


def _estimate_tokens(texts: Sequence[str]) -> int:
    return math.ceil(text_tokens(*texts))
