"""The Bayes filter over "is this draft wrong?" (Eq. 7) and the window of hard checks (Eq. 3)."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from veroic.control.logistic import logit, sigmoid

Chance = Annotated[float, Meta(ge=1e-9, le=1 - 1e-9)]


@dataclass(slots=True)
class Stream:
    """What one sequence of requests remembers. It holds nothing that is tied to a bundle."""

    risk: float | None = None
    history: dict[str, int] = field(default_factory=dict)
    """Each check's latest results as bits, newest lowest, under a leading 1."""

    def push(self, risk: float, checks: dict[str, bool], window: int) -> None:
        self.risk = risk
        history, full = self.history, 1 << (window - 1)
        for name, passed in checks.items():
            bits = history.get(name, 1) << 1 | passed
            history[name] = bits if bits < full else bits & (full - 1) | full


class WindowedCheck(Struct, frozen=True):
    name: str
    pass_rate: Chance
    """The mean of the Beta prior."""
    weight: float = 0.0
    """Log-odds of a wrong draft for each unit that the smoothed rate lies above `pass_rate`."""


class Memory(Struct, frozen=True):
    """How earlier requests of a stream bear on this one. By default they do not."""

    base_risk: Chance
    """The share of wrong drafts: the chain's stationary distribution."""
    persistence: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """The transition keeps the last state with this chance, or else draws from `base_risk`."""
    evidence_scale: Annotated[float, Meta(gt=0)] = 1.0
    """Tempers the likelihood, as drafts in a run repeat each other's evidence."""
    checks: tuple[WindowedCheck, ...] = ()
    window: Annotated[int, Meta(ge=1, le=1000)] = 20
    pseudocount: Annotated[float, Meta(gt=0)] = 2.0
    """`alpha_0 + beta_0` of Eq. 3."""
    divides_by_window: bool = False
    """Eq. 3 as written: by `window` from the first request, and not by the count seen."""

    def deviation(self, stream: Stream, check: WindowedCheck, passed: bool) -> float:
        """Eq. 3 less its prior mean, over this result and the stream's latest."""
        bits = stream.history.get(check.name, 1)
        count = self.window if self.divides_by_window else bits.bit_length()
        num_passed = bits.bit_count() - 1 + passed
        return (num_passed - check.pass_rate * count) / (self.pseudocount + count)

    def predict(self, stream: Stream) -> float:
        """The risk before this draft is seen."""
        if stream.risk is None:
            return self.base_risk
        return self.base_risk + self.persistence * (stream.risk - self.base_risk)

    def update(self, stream: Stream, log_odds: float, checks: dict[str, bool]) -> float:
        """Eq. 7 in log-odds: the risk once this draft is seen."""
        log_ratio = self.evidence_scale * (log_odds - logit(self.base_risk))
        for check in self.checks:
            if check.name in checks:
                log_ratio += check.weight * self.deviation(stream, check, checks[check.name])
        return sigmoid(logit(self.predict(stream)) + log_ratio)
