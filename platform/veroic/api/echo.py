"""Carries what a model needs back on its next turn through a client that has no field for it.

A chat client returns the model's message whole, with its reasoning and its signatures. Other APIs
have one opaque string that their clients return, so those fields are packed into it. The string is
neither secret nor signed: it can say only what a chat request could.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from veroic.cascade.request import convert, decode_body
from veroic.engines.protocol import ApiError
from veroic.text.chat import REASONING_FIELDS, Json

_PREFIX = "veroic1:"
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


def pack(message: Json, *, shown: str = "") -> str:
    """Empty if there is nothing to carry. `shown` is reasoning that the client will return."""
    echo = _Echo({key: it for key, it in message.items() if it and key not in _OF_ANSWER})
    if shown:
        echo.shown = [key for key in REASONING_FIELDS if echo.fields.get(key) == shown]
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
    ours = iter(_decode([packed for _, packed, _ in returned if packed.startswith(_PREFIX)]))
    gathered: dict[int, tuple[Json, _Echo, list[str]]] = {}
    for message, packed, shown in returned:
        _, whole, texts = gathered.setdefault(id(message), (message, _Echo(), []))
        if packed.startswith(_PREFIX):
            echo = next(ours)
            whole.fields |= echo.fields
            whole.calls |= echo.calls
            whole.shown += echo.shown
        texts.append(shown)
    for message, echo, texts in gathered.values():
        message.update({key: it for key, it in echo.fields.items() if key not in _OF_ANSWER})
        if text := "".join(texts):
            named = [key for key in REASONING_FIELDS if key in echo.shown or key in echo.fields]
            for key in named or REASONING_FIELDS[:1]:
                message.setdefault(key, text)
        for call in message.get("tool_calls") or ():
            call.update(echo.calls.pop(call["id"], {}) | call)


def _decode(strings: list[str]) -> list[_Echo]:
    if not strings:
        return []
    with suppress(ValueError, ApiError):
        joined = b",".join(b64decode(each.removeprefix(_PREFIX), validate=True) for each in strings)
        echoes = convert(decode_body(b'{"echoes":[%b]}' % joined), _Echoes).echoes
        if len(echoes) == len(strings):
            return echoes
    problem = "returned reasoning is damaged or too large: send it as it came, or leave it out"
    raise ApiError(400, problem)
