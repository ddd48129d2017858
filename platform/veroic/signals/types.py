"""What the signals hand to the control core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

SELF_CONSISTENCY = "self_consistency"
VERIFIER = "verifier"
PAID_SIGNALS = (SELF_CONSISTENCY, VERIFIER)

Purchases = Mapping[str, Sequence[float]]
"""By paid signal, the score of each purchase in turn: a sample's agreement, or the verdict."""

NUM_TERM_BUCKETS = 1 << 18


@dataclass(slots=True)
class Signals:
    """The evidence on one draft. A signal that is missing, or does not apply, has no key."""

    checks: dict[str, bool] = field(default_factory=dict)
    """Hard checks (Eq. 1). True means passed."""

    scores: dict[str, float] = field(default_factory=dict)
    """Soft scores (Eq. 2), finite and bounded. Higher means more likely right."""

    features: dict[str, float] = field(default_factory=dict)
    """Finite measurements with no direction of their own (the `l_y` term of Eq. 5).

    Those of the request alone have names that start with `request_`.
    """

    terms: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """Distinct hashed words and word pairs of request and draft, below `NUM_TERM_BUCKETS`."""

    def with_scores(self, scores: dict[str, float]) -> "Signals":
        return replace(self, scores=self.scores | scores)


def mean_scores(bought: Purchases) -> dict[str, float]:
    """Each paid signal as one soft score."""
    return {name: sum(scores) / len(scores) for name, scores in bought.items()}
