"""The untrained gateway: the general model and the price rule together."""

import json

import numpy as np
import pytest

from tests.support.bundles import assess
from tests.support.drafts import GOOD
from tests.support.signals import measure
from veroic.control.bundle import Bundle, load_bundle
from veroic.control.decider import Decider, Stream
from veroic.control.replay import Observed, Replay
from veroic.signals.signal_set import CHECKS
from veroic.signals.types import PAID_SIGNALS, Signals

DECIDER = Decider(Bundle.prior())
QUESTION = "Why is the sky blue?"
ORDINARY = "Air scatters blue light more than red, so blue reaches the eye from every direction."
PLAINLY_BAD = [
    measure(QUESTION, ""),
    measure(QUESTION, ORDINARY[:30], finish_reason="length"),
    measure(QUESTION, "I'm sorry, but I can't help with that."),
    measure(QUESTION, "The sky is blue because " * 40),
]


def worth(signals):
    return assess(DECIDER, Stream(), signals).worth


def escalations(drafts, budget, credits=10):
    replay = Replay(DECIDER.new_ledger(budget=budget, burst=10, credits=credits))
    rows = {id(signals): Observed.of(DECIDER, signals, {}) for signals in drafts}
    return np.array([replay.step(rows[id(signals)]).escalated for signals in drafts])


@pytest.mark.parametrize("logprobs", [(), [-0.05] * 9, [-1.0] * 9])
@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("What is 2 + 2?", GOOD.text),
        ("What is 6 * 1?", "6"),
        ("Hi!", "Hello! How can I help you today?"),
        ("Merci beaucoup", "De rien !"),
        ("你好", "你好！有什么可以帮你的吗？"),
    ],
)
def test_a_trivially_right_draft_never_escalates(question, text, logprobs):
    assert not escalations([measure(question, text, logprobs=logprobs)] * 50, budget=1).any()


def test_a_short_answer_that_the_model_is_sure_of_never_escalates():
    signals = measure("What is the capital of France?", "Paris", logprobs=[-0.01] * 2)
    assert not escalations([signals] * 50, budget=1).any()


@pytest.mark.parametrize("signals", [Signals(), measure(QUESTION, ORDINARY)])
def test_it_spends_the_budget_where_it_knows_nothing(signals):
    assert 0.17 <= escalations([signals] * 500, budget=0.2, credits=0).mean() <= 0.2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("num_kinds", [1, 200], ids=["tied", "varied"])
def test_rare_bad_drafts_still_find_a_credit(seed, num_kinds):
    rng, ordinary = np.random.default_rng(seed), measure(QUESTION, ORDINARY)
    others = [
        ordinary.with_scores({"logprob_mean": 0.9 - rng.random() / 2}) for _ in range(num_kinds)
    ]
    is_bad = rng.random(4000) < 0.02
    kinds = [PLAINLY_BAD if bad else others for bad in is_bad]
    escalated = escalations([kind[rng.integers(len(kind))] for kind in kinds], budget=0.05)
    assert escalated[is_bad].mean() >= 0.9
    assert escalated.mean() >= 0.85 * 0.05


@pytest.mark.parametrize("check", [*sorted(CHECKS), "my_own_check"])
def test_any_failed_check_outranks_an_ordinary_draft(check):
    signals = measure(QUESTION, ORDINARY)
    passed = worth(signals)
    signals.checks[check] = False
    assert worth(signals) > passed + 0.15


@pytest.mark.parametrize("score", [*PAID_SIGNALS, "my_own_score", "logprob_answer"])
def test_the_worth_falls_as_a_score_rises(score):
    low, high = (worth(measure(QUESTION, ORDINARY).with_scores({score: it})) for it in (0.1, 1))
    assert low > high + 0.05


def test_it_knows_no_words_and_no_models_and_credits_its_data():
    bundle = load_bundle("none")
    assert bundle.free.terms is None and not bundle.models and not bundle.calibrated
    assert len(bundle.training["sources"]) == 16


def test_the_untrained_bundle_that_format_1_stored_opens_as_the_general_model(request):
    folder = request.path.with_name("none-v1")
    assert json.loads((folder / "bundle.json").read_text())["free"] is None
    assert load_bundle(str(folder)).id == Bundle.prior().id
