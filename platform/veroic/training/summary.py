"""What a bundle records about the rows that it was trained on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from veroic.control.network import Array
from veroic.text.chat import Json
from veroic.training.design import values_by_name
from veroic.training.example import Example
from veroic.training.targets import Targets, effective_size


def _count_sources(examples: Sequence[Example]) -> Counter[str]:
    labels = (example.label for example in examples)
    return Counter(label.source for label in labels if label.source and label.default is not None)


def label_sources(examples: Sequence[Example]) -> str:
    """The sources of the drafts' labels, commonest first, and those that any other label uses."""
    counts = _count_sources(examples)
    if any(example.label.uses_agreement for example in examples):
        counts["agreement"] += 0
    if any(example.label.uses_judge for example in examples):
        counts["judge"] += 0
    return "+".join(source for source, _ in counts.most_common())


def signal_stats(examples: Sequence[Example], risks: Array) -> dict[str, tuple[float, float]]:
    values = values_by_name({**e.signals.checks, **e.signals.scores} for e in examples)
    return {
        name: (float(v.mean()), float(v.std())) for name, v in (values | {"risk": risks}).items()
    }


def describe(examples: Sequence[Example], targets: Targets, risks: Array) -> Json:
    """`risks` are out of fold."""
    wrong, gain = targets.wrong, targets.gain
    soft = np.r_[wrong.weights * wrong.values, wrong.weights * (1 - wrong.values)]
    auroc = roc_auc_score(np.repeat([1, 0], len(risks)), np.tile(risks, 2), sample_weight=soft)
    return {
        "num_rows": len(examples),
        "num_labels": dict(_count_sources(examples)),
        "effective_labels": round(effective_size(wrong.weights), 1),
        "num_pairs": int(np.count_nonzero(gain.weights)),
        "effective_pairs": round(effective_size(gain.weights), 1),
        "wrong_share": round(float(np.average(wrong.values, weights=wrong.weights)), 4),
        "mean_gain": round(float(np.average(gain.values, weights=gain.weights)), 4),
        "auroc": round(float(auroc), 4),
    }
