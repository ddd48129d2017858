"""Scores from the log-probabilities of the draft's tokens."""

import math

import numpy as np

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals

CHECKS = ()
SCORES = ("logprob_mean", "logprob_min", "logprob_quartile", "logprob_answer")

LOWEST_REAL = -1000.0
"""Servers send -9999 or minus infinity for a log-probability that they do not have."""
_ROUNDING = 1e-3
_MAX_SURE_TOKENS = 2
_FLOOR = 0.005
_MARGIN_TOKENS = 2
_MAX_ANSWER_CHARS = 120


def measure(exchange: Exchange, signals: Signals) -> None:
    """Adds nothing unless every token has a real value."""
    if not len(exchange.draft.logprobs):
        return
    try:
        values = np.array(exchange.draft.logprobs, np.float64)
    except (TypeError, ValueError, OverflowError):
        return
    ranked = np.sort(values)
    if not (ranked[0] > LOWEST_REAL and ranked[-1] < _ROUNDING):  # NaN sorts last and fails this.
        return
    count = len(values)
    # Under speculative decoding llama.cpp sends 0 for every token after the first.
    if count > 1 + _MAX_SURE_TOKENS and ranked[1] >= 0 and not values[1:].any():
        return
    total = min(float(values.sum()), 0.0)
    scores = signals.scores
    scores["logprob_mean"] = math.exp(total / count)
    scores["logprob_min"] = _probability(ranked[0])
    scores["logprob_quartile"] = _probability(ranked[count // 4])
    signals.features["surprise"] = math.log(_FLOOR - total)
    signals.features["first_surprise"] = math.log(_FLOOR - min(values[0], 0.0))
    signals.features["num_tokens"] = math.log(count)
    answer, text = exchange.answer, exchange.draft.text
    # A short reply that asks or exclaims is conversation, where many wordings are right.
    is_chat = not exchange.is_stated and ("?" in exchange.text or "!" in exchange.text)
    if answer and len(answer) <= _MAX_ANSWER_CHARS and not is_chat:
        # A draft has no token boundaries, so the answer's tokens are found by proportion.
        start = text.rfind(answer)
        if start >= 0:
            first = max(start * count // len(text) - _MARGIN_TOKENS, 0)
            last = (start + len(answer)) * count // len(text) + _MARGIN_TOKENS
            scores["logprob_answer"] = _probability(values[first:last].min())


def _probability(logprob: float) -> float:
    return math.exp(min(logprob, 0.0))
