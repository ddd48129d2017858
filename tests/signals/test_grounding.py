import pytest

from tests.support.signals import measure

POLICY = "Items can be returned within 30 days of delivery. The fee is $1,200."


@pytest.mark.parametrize(
    ("text", "fails"),
    [
        ("Items can be returned within 90 days.", True),
        ("90 days", True),
        ("Items can be returned within 30 days.", False),
        ("1. The fee is $1.200.", False),
    ],
)
def test_a_figure_must_agree_with_the_given_text(text, fails):
    messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": "Returns?"}]
    assert (measure({"messages": messages}, text).checks.get("figures_match") is False) == fails
