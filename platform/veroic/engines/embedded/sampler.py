"""Picks each token of one choice from the model's logits."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from veroic.engines.embedded.request import Request

_GREEDY_BELOW = 1e-5


class Sampler:
    """`defaults` is the model's generation config, which fills in what the request leaves out."""

    def __init__(
        self, request: Request, defaults: Any, prompt: Sequence[int], *, index: int, count: int
    ) -> None:
        def setting(name: str, neutral: float) -> float:
            values = (getattr(request, name), getattr(defaults, name), neutral)
            return float(next(value for value in values if value is not None))

        # A model whose config does not sample decodes greedily, as under `generate`, unless the
        # request shows that it wants variety.
        hints = (request.temperature, request.top_p, request.top_k, request.min_p or None)
        samples = defaults.do_sample or count > 1 or any(hint is not None for hint in hints)
        self._temperature = setting("temperature", 1) if samples else 0
        self._top_p = setting("top_p", 1)
        self._top_k = int(setting("top_k", 0))
        self._repetition_penalty = setting("repetition_penalty", 1)
        self._request = request
        self._seen = set(prompt) if self._repetition_penalty != 1 else set()
        self._counts: Counter[int] = Counter()
        self._random = random.Random(None if request.seed is None else str(request.seed + index))

    def pick(self, logits: Tensor, allowed: Tensor | None) -> int:
        scores = self._penalise(logits)
        if allowed is not None:
            scores = scores.masked_fill(~allowed, -torch.inf)
        greedy = self._temperature < _GREEDY_BELOW
        token = int(scores.argmax()) if greedy else self._draw(scores)
        self._seen.add(token)
        self._counts[token] += 1
        return token

    def _penalise(self, logits: Tensor) -> Tensor:
        request, scores = self._request, logits.clone()
        if self._repetition_penalty != 1:
            seen, penalty = scores[tokens := list(self._seen)], self._repetition_penalty
            scores[tokens] = torch.where(seen > 0, seen / penalty, seen * penalty)
        if self._counts and (request.presence_penalty or request.frequency_penalty):
            counts = scores.new_tensor(list(self._counts.values()))
            penalties = request.presence_penalty + request.frequency_penalty * counts
            scores[list(self._counts)] -= penalties
        if request.logit_bias:
            scores[list(request.logit_bias)] += scores.new_tensor(list(request.logit_bias.values()))
        return scores

    def _draw(self, scores: Tensor) -> int:
        chances, tokens = torch.softmax(scores / self._temperature, dim=0), None
        if self._request.min_p:
            chances[chances < self._request.min_p * chances.max()] = 0
        if self._top_k > 0 or self._top_p < 1:
            count = self._top_k if 0 < self._top_k < len(chances) else len(chances)
            chances, tokens = chances.topk(count)
        totals = chances.double().cumsum(0)
        # The mass of the fewest likeliest tokens that reach top_p.
        mass = totals[torch.searchsorted(totals, self._top_p * totals[-1])]
        place = int(torch.searchsorted(totals, (1 - self._random.random()) * mass))
        return place if tokens is None else int(tokens[place])
