"""Scores from evidence that costs tokens: extra samples and a verifier's verdict."""

import math
from collections.abc import Sequence

from veroic.signals.types import SELF_CONSISTENCY, VERIFIER, Purchases
from veroic.text.answers import visible_text
from veroic.text.chat import Draft
from veroic.text.matching import agreement


def paid_scores(
    draft: Draft, *, samples: Sequence[str] = (), verifier: float | None = None
) -> Purchases:
    """A sample's score is its agreement with the draft."""
    scores = {}
    if samples and is_text(draft):
        agreements = {sample: agreement(draft.text, sample) for sample in set(samples)}
        scores[SELF_CONSISTENCY] = [agreements[sample] for sample in samples]
    if verifier is not None and math.isfinite(verifier):
        scores[VERIFIER] = [min(max(float(verifier), 0.0), 1.0)]
    return scores


def is_text(draft: Draft) -> bool:
    """Samples are texts, so they say nothing of a draft that is a tool call or empty."""
    return not draft.tool_calls and bool(visible_text(draft.text).strip())
