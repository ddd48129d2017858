"""Cross-validation with `veroic train`'s own code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.model_selection import GroupKFold

from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.replay import Observed
from veroic.errors import VeroicError
from veroic.evaluation.config import MAX_FOLDS
from veroic.evaluation.traffic import Indices
from veroic.training.config import TrainingConfig
from veroic.training.dataset import Dataset
from veroic.training.fit import fit
from veroic.training.sufficiency import require_enough, shortfall


@dataclass(slots=True, frozen=True)
class Fold:
    train: Indices
    """In the order in which training sees them arrive."""
    test: Indices


@dataclass(slots=True, frozen=True)
class Trained:
    fitted: Bundle
    """Before RLlib: it ranks by the fitted gain."""
    served: Bundle


class Train(Protocol):
    def __call__(self, dataset: Dataset, general: Bundle | None = None, /) -> Trained: ...


def split(dataset: Dataset, num_folds: int, seed: int) -> list[Fold]:
    """Random folds. Rows with the same prompt share one."""
    groups = [example.group for example in dataset.examples]
    if len(set(groups)) < num_folds:
        raise VeroicError(
            f"{len(set(groups))} distinct prompts cannot fill {num_folds} folds; record more rows"
        )
    splitter = GroupKFold(num_folds, shuffle=True, random_state=seed)
    return [Fold(train, test) for train, test in splitter.split(groups, groups=groups)]


def split_to_train(dataset: Dataset, min_folds: int, seed: int) -> list[Fold]:
    """The fewest folds, from `min_folds` up, that each leave enough rows to train on."""
    require_enough(dataset.examples)
    for num_folds in range(min_folds, MAX_FOLDS + 1):
        folds = split(dataset, num_folds, seed)
        lacks = (shortfall(dataset.take(fold.train).examples) for fold in folds)
        if not (lack := next(filter(None, lacks), None)):
            return folds
    raise VeroicError(
        f"the {len(dataset)} rows are enough to train on, but leave none to test on: with even "
        f"one of {MAX_FOLDS} folds held out, {lack}"
    )


@contextmanager
def training(
    config: TrainingConfig, *, budget: float, spend: float | None = None, rllib: bool
) -> Iterator[Train]:
    """A function that trains a bundle. With RLlib, all its calls share one Ray and its workers."""
    if not rllib:
        yield lambda dataset, general=None: Trained(it := fit(dataset, config, general).bundle, it)
        return
    from veroic.training.rllib.trainer import ActorTrainer

    with ActorTrainer(config) as trainer:

        def train(dataset: Dataset, general: Bundle | None = None) -> Trained:
            fitted = fit(dataset, config, general)
            return Trained(fitted.bundle, trainer.train(fitted, budget=budget, spend=spend))

        yield train


def train_fold(train: Train, dataset: Dataset, fold: Fold) -> Trained:
    try:
        return train(dataset.take(fold.train))
    except VeroicError as error:
        raise VeroicError(
            f"training on a fold of {len(fold.train)} of the {len(dataset)} rows: {error}"
        ) from None


def observe(
    dataset: Dataset, tests: Sequence[Indices], bundles: Sequence[Bundle]
) -> list[Observed]:
    """Every row, as seen by the bundle of the fold that held it out."""
    deciders = np.empty(len(dataset), object)
    for rows, bundle in zip(tests, bundles, strict=True):
        deciders[rows] = Decider(bundle)
    return [
        Observed.of(decider, example.signals, example.paid, example.stream, example.tokens)
        for decider, example in zip(deciders, dataset.examples, strict=True)
    ]
