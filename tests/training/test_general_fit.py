"""Fitting the general model, and training from it."""

from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.metrics import roc_auc_score

from tests.support.examples import synthetic
from veroic.control.bundle import Bundle
from veroic.data.recordings import read_recordings
from veroic.signals.types import Signals
from veroic.training.config import TrainingConfig
from veroic.training.dataset import from_rows
from veroic.training.fit import fit
from veroic.training.general import fit_general

CONFIG = TrainingConfig()


def auroc(bundle, examples):
    log_odds = [bundle.free(example.signals).log_odds for example in examples]
    return roc_auc_score([example.label.default < 0.5 for example in examples], log_odds)


def test_it_learns_the_ranking_within_sets_and_not_the_one_between_them():
    rng, sets = np.random.default_rng(0), []
    for level in (-1, 0, 1):
        clues = rng.normal(size=800)
        is_wrong = clues - 2 * level + rng.normal(size=800) > 0
        rows = zip(synthetic(800).examples, clues + 2 * level, is_wrong, strict=True)
        sets.append(
            [
                replace(
                    example,
                    signals=Signals(features={"clue": clue}),
                    label=replace(example.label, default=float(not wrong), enhanced=1.0),
                )
                for example, clue, wrong in rows
            ]
        )
    bundle = Bundle.from_files(fit_general(sets).to_files())
    assert auroc(bundle, sets[1]) > 0.7


def test_100_rows_do_not_undo_what_the_general_model_knows():
    general = fit_general([synthetic(1500, seed=seed).examples for seed in (1, 2)])
    new = synthetic(2000, seed=3).examples
    trained = [fit(synthetic(100, seed=seed), CONFIG, general).bundle for seed in (4, 5, 6)]
    assert min(auroc(bundle, new) for bundle in trained) > auroc(general, new) - 0.02


def test_nor_on_real_tool_calls(shared_data):
    path = shared_data / "recordings" / "bfcl-ministral-8b-qwen3-8b.jsonl.gz"
    dataset = from_rows(islice(read_recordings(str(path)), 0, None, 3), CONFIG)
    order = np.random.default_rng(0).permutation(len(dataset))
    trained, rest = fit(dataset.take(order[:100]), CONFIG).bundle, dataset.take(order[100:])
    assert auroc(trained, rest.examples) > auroc(Bundle.prior(), rest.examples) - 0.02
