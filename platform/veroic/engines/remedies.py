"""Reads a server's refusal for the changes that may mend it.

Only what is listed here is ever dropped, so never a schema, a tool, `stop` or a bound on length.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from veroic.engines import changes
from veroic.engines.bounds import is_too_long
from veroic.engines.changes import Change, Drop, Lower, Recast, Rename
from veroic.engines.faults import without_request
from veroic.engines.protocol import EngineError
from veroic.text.chat import REASONING_FIELDS, Json

Reach = Literal["server", "shape", "request"]
"""What a refusal is about: any request, those with the same fields, or this one."""

_HINTS = (
    *("top_p", "top_k", "min_p", "temperature", "seed", "reasoning_effort", "verbosity"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty", "prediction"),
    *("user", "safety_identifier", "metadata", "store", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention"),
)
_DEFAULTS: dict[str, str | float] = {"n": 1, "parallel_tool_calls": True, "tool_choice": "auto"}
_ECHOES = (
    *REASONING_FIELDS,
    *("reasoning_details", "thinking_blocks", "extra_content"),
    *("provider_specific_fields", "annotations", "cache_control", "index", "parsed"),
)
_BOUNDS = ("max_tokens", "max_completion_tokens")
_MIN_BOUND = 256

_UNKNOWN = re.compile(r"unknown|unrecogni[sz]ed|unexpected|extra[ _](?:input|field|forbidden)")
_UNSUPPORTED = re.compile(
    r"(?:not|n't) (?:be |currently )?(?:support|allow|permit|enabled|available|accept)|unsupported"
    r"|cannot (?:both|be used)|deprecated|only .{1,40} (?:allowed|supported)"
)
_OF_VALUE = re.compile(r"value|not support [\d'\"]|only .{1,40} (?:allowed|supported)")
_OF_MODEL = re.compile(r"(?:this|the|for) model")
_REQUIRED = re.compile(r"missing|required|must be (?:passed|provided|included)")
_NO_SYSTEM = re.compile(
    r"system (?:role|messages?|instructions?) (?:is |are )?not supported|not support 'system'"
    r"|developer instruction is not enabled"
)
_CALL_ID = re.compile(r"tool[ _]?(?:call|use)s?[\W\d_]{0,8}ids?\b")
_CONTEXT = re.compile(r"(?:context length (?:is|of) |max_model_len\D{1,20})(\d{3,9})")
_NUMBER = re.compile(r"(?<![\w.-])\d{1,9}(?![\w-]|\.\d)", re.ASCII)


class Remedy(NamedTuple):
    change: Change
    reach: Reach = "server"


def remedies(sent: Json, error: EngineError) -> Iterator[Remedy]:
    """The likeliest first. Some may leave the request as it is."""
    if error.worked or error.status not in (400, 422):
        return
    text = f"{without_request(error.message)} {error.param or ''}".lower()
    yield from _for_length(sent, error, text)
    if not error.is_context_overflow:
        words = set(re.findall(r"\w+", text))
        yield from _for_fields(sent, text, words)
        yield from _for_echoes(text, words)
        yield from map(Remedy, _for_messages(text, words))


def _for_length(sent: Json, error: EngineError, text: str) -> Iterator[Remedy]:
    for field in _BOUNDS if is_too_long(error) else ():
        if type(bound := sent.get(field)) is not int:
            continue
        if stated := _CONTEXT.search(text):
            context = int(stated[1])
            if bound >= context:
                yield Remedy(Lower(field, context - 1, context // 4))
            else:  # A shorter prompt would have left room.
                yield Remedy(Lower(field, context // 4, context // 4), "request")
        elif not error.is_context_overflow and (most := _stated_most(text, bound)) >= _MIN_BOUND:
            yield Remedy(Lower(field, most, most))


def _for_fields(sent: Json, text: str, words: set[str]) -> Iterator[Remedy]:
    is_unknown = bool(_UNKNOWN.search(text))
    is_unsupported = is_unknown or bool(_UNSUPPORTED.search(text))
    # A server that does not name this field may pass over it, and leave the answer unbounded.
    if "max_completion_tokens" in words and (is_unsupported or "instead" in words):
        is_replaced = "max_tokens" in words and "max_tokens" in sent and not is_unknown
        yield Remedy(Rename(*_BOUNDS) if is_replaced else Rename(*reversed(_BOUNDS)))
    if "stream_options" in words:
        yield Remedy(Drop("stream_options"), "shape")
    if re.search(r"log[ _-]?prob", text):
        if type(top := sent.get("top_logprobs")) is int and (most := _stated_most(text, top)):
            yield Remedy(Lower("top_logprobs", most, most))
        yield Remedy(Drop("logprobs"), "shape")
    if not is_unsupported:
        return  # A value out of range is the client's mistake, which it should hear of.
    reach: Reach = "server" if is_unknown or _OF_MODEL.search(text) else "shape"
    named = [
        field
        for field in _HINTS
        if field in sent
        and not words.isdisjoint((field, field.replace("_", ""), field.partition("_")[2]))
    ]
    if len(named) > 1:
        reach = "shape"
    for field in named:
        if not _OF_VALUE.search(text):
            yield Remedy(Drop(field), reach)
        elif isinstance(value := sent[field], str | float | int) and len(str(value)) < 32:
            yield Remedy(Drop(field, value), reach)
    for field, default in _DEFAULTS.items():
        if field in words:
            yield Remedy(Drop(field, default), "shape")


def _for_echoes(text: str, words: set[str]) -> Iterator[Remedy]:
    """What one model's reply held, or lacked, and the client has sent on to the other."""
    is_signature = "thought_signature" in words or "thought signature" in text
    if not _REQUIRED.search(text):
        # One client's damaged field must not cost the others theirs.
        is_general = _UNKNOWN.search(text) or _UNSUPPORTED.search(text)
        for field in _ECHOES:
            if field in words or (is_signature and field == "extra_content"):
                yield Remedy(changes.DropFromMessages(field), "server" if is_general else "request")
    elif is_signature:
        yield Remedy(changes.SignCalls())
    elif "reasoning_content" in words:
        yield Remedy(changes.FillReasoning())


def _for_messages(text: str, words: set[str]) -> Iterator[Change]:
    if _CALL_ID.search(text):
        yield changes.NumberCalls()
    if words & {"developer", "role", "roles"}:
        yield Recast("developer", "system")
    if _NO_SYSTEM.search(text):
        yield Recast("system", "user")
    is_misplaced = "system" in words and words & {"beginning", "first", "start", "after"}
    if is_misplaced or words & {"alternate", "successive", "consecutive"}:
        yield changes.JoinTurns()
        yield Recast("system", "user", keeps_opening=True)
    if words & {"tool_calls", "refusal", "audio", "function_call", "name"}:
        yield changes.DropBlanks()
    if "content" in words and words & {"string", "str", "null"}:
        yield changes.ContentAsText()


def _stated_most(text: str, sent: int) -> int:
    """The largest number in a refusal that is under the one sent, or 0."""
    return max((n for n in map(int, _NUMBER.findall(text)) if n < sent), default=0)
