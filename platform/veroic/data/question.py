"""A request to put to both models, with what is needed to grade their answers."""

from typing import Any

from msgspec import Struct

from veroic.text.chat import Json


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
