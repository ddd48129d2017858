"""What the recordings are, and what a reader must know before trusting figures from them."""

from collections import Counter

import numpy as np

from veroic.control.bundle import Bundle
from veroic.control.tariff import SIZE_RATIO
from veroic.errors import VeroicError
from veroic.evaluation.outcomes import Outcomes, Sample
from veroic.evaluation.results import Data, Measure, Setting, TrafficResult
from veroic.training.targets import effective_size

FEW_ROWS = 100
LOW_COVERAGE = 0.8


def describe(sample: Sample, outcomes: Outcomes, cost_ratio: float | None = None) -> Data:
    examples = sample.dataset.examples
    pairs = {(e.default.model, e.enhanced.model) for e in examples if e.enhanced}
    setting = _setting(pairs)
    shadow = Counter(note.shadow for note in sample.notes).most_common(1)[0][0]
    return Data(
        num_rows=len(examples),
        num_undrafted=len(sample.undrafted),
        num_pairs=int(np.count_nonzero(outcomes.pair_weight)),
        effective_sample_size=effective_size(outcomes.pair_weight),
        max_weight=sample.max_weight,
        coverage=float(outcomes.pair_weight.mean()),
        labels=dict(Counter(e.label.source for e in examples if e.label.source).most_common()),
        measure=measure_of(sample),
        models={
            "default": sorted({example.default.model for example in examples} - {""}),
            "enhanced": sorted({enhanced for _, enhanced in pairs} - {""}),
        },
        setting=setting,
        shadow=shadow,
        cost_ratio=cost_ratio or (1.0 if setting == "IMIS" else SIZE_RATIO),
        tokens_are_estimated=any(note.is_estimated for note in sample.notes),
    )


def measure_of(sample: Sample) -> Measure:
    """The word for the labels' mean. It is never accuracy where agreement or a judge gave one."""
    labels = [e.label for e in sample.dataset.examples if e.label.default is not None]
    answers = (example.enhanced for example in sample.dataset.examples)
    has_verdict = any(it and (it.score, it.correct) != (None, None) for it in answers)
    if not has_verdict and all(label.source == "agreement" for label in labels):
        return "agreement"
    if not has_verdict and all(label.source == "judge" for label in labels):
        return "preference"
    if any(label.uses_agreement or label.uses_judge for label in labels):
        return "mixed score"
    scores = {score for label in labels for score in (label.default, label.enhanced)}
    return "accuracy" if scores <= {0, 1, None} else "score"


def metric_of(sample: Sample) -> str:
    """The measure under the name that its benchmark gives it."""
    measure = measure_of(sample)
    if measure == "accuracy" and all(note.has_reference for note in sample.notes):
        return "Pass@1" if all(note.is_code for note in sample.notes) else "EM"
    return measure


def warnings_for(sample: Sample, data: Data, bundle: Bundle | None) -> list[str]:
    warnings = []
    if data.measure == "agreement":
        warnings.append(
            "The labels are agreement with the large model, which is not correctness: two answers "
            "can agree and both be wrong. No figure here is an accuracy."
        )
    if data.measure == "preference":
        warnings.append(
            "The labels are a judge's preferences between the two answers, which are not "
            "correctness. No figure here is an accuracy."
        )
    if data.measure == "mixed score":
        warnings.append(
            "Some labels are agreement between the two models, or a judge's preference, which is "
            "not correctness. No figure here is an accuracy."
        )
    if num_prose := sum(example.label.needs_judge for example in sample.dataset.examples):
        warnings.append(
            f"{num_prose:,} of {data.num_rows:,} rows are prose with no label for one answer or "
            "both, and the gains leave them out. --judge ENGINE compares their answers."
        )
    if num_chosen := sum(example.is_self_selected for example in sample.dataset.examples):
        warnings.append(
            f"Only some answers were rated ({num_chosen:,}), and those may be the worst. So the "
            "ratings show what good and bad drafts look like, and not how common they are."
        )
    if data.num_undrafted:
        share = data.num_undrafted / (data.num_rows + data.num_undrafted)
        warnings.append(
            f"The small model gave no answer to {data.num_undrafted:,} requests ({share:.1%}): it "
            "failed, the prompt was too long, or the gateway stopped a bad draft. The savings "
            "count them as large-model calls on top of each budget, and the other figures leave "
            "them out. When serving, they spend credits, so add their share to the budget that "
            "you choose."
        )
    if not data.num_pairs:
        warnings.append(
            "No row has a label for both answers, so what escalating gains is unknown. "
            "Record with a budget above 0, or with --shadow enhanced."
        )
    elif data.effective_sample_size < FEW_ROWS:
        warnings.append(
            f"The quality figures rest on an effective {data.effective_sample_size:.0f} rows, so "
            "even their intervals are rough. Record more, or with --shadow enhanced."
        )
    if 0 < data.coverage < LOW_COVERAGE:
        warnings.append(
            f"Weighted, the rows with both labels stand for only {data.coverage:.0%} of the "
            "traffic. The figures lean toward the requests that got a large-model answer, and so "
            "tend to understate the small model and overstate what escalating gains."
        )
    if bundle is not Bundle.prior() and Bundle.prior().has_seen(
        example.group for example in sample.dataset.examples
    ):
        warnings.append(
            "The general model, which training starts from, was fitted on some of these prompts. "
            "Figures on them are optimistic."
        )
    return warnings + (_bundle_warnings(sample, data, bundle) if bundle else [])


def ranking_warnings(result: TrafficResult) -> list[str]:
    auroc = result.risk["veroic"].metrics["auroc"]
    if auroc is None or auroc.low > 0.5:
        return []
    return [
        "These rows do not show that the risk finds bad drafts better than chance: its AUROC is "
        "not clearly above 0.5."
    ]


def _bundle_warnings(sample: Sample, data: Data, bundle: Bundle) -> list[str]:
    warnings = []
    try:
        for route in bundle.models:
            for model in data.models[route]:
                bundle.check_serves({route: model}, bundle.custom_signals)
    except VeroicError:
        fitted_for = " and ".join(bundle.models.values())
        warnings.append(f"The bundle was fitted for other models than these: {fitted_for}.")
    if bundle.has_seen(example.group for example in sample.dataset.examples):
        warnings.append("The bundle was trained on some of these prompts, which flatters it.")
    until = bundle.trained_until
    if until is not None and (num_seen := np.count_nonzero(sample.times() <= until)):
        warnings.append(
            f"{num_seen} rows are no later than the bundle's training rows. If it was trained on "
            "them, the figures flatter it."
        )
    return warnings


def _setting(pairs: set[tuple[str, str]]) -> Setting:
    """One model with more effort is IMIS. A note in brackets after its name tells the effort."""

    def key(name: str) -> str:
        return name.partition(" (")[0]

    same = {key(default) == key(enhanced) for default, enhanced in pairs if default and enhanced}
    if len(same) != 1:
        return "mixed" if same else "unknown"
    return "IMIS" if same.pop() else "CMIS"
