import numpy as np
import pytest

from veroic.evaluation.horizon import Episodes, recovery_delays


def bad_at(*steps, length=100):
    return np.isin(np.arange(length), steps)


def test_recovery_ends_when_the_window_is_usual_again():
    # At a usual share of 0.1, the fourth bad draft in 20 is severe, and two are usual.
    drafts = bad_at(30, 31, 32, 33, 34)
    assert recovery_delays(drafts, drafts, 0.1) == [(33, 52 - 33)]
    assert recovery_delays(drafts, bad_at(30, 31, 32), 0.1) == [(33, 50 - 33)]
    assert recovery_delays(drafts, bad_at(30), 0.1) == [(33, 0)]


def test_an_event_without_recovery_lasts_to_the_end_and_counts_once():
    drafts = bad_at(*range(80, 100))
    assert recovery_delays(drafts, drafts, 0.1) == [(83, 17)]


def test_cvar_is_the_mean_occurrence_of_the_worst_tenth():
    bad = np.array([bad_at(*range(count), length=19) for count in range(20)])
    rows = np.tile(np.arange(19), (20, 1))
    occ, cvar, recd = Episodes.of(rows, bad, bad).metrics(np.ones(19))
    assert (occ, cvar) == pytest.approx((0.5, 18.5 / 19))
    assert np.isnan(recd)
