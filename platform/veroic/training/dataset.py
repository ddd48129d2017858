"""Recordings as training examples: signals, labels and weights, without the texts."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import msgspec

from veroic.data.labels import Label, with_labels
from veroic.data.metering import meter
from veroic.data.observe import observe_rows
from veroic.data.recording import Attempt, Recording
from veroic.data.recordings import SUFFIXES, read_recordings
from veroic.data.tables import list_files
from veroic.errors import VeroicError
from veroic.signals.signal_set import SignalSet
from veroic.signals.types import Purchases, Signals
from veroic.text.chat import Route
from veroic.training.config import TrainingConfig
from veroic.training.example import Example
from veroic.training.prefix import observe_cuts
from veroic.training.weights import weigh

Progress = Callable[[int, int | None], None]


@dataclass(slots=True, frozen=True)
class Dataset:
    """Examples in the order in which they arrived."""

    examples: list[Example]
    custom_signals: tuple[str, ...] = ()
    ordered: bool = True
    """False where the order is only that of files, which says nothing of traffic."""

    def __len__(self) -> int:
        return len(self.examples)

    def take(self, indices: Iterable[int]) -> "Dataset":
        """The examples at `indices`, as traffic that arrived in that order."""
        return Dataset([self.examples[index] for index in indices], self.custom_signals)

    @property
    def models(self) -> dict[Route, str]:
        """The model of each route that has exactly one."""
        names: dict[Route, set[str]] = {
            "default": {example.default.model for example in self.examples},
            "enhanced": {example.enhanced.model for example in self.examples if example.enhanced},
        }
        named = {route: found - {""} for route, found in names.items()}
        return {route: found.pop() for route, found in named.items() if len(found) == 1}


def load_dataset(
    uris: Sequence[str],
    config: TrainingConfig,
    *,
    judge: str | None = None,
    progress: Progress | None = None,
) -> Dataset:
    dataset = from_rows(read_recordings(*uris, judge=judge), config, progress=progress)
    if all(example.time is not None for example in dataset.examples):
        return replace(dataset, examples=sorted(dataset.examples, key=attrgetter("time")))
    return replace(dataset, ordered=len(uris) == 1 and len(list_files(uris[0], SUFFIXES)) == 1)


def from_rows(
    rows: Iterable[Recording], config: TrainingConfig, *, progress: Progress | None = None
) -> Dataset:
    """A request that the small model did not answer has no draft to learn from."""
    to_label, to_observe = itertools.tee(row for row in rows if row.has_draft)
    observed = zip(with_labels(to_label), observe_rows(to_observe, config.signals), strict=True)
    signal_set, examples = SignalSet(config.signals), list[Example]()
    for (row, label), (_, signals, paid) in observed:
        example = _example(row, signals, paid, label, config.fit.max_weight)
        if (prefixes := observe_cuts(signal_set, row, len(examples))) is not None:
            example = replace(example, prefixes=prefixes)
        examples.append(example)
        if progress:
            progress(len(examples), None)
    if not examples:
        raise VeroicError(
            "the small model answered none of the requests, so there is no draft to judge; "
            "`default.error` in the recordings says why"
        )
    weighted = weigh(examples, config.fit.max_weight)
    return Dataset(weighted, signal_set.custom_names)


def _example(
    row: Recording, signals: Signals, paid: Purchases, label: Label, max_weight: float
) -> Example:
    propensity = 1.0 if row.propensity is None else row.propensity
    prompt = hashlib.blake2b(msgspec.json.encode(row.messages, order="sorted"), digest_size=7)
    enhanced = row.answer("enhanced")
    return Example(
        id=row.id,
        task=row.task,
        signals=signals,
        paid=paid,
        label=label,
        weight=1.0,
        enhanced_weight=1 / max(propensity, 1 / max_weight),
        label_chance=propensity if label.source in ("agreement", "judge", "feedback") else 1.0,
        group=int.from_bytes(prompt.digest()),
        stream=(row.tenant, row.stream),
        time=row.time,
        default=_blank(row.default),
        enhanced=enhanced and _blank(enhanced),
        was_returned=row.decision is not None and row.decision.returned == "default",
        tokens=meter(row),
    )


def _blank(attempt: Attempt) -> Attempt:
    samples = [""] * len(attempt.samples)
    return msgspec.structs.replace(attempt, text="", tool_calls=[], logprobs=[], samples=samples)
