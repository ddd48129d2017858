"""Rows' tokens as arrays. The last axis is prompt and answer."""

from collections.abc import Iterable, Sequence

import numpy as np

from veroic.control.replay import Metered
from veroic.control.tariff import LARGE, Tokens
from veroic.evaluation.intervals import Floats

PRICES = np.array([LARGE.input, LARGE.output])


def as_array(calls: Iterable[Tokens]) -> Floats:
    return np.array([(call.prompt, call.answer) for call in calls], float).reshape(-1, 2)


def enhanced_tokens(rows: Sequence[Metered], weights: Floats) -> Floats:
    """A row with no enhanced answer is charged its prompt and an answer of the usual length."""
    tokens = as_array(row.enhanced or row.draft for row in rows)
    known = np.array([row.enhanced is not None for row in rows])
    if known.any():
        tokens[~known, 1] = np.average(tokens[known, 1], weights=weights[known])
    return tokens
