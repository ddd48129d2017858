"""The prefix model: what the evidence on an unfinished draft says of the whole one."""

import math
from dataclasses import replace

from msgspec import Struct

from veroic.control.logistic import logit, sigmoid
from veroic.control.observation import Evidence

CUTS = (25, 50, 100, 200)
"""The lengths, in tokens, at which training cuts recorded drafts."""

Line = tuple[float, float, float]
"""The weights of `head_inputs`."""
UNCHANGED: Line = (1.0, 0.0, 0.0)


def heads_of(evidence: Evidence) -> tuple[float, float, float]:
    return evidence.log_odds, logit(evidence.rescue), logit(evidence.spoil)


def head_inputs(log_odds: float, num_tokens: float) -> Line:
    return log_odds, math.log(min(max(num_tokens, CUTS[0]), CUTS[-1]) / CUTS[2]), 1.0


class PrefixModel(Struct, frozen=True):
    """Corrects each head of an observation model that has read a prefix as if it were whole.

    It reads no signal by name, so one bundle's can serve another.
    """

    lines: tuple[Line, Line, Line] = (UNCHANGED, UNCHANGED, UNCHANGED)

    def __call__(self, evidence: Evidence, num_tokens: float) -> Evidence:
        """A failed check is final, and so needs no correction."""
        if not all(evidence.checks.values()):
            return evidence
        wrong, rescue, spoil = (
            sum(w * x for w, x in zip(line, head_inputs(head, num_tokens), strict=True))
            for line, head in zip(self.lines, heads_of(evidence), strict=True)
        )
        return replace(evidence, log_odds=wrong, rescue=sigmoid(rescue), spoil=sigmoid(spoil))
