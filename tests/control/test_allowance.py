from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.control.allowance import Allowance


@pytest.mark.parametrize(("rate", "period"), [(0.05, 20), (0.1, 10), (1 / 3, 3), (0.001, 1000)])
def test_a_credit_arrives_on_the_exact_request(rate, period):
    allowance = Allowance(rate, 10)
    for count in range(1, 20_001):
        allowance.earn()
        assert allowance.take() == (count % period == 0)


@given(st.integers(0, 10**6), st.lists(st.integers(0, 40), max_size=50))
def test_it_agrees_with_exact_fractions(millionths, batches):
    allowance, exact = Allowance(millionths / 10**6, 3), Fraction(0)
    for count in batches:
        allowance.earn(count)
        exact = min(3, exact + count * Fraction(millionths, 10**6))
        assert allowance.take() == (exact >= 1)
        exact -= exact >= 1
        assert allowance.credits == float(exact)


@pytest.mark.parametrize("values", [(-0.1, 1, 0), (1.1, 1, 0), (float("nan"), 1, 0), (0.5, -1, 0)])
def test_it_refuses_impossible_terms(values):
    with pytest.raises(ValueError, match="rate"):
        Allowance(*values)
