"""A bundle foretells the large model's lengths, and `spend` holds where it is wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest
from msgspec import UNSET, structs

from tests.support.bundles import sums
from tests.support.drafts import ask
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream
from veroic.control.bundle import Bundle, save_bundle
from veroic.control.bundle_files import MANIFEST
from veroic.control.decider import Decider
from veroic.control.network import Layer
from veroic.control.tariff import LARGE, Tokens
from veroic.coordinator.keys import TenantSettings
from veroic.coordinator.tenant import Tenant
from veroic.data.recording import Attempt, Recording
from veroic.evaluation.folds import observe
from veroic.evaluation.methods import Money, Served
from veroic.training.config import load_config
from veroic.training.dataset import from_rows
from veroic.training.fit import fit

CONFIG = load_config()
WORDS = ["river", "hill", "stone", "cloud", "field", "road", "tree", "lake", "wind", "bird", "town"]
DECLINED = {"veroic": {"escalate": False}}
MEANS = np.array([20, 600])


def rows(count, seed):
    """Prose and sums take turns. Their token counts are alike, but for the large model's answer."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        a, b = rng.integers(10, 999, 2).tolist()
        prose = " ".join(rng.choice(WORDS, 30))
        question, text = (
            (f"Describe valley {a}-{b}.", f"{prose}."),
            (f"What is {a} + {b}?", f"{prose}:\n{a} + {b} = {a + b}.\nThe answer is {a + b}."),
        )[index % 2]
        prompt, draft = rng.integers(40, 80, 2).tolist()
        answer = round(MEANS[index % 2] * rng.gamma(3, 1 / 3))
        yield Recording(
            id=str(index),
            messages=[{"role": "user", "content": question}],
            default=Attempt(
                text=text, correct=rng.random() < 0.6, prompt_tokens=prompt, completion_tokens=draft
            ),
            enhanced=Attempt(text="", correct=True, prompt_tokens=prompt, completion_tokens=answer),
        )


@pytest.fixture(scope="module")
def bundle():
    return Bundle.from_files(fit(from_rows(rows(600, 0), CONFIG), CONFIG).bundle.to_files())


@pytest.fixture(scope="module")
def unseen():
    return from_rows(rows(2000, 1), CONFIG)


@pytest.fixture(scope="module")
def observed(bundle, unseen):
    return observe(unseen, [np.arange(len(unseen))], [bundle])


def means(drafts):
    """Of each kind's forecasts."""
    return np.nanmean(np.array([it.forecast for it in drafts], float).reshape(-1, 2), axis=0)


def test_the_forecast_is_the_mean_length_of_each_kind(observed):
    drafts = [row.tokens.draft for row in observed]
    assert np.mean([it.forecast is None for it in drafts]) < 0.05
    assert means(drafts) == pytest.approx(MEANS, rel=0.1)


def test_an_unfinished_draft_has_a_forecast_too(bundle, unseen):
    decider = Decider(bundle)
    looks = (decider.observe_prefix(it.prefixes[25], 25) for it in unseen.examples[:400])
    drafts = [decider.forecast(Tokens(60, 275), look, is_prefix=True) for look in looks]
    assert means(drafts) == pytest.approx(MEANS, rel=0.15)


def test_what_training_never_saw_is_left_to_the_online_estimate(observed):
    decider, evidence = observed[0].decider, observed[0].free
    assert decider.forecast(Tokens(60, 60), evidence).forecast
    assert not decider.forecast(Tokens(100_000, 60), evidence).forecast
    assert not decider.forecast(Tokens(60, 5000), evidence).forecast
    (other,) = from_rows(sums(1), CONFIG).examples
    assert not decider.forecast(Tokens(60, 60), decider.observe(other.signals)).forecast


def test_explored_rows_stand_for_those_that_had_no_call():
    recorded = list(rows(900, 2))
    for index, row in enumerate(recorded):
        if row.default.correct:  # Few of these were explored, and their answers are short.
            row.propensity, row.enhanced.completion_tokens = 0.2, 10
            row.enhanced = None if index % 5 else row.enhanced
        else:
            row.enhanced.completion_tokens = 200
    forecasts = [row.tokens.draft.forecast for row in fit(from_rows(recorded, CONFIG), CONFIG).rows]
    assert np.nanmean(np.array(forecasts, float)) == pytest.approx(0.6 * 10 + 0.4 * 200, rel=0.2)


def used(observed, factors, spend, *, settles=True):
    """The real share of the bill over `spend`, where the answers are `factors` times as long."""
    calls = [
        structs.replace(row.tokens.enhanced, answer=row.tokens.enhanced.answer * factor)
        for row, factor in zip(observed, np.resize(factors, len(observed)).tolist(), strict=True)
    ]
    served = Served.of(
        [
            replace(row, tokens=replace(row.tokens, enhanced=call if settles else None))
            for row, call in zip(observed, calls, strict=True)
        ]
    )
    escalated = served.play(np.arange(len(calls)), 1, 10, Money(spend)).escalated
    costs = np.array([LARGE.cost(call) for call in calls])
    return costs[escalated].sum() / costs.sum() / spend


@pytest.mark.parametrize("spend", [0.05, 0.2])
@pytest.mark.parametrize(
    ("factors", "least"),
    [([1], 0.7), ([3], 0.4), ([1 / 3], 0.6), ([1] * 1000 + [1 / 3] * 1000, 0.7), ([3, 1], 0.8)],
    ids=["as trained", "longer", "shorter", "shorter from the middle", "only the cheap longer"],
)
def test_spend_holds_when_the_answers_drift(observed, spend, factors, least):
    assert least <= used(observed, factors, spend) <= 1.02


def test_spend_holds_for_one_kind_alone(observed):
    for kind in (observed[::2], observed[1::2]):
        assert 0.8 <= used(kind, [1], 0.1) <= 1.02


def test_calls_of_unknown_usage_are_charged_over_their_forecast(observed):
    # Worths tie here, so the forecast's errors alone choose the calls. At the forecast it is 1.2.
    assert 0.9 <= used(observed, [1], 0.1, settles=False) <= 1.15


def test_the_gateway_estimates_by_the_forecast(bundle, tmp_path):
    save_bundle(bundle, path := str(tmp_path / "bundle"))
    _, row = rows(2, 3)
    with (
        Upstream(Reply(text=row.default.text, logprobs=None)) as small,
        Upstream(Reply()) as large,
        in_process(small, large, bundle=path, budget=0) as gateway,
    ):
        report = ask(gateway.client, row.messages[0]["content"], extra_body=DECLINED).veroic
    assert report["cost"]["all_large"] > 5 * 10 * report["cost"]["default"]


def test_a_new_bundle_drops_the_drift_from_the_old_ones_forecasts(bundle):
    tenant, draft = Tenant("t", max_streams=1), Tokens(60, 60, forecast=100)
    tenant.configure(TenantSettings(), 0.05, Decider(bundle))
    for _ in range(50):
        tenant.estimator.learn(draft, Tokens(60, 300))
    tenant.configure(TenantSettings(), 0.1, Decider(bundle))
    assert tenant.estimator.cost(draft) > LARGE.cost(Tokens(60, 250))
    assert tenant.estimator.cost(draft, max_tokens=10) <= LARGE.cost(Tokens(60, 10))
    tenant.configure(TenantSettings(), 0.1, Decider(structs.replace(bundle, labels="judge")))
    assert tenant.estimator.cost(draft) == pytest.approx(LARGE.cost(Tokens(60, 100)))


def test_a_bundle_without_length_models_is_stored_as_before_them(bundle):
    files = structs.replace(bundle, lengths=UNSET).to_files()
    assert "lengths" not in json.loads(files[MANIFEST])
    assert Bundle.from_files(files).lengths is UNSET


def test_length_models_of_another_shape_are_refused(bundle):
    whole = structs.replace(bundle.lengths.whole, line=Layer(np.zeros((5, 3)), np.zeros(3)))
    with pytest.raises(ValueError, match="length model"):
        structs.replace(bundle, lengths=structs.replace(bundle.lengths, whole=whole))
