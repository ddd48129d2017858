import math

from tests.support.signals import call, measure, prior_risk
from veroic.signals.paid import paid_scores
from veroic.signals.types import mean_scores
from veroic.text.chat import Draft


def test_a_sample_scores_by_whether_it_has_the_same_answer():
    samples = ["#### 4", "The answer is 4.0", "<think>4</think>5", ""]
    assert paid_scores(Draft("2 + 2 = 4\n#### 4"), samples=samples) == {
        "self_consistency": [1, 1, 0, 0]
    }


def test_evidence_that_is_absent_or_unusable_gives_no_score():
    assert paid_scores(Draft("4")) == {}
    assert paid_scores(Draft("4"), verifier=math.nan) == {}
    assert paid_scores(Draft("", [call("f", "{}")]), samples=[""]) == {}


def test_a_doubtful_verifier_raises_the_prior_risk():
    signals = measure("Who?", "Ada")
    doubted = signals.with_scores(mean_scores(paid_scores(Draft("Ada"), verifier=0.05)))
    assert prior_risk(signals) + 0.25 < prior_risk(doubted)
