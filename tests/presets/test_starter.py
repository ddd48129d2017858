from pathlib import Path
from statistics import median

import pytest

from veroic.control.bundle import load_bundle
from veroic.control.decider import Decider
from veroic.data.question import user_says
from veroic.data.recordings import read_recordings
from veroic.engines.config import DEFAULT_PAIR
from veroic.presets import STARTER_BUNDLE
from veroic.signals.signal_set import SignalSet
from veroic.text.chat import Draft

CAPITAL = "What is the capital of France?"
# The default model's own answers to chat questions that the bundle never saw.
LONG_DRAFTS = Path(__file__).with_name("long_drafts.parquet")


@pytest.fixture(scope="module")
def assess():
    decider = Decider(load_bundle(str(STARTER_BUNDLE)))
    return lambda messages, draft: decider.assess(
        decider.new_stream(), SignalSet().measure({"messages": messages}, draft)
    )


@pytest.fixture(scope="module")
def long_drafts(assess):
    return [
        assess(row.messages, row.default.to_draft()) for row in read_recordings(str(LONG_DRAFTS))
    ]


def test_it_is_for_the_default_pair_and_buys_nothing():
    bundle = load_bundle(str(STARTER_BUNDLE))
    assert (bundle.models["default"], bundle.models["enhanced"]) == DEFAULT_PAIR
    assert bundle.calibrated and not bundle.paid_signals


def test_a_sure_right_answer_is_safe(assess):
    draft = Draft("The capital of France is Paris.", logprobs=[-0.02] * 8)
    assert assess(user_says(CAPITAL), draft).risk < 0.1


def test_length_alone_is_no_fault(long_drafts):
    assert median(each.risk for each in long_drafts) < 0.5


@pytest.mark.parametrize(
    ("question", "text", "finish_reason"),
    [
        (CAPITAL, "", "stop"),
        (CAPITAL, "The capital of France is the city. " * 60, "length"),
        (CAPITAL, "I'm sorry, but I cannot answer that question.", "stop"),
        ("What is 613 x 7?", "613 x 7 = 4391", "stop"),
        ("What is 12 + 30?", "To find the sum we first need to", "length"),
    ],
    ids=["empty", "looping", "refusal", "wrong sum", "cut off"],
)
def test_plainly_bad_drafts_outrank_long_ones(assess, long_drafts, question, text, finish_reason):
    draft = Draft(text, (), finish_reason, [-0.15] * (1 + len(text) // 4))
    assessment = assess(user_says(question), draft)
    assert assessment.risk > 0.8
    assert assessment.worth > max(each.worth for each in long_drafts)
