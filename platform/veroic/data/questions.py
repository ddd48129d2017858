"""Read a question set: one of the public benchmarks, a user's own file, or another tool's log."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from veroic.data import columns, sheets, tables
from veroic.data.benchmarks import BENCHMARKS, detect
from veroic.data.logs import Found, Logs, Translate
from veroic.data.question import Question, naming, read_name
from veroic.errors import VeroicError
from veroic.text.chat import Json

__all__ = ["Question", "Unread", "read_questions"]

NO_COLUMN = "none"

_SUFFIXES = (
    *tables.JSON_SUFFIXES,
    *tables.PARQUET_SUFFIXES,
    *sheets.WORKBOOK_SUFFIXES,
    ".csv",
    ".tsv",
)
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_COLUMNS = sheets.Columns(columns.QUESTION, columns.KNOWN)
_TASK_ALIASES = {"math500": "math", "math_500": "math", "2wikimultihopqa": "2wikimhqa"}


@dataclass(slots=True)
class Unread:
    """What the files hold beside the questions that were read."""

    columns: dict[str, None] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Files of a folder, and sheets of a workbook."""
    rows: Counter[str] = field(default_factory=Counter)
    """By the reason."""

    def describe(self) -> list[str]:
        named = {"Columns": self.columns, "Files and sheets": self.files}
        lines = [f"{kind} not read: {'; '.join(names)}" for kind, names in named.items() if names]
        return lines + [f"Left out {reason}: {count}" for reason, count in self.rows.items()]


def read_questions(
    uris: str | list[str],
    task: str | None = None,
    *,
    answer_column: str | None = None,
    unread: Unread | None = None,
    translate: Translate | None = None,
) -> Iterator[Question]:
    """Stream the questions of files or folders, and note in `unread` what they hold besides.

    Without `task`, the fields tell the benchmark. A row with no id gets one from its content, so
    that it keeps it when the file is edited. `translate` lets a log's calls of other APIs be read.
    """
    if task:
        task = _TASK_ALIASES.get(name := tables.field_name(task), name)
    uris = uris if isinstance(uris, list) else [str(uris)]
    unread = unread or Unread()
    reader = _Reader(task, answer_column and tables.field_name(answer_column), unread, translate)
    places: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for place, question in reader.read(uris):
        if not question.id:
            digest = _digest(question.messages)
            repeats[digest] += 1
            question.id = digest if repeats[digest] == 1 else f"{digest}-{repeats[digest]}"
        if question.id in places:
            raise VeroicError(
                f"{place}: id {question.id!r} is also at {places[question.id]}; make the ids "
                "distinct, or leave them out"
            )
        places[question.id] = place
        yield question
    if not places:
        raise VeroicError(". ".join([f"{', '.join(uris)} holds no questions", *unread.describe()]))


class _Reader:
    def __init__(
        self,
        task: str | None,
        answer_column: str | None,
        unread: Unread,
        translate: Translate | None,
    ) -> None:
        self._task = task
        self._named_column = answer_column
        self._unread = unread
        self._logs = Logs(unread.rows, translate)
        self._calls: dict[str, str] = {}
        self._column: str | None = None

    def read(self, uris: list[str]) -> Found:
        for uri in uris:
            for file in tables.list_files(uri, ("",)):
                if file == uri or tables.suffix(file) in _SUFFIXES:
                    yield from self._file(file)
                else:
                    self._unread.files.append(file)
        yield from self._distinct(self._logs.finish())

    def _file(self, uri: str) -> Found:
        kind = tables.suffix(uri)
        if kind in _OTHER_WORKBOOKS:
            raise VeroicError(f"{uri}: save this workbook as .xlsx, or its sheet as CSV UTF-8")
        if kind not in sheets.TEXT_SUFFIXES + sheets.WORKBOOK_SUFFIXES:
            yield from self._table(_unwrapped(tables.read_table(uri)), None)
            return
        for sheet in sheets.read_sheets(uri, _COLUMNS):
            if sheet.rows is None:
                self._unread.files.append(sheet.name)
            else:
                yield from self._table(sheet.rows, sheet.separator)

    def _table(self, rows: Iterable[tables.Row], separator: str | None) -> Found:
        """`separator` is None where the rows are not a sheet's."""
        self._column = None
        for place, raw in rows:
            row = {tables.field_name(name): value for name, value in raw.items()}
            if len(row) < len(raw):
                raise VeroicError(f"{place}: two fields differ only in spelling; rename one")
            if not (filled := {k: v for k, v in row.items() if v is not None and v != ""}):
                continue
            if (logged := self._logs.read(row, place)) is not None:
                with naming(place, "a log"):
                    calls = list(self._distinct(logged))
                yield from calls
                continue
            column = self._answer_column(row, filled, place)
            if separator is not None and column in filled:
                sheets.refuse_ambiguous(filled[column], separator, place)
            yield place, self._question(filled, column, place)

    def _answer_column(self, row: Json, filled: Json, place: str) -> str | None:
        """A file has one, so that another never stands in for an empty cell."""
        if self._named_column == NO_COLUMN:
            return None
        if self._named_column:
            if self._column is None and self._named_column not in row:
                raise VeroicError(
                    f"{place}: no column {self._named_column!r}; the row has {', '.join(row)}"
                )
            self._column = self._named_column
            return self._column
        best = next(filter(row.__contains__, columns.ANSWER), None)
        if (column := self._column or best) is None:
            return None
        self._column = column
        # `answer` and `answers` are one column, with one value or several.
        names = (stem := column.removesuffix("s"), stem + "s")
        if best and best not in names and columns.ANSWER.index(best) < columns.ANSWER.index(column):
            raise VeroicError(
                f"{place}: the answer is in `{best}` here, and in `{column}` above; give "
                "--answer-column NAME"
            )
        return next(filter(filled.__contains__, names), column)

    def _question(self, filled: Json, column: str | None, place: str) -> Question:
        name = self._task or detect(filled)
        benchmark = BENCHMARKS.get(name or "")
        if self._named_column or not (benchmark and all(f in filled for f in benchmark.fields)):
            benchmark = None
        fields = columns.Fields(filled)
        hint = "; for your own questions, give --task a name of your own" if benchmark else ""
        with naming(place, name or "a question", hint):
            if benchmark:
                question = benchmark.read(fields)
            else:
                question = columns.own_question(fields, column, place)
            columns.add_request_fields(question, fields)
            task, given = fields.get("task"), fields.first(columns.ID)
            question.task = name or task
            question.id = "" if given is None else read_name(given)
            question = _checked(question)
        self._unread.columns |= fields.unread
        if not (
            benchmark or column or self._named_column or question.reference or question.enhanced
        ):
            _refuse_unknown(fields.unread, place)
        return question

    def _distinct(self, calls: Found) -> Found:
        """Exports that overlap hold a call twice, and a server may give many calls one id."""
        for place, question in calls:
            question.task = self._task
            if question.id:
                digest = _digest(question.messages)
                if self._calls.get(question.id) == digest:
                    self._unread.rows["calls that are logged twice"] += 1
                    continue
                if self._calls.setdefault(question.id, digest) != digest:
                    question.id = ""
            with naming(place, "a log"):
                question = _checked(question)
            yield place, question


def _unwrapped(rows: Iterable[tables.Row]) -> Iterator[tables.Row]:
    """An API's page holds its rows in `data`, and a Langfuse trace its calls in `observations`."""
    for place, fields in rows:
        inner = fields.get("data") or fields.get("observations")
        if (
            isinstance(inner, list)
            and all(isinstance(item, dict) for item in inner)
            and (fields.keys().isdisjoint(columns.QUESTION) or "traceId" in inner[0])
        ):
            yield from (tables.Row(f"{place}.{n}", item) for n, item in enumerate(inner, 1))
        else:
            yield tables.Row(place, fields)


def _refuse_unknown(names: Iterable[str], place: str) -> None:
    """With no answer column, any column of an unknown name could be it."""
    if unknown := [name for name in names if not columns.DESCRIPTIVE.fullmatch(name)]:
        raise VeroicError(
            f"{place}: no answer column, and {', '.join(f'`{name}`' for name in unknown)} could be "
            f"it. Give --answer-column NAME, or --answer-column {NO_COLUMN} to label by agreement. "
            "Name a column of the large model's answers `logged_answer`"
        )


def _checked(question: Question) -> Question:
    return msgspec.convert(msgspec.to_builtins(question), Question)


def _digest(messages: list[Json]) -> str:
    return hashlib.sha256(msgspec.json.encode(messages)).hexdigest()[:16]
