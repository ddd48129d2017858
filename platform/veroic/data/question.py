"""A request to put to both models, with what is needed to grade their answers."""

from typing import Any

from msgspec import Struct

from veroic.errors import VeroicError
from veroic.text.chat import Json

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class Question(Struct, omit_defaults=True, kw_only=True):
    id: str = ""
    task: str | None = None
    messages: list[Json]
    options: Json = {}
    """The request's other fields, such as `tools` and `response_format`."""
    visible_tests: list[str] = []
    reference: Any = None


def user_says(text: str) -> list[Json]:
    return [{"role": "user", "content": text}]


def read_messages(messages: Any, place: str) -> list[Json]:
    """A file's messages, with each role spelt as the models expect it."""
    if not isinstance(messages, list) or not messages:
        messages = [None]
    for message in messages:
        role = message.get("role") if isinstance(message, dict) else None
        if not isinstance(role, str) or role.strip().lower() not in _ROLES:
            raise VeroicError(
                f'{place}: write messages as [{{"role": "user", "content": "..."}}]; the roles '
                f"are {', '.join(_ROLES)}"
            )
    return [message | {"role": message["role"].strip().lower()} for message in messages]


def read_name(value: Any) -> str:
    """An id or a name as text. Spreadsheets and data frames write 12 as 12.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
