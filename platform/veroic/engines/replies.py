"""Reads the OpenAI wire format: whole completions, and streams of chunks."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from veroic.data.recording import Attempt
from veroic.engines.protocol import EngineError
from veroic.text.chat import Draft, Json, content_text

T = TypeVar("T")

DONE = b"data: [DONE]\n\n"

_MAX_TOKENS = 1 << 40

# Strings that a stream may repeat. All others are pieces of a longer string.
_WHOLE_STRINGS = frozenset({"role", "id", "type", "name", "finish_reason", "stop_reason"})
# What reading a reply of the wrong shape raises.
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def to_json(self) -> Json:
        return msgspec.structs.asdict(self) | {"total_tokens": self.total_tokens}


@dataclass(slots=True)
class Completion:
    body: Json
    """The `chat.completion`. A choice's `logprobs` may be undecoded (`msgspec.Raw`)."""
    drafts: list[Draft]
    usage: Usage

    def to_attempt(self, model: str) -> Attempt:
        """The first choice, as a recording keeps it."""
        draft = self.drafts[0]
        return Attempt(
            model=model,
            text=draft.text,
            tool_calls=list(draft.tool_calls),
            finish_reason=draft.finish_reason,
            logprobs=list(draft.logprobs),
            prompt_tokens=self.usage.prompt_tokens,
            completion_tokens=self.usage.completion_tokens,
        )


class _Token(Struct, gc=False):
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


_decode = msgspec.json.Decoder().decode
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_CHOICES = msgspec.json.Decoder(list[dict[str, Raw]])
_CHUNKS = msgspec.json.Decoder(list[Json])
_LOGPROBS = msgspec.json.Decoder(_Logprobs | None)


def sse(event: object) -> bytes:
    return b"data: " + msgspec.json.encode(event) + b"\n\n"


def parse_completion(raw: bytes) -> Completion:
    """Log-probabilities are most of a reply's bytes, so only their numbers are decoded."""
    try:
        fields = _decode_with_nan(_FIELDS, raw)
        body = {key: _decode(value) for key, value in fields.items() if key != "choices"}
        _raise_reported_error(body)
        choices: list[Json] = [
            {key: value if key == "logprobs" else _decode(value) for key, value in choice.items()}
            for choice in _CHOICES.decode(fields["choices"])
        ]
        body["choices"] = choices
        drafts = [
            _draft(choice["message"], choice.get("finish_reason"), _numbers(choice.get("logprobs")))
            for choice in choices
        ]
        usage = _usage(body)
    except _MALFORMED:
        raise EngineError("the model's reply is not a chat completion", worked=True) from None
    if not drafts:
        raise EngineError("the model's reply has no choices", worked=True)
    return Completion(body, drafts, usage)


class StreamAssembler:
    """Gathers a stream's chunks, and hands them on merged: one delta for each choice."""

    def __init__(self, *, keep_logprobs: bool = True) -> None:
        self._keep_logprobs = keep_logprobs
        self._pending: dict[int, list[Json]] = {}
        self._deltas: dict[int, list[Json]] = {}
        self._logprobs: dict[int, list[float | None]] = {}
        self._endings: dict[int, Json] = {}
        self._call_ids: dict[int, list[str]] = {}
        self._body: Json = {}

    def feed(self, events: bytes) -> None:
        """Take whole events. Raises the error that one of them reports."""
        payloads = (event[5:] for event in events.split(b"\n\n") if event and event != DONE[:-2])
        with _reading_chunks():
            for chunk in _decode_with_nan(_CHUNKS, b"[" + b",".join(payloads) + b"]"):
                _raise_reported_error(chunk)
                if not self._body.get("model") or chunk.get("usage"):
                    self._body |= chunk
                for choice in chunk.get("choices") or ():
                    self._add(choice)

    def _add(self, choice: Json) -> None:
        index = int(choice.get("index") or 0)
        if index not in self._deltas:
            self._deltas[index], self._logprobs[index] = [], []
        if delta := choice.get("delta"):
            if calls := delta.get("tool_calls"):
                self._number_calls(self._call_ids.setdefault(index, []), calls)
            self._deltas[index].append(delta)
        if logprobs := choice.get("logprobs"):
            self._logprobs[index] += [
                value if isinstance(value := token.get("logprob"), float | int) else None
                for token in logprobs.get("content") or ()
            ]
            if not self._keep_logprobs:
                logprobs = choice["logprobs"] = None
        if reason := choice.pop("finish_reason", None):
            ending = {"index": index, "finish_reason": reason}
            if (stop_reason := choice.pop("stop_reason", None)) is not None:
                ending["stop_reason"] = stop_reason
            self._endings[index] = ending
        if delta or logprobs:
            self._pending.setdefault(index, []).append(choice)

    @staticmethod
    def _number_calls(ids: list[str], calls: list[Json]) -> None:
        """Some servers give no index. A new id then starts the next call."""
        for call in calls:
            if call.get("id") and call["id"] not in ids:
                ids.append(call["id"])
            if call.get("index") is None:
                call["index"] = max(len(ids) - 1, 0)

    def drain(self) -> list[Json]:
        """The choices' deltas since the last call. Finish reasons are in `endings`."""
        pending, self._pending = self._pending, {}
        with _reading_chunks():
            return [_merge(pieces) | {"index": index} for index, pieces in pending.items()]

    @property
    def has_output(self) -> bool:
        """Whether more than the opening role chunk has come."""
        deltas = chain.from_iterable(self._deltas.values())
        return any(value for delta in deltas for key, value in delta.items() if key != "role")

    def endings(self) -> list[Json]:
        """The last chunk of each choice."""
        return [self._endings[index] for index in sorted(self._endings)]

    def completion(self) -> Completion:
        """The whole reply. A stream that ended before its finish reasons is an error."""
        if not self._deltas or len(self._endings) < len(self._deltas):
            raise EngineError("the model's stream ended before its answer did", worked=True)
        with _reading_chunks():
            choices: list[Json] = [
                {
                    "index": ending["index"],
                    "message": _merge(self._deltas[ending["index"]]),
                    "finish_reason": ending["finish_reason"],
                }
                for ending in self.endings()
            ]
            drafts = [
                _draft(choice["message"], choice["finish_reason"], self._logprobs[choice["index"]])
                for choice in choices
            ]
            body = self._body | {"object": "chat.completion", "choices": choices}
            return Completion(body, drafts, _usage(body))


@contextmanager
def _reading_chunks() -> Iterator[None]:
    try:
        yield
    except _MALFORMED:
        raise EngineError("the model's stream is not chat chunks", worked=True) from None


def _merge(pieces: Iterable[Json]) -> Json:
    """Join the pieces of one streamed object, as a client would."""
    grouped: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                grouped.setdefault(key, []).append(value)
    merged: Json = {}
    for key, values in grouped.items():
        first = values[0]
        if key == "tool_calls":
            calls: dict[int, list[Json]] = {}
            for call in chain.from_iterable(values):
                calls.setdefault(call["index"], []).append(call)
            if calls:
                merged[key] = [_merge(call) for call in calls.values()]
        elif len(values) == 1:
            merged[key] = first
        elif isinstance(first, str):
            whole = key in _WHOLE_STRINGS
            merged[key] = next(filter(None, values), "") if whole else "".join(values)
        elif isinstance(first, dict):
            merged[key] = _merge(values)
        elif isinstance(first, list):
            merged[key] = list(chain.from_iterable(values))
        else:
            merged[key] = first
    return merged


def _decode_with_nan(decoder: "msgspec.json.Decoder[T]", raw: bytes) -> T:
    """Servers written in Python send `NaN` and `-Infinity`, which JSON lacks. They become null."""
    try:
        return decoder.decode(raw)
    except msgspec.DecodeError:
        return decoder.decode(msgspec.json.encode(json.loads(raw)))


def _raise_reported_error(reply: Json) -> None:
    """Its text stays out: only an engine knows which key to strike from it."""
    if reply.get("error"):
        raise EngineError("the model's server sent an error in place of a reply", worked=True)


def _draft(message: Json, finish_reason: Any, logprobs: list[float | None]) -> Draft:
    text = content_text(message.get("content")) or content_text(message.get("refusal"))
    calls = [call for call in message.get("tool_calls") or () if isinstance(call, dict)]
    return Draft(text, calls, str(finish_reason or "stop"), logprobs)


def _numbers(raw: Raw | None) -> list[float | None]:
    try:
        logprobs = _LOGPROBS.decode(raw or b"null")
    except msgspec.DecodeError:
        return []
    return [token.logprob for token in logprobs.content or ()] if logprobs else []


def _usage(body: Json) -> Usage:
    usage = body.get("usage") or {}
    counts = (int(usage.get(name) or 0) for name in Usage.__struct_fields__)
    return Usage(*(min(max(count, 0), _MAX_TOKENS) for count in counts))
