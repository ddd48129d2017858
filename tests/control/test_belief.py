import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.control.belief import Memory, Stream, WindowedCheck
from veroic.control.logistic import logit, sigmoid


def enumerate_paths(base, persistence, log_ratios):
    """The chance that the last draft is wrong, summed over every sequence of states."""
    mass = [0.0, 0.0]
    for path in itertools.product((0, 1), repeat=len(log_ratios)):
        weight = 1.0
        for time, wrong in enumerate(path):
            chance = base if wrong else 1 - base
            if time:
                chance = persistence * (wrong == path[time - 1]) + (1 - persistence) * chance
            weight *= chance * math.exp(log_ratios[time] * wrong)
        mass[path[-1]] += weight
    return mass[1] / sum(mass)


@given(
    st.floats(0.02, 0.98), st.floats(0, 0.95), st.lists(st.floats(-3, 3), min_size=1, max_size=7)
)
def test_the_filter_matches_enumeration(base, persistence, log_ratios):
    memory, stream = Memory(base, persistence), Stream()
    for log_ratio in log_ratios:
        stream.push(memory.update(stream, logit(base) + log_ratio, {}), {}, memory.window)
    assert stream.risk == pytest.approx(enumerate_paths(base, persistence, log_ratios), abs=1e-9)


@given(st.lists(st.floats(allow_nan=False), max_size=20), st.floats(0, 1))
def test_the_belief_stays_a_probability(evidence, persistence):
    memory, stream = Memory(0.3, persistence), Stream()
    for log_odds in evidence:
        stream.push(memory.update(stream, log_odds, {}), {}, memory.window)
        assert 0 < stream.risk < 1


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(1, 25), st.booleans())
def test_the_window_is_equation_3(results, window, as_written):
    check = WindowedCheck("finished", pass_rate=0.8)
    memory, stream = Memory(0.3, window=window, divides_by_window=as_written), Stream()
    for time, passed in enumerate(results, 1):
        recent = results[:time][-window:]
        smoothed = (1.6 + sum(recent)) / (2 + (window if as_written else len(recent)))
        assert memory.deviation(stream, check, passed) == pytest.approx(smoothed - 0.8)
        stream.push(0.5, {"finished": passed}, window)
    assert stream.history["finished"].bit_length() <= window


def test_recent_failures_raise_the_risk_only_where_the_check_applies():
    memory, stream = Memory(0.3, checks=(WindowedCheck("finished", 0.9, weight=-2),)), Stream()
    fresh = memory.update(stream, -1.0, {"finished": True})
    for _ in range(10):
        stream.push(0.5, {"finished": False}, memory.window)
    assert memory.update(stream, -1.0, {"finished": True}) > fresh + 0.2
    assert memory.update(stream, -1.0, {}) == pytest.approx(sigmoid(-1.0))
