"""What the large model would charge for a request, learned from the calls that it has settled."""

import math
from dataclasses import dataclass, field

from veroic.control.drift import SELECTION, Drift
from veroic.control.lengths import MAX_SURPRISE, MEMORY, AnswerLengths
from veroic.control.recall import Recall
from veroic.control.survey import Survey
from veroic.control.tariff import LARGE, Tariff, Tokens

PRIOR_CALLS = 2.0
"""How many calls a class of prompts needs to trust them as much as the small model's count."""
CACHE_SECONDS = 300.0
MIN_CACHED_TOKENS = 1024
"""Providers keep a prompt of at least this length for about that long."""


@dataclass(slots=True)
class _Class:
    """The two models' prompt tokens, over recent calls of like length."""

    large: float = 0.0
    small: float = 0.0
    num_calls: float = 0.0

    def add(self, large: float, small: float) -> None:
        self.large = self.large * MEMORY + large
        self.small = self.small * MEMORY + small
        self.num_calls = self.num_calls * MEMORY + 1

    def expect(self, small: float) -> float:
        trust = self.num_calls / (self.num_calls + PRIOR_CALLS)
        return small * (1 + (self.large / self.small - 1) * trust)


@dataclass(slots=True)
class CostEstimator:
    """The draft's tokens, corrected by what the large model took for requests of that shape."""

    tariff: Tariff = LARGE
    survey: Survey = field(default_factory=Survey)
    _prompts: dict[tuple[int, bool], _Class] = field(default_factory=dict)
    _cached: Recall[float] = field(default_factory=lambda: Recall(CACHE_SECONDS))
    """The length of each prompt that the large model has lately read."""
    _online: AnswerLengths = field(default_factory=AnswerLengths)
    _drift: Drift = field(default_factory=Drift)
    _overcounted: float = 0.0
    """What a recount has yet to take off the next bills."""

    def cost(self, draft: Tokens, max_tokens: float | None = None) -> float:
        """To rank and reserve by. `draft` has no answer where the small model gave none."""
        answer = self._answers(draft).likely(draft, max_tokens)
        return self.tariff.cost(Tokens(self._prompt(draft), answer))

    def bill(self, draft: Tokens, spend: float, max_tokens: float | None = None) -> float:
        """What a decided request adds to the all-large bill, erring low. Ask once for each."""
        answer = self._answers(draft).count(draft, max_tokens)
        bill = self.tariff.cost(Tokens(self._prompt(draft), answer)) - self._overcounted
        self._overcounted = max(-bill, 0.0)
        return self.survey.count_request(draft, spend, max(bill, 0.0))

    def unseen_excess(self, draft: Tokens) -> float:
        """What a call whose usage stays unknown is taken to cost over its estimate."""
        return self.tariff.cost(Tokens(0, (draft.forecast or 0.0) * math.expm1(SELECTION)))

    def money_price(self, price: float, draft: Tokens, cost: float, money: float) -> float:
        """The ledger's `price`, or nothing for a request that is to show what its kind costs."""
        is_unknown = price and not self._answers(draft).is_sure
        return 0.0 if is_unknown and self.survey.wants_call(draft, cost, money) else price

    def may_be_cached(self, draft: Tokens) -> bool:
        """Whether the draft's `visit` could change its cost."""
        return self.tariff.cached_input is not None and draft.prompt >= MIN_CACHED_TOKENS

    def learn(self, draft: Tokens, settled: Tokens, max_tokens: float | None = None) -> None:
        """From a call that ran to its end."""
        if self.tariff.input and draft.prompt:
            # In tokens at the full price, so that the cache's discount is learned too.
            paid = self.tariff.cost(Tokens(settled.prompt, 0, settled.cached))
            prompt = min(paid * 1e6 / self.tariff.input, MAX_SURPRISE * self._prompt(draft))
            key, billable = self._billable(draft)
            self._prompts.setdefault(key, _Class()).add(prompt, billable)
            if draft.visit and self.may_be_cached(draft):
                self._cached.keep(draft.visit, draft.prompt)
        self._online.learn(draft, max_tokens, settled.answer)
        if draft.forecast:
            self._drift.learn(draft, max_tokens, settled.answer)

    def forget_drift(self) -> None:
        """For another bundle, whose forecasts the past calls say nothing of."""
        self._drift, self.survey = Drift(), Survey()

    def _answers(self, draft: Tokens) -> AnswerLengths | Drift:
        return self._drift if draft.forecast else self._online

    def _prompt(self, draft: Tokens) -> float:
        key, billable = self._billable(draft)
        known = self._prompts.get(key)
        return known.expect(billable) if known else billable

    def _billable(self, draft: Tokens) -> tuple[tuple[int, bool], float]:
        """The prompt's class, and its length at the full price. Warm prompts learn apart."""
        cached = self._cached.find(draft.visit) if draft.visit else None
        if not cached:
            return (_class(draft.prompt), False), draft.prompt
        paid = self.tariff.cost(Tokens(draft.prompt, 0, cached))
        return (_class(draft.prompt), True), max(paid * 1e6 / self.tariff.input, 1.0)


def _class(num_tokens: float) -> int:
    return int(num_tokens).bit_length()
