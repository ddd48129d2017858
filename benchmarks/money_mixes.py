"""Mixes of the public sets, each row decided by a bundle that never saw its prompt."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.public_sets import NINE, SOURCES, WORKLOADS, PublicSets
from veroic.control.bundle import Bundle
from veroic.evaluation.folds import split
from veroic.evaluation.outcomes import Sample
from veroic.evaluation.traffic import Indices
from veroic.training.fit import fit
from veroic.training.general import fit_general

ROWS_A_SET, NUM_FOLDS = 700, 5
MIXES = {"Nine sets": list(NINE), "Thirteen sets": [*NINE, *WORKLOADS]}


@dataclass
class Mix:
    sample: Sample
    sets: np.ndarray
    """The name of each row's."""
    tests: list[Indices]
    bundles: list[Bundle]
    """One for each of `tests`."""


def mixes(sets: PublicSets, seed: int) -> dict[str, Mix]:
    """The general model under each fold's bundle is fitted without that fold's prompts too."""
    rng = np.random.default_rng(seed)
    examples, notes, names = [], [], []
    for name in MIXES["Thirteen sets"]:
        sample = sets.sample(name)
        for row in rng.permutation(len(sample.notes))[:ROWS_A_SET]:
            # Paid signals are left out, as only some of the sets have them.
            examples.append(replace(sample.dataset.examples[row], paid={}))
            notes.append(sample.notes[row])
            names.append(name)
    whole = Sample(replace(sample.dataset, examples=examples), notes)
    folds, generals = split(whole.dataset, NUM_FOLDS, seed), []
    for fold in folds:
        held_out = {examples[row].group for row in fold.test}
        known = (sets.sample(name).dataset.examples for name in SOURCES)
        generals.append(fit_general([[e for e in it if e.group not in held_out] for it in known]))

    result = {}
    for title, members in MIXES.items():
        rows = np.flatnonzero(np.isin(names, members))
        sample = whole.take(rows)
        tests = [np.flatnonzero(np.isin(rows, fold.test)) for fold in folds]
        bundles = []
        for test, general in zip(tests, generals, strict=True):
            train = rng.permutation(np.setdiff1d(np.arange(len(rows)), test))
            bundles.append(fit(sample.dataset.take(train), sets.config, general).bundle)
        result[title] = Mix(sample, np.array(names)[rows], tests, bundles)
    return result
