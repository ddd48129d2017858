"""Reads a whole completion in OpenAI's wire format. `assembler` reads streams."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from veroic.data.recording import Attempt
from veroic.engines.protocol import EngineError
from veroic.text.chat import REASONING_FIELDS, Draft, Json, content_text

T = TypeVar("T")

DONE = b"data: [DONE]\n\n"

MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
"""What reading a reply of the wrong shape raises."""

_MAX_TOKENS = 1 << 40
_END_OF_REASONING = "</think>"
_END_TOKEN = re.compile(r"<[^<>]++>")
_STRING_OR_CONSTANT = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
_ESCAPE_OR_HALF = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    """With any reasoning."""
    cached_tokens: int = 0
    """The part of the prompt that the server had cached."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cached_tokens + other.cached_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def counts(self) -> Json:
        return {"prompt_tokens": self.prompt_tokens, "completion_tokens": self.completion_tokens}

    def to_json(self) -> Json:
        usage = self.counts() | {"total_tokens": self.total_tokens}
        if self.cached_tokens:
            usage["prompt_tokens_details"] = {"cached_tokens": self.cached_tokens}
        return usage


@dataclass(slots=True)
class Completion:
    body: Json
    """The `chat.completion`. What is only passed on, such as `logprobs`, may be `msgspec.Raw`."""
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
            is_refusal=draft.is_refusal,
            prompt_tokens=self.usage.prompt_tokens,
            completion_tokens=self.usage.completion_tokens,
        )


class _Token(Struct, gc=False):
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _Spelling(Struct, gc=False):
    token: object = None


class _Spellings(Struct):
    content: list[_Spelling]


_decode = msgspec.json.Decoder().decode
_Scalar = str | int | float | bool | None
_decode_body = msgspec.json.Decoder(
    dict[str, _Scalar | Json | list[_Scalar | list[Any] | dict[str, Raw]]]
).decode
"""The members of the objects in its arrays, such as the choices, stay undecoded."""
_LOGPROBS = msgspec.json.Decoder(_Logprobs | None)


def sse(event: object) -> bytes:
    return b"data: " + msgspec.json.encode(event) + b"\n\n"


def parse_completion(raw: bytes) -> Completion:
    try:
        completion = _read_completion(read_json(_decode_body, raw))
    except MALFORMED:
        raise EngineError("the model's reply is not a chat completion", worked=True) from None
    if not completion.drafts:
        raise EngineError("the model's reply has no choices", worked=True)
    return completion


def read_json(decode: Callable[[bytes], T], raw: bytes) -> T:
    """Servers send what JSON lacks. `NaN` and `-Infinity` become null, and half a character `?`."""
    if not raw.isascii():
        raw = raw.decode(errors="replace").encode()
    try:
        return decode(raw)
    except msgspec.DecodeError:
        raw = _STRING_OR_CONSTANT.sub(lambda match: match[1] or b"null", raw)
        return decode(_ESCAPE_OR_HALF.sub(lambda match: match[1] or b"?", raw))


def raise_reported_error(reply: Json) -> None:
    """Its text stays out: only an engine knows which key to strike from it."""
    if reply.get("error"):
        raise EngineError("the model's server sent an error in place of a reply", worked=True)


def unfinished_stream() -> EngineError:
    return EngineError("the model's stream ended before its answer did", worked=True)


def read_draft(
    choice: Json, logprobs: list[float | None], tokens: Callable[[], list[object]]
) -> Draft:
    """`tokens` gives each token's text. It is called only where reasoning was set apart."""
    message = choice["message"]
    content, refusal = message.get("content"), content_text(message.get("refusal"))
    text = (
        content_text(content)
        or refusal
        or content_text((message.get("audio") or {}).get("transcript"))
    )
    has_reasoning = any(map(message.get, REASONING_FIELDS))
    if logprobs and (has_reasoning or isinstance(content, list)):
        logprobs = logprobs[_answer_start(tokens(), text.strip()) :]
    calls = message.get("tool_calls") or []
    if not calls and (function := message.get("function_call")):
        calls = [{"type": "function", "function": function}]
    if calls and not all(isinstance(call, dict) for call in calls):
        raise TypeError
    return Draft(text, calls, str(choice.get("finish_reason") or "stop"), logprobs, bool(refusal))


def _answer_start(tokens: list[object], answer: str) -> int:
    """How many tokens come before the answer. All of them, where that cannot be told."""
    pieces = [token if isinstance(token, str) else "" for token in tokens]
    if not any(pieces) or pieces[-1].startswith("token_id:"):
        return len(pieces)
    if _END_TOKEN.fullmatch(pieces[-1]) and not answer.endswith(pieces[-1]):
        pieces[-1] = ""
    spelled = "".join(pieces)
    start = spelled.rfind(answer) if answer else -1
    if start < 0 and (end := spelled.rfind(_END_OF_REASONING)) >= 0:
        start = end + len(_END_OF_REASONING)
    elif start < 0:  # A token can be part of a character, so the texts may differ.
        start = len(spelled) - len(answer)
    return bisect_right(list(accumulate(map(len, pieces))), start)


def read_usage(body: Json) -> Usage:
    """OpenAI counts reasoning within the completion's tokens, and some servers beside them."""
    usage = body.get("usage") or {}
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    reasoning = reasoning_tokens(body)
    if reasoning > completion:
        completion += reasoning
    if prompt:
        completion = max(completion, _count(usage, "total_tokens") - prompt)
    cached = _count(usage.get("prompt_tokens_details"), "cached_tokens")
    return Usage(
        prompt, completion, min(cached or _count(usage, "prompt_cache_hit_tokens"), prompt)
    )


def reasoning_tokens(body: Json) -> int:
    return _count((body.get("usage") or {}).get("completion_tokens_details"), "reasoning_tokens")


def _count(fields: object, name: str) -> int:
    count = fields.get(name) if isinstance(fields, dict) else None
    return min(max(int(count), 0), _MAX_TOKENS) if count else 0


def _read_completion(body: Json) -> Completion:
    """Log-probabilities are most of a reply's bytes, so only their numbers are decoded."""
    raise_reported_error(body)
    body["choices"] = choices = [
        {key: value if key == "logprobs" else _decode(value) for key, value in choice.items()}
        for choice in body["choices"]
    ]
    drafts = [
        read_draft(choice, _numbers(choice.get("logprobs")), partial(_tokens, choice))
        for choice in choices
    ]
    return Completion(body, drafts, read_usage(body))


def _tokens(choice: Json) -> list[object]:
    return [each.token for each in msgspec.json.decode(choice["logprobs"], type=_Spellings).content]


def _numbers(raw: Raw | None) -> list[float | None]:
    try:
        logprobs = _LOGPROBS.decode(raw or b"null")
    except msgspec.DecodeError:
        return []
    return [token.logprob for token in logprobs.content or ()] if logprobs else []
