from functools import partial

import numpy as np
import pytest

from veroic.evaluation.intervals import Resampler, weighted_mean


def test_about_95_in_100_intervals_hold_the_true_mean():
    rng = np.random.default_rng(0)
    samples = (rng.random((600, 200)) < 0.3).astype(float)
    estimates = Resampler(np.arange(200)).estimate(partial(weighted_mean, samples))
    assert 0.92 <= np.mean([it.low <= 0.3 <= it.high for it in estimates]) <= 0.98


def test_repeats_of_a_prompt_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(100)
    (once,) = Resampler(np.arange(100)).estimate(partial(weighted_mean, values))
    (tenfold,) = Resampler(np.tile(np.arange(100), 10)).estimate(
        partial(weighted_mean, np.tile(values, 10))
    )
    assert tenfold.margin == pytest.approx(once.margin)


def test_an_undefined_statistic_has_no_estimate():
    assert Resampler(np.arange(3)).estimate(lambda w: weighted_mean(w, 0 * w)) == [None]
