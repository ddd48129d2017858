"""Whether the labels support reading the risk as the chance of a wrong draft."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from veroic.control.network import Array
from veroic.training.example import Example
from veroic.training.targets import Target

MAX_UNSOUND_SHARE = 0.25
"""Of the labels' weight. With feedback on every answer, escalated drafts still go by agreement."""
MIN_RANKING_Z = 2.58
"""The 99% level. Held-out risks share training rows, so a true level would be somewhat lower."""


def objection(examples: Sequence[Example], wrong: Target, risks: Array) -> str | None:
    """Why the bundle is not calibrated, or None. `risks` are out of fold."""
    is_chosen = np.array([example.is_self_selected for example in examples])
    is_agreement = np.array([example.label.source == "agreement" for example in examples])
    is_judged = np.array([example.label.source == "judge" for example in examples])
    if np.average(is_chosen | is_agreement | is_judged, weights=wrong.weights) > MAX_UNSOUND_SHARE:
        agreement = (
            "the labels rest on agreement between the two models, so the risk is the chance that "
            "they differ, not that the draft is wrong"
        )
        judged = (
            "the labels are a judge's preferences between two answers, which do not say how often "
            "a draft is wrong"
        )
        chosen = (
            "only some answers were rated, and those may be the worst, so the ratings do not say "
            "how often a draft is wrong"
        )
        found = ((agreement, is_agreement), (judged, is_judged), (chosen, is_chosen))
        return "; and ".join(words for words, rows in found if rows.any())
    if _ranking_z(examples, wrong, risks) < MIN_RANKING_Z:
        return (
            "on held-out rows the risk finds wrong drafts no better than chance could (an AUROC "
            "of 0.5); train on more rows"
        )
    return None


def _ranking_z(examples: Sequence[Example], wrong: Target, risks: Array) -> float:
    """AUROC's lead over 0.5 in standard errors: Mann and Whitney's, with a prompt as one draw."""
    ranks, labels = (
        values - np.average(values, weights=wrong.weights)
        for values in (rankdata(risks.round(9)), wrong.values)
    )
    _, prompts = np.unique([example.group for example in examples], return_inverse=True)
    terms = np.bincount(prompts, wrong.weights * ranks * labels)
    return float(terms.sum() / (np.linalg.norm(terms) + 1e-6))
