"""A request to put to both models, with what is needed to grade their answers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct, ValidationError

from veroic.data.recording import Attempt
from veroic.data.tables import decode_json
from veroic.errors import VeroicError
from veroic.text.chat import Json, content_text
from veroic.text.code import parse_literal

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_SINGLE_QUOTED = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|[^"'])*+'""")
"""A quote that JSON cannot hold, and Python's `repr` does."""

_CHAT_START = re.compile(
    r"""(?:\{\s*+["']messages["']:\s*+)?\[\s*+\{\s*+["'](?:role|content)["']"""
)

REQUEST_FIELDS = (
    *("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
    *("response_format", "max_tokens", "max_completion_tokens", "stop", "seed"),
    *("temperature", "top_p", "frequency_penalty", "presence_penalty"),
    *("reasoning_effort", "verbosity"),
)
"""Those that shape any model's answer. A log's others hold keys, users' names and routing."""


class Question(Struct, omit_defaults=True, kw_only=True):
    id: str = ""
    task: str | None = None
    messages: list[Json]
    options: Json = {}
    """The request's other fields, such as `tools` and `response_format`."""
    visible_tests: list[str] = []
    reference: Any = None
    enhanced: Attempt | None = None
    """The large model's answer, where a log holds it."""


def user_says(text: str) -> list[Json]:
    return [{"role": "user", "content": text}]


def nested(cell: Any, *, python: bool = True) -> Any:
    """A list or object, which a sheet holds as JSON or, from a data frame, as Python's `repr`.

    Any other cell is returned as it is.
    """
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return cell
    if _SINGLE_QUOTED.match(cell):
        return _from_repr(cell) if python else cell
    return json_or_text(cell)


def json_or_text(cell: Any) -> Any:
    """The value that a cell of JSON text stands for. Any other cell is returned as it is."""
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            return decode_json(cell)
    return cell


def is_broken_chat(cell: Any) -> bool:
    """Whether text opens as a conversation and cannot be read, as when a cell's limit cut it."""
    return isinstance(cell, str) and bool(_CHAT_START.match(cell)) and nested(cell) is cell


def _from_repr(cell: str) -> Any:
    if not isinstance(value := parse_literal(cell), list | dict):
        return cell
    # NumPy prints no commas, so Python would join the strings of its list into one.
    if "".join(repr(value).split()) != "".join(cell.split()):
        raise ValidationError('write a list as JSON, such as ["a", "b"]')
    return value


def read_messages(messages: Any, place: str) -> list[Json]:
    """A file's messages, with each role spelt as the models expect it."""
    listed = messages if isinstance(messages, list) and messages else [None]
    return [_read_message(message, place) for message in listed]


def _read_message(message: Any, place: str) -> Json:
    fields = message.items() if isinstance(message, dict) else ()
    read = {k.lower() if str(k).lower() in ("role", "content") else k: v for k, v in fields}
    role = read["role"] = str(read.get("role")).strip().lower()
    if role not in _ROLES:
        raise VeroicError(
            f'{place}: write messages as [{{"role": "user", "content": "..."}}]; the roles '
            f"are {', '.join(_ROLES)}"
        )
    return read


def read_conversation(messages: Any, place: str) -> list[Json]:
    """Messages that are fit to send."""
    messages = read_messages(messages, place)
    if any(m["role"] == "user" and m.get("content") is None for m in messages):
        raise ValidationError("a user's message needs `content`")
    # Parquet gives every message the fields of all the others. `weight` is for fine-tuning.
    return [
        {k: v for k, v in m.items() if (v is not None or k == "content") and k != "weight"}
        for m in messages
    ]


def read_options(fields: Json) -> Json:
    """The request's fields among these. A sheet or a log may hold any of them as JSON text."""
    options = {}
    for name in REQUEST_FIELDS:
        if name not in fields or (value := fields[name]) is None:
            continue
        is_text = name == "stop" or str(value).startswith(("[", "{"))
        value = nested(value) if is_text else json_or_text(value)
        if name.startswith("max_") and isinstance(value, float) and value.is_integer():
            value = int(value)
        # Langfuse writes no limit as infinity.
        if value is not None and str(value) != "inf":
            options[name] = value
    return options


def read_answer(message: Json) -> Attempt | None:
    """An assistant's turn as a logged answer. None where it is empty."""
    content = message.get("content")
    text = read_name(content) if isinstance(content, int | float) else content_text(content)
    calls = json_or_text(message.get("tool_calls")) or []
    if not calls and (function := message.get("function_call")):
        calls = [{"type": "function", "function": function}]
    if not (text := text or content_text(message.get("refusal"))) and not calls:
        return None
    return Attempt(text=text, tool_calls=calls, finish_reason="tool_calls" if calls else "stop")


def read_name(value: Any) -> str:
    """An id or a name as text. Spreadsheets and data frames write 12 as 12.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@contextmanager
def naming(place: str, layout: str, hint: str = "") -> Iterator[None]:
    """Turn what a row of the wrong shape raises into a message that names its place."""
    try:
        yield
    except ValidationError as error:
        raise VeroicError(f"{place}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise VeroicError(
            f"{place}: not laid out as {layout} is ({type(error).__name__}: {error}){hint}"
        ) from None
