"""Read and write recordings: files or folders, by path or URI."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from veroic import storage
from veroic.data import live, parquet, tables
from veroic.data.batches import batched
from veroic.data.question import read_messages, read_name
from veroic.data.recording import FORMAT_VERSION, Feedback, Recording
from veroic.data.votes import NO_JUDGE, Votes, folder_of
from veroic.errors import VeroicError
from veroic.text.chat import Json

T = TypeVar("T")

SUFFIXES = tables.JSON_SUFFIXES + tables.PARQUET_SUFFIXES
_ROW_GROUP_SIZE = 1024
_MAX_EPOCH_S = 1e11  # The year 5138: a larger time is in a smaller unit.
_TIME_UNITS = (1, 1e3, 1e6, 1e9)


def read_recordings(*uris: str, judge: str | None = None) -> Iterator[Recording]:
    """Stream the rows of each file or folder in turn.

    A folder's files come in name order. Those of a recorder come last, merged in time order, with
    each row's latest feedback as the `score` of the answer that was returned. Ids need not be
    distinct: two files may hold different models' answers to the same questions.

    A row's `preference` is that which the model `judge` gave it, by default the latest saved.
    """
    places = Places(uris)
    votes = Votes(() if judge == NO_JUDGE else places.folders)
    for _, row in places.rows():
        if judge is not None and row.preference and row.preference.model != judge:
            row.preference = None
        row.preference = votes.preference(row, judge) or row.preference
        yield row


class Places:
    """The files of recordings under some paths or URIs, as they are now."""

    def __init__(self, uris: Iterable[str]) -> None:
        self._files = [(uri, tables.list_files(uri, SUFFIXES)) for uri in map(str, uris)]
        self.folders = {folder_of(file) for _, files in self._files for file in files}

    def rows(self) -> Iterator[tuple[str, Recording]]:
        """Each row with the folder that holds it."""
        for uri, files in self._files:
            is_empty = True
            for found in _read_place(uri, files):
                is_empty = False
                yield found
            if is_empty:
                raise VeroicError(
                    f"{uri} holds no recordings; `veroic collect` and `veroic serve --record` "
                    "make them"
                )


def write_parquet(rows: Iterable[Recording], uri: str) -> None:
    """Write one file, whole or not at all."""
    storage.write_bytes(uri, parquet.encode(batched(rows, _ROW_GROUP_SIZE)))


def _read_place(uri: str, listed: list[str]) -> Iterator[tuple[str, Recording]]:
    files = {file: live.parse_name(file) for file in listed if file == uri or not _is_output(file)}
    for file, name in files.items():
        if name is None:
            yield from zip(itertools.repeat(folder_of(file)), _read_file(file))
        else:
            _check_version(file, name.version)
    yield from _read_live({file: name for file, name in files.items() if name})


def _is_output(uri: str) -> bool:
    """Whether this is Veroic's JSON of another kind: a report, a bundle or a gateway's state."""
    if not storage.resolve(uri)[1].lower().endswith(".json"):
        return False
    try:
        fields = msgspec.json.decode(storage.read_bytes(uri), type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return "format_version" in fields and "messages" not in fields


def _read_file(uri: str) -> Iterator[Recording]:
    kind = tables.suffix(uri)
    if kind in (".csv", ".tsv"):
        raise VeroicError(
            f"{uri}: recordings are JSON Lines or Parquet; make them with `veroic collect`"
        )
    is_parquet = kind in tables.PARQUET_SUFFIXES
    if is_parquet:
        _check_version(uri, parquet.stored_version(uri))
    for place, fields in tables.read_table(uri):
        try:
            fields = parquet.from_columns(fields) if is_parquet else fields
        except msgspec.DecodeError:
            raise VeroicError(f"{place}: a column of JSON text holds other text") from None
        yield _convert(_tidy(fields, place), Recording, place)


def _tidy(fields: Json, place: str) -> Json:
    """Take a row as other tools write it: null for absent, numbers for ids, names in any case."""
    fields = tables.present(fields)
    for name in ("id", "task", "stream", "tenant"):
        if isinstance(fields.get(name), int | float):
            fields[name] = read_name(fields[name])
    if "messages" in fields and "decision" not in fields:  # A served request stays as it was sent.
        fields["messages"] = read_messages(fields["messages"], place)
    if "time" in fields:
        fields["time"] = _seconds(fields["time"], place)
    for name in ("default", "enhanced"):
        if isinstance(fields.get(name), dict):
            fields[name] = attempt = tables.present(fields[name])
            if "tool_calls" in attempt:
                attempt.setdefault("text", "")
            if attempt.get("correct") in (0, 1):
                attempt["correct"] = bool(attempt["correct"])
    if isinstance(fields.get("enhanced"), dict) and fields["enhanced"].keys() <= {"model"}:
        del fields["enhanced"]
    return fields


def _seconds(time: Any, place: str) -> float | None:
    """Since 1970. A time with no zone is taken as UTC."""
    if str(time).lower() in ("nan", "null"):
        return None
    with suppress(ValueError):
        for per_second in _TIME_UNITS:
            if abs(seconds := float(str(time)) / per_second) <= _MAX_EPOCH_S:
                return seconds
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise VeroicError(f"{place}: write `time` as 2027-01-31T14:00:00, or as seconds since 1970")


def _convert(fields: Json, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise VeroicError(
            f"{place}: {error}. A recording needs `id`, `messages` and `default: {{text}}`; "
            "`veroic collect` makes recordings from questions"
        ) from None


def _check_version(uri: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise VeroicError(
            f"{uri} has recording format {version}, and this Veroic reads up to {FORMAT_VERSION}: "
            "upgrade Veroic"
        )


def _read_live(files: dict[str, live.LiveFile]) -> Iterator[tuple[str, Recording]]:
    verdicts = [
        verdict
        for file, name in files.items()
        if name.kind == "feedback"
        for verdict in _read_live_file(file, Feedback)
    ]
    scores = {(v.tenant, v.id): v.score for v in sorted(verdicts, key=lambda v: v.time)}
    starts = sorted(
        (name.start_ms, file) for file, name in files.items() if name.kind == "requests"
    )
    for folder, row in _in_time_order(starts):
        score = scores.get((row.tenant or "", row.id))
        if score is not None and row.decision:
            returned = row.default if row.decision.returned == "default" else row.enhanced
            if returned:
                returned.score = score
        yield folder, row


def _in_time_order(starts: list[tuple[int, str]]) -> Iterator[tuple[str, Recording]]:
    """Sweep over the files by their oldest row, so that only those that overlap are in memory."""
    waiting: list[tuple[float, int, Any]] = []
    arrivals = itertools.count()
    for start_ms, file in starts:
        while waiting and waiting[0][0] < start_ms / 1000:
            yield heapq.heappop(waiting)[2]
        folder = folder_of(file)
        for row in _read_live_file(file, Recording):
            heapq.heappush(waiting, (row.time or start_ms / 1000, next(arrivals), (folder, row)))
    while waiting:
        yield heapq.heappop(waiting)[2]


def _read_live_file(uri: str, kind: type[T]) -> list[T]:
    try:
        return [_convert(fields, kind, place) for place, fields in tables.read_table(uri)]
    except VeroicError:
        if storage.exists(uri):
            raise
        return []  # A running recorder removed it to stay within its bound.
