"""The tokens that a recorded row took: as the engines counted them, or else from its length."""

from dataclasses import dataclass
from typing import Self

from veroic.data.recording import Attempt, Recording
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER
from veroic.text.chat import content_text

CHARACTERS_PER_TOKEN = 4


@dataclass(slots=True, frozen=True)
class Tokens:
    prompt: float
    draft: float
    enhanced: float | None
    """Prompt and answer, as are `draft` and `paid`."""
    paid: dict[str, float]
    is_estimated: bool
    """Whether an answer's count is missing, so that its length stands in."""

    @classmethod
    def of(cls, row: Recording) -> Self:
        default, enhanced = row.default, row.answer("enhanced")
        prompt = default.prompt_tokens or _estimate(
            *(content_text(message.get("content")) for message in row.messages)
        )

        def total(attempt: Attempt) -> float:
            answer = attempt.completion_tokens or len(attempt.logprobs) or _estimate(attempt.text)
            return (attempt.prompt_tokens or prompt) + answer

        paid: dict[str, float] = {}
        if default.samples:
            paid[SELF_CONSISTENCY] = prompt + _estimate(*default.samples)
        if default.verifier is not None:
            paid[VERIFIER] = total(default)
        return cls(
            prompt=prompt,
            draft=total(default) if row.has_draft else 0.0,
            enhanced=total(enhanced) if enhanced else None,
            paid=paid | default.paid_tokens,
            is_estimated=any(
                a and None in (a.prompt_tokens, a.completion_tokens)
                for a in (row.answer("default"), enhanced)
            ),
        )


def _estimate(*texts: str) -> float:
    return sum(map(len, texts)) / CHARACTERS_PER_TOKEN
