"""What the large model would charge for a request, learned from the calls that it has settled."""

from dataclasses import dataclass, field

from veroic.control.tariff import LARGE, ORDINARY_CALL, Tariff, Tokens

MEMORY = 0.98
"""The weight that a ratio's past keeps at each new call."""
PRIOR_CALLS = 2.0
"""How many calls of its own a class of requests needs to trust them as much as its parent."""
MAX_SURPRISE = 8.0
"""One call teaches at most this multiple of what was expected, so an outlier moves little."""
PADDING = 16.0
"""Tokens added to both sides of a ratio, which a very short text would otherwise blow up."""


@dataclass(slots=True)
class _Ratio:
    """Of the large model's tokens to the small one's, over recent calls."""

    large: float = 0.0
    small: float = 0.0
    num_calls: float = 0.0

    def add(self, large: float, small: float) -> None:
        self.large = self.large * MEMORY + large
        self.small = self.small * MEMORY + small
        self.num_calls = self.num_calls * MEMORY + 1

    def given(self, prior: float) -> float:
        trust = self.num_calls / (self.num_calls + PRIOR_CALLS)
        return prior + trust * (self.large / self.small - prior) if trust else prior


@dataclass(slots=True)
class CostEstimator:
    """The draft's tokens, times what the large model took for drafts of that shape.

    Escalations lean to cheap requests, whose ratios say little of dear ones. So each class of
    lengths has a ratio of its own, which falls back on that of a wider class.
    """

    tariff: Tariff = LARGE
    _prompts: dict[int, _Ratio] = field(default_factory=dict)
    _answers: dict[tuple[int, ...], _Ratio] = field(default_factory=dict)

    def cost(self, draft: Tokens, max_tokens: float | None = None) -> float:
        """`draft` has no answer where the small model gave none."""
        answer = max(self._answer(draft) - PADDING, 1.0)
        if max_tokens:
            answer = min(answer, max_tokens)
        return self.tariff.cost(Tokens(self._prompt(draft), answer))

    def learn(self, draft: Tokens, settled: Tokens) -> None:
        """From a call that ran to its end."""
        if self.tariff.input and draft.prompt:
            # In tokens at the full price, so that the cache's discount is learned too.
            paid = self.tariff.cost(Tokens(settled.prompt, 0, settled.cached))
            prompt = min(paid * 1e6 / self.tariff.input, MAX_SURPRISE * self._prompt(draft))
            self._prompts.setdefault(_class(draft.prompt), _Ratio()).add(prompt, draft.prompt)
        answer = min(settled.answer + PADDING, MAX_SURPRISE * self._answer(draft))
        for key in _classes(draft):
            self._answers.setdefault(key, _Ratio()).add(answer, _padded(draft))

    def _prompt(self, draft: Tokens) -> float:
        ratio = self._prompts.get(_class(draft.prompt))
        return draft.prompt * (ratio.given(1.0) if ratio else 1.0)

    def _answer(self, draft: Tokens) -> float:
        factor = 1.0
        for key in _classes(draft):
            if ratio := self._answers.get(key):
                factor = ratio.given(factor)
        return _padded(draft) * factor


def _padded(draft: Tokens) -> float:
    return (draft.answer or ORDINARY_CALL.answer) + PADDING


def _class(num_tokens: float) -> int:
    return int(num_tokens).bit_length()


def _classes(draft: Tokens) -> tuple[tuple[int, ...], ...]:
    """From the widest to the narrowest."""
    answer = _class(draft.answer) // 2
    return (answer,), (answer, _class(draft.prompt))
