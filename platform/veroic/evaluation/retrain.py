"""Train on earlier rows, and let later rows decide whether that beats the live bundle."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from msgspec import Struct, structs
from pydantic import Field

from veroic.api.client import Client
from veroic.control.bundle import Bundle, load_bundle, save_bundle
from veroic.control.bundle_files import BUNDLE
from veroic.errors import VeroicError
from veroic.evaluation import quality
from veroic.evaluation.description import describe, warnings_for
from veroic.evaluation.folds import observe
from veroic.evaluation.intervals import Estimate, Floats, Resampler
from veroic.evaluation.methods import Money, Passes, Served
from veroic.evaluation.outcomes import Sample
from veroic.evaluation.results import Measure
from veroic.evaluation.traffic import Indices
from veroic.settings import Settings
from veroic.training.dataset import Dataset
from veroic.training.sufficiency import shortfall
from veroic.training.targets import effective_size

MIN_LATER_PAIRS = 30
MIN_SIDE_SIZE = 10
"""Effective labelled rows that must speak for the rows that only one bundle escalates."""
NUM_RESAMPLES = 1000


class RetrainSettings(Settings):
    budget: float = Field(gt=0, le=1)
    spend: float | None = Field(None, gt=0, le=1)
    """By default, twice the budget."""
    burst: float = Field(10, ge=1)
    holdout: float = Field(0.3, gt=0, lt=1)
    """The latest share of the rows, which training does not see."""


class Side(Struct):
    """One bundle on the later rows."""

    id: str
    rate: float | None = None
    gain: Estimate | None = None


class Verdict(Struct, kw_only=True):
    promoted: bool = False
    wins: bool = False
    reason: str
    budget: float
    spend: float | None = None
    live: Side
    candidate: Side | None = None
    saved_to: str | None = None
    lead: Estimate | None = None
    """The candidate's quality less the live bundle's, with its paired 95% interval."""
    measure: Measure | None = None
    labels: dict[str, int] = {}
    num_training_rows: int
    num_later_rows: int
    effective_sample_size: float = 0.0
    warnings: list[str] = []


def split_by_time(sample: Sample, live: Bundle, holdout: float) -> tuple[Indices, Indices]:
    """Earlier rows, and later rows that neither bundle saw and whose prompts are new to training.

    Rows with no time are taken to be in time order.
    """
    times = sample.times()
    start = round(len(times) * (1 - holdout))
    if live.trained_until is not None:
        start = max(start, int(np.flatnonzero(times <= live.trained_until).max(initial=-1)) + 1)
    groups = np.array([example.group for example in sample.dataset.examples])
    is_new = ~np.isin(groups[start:], groups[:start])
    return np.arange(start), start + np.flatnonzero(is_new)


def challenge(
    sample: Sample, live: Bundle, train: Callable[[Dataset], Bundle], settings: RetrainSettings
) -> tuple[Verdict, Bundle | None]:
    """The verdict and the candidate. Nothing is trained unless the later rows could judge it."""
    earlier, later = (sample.take(rows) for rows in split_by_time(sample, live, settings.holdout))
    verdict = Verdict(
        reason="",
        budget=settings.budget,
        spend=settings.spend,
        live=Side(live.id),
        num_training_rows=len(earlier.dataset),
        num_later_rows=len(later.dataset),
    )
    labels = (example.label for example in later.dataset.examples)
    num_pairs = sum(None not in (label.default, label.enhanced) for label in labels)
    if num_pairs < MIN_LATER_PAIRS:
        verdict.reason = (
            f"too few later rows: {num_pairs} with new prompts have a label for both answers, and "
            f"at least {MIN_LATER_PAIRS} must. Record more"
        )
        return verdict, None
    if lack := shortfall(earlier.dataset.examples):
        verdict.reason = f"too little data to train: {lack}"
        return verdict, None
    candidate = train(earlier.dataset)
    return _compare(verdict, later, live, candidate, settings), candidate


def promote_winner(client: Client, verdict: Verdict, candidate: Bundle | None) -> Verdict:
    if not (verdict.wins and candidate):
        return verdict
    if client.live_bundle().id != verdict.live.id:
        return structs.replace(verdict, reason="the live bundle changed meanwhile; run again")
    client.promote(candidate)
    return structs.replace(verdict, promoted=True)


def keep(verdict: Verdict, candidate: Bundle, folder: str) -> Verdict:
    """Save the candidate. Only a winner replaces a bundle, and only a promoted one the live one."""
    may_replace = verdict.wins
    with suppress(VeroicError):
        if load_bundle(folder).id == verdict.live.id:
            may_replace = verdict.promoted
    if BUNDLE.existing(folder) and not may_replace:
        warning = (
            f"The candidate was not promoted, so the bundle in {folder} stays and the candidate "
            "is not saved. To keep such a candidate, give --out an empty folder."
        )
        return structs.replace(verdict, warnings=[*verdict.warnings, warning])
    save_bundle(candidate, folder)
    return structs.replace(verdict, saved_to=folder)


def _compare(
    verdict: Verdict, later: Sample, live: Bundle, candidate: Bundle, settings: RetrainSettings
) -> Verdict:
    outcomes, rows = later.outcomes(), np.arange(len(later.dataset))

    def escalated_by(bundle: Bundle) -> Floats:
        method = Served.of(observe(later.dataset, [rows], [bundle]))
        caps = settings.budget, settings.burst, Money(settings.spend)
        return Passes.of(method, [rows], outcomes.tenants, *caps).escalated

    shares = np.array([escalated_by(candidate), escalated_by(live)])
    sides = quality.disagreement(*shares)

    def statistic(draw: Floats) -> Floats:
        gains = quality.gain_of(shares, outcomes.gains, outcomes.pair_weight, draw)
        return np.append(gains, quality.lead_of(sides, outcomes, draw))

    resampler = Resampler(outcomes.groups, num_resamples=NUM_RESAMPLES)
    doubts = quality.doubt_of(np.vstack([shares, sides]), outcomes.pair_weight)
    candidate_gain, live_gain, lead = resampler.estimate(
        statistic, doubts=[*doubts[:2], np.hypot(*doubts[2:])]
    )
    is_thin = any(
        effective_size(side * outcomes.pair_weight) < min(MIN_SIDE_SIZE, side.sum() // 2)
        for side in sides
    )
    wins = False
    if is_thin or lead is None:
        reason = (
            "too few of the rows on which the bundles differ have a large-model answer. "
            "Record more, or raise `explore`"
        )
    elif lead.low > 0:
        wins, reason = True, "the candidate is better: the interval of its lead is above 0"
    elif lead.high < 0:
        reason = "the candidate is worse: the interval of its lead is below 0"
    else:
        reason = "no clear difference: the interval of the candidate's lead includes 0"
    data = describe(later, outcomes)
    warnings = warnings_for(later, data, live)
    if live.calibrated and not candidate.calibrated:
        warnings.append("The live bundle's risk is calibrated, and the candidate's is not.")
    return structs.replace(
        verdict,
        wins=wins,
        reason=reason,
        live=Side(live.id, float(shares[1].mean()), live_gain),
        candidate=Side(candidate.id, float(shares[0].mean()), candidate_gain),
        lead=lead,
        measure=data.measure,
        labels=data.labels,
        effective_sample_size=data.effective_sample_size,
        warnings=warnings,
    )
