"""Evidence and prices for serving with no trained bundle."""

import numpy as np

from veroic.control.observation import Evidence
from veroic.control.price import SHARES, Pricing
from veroic.signals.prior import PRIOR
from veroic.signals.types import Signals

RESCUE = 0.75
SPOIL = 0.0625
"""Set, not fitted. With them a risk of 0.2 is worth the floor, and one of 0.5 the first price."""
PRIOR_PRICING = Pricing(curve=(0.34,) * len(SHARES), min_gain=0.1)

_NO_INPUTS = np.empty(0)


def prior_evidence(signals: Signals) -> Evidence:
    return Evidence(PRIOR.log_odds(signals), RESCUE, SPOIL, _NO_INPUTS, signals.checks)
