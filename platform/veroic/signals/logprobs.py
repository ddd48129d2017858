"""Scores from the log-probabilities of the draft's tokens."""

import math

import numpy as np

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals

LOWEST_REAL = -1000.0
"""Servers send -9999 or minus infinity for a log-probability that they do not have."""
_ROUNDING = 1e-3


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
    total = min(float(values.sum()), 0.0)
    scores = signals.scores
    scores["logprob_mean"] = math.exp(total / count)
    scores["logprob_min"] = _probability(ranked[0])
    scores["logprob_quartile"] = _probability(ranked[count // 4])
    signals.features["first_token"] = _probability(values[0])
    signals.features["surprise"] = math.log(0.01 - total)
    signals.features["num_tokens"] = math.log(count)
    if exchange.answer:
        # A draft has no token boundaries, so the answer's tokens are found by proportion.
        text = exchange.draft.text
        start = max(text.rfind(exchange.answer), 0) * count // len(text)
        scores["logprob_answer"] = _probability(values[max(start - 2, 0) :].min())


def _probability(logprob: float) -> float:
    return math.exp(min(logprob, 0.0))
