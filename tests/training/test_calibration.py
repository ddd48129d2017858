import numpy as np
import pytest
from msgspec.structs import replace

from tests.evaluation.rows import CONFIG, as_live, make_rows, sample_of, without_draft
from veroic.training.dataset import from_rows
from veroic.training.fit import fit

TRUTH = make_rows(1000, wrong_share=0.16)
TRUE_RISK = np.mean([not row.default.correct for row in TRUTH])


def bundle_of(rows):
    return fit(from_rows(rows, CONFIG), CONFIG).bundle


def rated(if_wrong, if_right):
    """Live rows whose returned drafts get feedback with these chances."""
    rng = np.random.default_rng(1)
    rows = as_live(TRUTH, propensity=lambda row: 1.0 if row.default.logprobs[0] < -1.5 else 0.15)
    for row, known in zip(rows, TRUTH, strict=True):
        if not row.enhanced and rng.random() < (if_right if known.default.correct else if_wrong):
            row.default.score = float(known.default.correct)
    return rows


@pytest.fixture(scope="module")
def unrated():
    return bundle_of(rated(0, 0))


@pytest.mark.parametrize("chances", [(1, 0), (0, 1), (0.8, 0.1), (0.1, 0.8)])
def test_self_selected_feedback_does_not_bend_the_risk(unrated, chances):
    bundle = bundle_of(rated(*chances))
    assert not bundle.calibrated
    assert "only some answers were rated" in bundle.training["not_calibrated"]
    assert bundle.training["wrong_share"] == pytest.approx(unrated.training["wrong_share"])
    assert bundle.signal_stats["risk"][0] == pytest.approx(
        unrated.signal_stats["risk"][0], abs=0.03
    )
    assert bundle.training["effective_labels"] > unrated.training["effective_labels"]


def test_self_selected_feedback_does_not_bend_a_report():
    plain, complaints = (sample_of(rated(chance, 0)).outcomes() for chance in (0, 1))
    assert np.average(complaints.default, weights=complaints.draft_weight) == pytest.approx(
        np.average(plain.default, weights=plain.draft_weight)
    )


def test_feedback_on_nearly_every_answer_calibrates():
    bundle = bundle_of(rated(0.99, 0.99))
    assert bundle.calibrated and "not_calibrated" not in bundle.training
    assert bundle.signal_stats["risk"][0] == pytest.approx(TRUE_RISK, abs=0.03)


def test_agreement_does_not_calibrate(unrated):
    assert not unrated.calibrated
    assert "agreement" in unrated.training["not_calibrated"]


def test_verdicts_on_wrong_drafts_alone_do_not_calibrate():
    rows = make_rows(200, wrong_share=0.85)
    for row in rows:
        if row.default.correct:
            row.default.correct = row.enhanced.correct = None
    assert not bundle_of(rows).calibrated


@pytest.mark.parametrize("seed", range(4))
def test_a_risk_that_ranks_by_chance_is_not_calibrated(seed):
    bundle = bundle_of(make_rows(60, seed=seed, tell=0))
    assert not bundle.calibrated
    assert "AUROC of 0.5" in bundle.training["not_calibrated"]
    assert bundle_of(make_rows(60, seed=seed, tell=2)).calibrated


def test_rows_with_no_draft_change_no_bundle():
    rows = make_rows(80)
    undrafted = [replace(without_draft(row), reference="1") for row in make_rows(20, first=80)]
    assert bundle_of(rows + undrafted).id == bundle_of(rows).id
