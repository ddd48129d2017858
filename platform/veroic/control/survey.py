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
"""Of a kind, in doublings of the prompt's length and of the answer's."""

_Kind = tuple[int, int, bool]


@dataclass(slots=True)
class _Tally:
    earned: float = 0.0
    num_calls: float = 0.0
    wanted: float = 0.0
    """The cost of a call that is due, and that the ledger could not pay."""
    held: float = 0.0
    saved: float = 0.0
    """The bills that are kept from the ledger until they pay for it, and what they earn."""


@dataclass(slots=True)
class Survey:
    """Dear requests seldom escalate, yet they make up most of the all-large bill.

    Cheap calls keep the balance too low for them, so such a kind saves up for its own call.
    """

    _kinds: defaultdict[_Kind, _Tally] = field(default_factory=lambda: defaultdict(_Tally))

    def wants_call(self, draft: Tokens, cost: float, money: float) -> bool:
        kind = self._kinds[_key(draft)]
        if kind.earned < FIRST_CALL * (kind.num_calls + 1) ** 2:
            return False
        kind.wanted = max(cost - money, 0.0)
        return kind.saved >= kind.wanted

    def count_request(self, draft: Tokens, spend: float, bill: float) -> float:
        """The bill to count now: none while its kind saves, and then all that was held."""
        kind = self._kinds[_key(draft)]
        kind.earned += spend
        if kind.earned > MAX_EARNED:
            kind.earned, kind.num_calls = kind.earned / 2, kind.num_calls / 2
        if spend and kind.saved < kind.wanted:
            kind.held += bill
            kind.saved += spend * bill
            return 0.0
        bill += kind.held
        kind.wanted = kind.held = kind.saved = 0.0
        return bill

    def count_call(self, draft: Tokens) -> None:
        self._kinds[_key(draft)].num_calls += 1


def _key(draft: Tokens) -> _Kind:
    prompt, answer = draft.prompt + 1, (draft.forecast or draft.answer) + 1
    return int(math.log2(prompt) / WIDTH), int(math.log2(answer) / WIDTH), not draft.forecast
