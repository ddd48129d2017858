"""The prefix model: what the evidence on an unfinished draft says of the whole one."""

import math
from dataclasses import replace

from msgspec import Struct

from veroic.control.logistic import logit, sigmoid
from veroic.control.network import Layer
from veroic.control.observation import Evidence
from veroic.control.tariff import ORDINARY_CALL

CUTS = (25, 50, 100, 200)
"""The lengths, in tokens, at which training cuts recorded drafts."""

Line = tuple[float, float, float]
"""The weights of `head_inputs`."""
UNCHANGED: Line = (1.0, 0.0, 0.0)


def expected_length(num_tokens: int) -> int:
    """However far a draft has come, an ordinary answer's length is a fair guess at the rest."""
    return num_tokens + int(ORDINARY_CALL.answer)


def heads_of(evidence: Evidence) -> tuple[float, float, float]:
    return evidence.log_odds, logit(evidence.rescue), logit(evidence.spoil)


def head_inputs(log_odds: float, num_tokens: float) -> Line:
    return log_odds, math.log(min(max(num_tokens, CUTS[0]), CUTS[-1]) / CUTS[2]), 1.0


class PrefixModel(Struct, frozen=True):
    """Corrects each head of an observation model that has read a prefix as if it were whole."""

    lines: tuple[Line, Line, Line] = (UNCHANGED, UNCHANGED, UNCHANGED)
    linear: Layer | None = None
    """On the bundle's own inputs. The general model has none, so that it can serve any bundle."""

    def shifted(self, log_odds: float) -> "PrefixModel":
        """For traffic whose base rate of wrong drafts is that much higher."""
        (slope, by_length, bias), rescue, spoil = self.lines
        return PrefixModel(((slope, by_length, bias + (1 - slope) * log_odds), rescue, spoil))

    def __call__(self, evidence: Evidence, num_tokens: float) -> Evidence:
        """A failed check is final, and so needs no correction."""
        if not all(evidence.checks.values()):
            return evidence
        heads = [
            sum(w * x for w, x in zip(line, head_inputs(head, num_tokens), strict=True))
            for line, head in zip(self.lines, heads_of(evidence), strict=True)
        ]
        wrong, rescue, spoil = (
            (self.linear(evidence.inputs) + heads).tolist() if self.linear else heads
        )
        return replace(evidence, log_odds=wrong, rescue=sigmoid(rescue), spoil=sigmoid(spoil))
