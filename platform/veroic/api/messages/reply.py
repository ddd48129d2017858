"""A run's events as a Messages reply.

Text and thinking stream as they come. Tool calls wait for the end: a chat stream may interleave
them, while blocks follow one another, and a client fails on input that is not a JSON object.
"""

import math
import secrets

import msgspec

from veroic.api.echo import pack
from veroic.api.messages.errors import error_body
from veroic.api.messages.request import shows_thinking
from veroic.api.protocol import function_of, named_event
from veroic.cascade.events import Delta, Done
from veroic.cascade.request import decode_body
from veroic.cascade.turn import Turn
from veroic.control.tariff import BYTES_PER_TOKEN, Tokens
from veroic.engines.protocol import ApiError
from veroic.text.chat import REASONING_FIELDS, Json, content_text, reasoning_of

_encode = msgspec.json.encode
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_EMPTY: dict[str, Json] = {
    "text": {"type": "text", "text": ""},
    "thinking": {"type": "thinking", "thinking": "", "signature": ""},
}


def _event(kind: str, **fields: object) -> bytes:
    return named_event(kind, fields)


_PING = _event("ping")
_STOP = _event("message_stop")


def token_count(turn: Turn, _: Json) -> bytes:
    """An estimate, since the two models count differently and neither is asked."""
    body = turn.chat.body
    form = len(_encode(body["response_format"])) if "response_format" in body else 0
    tokens = Tokens.of(body, None).prompt + form / BYTES_PER_TOKEN
    return _encode({"input_tokens": math.ceil(tokens)})


class MessageReply:
    def __init__(self, turn: Turn, body: Json) -> None:
        self._turn = turn
        self._shows_thinking = shows_thinking(body)
        self._has_started = False
        self._index = -1
        self._open: str | None = None
        """The type of the block at `_index`, until it is closed."""
        self._signature = ""

    def whole(self, done: Done) -> bytes:
        message, draft = done.completion.body["choices"][0]["message"], done.completion.drafts[0]
        blocks: list[Json] = []
        if self._shows_thinking and (text := reasoning_of(message)):
            blocks.append({"type": "thinking", "thinking": text, "signature": _sign(message)})
        if draft.text or not draft.tool_calls:
            blocks.append({"type": "text", "text": draft.text})
        blocks += self._last_blocks(done)
        fields = {"content": blocks, "usage": self._usage(done), "veroic": done.report}
        return _encode(self._head() | self._ending(done) | fields)

    def events(self, event: Delta | Done) -> bytes:
        out = [] if self._has_started else [self._start(event)]
        for choice in event.choices if isinstance(event, Delta) else event.rest:
            if delta := choice.get("delta"):
                self._add(out, delta)
        if isinstance(event, Delta):
            return b"".join(out)
        if self._index < 0 and not event.completion.drafts[0].tool_calls:
            self._begin(out, _EMPTY["text"])
        for block in self._last_blocks(event):
            if block["type"] == "tool_use":
                self._begin(out, block | {"input": {}})
                self._delta(out, "input_json_delta", partial_json=_encode(block["input"]).decode())
            else:
                self._begin(out, block)
        self._close(out)
        ending, usage = self._ending(event), self._usage(event)
        out += _event("message_delta", delta=ending, usage=usage, veroic=event.report), _STOP
        return b"".join(out)

    def keep_alive(self) -> bytes:
        return _PING

    def failure(self, error: ApiError) -> bytes:
        return _event("error", error=error_body(error)["error"])

    def _head(self) -> Json:
        turn = self._turn
        return {"id": turn.id, "type": "message", "role": "assistant", "model": turn.chat.model}

    def _start(self, event: Delta | Done) -> bytes:
        """A server counts tokens only at the end, so a live stream opens with none."""
        self._has_started = True
        message: Json = {**self._head(), "content": [], "stop_reason": None, "stop_sequence": None}
        if isinstance(event, Done):
            message |= {"usage": self._usage(event) | {"output_tokens": 0}, "veroic": event.report}
        else:
            message["usage"] = {"input_tokens": 0, "output_tokens": 0}
        return _event("message_start", message=message)

    def _add(self, out: list[bytes], delta: Json) -> None:
        if self._shows_thinking and (text := reasoning_of(delta)):
            if self._open != "thinking":
                self._begin(out, _EMPTY["thinking"])
                self._signature = _sign(delta)
            self._delta(out, "thinking_delta", thinking=text)
        if text := content_text(delta.get("content")) or content_text(delta.get("refusal")):
            if self._open != "text":
                self._begin(out, _EMPTY["text"])
            self._delta(out, "text_delta", text=text)

    def _begin(self, out: list[bytes], block: Json) -> None:
        self._close(out)
        self._index, self._open = self._index + 1, block["type"]
        out.append(_event("content_block_start", index=self._index, content_block=block))

    def _delta(self, out: list[bytes], kind: str, **fields: str) -> None:
        out.append(_event("content_block_delta", index=self._index, delta={"type": kind, **fields}))

    def _close(self, out: list[bytes]) -> None:
        if self._open == "thinking":
            self._delta(out, "signature_delta", signature=self._signature)
        if self._open:
            out.append(_event("content_block_stop", index=self._index))
        self._open = None

    def _last_blocks(self, done: Done) -> list[Json]:
        """The tool calls, then whatever else the model needs back with their results.

        That comes last, since a program that asked for no thinking reads the first block.
        """
        if not (calls := done.completion.drafts[0].tool_calls):
            return []
        message = done.completion.body["choices"][0]["message"]
        by_id: dict[str, Json] = {}
        for call in calls:
            call_id = call.get("id")
            if not call_id or type(call_id) is not str or call_id in by_id:
                call_id = f"toolu_{secrets.token_hex(12)}"
            by_id[call_id] = call | {"id": call_id}
        blocks = [_tool_use(call) for call in by_id.values()]
        rest = message | {"tool_calls": by_id.values()}
        if self._shows_thinking and reasoning_of(message):
            rest |= dict.fromkeys(REASONING_FIELDS)
        if data := pack(rest):
            blocks.append({"type": "redacted_thinking", "data": data})
        return blocks

    def _ending(self, done: Done) -> Json:
        draft, choice = done.completion.drafts[0], done.completion.body["choices"][0]
        reason = "refusal" if draft.is_refusal else _STOP_REASONS.get(draft.finish_reason)
        if reason or draft.tool_calls:
            return {"stop_reason": reason or "tool_use", "stop_sequence": None}
        # Only vLLM and SGLang say which sequence stopped them.
        matched = choice.get("stop_reason") or choice.get("matched_stop")
        if matched in self._turn.chat.body.get("stop", ()):
            return {"stop_reason": "stop_sequence", "stop_sequence": matched}
        return {"stop_reason": "end_turn", "stop_sequence": None}

    def _usage(self, done: Done) -> Json:
        """Here the input's tokens leave out those read from a cache."""
        usage = done.completion.usage
        return {
            "input_tokens": usage.prompt_tokens - usage.cached_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.completion_tokens,
        }


def _sign(message: Json) -> str:
    """A thinking block's signature says under which names the model takes the text back."""
    fields = {key: message.get(key) for key in REASONING_FIELDS}
    return pack(fields, shown=reasoning_of(message))


def _tool_use(call: Json) -> Json:
    name, arguments = function_of(call)
    return {"type": "tool_use", "id": call["id"], "name": name, "input": _input(arguments)}


def _input(arguments: object) -> Json:
    """What is not an object is wrapped, so that the tool refuses it and the model sees why."""
    if isinstance(arguments, dict):
        return arguments
    text = str(arguments or "").strip()
    try:
        return decode_body(text.encode()) if text else {}
    except ApiError:
        return {"INVALID_JSON": text}
