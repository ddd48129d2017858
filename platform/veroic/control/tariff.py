"""What tokens cost, and how many a text holds where no server has counted them."""

import json
from dataclasses import dataclass
from typing import Self

from msgspec import Struct

from veroic.control.recall import Visit
from veroic.text.chat import Draft, Json, content_text

BYTES_PER_TOKEN = 4
ATTACHMENT_TOKENS = 1000
"""For an image, a sound or a file, whose encoded length says little of its tokens."""


class Tokens(Struct, frozen=True):
    """One call's."""

    prompt: float = 0.0
    answer: float = 0.0
    """Reasoning included."""
    cached: float = 0.0
    """The part of `prompt` that the server read from its cache."""
    visit: Visit | None = None
    """Of a draft whose prompt the large model may have in its cache."""
    forecast: float | None = None
    """Of a draft: the length of the large model's answer, as the bundle expects it."""

    @classmethod
    def of(
        cls,
        request: Json,
        answer: Draft | None,
        prompt_tokens: int | None = None,
        completion_tokens: int | None = None,
        cached_tokens: int = 0,
    ) -> Self:
        """The server's counts. Where one is missing or 0, the text's length stands in."""
        return cls(
            prompt_tokens or _prompt_tokens(request),
            completion_tokens or (_answer_tokens(answer) if answer else 0.0),
            cached_tokens,
        )


@dataclass(slots=True, frozen=True)
class Tariff:
    """Money for a million tokens."""

    input: float = 1.0
    output: float = 4.0
    cached_input: float | None = None
    """By default, as `input`."""

    def cost(self, tokens: Tokens) -> float:
        cost = tokens.prompt * self.input + tokens.answer * self.output
        if self.cached_input is not None:
            cost += min(tokens.cached, tokens.prompt) * (self.cached_input - self.input)
        return cost / 1e6

    def scaled(self, factor: float) -> "Tariff":
        cached = None if self.cached_input is None else self.cached_input * factor
        return Tariff(self.input * factor, self.output * factor, cached)


SIZE_RATIO = 10.0
"""How many of the small model's tokens cost as much as one of the large model's, by default."""
LARGE = Tariff()
SMALL = LARGE.scaled(1 / SIZE_RATIO)
ORDINARY_CALL = Tokens(prompt=1000, answer=250)
"""Each credit that a new ledger is given comes with the money for such a call."""


def tariffs(small: Tariff | None, large: Tariff | None) -> tuple[Tariff, Tariff]:
    """The small and the large model's. One that is not given follows from the other."""
    large = large or (small.scaled(SIZE_RATIO) if small and small.cost(ORDINARY_CALL) else LARGE)
    return small or large.scaled(1 / SIZE_RATIO), large


def text_tokens(*texts: str) -> float:
    return sum(len(text.encode(errors="replace")) for text in texts) / BYTES_PER_TOKEN


def _prompt_tokens(request: Json) -> float:
    tokens = _json_tokens(request.get("tools"))
    for message in request.get("messages", ()):
        content = message.get("content")
        tokens += text_tokens(content_text(content)) + _json_tokens(message.get("tool_calls"))
        if isinstance(content, list):
            tokens += ATTACHMENT_TOKENS * sum(
                isinstance(part, dict) and "text" not in part for part in content
            )
    return max(tokens, 1.0)


def _answer_tokens(answer: Draft) -> float:
    return len(answer.logprobs) or text_tokens(answer.text) + _json_tokens(answer.tool_calls)


def _json_tokens(value: object) -> float:
    return text_tokens(json.dumps(value, ensure_ascii=False)) if value else 0.0
