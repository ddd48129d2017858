"""How many drafts each labelled one stands for.

A label from an enhanced answer has a known chance. Feedback has none: people choose what they
rate, and mostly rate what is wrong. So unless nearly every returned draft is rated, feedback shows
what right and wrong drafts look like, and the other labels alone say how common each is.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veroic.control.network import Array
from veroic.training.example import Example
from veroic.training.targets import effective_size

MAX_UNRATED_SHARE = 0.25
"""Of the rarer kind of rated draft, so that the unrated ones could move neither count by more."""


def weigh(examples: Sequence[Example], max_weight: float) -> list[Example]:
    """Complete `label_chance`, which so far counts enhanced answers alone, and set `weight`."""
    returned = [example for example in examples if example.was_returned]
    num_rated, num_rarer = _count(returned, "feedback")
    is_census = len(returned) - num_rated <= MAX_UNRATED_SHARE * num_rarer
    feedback_chance = num_rated / len(returned) if num_rated and is_census else 0.0
    # Verdicts may be on any sample of the rows, but not on one that holds a single kind of draft.
    is_chosen = {
        "feedback": not is_census,
        "verdict": not _count(examples, "verdict")[1]
        and any(example.label.source in (None, "agreement", "judge") for example in examples),
    }
    marked = [
        replace(
            example,
            label_chance=example.label_chance + (1 - example.label_chance) * feedback_chance,
            is_self_selected=is_chosen.get(example.label.source or "", False),
        )
        for example in examples
    ]
    weights = draft_weights(marked, max_weight).tolist()
    return [replace(e, weight=weight) for e, weight in zip(marked, weights, strict=True)]


def draft_weights(examples: Sequence[Example], max_weight: float) -> Array:
    """The clipped inverse of each label's chance, and 0 for a draft with no label.

    A draft of weight `w` stands for itself and for `w - 1` that got no enhanced answer.
    Self-selected labels take over a part of those from the drafts of their own kind, right or
    wrong. Each kind's total stays as it was, so they cannot move the base rate.
    """
    scores = np.array([example.label.default for example in examples], float)
    chances = np.maximum([example.label_chance for example in examples], 1 / max_weight)
    is_extra = np.array([e.is_self_selected and e.label.enhanced is None for e in examples], bool)
    weights: Array = np.where(np.isnan(scores) | is_extra, 0.0, 1 / chances)
    for is_kind in (scores < 0.5, scores >= 0.5):
        if num_extra := np.count_nonzero(is_extra & is_kind):
            others = np.maximum(weights - 1, 0) * is_kind
            given = others * num_extra / (num_extra + effective_size(others))
            weights += is_extra * is_kind * given.sum() / num_extra - given
    return weights


def _count(examples: Sequence[Example], source: str) -> tuple[int, int]:
    """The drafts that this source labels, and those of the rarer kind among them."""
    is_wrong = [(e.label.default or 0) < 0.5 for e in examples if e.label.source == source]
    return len(is_wrong), min(is_wrong.count(True), is_wrong.count(False))
