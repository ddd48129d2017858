"""What the large model would charge for a request, learned from the calls that it has settled."""

import math
from dataclasses import dataclass, field

from veroic.control.recall import Recall
from veroic.control.tariff import LARGE, ORDINARY_CALL, Tariff, Tokens

MEMORY = 0.98
"""The weight that a class's past keeps at each new call."""
PRIOR_CALLS = 2.0
"""How many calls of its own a class of requests needs to trust them as much as its parent."""
MAX_SURPRISE = 8.0
"""One call teaches at most this multiple of what was expected, so an outlier moves little."""
PADDING = 16.0
"""Tokens added to both sides of a ratio, which a very short text would otherwise blow up."""
MIN_ELASTICITY = 0.5
"""Within a class, a draft four times as long foretells an answer at least twice as long."""
TREND_MEMORY = 0.995
TREND_WEIGHT = 0.15
"""Of the trend over all calls, against the draft's own length, for a class with no call yet."""
TREND_STIFFNESS = 0.3
"""Holds the trend's slope at 1 until the calls differ in length."""
CACHE_SECONDS = 300.0
MIN_CACHED_TOKENS = 1024
"""Providers keep a prompt of at least this length for about that long."""


@dataclass(slots=True)
class _Class:
    """The two models' tokens, over recent calls of like length."""

    large: float = 0.0
    small: float = 0.0
    num_calls: float = 0.0

    def add(self, large: float, small: float) -> None:
        self.large = self.large * MEMORY + large
        self.small = self.small * MEMORY + small
        self.num_calls = self.num_calls * MEMORY + 1

    def expect(self, small: float, prior: float, elasticity: float) -> float:
        count = self.num_calls
        own = self.large / count * math.pow(small * count / self.small, elasticity)
        return prior + (own - prior) * count / (count + PRIOR_CALLS)


@dataclass(slots=True)
class _Trend:
    """A running regression of the log of an answer's length on that of its draft."""

    num_calls: float = 0.0
    mean_small: float = 0.0
    mean_large: float = 0.0
    squares: float = 0.0
    products: float = 0.0

    def add(self, large: float, small: float) -> None:
        self.num_calls = self.num_calls * TREND_MEMORY + 1
        step = math.log(small) - self.mean_small
        self.mean_small += step / self.num_calls
        self.mean_large += (math.log(large) - self.mean_large) / self.num_calls
        self.squares = self.squares * TREND_MEMORY + step * (math.log(small) - self.mean_small)
        self.products = self.products * TREND_MEMORY + step * (math.log(large) - self.mean_large)

    @property
    def slope(self) -> float:
        slope = (self.products + TREND_STIFFNESS) / (self.squares + TREND_STIFFNESS)
        return min(max(slope, 0.0), 1.0)

    def expect(self, small: float) -> float:
        size = math.log(small)
        fitted = self.mean_large + self.slope * (size - self.mean_small)
        trust = TREND_WEIGHT * self.num_calls / (self.num_calls + PRIOR_CALLS)
        return small * math.exp(trust * (fitted - size))


@dataclass(slots=True)
class CostEstimator:
    """The draft's tokens, corrected by what the large model took for drafts of that shape.

    Escalations lean to cheap requests, which say little of dear ones. So each class of lengths
    learns by itself, and falls back on a wider class, and last on the draft's own length.
    """

    tariff: Tariff = LARGE
    _prompts: dict[tuple[int, bool], _Class] = field(default_factory=dict)
    _cached: Recall[float] = field(default_factory=lambda: Recall(CACHE_SECONDS))
    """The length of each prompt that the large model has lately read."""
    _answers: dict[tuple[int, ...], _Class] = field(default_factory=dict)
    _trend: _Trend = field(default_factory=_Trend)

    def cost(self, draft: Tokens, max_tokens: float | None = None) -> float:
        """`draft` has no answer where the small model gave none."""
        answer = max(self._answer(draft) - PADDING, 1.0)
        if max_tokens:
            answer = min(answer, max_tokens)
        return self.tariff.cost(Tokens(self._prompt(draft), answer))

    def may_be_cached(self, draft: Tokens) -> bool:
        """Whether the draft's `visit` could change its cost."""
        return self.tariff.cached_input is not None and draft.prompt >= MIN_CACHED_TOKENS

    def learn(self, draft: Tokens, settled: Tokens) -> None:
        """From a call that ran to its end."""
        if self.tariff.input and draft.prompt:
            # In tokens at the full price, so that the cache's discount is learned too.
            paid = self.tariff.cost(Tokens(settled.prompt, 0, settled.cached))
            prompt = min(paid * 1e6 / self.tariff.input, MAX_SURPRISE * self._prompt(draft))
            key, billable = self._billable(draft)
            self._prompts.setdefault(key, _Class()).add(prompt, billable)
            if draft.visit and self.may_be_cached(draft):
                self._cached.keep(draft.visit, draft.prompt)
        answer = min(settled.answer + PADDING, MAX_SURPRISE * self._answer(draft))
        self._trend.add(answer, _padded(draft))
        for shape in _classes(draft):
            self._answers.setdefault(shape, _Class()).add(answer, _padded(draft))

    def _prompt(self, draft: Tokens) -> float:
        key, billable = self._billable(draft)
        known = self._prompts.get(key)
        return known.expect(billable, billable, 1.0) if known else billable

    def _billable(self, draft: Tokens) -> tuple[tuple[int, bool], float]:
        """The prompt's class, and its length at the full price. Warm prompts learn apart."""
        cached = self._cached.find(draft.visit) if draft.visit else None
        if not cached:
            return (_class(draft.prompt), False), draft.prompt
        paid = self.tariff.cost(Tokens(draft.prompt, 0, cached))
        return (_class(draft.prompt), True), max(paid * 1e6 / self.tariff.input, 1.0)

    def _answer(self, draft: Tokens) -> float:
        small = _padded(draft)
        answer, elasticity = self._trend.expect(small), max(self._trend.slope, MIN_ELASTICITY)
        for key in _classes(draft):
            if known := self._answers.get(key):
                answer = known.expect(small, answer, elasticity)
        return answer


def _padded(draft: Tokens) -> float:
    return (draft.answer or ORDINARY_CALL.answer) + PADDING


def _class(num_tokens: float) -> int:
    return int(num_tokens).bit_length()


def _classes(draft: Tokens) -> tuple[tuple[int, ...], ...]:
    """From the widest to the narrowest."""
    answer, prompt = _class(draft.answer) // 2, _class(draft.prompt)
    return (answer,), (answer, prompt), (answer, prompt, int(3 * math.log2(draft.prompt + 1)))
