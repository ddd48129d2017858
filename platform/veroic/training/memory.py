"""Fit the transition and the window's weights on rows in the order of their arrival."""

from collections.abc import Sequence

import numpy as np

from veroic.control.belief import Memory
from veroic.control.network import Array
from veroic.training.dataset import Example
from veroic.training.targets import Targets

MAX_ROWS = 20_000


def fit_memory(
    examples: Sequence[Example], log_odds: Array, *, window: int, ordered: bool, always: bool
) -> Memory:
    wrong = Targets.of(examples).wrong
    base = float(np.clip(np.average(wrong.values, weights=wrong.weights), 1e-3, 1 - 1e-3))
    return Memory(base, window=window)
