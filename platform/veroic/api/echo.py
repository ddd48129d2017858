"""Carries what a model needs back on its next turn through a client that has no field for it.

A chat client returns the model's message whole, with its reasoning and its signatures. Other APIs
have one opaque string that their clients return, so those fields are packed into it. The string is
neither secret nor signed: it can say only what a chat request could.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from veroic.cascade.request import convert, decode_body
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json

_PREFIX = "veroic1:"
_REASONING = ("reasoning_content", "reasoning")
_OF_ANSWER = {"role", "content", "tool_calls", "function_call", "refusal", "audio", "annotations"}
_OF_CALL = {"id", "type", "index", "function", "custom"}


class _Echo(Struct, omit_defaults=True):
    fields: Json = {}
    """Of the message."""
    calls: dict[str, Json] = {}
    """Of its tool calls, by their ids."""
    shown: list[str] = []
    """The fields whose value is the reasoning that the client holds as text."""


class _Echoes(Struct):
    echoes: list[_Echo]


def reasoning_of(message: Json) -> str:
    """Of a chat message, or of a delta."""
    text = message.get("reasoning_content") or message.get("reasoning")
    return text if type(text) is str else ""


def pack(message: Json, *, shown: str = "") -> str:
    """Empty if there is nothing to carry. `shown` is reasoning that the client will return."""
    echo = _Echo({key: it for key, it in message.items() if it and key not in _OF_ANSWER})
    if shown:
        echo.shown = [key for key in _REASONING if echo.fields.get(key) == shown]
        for key in echo.shown:
            del echo.fields[key]
    for call in message.get("tool_calls") or ():
        if others := {key: it for key, it in call.items() if it and key not in _OF_CALL}:
            echo.calls[str(call.get("id"))] = others
    if not (echo.fields or echo.calls or echo.shown):
        return ""
    return _PREFIX + b64encode(msgspec.json.encode(echo)).decode()


def unpack(returned: Sequence[tuple[Json, str, str]]) -> None:
    """Completes assistant messages. Each comes with a returned string, and the text beside it.

    They are decoded as one, so that a request's limits hold for them together. A string from
    another provider means nothing here, and only its text is kept.
    """
    ours = []
    foreign: dict[int, tuple[Json, list[str]]] = {}
    for message, packed, shown in returned:
        if packed.startswith(_PREFIX):
            ours.append((message, packed.removeprefix(_PREFIX), shown))
        elif shown:
            foreign.setdefault(id(message), (message, []))[1].append(shown)
    for message, texts in foreign.values():
        message[_REASONING[0]] = "\n\n".join(texts)
    if not ours:
        return
    try:
        joined = b",".join(b64decode(packed, validate=True) for _, packed, _ in ours)
        echoes = convert(decode_body(b'{"echoes":[%b]}' % joined), _Echoes).echoes
        pairs = list(zip(ours, echoes, strict=True))
    except (ValueError, ApiError):
        problem = "returned reasoning is damaged or too large: send it as it came, or leave it out"
        raise ApiError(400, problem) from None
    calls: dict[int, tuple[Json, dict[str, Json]]] = {}
    for (message, _, shown), echo in pairs:
        fields = echo.fields | {key: shown for key in echo.shown if shown}
        message.update({key: it for key, it in fields.items() if key not in _OF_ANSWER})
        if echo.calls:
            calls.setdefault(id(message), (message, {}))[1].update(echo.calls)
    for message, extras in calls.values():
        for call in message.get("tool_calls", ()):
            call.update(extras.pop(call["id"], {}) | call)
