"""What methods are scored against: each row's labels, weights and costs, as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veroic.control.replay import Metered
from veroic.data.metering import meter
from veroic.data.recording import Recording
from veroic.evaluation.intervals import Floats
from veroic.evaluation.tokens import as_array, enhanced_tokens
from veroic.evaluation.traffic import Indices
from veroic.training.config import TrainingConfig
from veroic.training.dataset import Dataset, Progress, from_rows
from veroic.training.weights import draft_weights

MAX_ESTIMATED_SHARE = 0.05
"""Of the rows. A text's length misses reasoning, retrieval and images, so it only fills gaps."""
MAX_ROW_SHARE = 0.05
"""No labelled row stands for more of the traffic than this.

Training clips harder, to steady its fit. A report can afford not to: its intervals show the
variance of a large weight, and nothing would show the bias of a clipped one.
"""


@dataclass(slots=True, frozen=True)
class Notes:
    """What a report needs from a row and training does not."""

    tokens: Metered
    is_estimated: bool
    """Whether an answer's count is missing, so that its length stands in."""
    propensity: float
    shadow: str | None
    has_reference: bool
    is_code: bool

    @classmethod
    def of(cls, row: Recording) -> Self:
        return cls(
            tokens=meter(row),
            is_estimated=any(
                it and None in (it.prompt_tokens, it.completion_tokens)
                for it in (row.answer("default"), row.answer("enhanced"))
            ),
            propensity=1.0 if row.propensity is None else row.propensity,
            shadow=row.decision.shadow if row.decision else None,
            has_reference=row.reference is not None,
            is_code=isinstance(row.reference, dict) and "tests" in row.reference,
        )


@dataclass(slots=True, frozen=True)
class Outcomes:
    """A missing label is 0, and has no weight."""

    groups: Indices
    tenants: Indices
    default: Floats
    enhanced: Floats
    default_f1: Floats
    enhanced_f1: Floats
    has_f1: NDArray[np.bool_]
    draft_weight: Floats
    pair_weight: Floats
    """How many rows a row with both labels stands for: its inverse propensity, clipped."""
    draft_tokens: Floats
    enhanced_tokens: Floats
    """Both are rows by prompt and answer."""

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: Indices) -> "Outcomes":
        return Outcomes(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def is_complete(self) -> bool:
        """Whether nearly every row has both labels, and none stands for others."""
        return bool(self.pair_weight.mean() > 0.95 and self.pair_weight.max() == 1)

    @property
    def gains(self) -> Floats:
        return self.enhanced - self.default


@dataclass(slots=True, frozen=True)
class Sample:
    """Recordings, ready to train on and to score."""

    dataset: Dataset
    notes: list[Notes]
    undrafted: list[Notes] = field(default_factory=list)
    """Requests that the small model did not answer. They count only in the costs."""

    @classmethod
    def of(
        cls, rows: Iterable[Recording], config: TrainingConfig, progress: Progress | None = None
    ) -> "Sample":
        """Live rows are put in time order."""
        notes: list[Notes] = []
        undrafted: list[Notes] = []

        def noting() -> Iterator[Recording]:
            for row in rows:
                (notes if row.has_draft else undrafted).append(Notes.of(row))
                yield row

        sample = cls(from_rows(noting(), config, progress=progress), notes)
        if sample.is_live:
            sample = sample.take(np.argsort(sample.times(), kind="stable"))
        return cls(sample.dataset, sample.notes, undrafted)

    @property
    def is_live(self) -> bool:
        return not np.isnan(self.times()).any()

    def times(self) -> Floats:
        return np.array([example.time for example in self.dataset.examples], float)

    def take(self, rows: Indices) -> "Sample":
        return Sample(self.dataset.take(rows), [self.notes[row] for row in rows])

    @property
    def max_weight(self) -> float:
        return max(10.0, MAX_ROW_SHARE * len(self.notes))

    @property
    def has_token_counts(self) -> bool:
        notes = self.notes + self.undrafted
        pairs = [note for note in notes if note.tokens.enhanced is not None]
        return all(
            rows and np.mean([it.is_estimated for it in rows]) <= MAX_ESTIMATED_SHARE
            for rows in (notes, pairs)
        )

    def undrafted_tokens(self) -> Floats:
        """What the large model takes for each request that has no draft."""
        tokens = [note.tokens for note in self.undrafted + self.notes]
        return enhanced_tokens(tokens, np.ones(len(tokens)))[: len(self.undrafted)]

    def tasks(self) -> tuple[list[str], Indices]:
        """The tasks' names, and each row's place among them."""
        return _numbered(example.task or "unnamed" for example in self.dataset.examples)

    def outcomes(self) -> Outcomes:
        examples = self.dataset.examples
        labels = [example.label for example in examples]
        default, enhanced, default_f1, enhanced_f1 = np.array(
            [(it.default, it.enhanced, it.default_f1, it.enhanced_f1) for it in labels], float
        ).T
        inverse = 1 / np.maximum([note.propensity for note in self.notes], 1 / self.max_weight)
        pair_weight = np.where(np.isnan(default + enhanced), 0, inverse)
        tokens = [note.tokens for note in self.notes]
        return Outcomes(
            groups=np.array([example.group for example in examples]),
            tenants=_numbered(example.stream[0] or "" for example in examples)[1],
            default=np.nan_to_num(default),
            enhanced=np.nan_to_num(enhanced),
            default_f1=np.nan_to_num(default_f1),
            enhanced_f1=np.nan_to_num(enhanced_f1),
            has_f1=~np.isnan(default_f1 + enhanced_f1),
            draft_weight=draft_weights(examples, self.max_weight),
            pair_weight=pair_weight,
            draft_tokens=as_array(it.draft for it in tokens),
            enhanced_tokens=enhanced_tokens(tokens, inverse),
        )


def _numbered(names: Iterable[str]) -> tuple[list[str], Indices]:
    places: dict[str, int] = {}
    numbers = [places.setdefault(name, len(places)) for name in names]
    return list(places), np.array(numbers)
