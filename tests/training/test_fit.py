from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from tests.support.bundles import assess
from tests.support.examples import synthetic
from veroic.control.belief import Memory
from veroic.control.bundle import Bundle
from veroic.control.decider import Decider, Stream
from veroic.data.labels import Label
from veroic.errors import VeroicError
from veroic.signals.types import Signals
from veroic.training.config import TrainingConfig, load_config
from veroic.training.dataset import Dataset
from veroic.training.design import encode
from veroic.training.expansions import KernelExpansion, TermExpansion
from veroic.training.fit import assign_folds, fit
from veroic.training.memory import filter_risks
from veroic.training.regression import BIAS_PENALTY, fit_logistic, log_loss
from veroic.training.wide_regression import Columns, Problem, fit_problems

CONFIG = TrainingConfig()


@pytest.fixture(scope="module")
def fitted():
    return fit(synthetic(1500, paid=True), CONFIG)


def relabelled(dataset, label_of):
    return Dataset([replace(e, label=label_of(i, e.label)) for i, e in enumerate(dataset.examples)])


def wrong_of(dataset):
    return np.array([1 - example.label.default for example in dataset.examples])


def test_the_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(300, 4)), rng.random(300)
    labels = rng.random(300) < expit(design[:, 0])
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(design, labels, weights)
    free = {"prior": [0] * 4, "least": [-np.inf] * 4}
    found = fit_logistic(design, labels * 1.0, weights, penalty=[2] * 4, **free)
    assert found == pytest.approx(expected.coef_[0], abs=1e-3)


def test_the_wide_regression_agrees_with_the_plain_one():
    rng = np.random.default_rng(0)
    dense, terms = rng.normal(size=(300, 1)) + rng.random((300, 4)), rng.random((300, 40)) < 0.2
    targets, weights = expit(dense[:, 0] + terms[:, 0] + rng.normal(size=300)), rng.random(200)
    penalty, prior, rows = 1 + rng.random(44), rng.normal(size=44) / 4, np.arange(100, 300)
    problem = Problem(rows, targets[rows], weights, penalty, prior)
    (found,) = fit_problems(Columns(dense, sparse.csr_array(terms * 1.0)), [problem])
    design = np.column_stack([dense, terms, np.ones(300)])[rows]
    with_bias = {"penalty": [*penalty, BIAS_PENALTY], "prior": [*prior, 0], "least": [-np.inf] * 45}
    expected = fit_logistic(design, targets[rows], weights, **with_bias)
    assert found == pytest.approx(expected[:-1], abs=2e-3)


def test_the_served_expansions_equal_the_fitted_ones(fitted):
    examples = synthetic(200).examples
    inputs, known = encode(fitted.bundle.free.encoder, examples), np.arange(200) < 150
    terms = [example.signals.terms for example in examples]
    for kind, rows in ((KernelExpansion, inputs), (TermExpansion, terms)):
        expansion = kind(rows, known)
        weights = np.random.default_rng(0).normal(size=(expansion.matrix.shape[1], 3))
        served = expansion.served(weights)
        if kind is KernelExpansion:
            heads = [served.nearness(row) @ served.weights for row in rows]
        else:
            heads = [served(row) for row in rows]
        assert heads == pytest.approx(expansion.matrix @ weights, abs=5e-3)


def test_the_belief_is_calibrated_on_new_rows_before_and_after_purchases(fitted):
    decider = Decider(Bundle.from_files(fitted.bundle.to_files()))
    new = synthetic(4000, seed=1, paid=True)
    wrong, losses = wrong_of(new), []
    for paid in (False, True):
        seen = [(e.signals, e.paid if paid else {}) for e in new.examples]
        risks = np.array([assess(decider, Stream(), *each).risk for each in seen])
        assert np.abs(np.bincount((risks * 10).astype(int), risks - wrong)).sum() / 4000 < 0.04
        losses.append(log_loss(logit(risks), wrong).mean())
    assert losses[1] < 0.3 < losses[0] < 0.5
    assert [(it.name, it.max_count) for it in fitted.bundle.inquiry.sources] == [
        ("self_consistency", 4)
    ]


def test_worth_goes_to_the_drafts_that_the_large_model_can_fix(fitted):
    decider = Decider(fitted.bundle)
    stuck, fixable = (
        assess(decider, Stream(), Signals(features={"clue": 3, "request_fixable": value}))
        for value in (0, 1)
    )
    assert min(stuck.risk, fixable.risk) > 0.8
    assert stuck.worth < 0.25 < 0.6 < fixable.worth


@pytest.mark.parametrize("check", ["finished", "not_empty"], ids=["never failed", "never seen"])
def test_a_check_that_training_never_saw_fail_still_counts(fitted, check):
    assert assess(Decider(fitted.bundle), Stream(), Signals({check: False})).risk > 0.8


def test_the_policy_is_shown_beliefs_that_never_saw_their_label():
    rng, dataset = np.random.default_rng(0), synthetic(400)
    noise = relabelled(dataset, lambda *_: Label(float(rng.random() < 0.5), 1.0, "verdict"))
    result = fit(noise, CONFIG)
    in_sample = [result.bundle.free(example.signals).log_odds for example in noise.examples]
    held_out = [row.free.log_odds for row in result.rows]
    correlations = [np.corrcoef(each, wrong_of(noise))[0, 1] for each in (held_out, in_sample)]
    assert correlations[0] < 0.12 and correlations[1] > 0.2


def test_equal_prompts_share_a_fold():
    examples = [replace(e, group=index % 60) for index, e in enumerate(synthetic(300).examples)]
    folds = assign_folds(examples, 5, seed=0)
    assert (folds.reshape(5, 60) == folds[:60]).all()
    assert np.bincount(folds).tolist() == [60] * 5


def test_the_seed_fixes_the_bundle():
    ids = [fit(synthetic(100), TrainingConfig(seed=seed)).bundle.id for seed in (0, 0, 1)]
    assert ids[0] == ids[1] != ids[2]


def test_shuffled_rows_fit_to_no_memory():
    bursty = synthetic(1000, persistence=0.9)
    shuffled = bursty.take(np.random.default_rng(0).permutation(1000))
    for dataset in (shuffled, replace(bursty, ordered=False)):
        memory = fit(dataset, CONFIG).bundle.memory
        assert memory == Memory(memory.base_risk)


@pytest.mark.parametrize("num_streams", [1, 3])
def test_memory_pays_on_bursty_streams(num_streams):
    def traffic(seed):
        streams = [
            [
                replace(example, stream=(None, str(name)), group=example.group * 3 + name)
                for example in synthetic(
                    1200 // num_streams, seed=seed + name, persistence=0.9
                ).examples
            ]
            for name in range(num_streams)
        ]
        return Dataset([example for turn in zip(*streams, strict=True) for example in turn])

    bundle, new = fit(traffic(0), CONFIG).bundle, traffic(10)
    evidence = np.array([bundle.free(example.signals).log_odds for example in new.examples])
    beliefs = logit(filter_risks(bundle.memory, new.examples, evidence))
    assert bundle.memory.persistence >= 0.8
    assert log_loss(beliefs, wrong_of(new)).mean() < 0.7 * log_loss(evidence, wrong_of(new)).mean()


def test_soft_missing_and_agreement_labels_train():
    def label_of(index, label):
        if index % 3 == 0:
            return Label(0.1 + 0.8 * label.default, 1.0, "agreement")
        return Label(label.default, None, "feedback") if index % 10 == 1 else Label()

    bundle = fit(relabelled(synthetic(900), label_of), CONFIG).bundle
    assert (bundle.labels, bundle.calibrated) == ("agreement+feedback", False)
    assert (bundle.training["num_rows"], bundle.training["num_pairs"]) == (900, 300)
    assert bundle.training["auroc"] > 0.7


def test_inverse_weights_undo_a_selective_recording():
    rng, examples = np.random.default_rng(0), []
    for example in synthetic(4000).examples:
        chance = 1.0 if example.signals.features["clue"] > 1.5 else 0.1
        label = example.label if rng.random() < chance else Label()
        examples.append(
            replace(example, label=label, weight=1 / chance, enhanced_weight=1 / chance)
        )
    training = fit(Dataset(examples), CONFIG).bundle.training
    assert training["wrong_share"] == pytest.approx(0.4, abs=0.05)
    assert training["effective_labels"] < 0.6 * training["num_labels"]["verdict"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_rows_with_no_signal_and_a_perfect_large_model_train(preset):
    blank = Dataset([replace(example, signals=Signals()) for example in synthetic(60).examples])
    dataset = relabelled(blank, lambda index, _: Label(float(index >= 3), 1.0, "verdict"))
    decider = Decider(Bundle.from_files(fit(dataset, load_config(preset)).bundle.to_files()))
    assert assess(decider, Stream(), Signals()).risk == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(
    ("label_of", "message"),
    [
        (lambda index, label: label if index < 49 else Label(), "49 distinct prompts in 100 rows"),
        (lambda _, label: replace(label, enhanced=None), "0 labelled rows have an `enhanced`"),
        (lambda _, label: replace(label, default=1.0), "0 of 100 labelled drafts are wrong"),
        (lambda _, label: replace(label, default=0.0), "0 of 100 labelled drafts are right"),
        (lambda _, label: replace(label, default=0.5), "the same score"),
    ],
)
def test_too_little_data_is_refused(label_of, message):
    with pytest.raises(VeroicError, match=message):
        fit(relabelled(synthetic(100), label_of), CONFIG)


def test_both_fits_share_their_features_when_only_some_rows_have_paid_signals():
    examples = synthetic(150, paid=True).examples
    examples[0] = replace(examples[0], paid={}, signals=Signals(features={"request_rare": 1.0}))
    result = fit(Dataset(examples), load_config("paper"))
    assert result.bundle.paid.model.encoder.features == result.bundle.free.encoder.features
    assert result.rows[0].paid is None and result.rows[1].paid is not None
