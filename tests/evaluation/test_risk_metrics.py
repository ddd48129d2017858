import numpy as np
import pytest
from sklearn import metrics

from veroic.evaluation.risk_metrics import RiskMetrics, calibration_error


@pytest.mark.parametrize("decimals", [1, 9])
def test_metrics_equal_scikit_learns_with_weights_and_ties(decimals):
    rng = np.random.default_rng(decimals)
    risk = rng.uniform(0.1, 0.9, 300).round(decimals)
    wrong, weights = (rng.random(300) < risk).astype(float), rng.exponential(size=300)
    peers = ("roc_auc_score", "average_precision_score", "brier_score_loss", "log_loss")
    expected = [getattr(metrics, name)(wrong, risk, sample_weight=weights) for name in peers]
    assert RiskMetrics(risk, wrong)(weights)[:4] == pytest.approx(expected)


def test_calibration_error_weighs_each_bins_gap_by_its_rows():
    risk, wrong = np.array([0.25, 0.25, 0.25, 1.0]), np.array([1.0, 0, 0, 0])
    assert calibration_error(risk, wrong, np.ones(4)) == pytest.approx(3 / 4 / 12 + 1 / 4)


def test_one_kind_of_draft_has_no_ranking_but_a_finite_loss():
    auroc, auprc, *losses = RiskMetrics(np.array([0.0, 1.0]), np.zeros(2))(np.ones(2))
    assert np.isnan([auroc, auprc]).all()
    assert np.isfinite(losses).all()
