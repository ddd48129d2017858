"""The parts of the chat protocol that every layer shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Route = Literal["default", "enhanced"]
REASONING_FIELDS = ("reasoning_content", "reasoning")


@dataclass(slots=True, frozen=True)
class Draft:
    """One choice of a model's reply.

    `text` is the content as the model sent it, `<think>` block included. `logprobs` has one entry
    a token, also as sent: an entry can be None or a sentinel such as -9999.
    """

    text: str
    tool_calls: Sequence[Json] = ()
    finish_reason: str = "stop"
    logprobs: Sequence[float | None] = ()
    is_refusal: bool = False
    """Whether the model declined in the message's `refusal` field."""
    is_prefix: bool = False
    """Whether the model is still writing it."""

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason in ("length", "content_filter", "abort", "error", "repetition")


def content_text(content: object) -> str:
    """A message's text, whether its content is a string, a list of parts or null."""
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, dict))
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def reasoning_of(message: Json) -> str:
    """Of a chat message, or of a delta."""
    text = next(filter(None, map(message.get, REASONING_FIELDS)), "")
    return text if type(text) is str else ""


def is_structured(request: Json) -> bool:
    """Whether the answer may be a tool call or data, which is of use only whole."""
    is_text = request.get("response_format") in (None, {}, {"type": "text"})
    return bool(request.get("tools") or request.get("functions")) or not is_text


def last_user_text(messages: Sequence[object]) -> str:
    for message in reversed(messages):
        if isinstance(message, dict) and message.get("role") == "user":
            return content_text(message.get("content"))
    return ""
