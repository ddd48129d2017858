"""What a signal is presumed to mean where no labelled draft has shown it.

A check is only for what is plainly bad, and a score rises with the chance of a right draft. That
holds for a user's own signals and for the paid ones, so no signal needs a weight of its own.
"""

from collections.abc import Set

import numpy as np

from veroic.control.network import Array
from veroic.signals.signal_set import SCORES
from veroic.signals.types import Signals

FAILED_CHECK = np.array([6.0, 1.0, 0.0])
"""Added to the heads' log-odds: the draft is wrong, and in a way that is easy to better."""
SCORE_SLOPE = np.array([-4.0, 0.0, 0.0])
NEUTRAL_SCORE = 0.75


def add_presumed(heads: Array, signals: Signals, fitted: Set[str]) -> None:
    """Weigh the checks and scores that are not among `fitted`, but for built-in scores."""
    for name, passed in signals.checks.items():
        if not passed and name not in fitted:
            heads += FAILED_CHECK
    for name, score in signals.scores.items():
        if name not in fitted and name not in SCORES:
            heads += SCORE_SLOPE * (score - NEUTRAL_SCORE)
