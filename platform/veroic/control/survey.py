"""Which requests may skip the price of money, so that the cost of their kind becomes known."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from veroic.control.tariff import Tokens

FIRST_CALL = 3.0
"""A kind is due its nth call once it has earned this many calls' money, times n squared."""
MAX_EARNED = 1000.0
"""At this many calls' money its past counts for half, so that it is looked at again."""
WIDTH = 1.5
"""Of a kind, in doublings of the prompt's length and of the draft's."""


@dataclass(slots=True)
class _Kind:
    earned: float = 0.0
    num_calls: float = 0.0


@dataclass(slots=True)
class Survey:
    """Dear requests seldom escalate, yet they make up most of the all-large bill."""

    _kinds: defaultdict[tuple[int, int], _Kind] = field(default_factory=lambda: defaultdict(_Kind))

    def is_due(self, draft: Tokens) -> bool:
        kind = self._kinds[_key(draft)]
        return kind.earned >= FIRST_CALL * (kind.num_calls + 1) ** 2

    def count_request(self, draft: Tokens, spend: float) -> None:
        kind = self._kinds[_key(draft)]
        kind.earned += spend
        if kind.earned > MAX_EARNED:
            kind.earned, kind.num_calls = kind.earned / 2, kind.num_calls / 2

    def count_call(self, draft: Tokens) -> None:
        self._kinds[_key(draft)].num_calls += 1


def _key(draft: Tokens) -> tuple[int, int]:
    return int(math.log2(draft.prompt + 1) / WIDTH), int(math.log2(draft.answer + 1) / WIDTH)
