"""The length model: how long the large model's answers were in training, for drafts like this."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from veroic.control.lengths import PADDING
from veroic.control.network import Array, Layer
from veroic.control.tariff import Tokens

MAX_LOG_LENGTH = math.log(1e6)

Span = tuple[Annotated[float, Meta(gt=0)], float]


class LengthModel(Struct, frozen=True):
    """The log of the mean length is a line in the logs of the prompt's and the draft's lengths.

    The line depends on the kind of request, through its nearness to the observation model's
    landmarks. That is already known, so a forecast costs little.
    """

    line: Layer
    """From the nearness to the intercept and the two slopes."""
    prompts: Span
    drafts: Span
    min_nearness: float
    """These three bound the requests that training has seen the like of."""

    def __call__(self, draft: Tokens, nearness: Array) -> float | None:
        """None for an unfamiliar request."""
        prompt, length = draft.prompt + PADDING, draft.answer + PADDING
        if not (
            self.prompts[0] <= prompt <= self.prompts[1]
            and self.drafts[0] <= length <= self.drafts[1]
            and nearness[nearness.argmax()] >= self.min_nearness
        ):
            return None
        intercept, by_prompt, by_draft = self.line(nearness).tolist()
        log_length = intercept + by_prompt * math.log(prompt) + by_draft * math.log(length)
        return max(math.exp(min(log_length, MAX_LOG_LENGTH)) - PADDING, 1.0)


class LengthModels(Struct, frozen=True):
    whole: LengthModel
    prefix: LengthModel | None = None
    """For an unfinished draft, whose length is its `expected_length`."""
