"""How drafts are ranked before any bundle is trained. The weights are set, not fitted."""

from collections.abc import Mapping
from dataclasses import dataclass

from veroic.signals.types import SELF_CONSISTENCY, VERIFIER, Signals


@dataclass(slots=True, frozen=True)
class Prior:
    """Log-odds that a draft is wrong. A missing signal adds nothing."""

    base: float
    """For a draft that fails no check and has every score at 1."""
    checks: Mapping[str, float]
    """Added when the check fails."""
    scores: Mapping[str, float]
    """Added times `1 - score`."""
    features: Mapping[str, float]
    """Added times the feature."""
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
        for name, weight in self.features.items():
            total += weight * signals.features.get(name, 0.0)
        return total


PRIOR = Prior(
    base=-4.5,
    checks={
        "finished": 6.5,
        "not_empty": 8.0,
        "not_looping": 7.0,
        "has_answer": 5.5,
        "not_echo": 2.5,
        "valid_json": 7.0,
        "json_readable": 5.5,
        "matches_schema": 7.0,
        "valid_tool_calls": 7.0,
        "arithmetic": 6.5,
        "code_parses": 6.5,
        "tests_pass": 7.5,
        "not_refusal": 6.5,
        "no_secrets": 7.0,
        "no_patterns": 7.0,
    },
    scores={
        "certainty": 5.0,
        "context_support": 3.0,
        "logprob_mean": 1.5,
        "logprob_quartile": 0.3,
        "logprob_min": 0.2,
        "logprob_answer": 3.3,
        SELF_CONSISTENCY: 5.5,
        VERIFIER: 5.0,
    },
    features={"sum_verified": -2.5},
    custom_check=6.0,
    custom_score=5.0,
)
