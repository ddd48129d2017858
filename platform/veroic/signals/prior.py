"""How drafts are ranked before any bundle is trained. The weights are set, not fitted."""

from collections.abc import Mapping
from dataclasses import dataclass

from veroic.signals.types import Signals


@dataclass(slots=True, frozen=True)
class Prior:
    """Log-odds that a draft is wrong. A missing signal, or one that is not named, adds nothing."""

    base: float
    """For a draft that fails no check and has every score at 1."""
    checks: Mapping[str, float]
    """Added when the check fails."""
    scores: Mapping[str, float]
    """Added times `1 - score`."""
    custom_check: float
    """The weight of a check that is not named, which is a user's own."""
    custom_score: float
    """The weight of a user's own score."""

    def log_odds(self, signals: Signals) -> float:
        total = self.base
        for name, passed in signals.checks.items():
            if not passed:
                total += self.checks.get(name, self.custom_check)
        for name, score in signals.scores.items():
            total += self.scores.get(name, self.custom_score) * (1 - score)
        return total


PRIOR = Prior(
    base=-3.5,
    checks={"finished": 5.5, "not_empty": 7.0, "tests_pass": 6.5},
    scores={"logprob_mean": 4.0},
    custom_check=5.0,
    custom_score=4.0,
)
