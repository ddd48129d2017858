"""Puts a stream of chat chunks together."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any

import msgspec

from veroic.engines.config import MAX_CHOICES
from veroic.engines.protocol import EngineError
from veroic.engines.replies import (
    DONE,
    MALFORMED,
    Completion,
    raise_reported_error,
    read_draft,
    read_json,
    read_usage,
    unfinished_stream,
)
from veroic.engines.wire import has_other_fields
from veroic.text.chat import Draft, Json, content_text

# The fields of a choice that come in pieces. Of any other, the last non-empty value stands.
_OUTPUT = ("delta", "logprobs", "token_ids")
_ANSWERS_BESIDE_TEXT = ("tool_calls", "function_call", "refusal", "audio")
# Strings that a stream may repeat. All others are pieces of a longer string.
_WHOLE_STRINGS = frozenset({"role", "id", "type", "name"})

_BETWEEN_EVENTS = re.compile(rb"\n\ndata:")
_decode_chunks = msgspec.json.Decoder(list[Json]).decode


class StreamAssembler:
    """Gathers a stream's chunks, and hands them on merged: one delta for each choice."""

    def __init__(self, *, keep_logprobs: bool = True) -> None:
        self.has_output = False
        """Whether more than the opening role chunk has come."""
        self.has_answer = False
        """Whether more than reasoning and white space has come."""
        self._keep_logprobs = keep_logprobs
        self._choices: dict[int, _Choice] = {}
        self._body: Json = {}

    def feed(self, events: bytes) -> None:
        """Take whole events. Raises the error that one of them reports."""
        payloads = _BETWEEN_EVENTS.sub(b",", events.removesuffix(DONE)[5:])
        with _reading_chunks():
            for chunk in read_json(_decode_chunks, b"[%b]" % payloads):
                raise_reported_error(chunk)
                pieces = chunk.get("choices")
                is_edge = not pieces or pieces[-1].get("finish_reason") or chunk.get("usage")
                if is_edge or "model" not in self._body:
                    self._body |= {key: value for key, value in chunk.items() if value}
                for piece in pieces or ():
                    self._add(piece)

    def _add(self, piece: Json) -> None:
        index = int(piece.get("index") or 0)
        if (choice := self._choices.get(index)) is None:
            if not 0 <= index < MAX_CHOICES:
                raise ValueError
            choice = self._choices[index] = _Choice()
        if delta := piece.get("delta"):
            for call in delta.get("tool_calls") or ():
                call["index"] = choice.calls.number(call)
            choice.deltas.append(delta)
            if not self.has_answer:
                self.has_output |= any(value for key, value in delta.items() if key != "role")
                says = content_text(delta.get("content")).strip()
                self.has_answer = bool(says) or any(map(delta.get, _ANSWERS_BESIDE_TEXT))
        if logprobs := piece.get("logprobs"):
            for token in logprobs.get("content") or ():
                value = token.get("logprob")
                choice.logprobs.append(value if isinstance(value, (float, int)) else None)
                choice.tokens.append(token.get("token"))
            if not self._keep_logprobs:
                logprobs = piece["logprobs"] = None
        if reason := piece.pop("finish_reason", None):
            ending = {key: piece.pop(key) for key in list(piece) if key not in _OUTPUT}
            choice.ending = ending | {"index": index, "finish_reason": reason}
        if delta or logprobs or has_other_fields(piece):
            choice.pending.append(piece)

    def drain(self) -> list[Json]:
        """The choices' deltas since the last call. Finish reasons are in `endings`."""
        merged = []
        with _reading_chunks():
            for index, choice in self._choices.items():
                if pieces := choice.pending:
                    choice.pending = []
                    merged.append(_merge_choice(pieces) | {"index": index})
        return merged

    def endings(self) -> list[Json]:
        """The last chunk of each choice."""
        return [choice.ending for _, choice in sorted(self._choices.items()) if choice.ending]

    def content_since(self, start: int) -> list[str]:
        """The text of each of the first choice's deltas, from the one at `start`."""
        return [content_text(delta.get("content")) for delta in self._first.deltas[start:]]

    def prefix(self) -> Draft:
        """The first choice, as far as it has come."""
        with _reading_chunks():
            return replace(self._first.read()[1], is_prefix=True)

    def count_tokens(self) -> int:
        """So far, with reasoning. Without log-probabilities, a delta is taken to be a token."""
        return sum(len(choice.logprobs or choice.deltas) for choice in self._choices.values())

    def completion(self) -> Completion:
        """The whole reply. A stream that ended before its finish reasons is an error."""
        if not (self._choices and all(choice.ending for choice in self._choices.values())):
            raise unfinished_stream()
        with _reading_chunks():
            choices, drafts = zip(
                *(it.read() for _, it in sorted(self._choices.items())), strict=True
            )
            body = self._body | {"object": "chat.completion", "choices": list(choices)}
            return Completion(body, list(drafts), read_usage(body))

    @property
    def _first(self) -> "_Choice":
        return self._choices.get(0) or _Choice()


class _CallNumbers:
    """Numbers one choice's tool calls from 0, as clients need.

    Some servers count from 1, some give no index, and some give every call the same one.
    """

    def __init__(self) -> None:
        self._count = 0
        self._latest: dict[object, tuple[int, object]] = {}
        """The number and the id of the latest call at each of the server's indexes, and at None."""

    def number(self, piece: Json) -> int:
        index, call_id = piece.get("index"), piece.get("id")
        if index in self._latest:
            number, latest_id = self._latest[index]
            has_new_id = call_id and latest_id and call_id != latest_id
            has_name = (piece.get("function") or piece.get("custom") or {}).get("name")
            if index is None:
                is_new = has_new_id or (has_name and not call_id and not latest_id)
            else:
                is_new = has_new_id and has_name
            if not is_new:
                return number
        self._latest[index] = self._latest[None] = self._count, call_id
        self._count += 1
        return self._count - 1


@dataclass(slots=True)
class _Choice:
    deltas: list[Json] = field(default_factory=list)
    logprobs: list[float | None] = field(default_factory=list)
    tokens: list[object] = field(default_factory=list)
    calls: _CallNumbers = field(default_factory=_CallNumbers)
    ending: Json = field(default_factory=dict)
    pending: list[Json] = field(default_factory=list)
    """The pieces that `drain` has yet to hand on."""

    def read(self) -> tuple[Json, Draft]:
        whole = self.ending | {"message": _merge(self.deltas)}
        return whole, read_draft(whole, self.logprobs.copy(), self.tokens.copy)


@contextmanager
def _reading_chunks() -> Iterator[None]:
    try:
        yield
    except MALFORMED:
        raise EngineError("the model's stream is not chat chunks", worked=True) from None


def _merge_choice(pieces: list[Json]) -> Json:
    if len(pieces) == 1:
        return pieces[0]
    others = {key: value for piece in pieces for key, value in piece.items() if value}
    return others | {
        key: _join(key, values)
        for key in _OUTPUT
        if (values := [value for piece in pieces if (value := piece.get(key))])
    }


def _merge(pieces: Iterable[Json]) -> Json:
    """Join the pieces of one streamed object, as a client would."""
    grouped: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                grouped.setdefault(key, []).append(value)
    return {key: _join(key, values) for key, values in grouped.items()}


def _join(key: str, values: list[Any]) -> Any:
    first = values[0]
    if key == "tool_calls":
        calls: dict[int, list[Json]] = {}
        for call in chain.from_iterable(values):
            calls.setdefault(call["index"], []).append(call)
        return [_merge(call) for call in calls.values()]
    if len(values) == 1:
        return first
    if key == "audio":  # Each piece of its data has its own padding.
        sound = b"".join(b64decode(each.get("data") or "") for each in values)
        return _merge(values) | ({"data": b64encode(sound).decode()} if sound else {})
    if isinstance(first, dict):
        return _merge(values)
    if key in _WHOLE_STRINGS:
        return next(filter(None, values), first)
    if not isinstance(first, str | list):
        return first
    try:
        return "".join(values)
    except TypeError:
        return list(_as_parts(values))


def _as_parts(values: list[Any]) -> Iterator[object]:
    """The items of lists. Text among them, which follows reasoning sent as parts, is a part too."""
    for is_text, run in groupby(values, key=lambda value: isinstance(value, str)):
        if not is_text:
            yield from chain.from_iterable(run)
        elif text := "".join(run):
            yield {"type": "text", "text": text}
