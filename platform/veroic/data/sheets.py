"""Rows from a CSV, TSV or .xlsx file, under the header that people put somewhere near its top."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from veroic.data import tables
from veroic.data.tables import MAX_ROW_CHARS, Row, field_name
from veroic.errors import VeroicError

MAX_TITLE_LINES = 20

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
"""A lone column has none, so its text may hold commas."""
_UNQUOTED_SEPARATORS = ("\t", _NO_SEPARATOR)
"""Most writers of these never quote a cell, so in `"Emma" is by?` the quotes are text."""
_COMMA_NUMBER = re.compile(r"-?\d[\d.]*,\d+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_AMOUNT = r"[$€£]?\d++(?:,\d{3})*+(?:\.\d++)?"
_LEDGER_NUMBER = re.compile(rf"\({_AMOUNT}\)|{_AMOUNT}-")
_NO_VALUE = re.compile(r"#(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|#NAME\?|#?N/A|n/a|NA|NaN|nan")
_FOOTER = re.compile(
    r"(?:(?:grand |sub-?)?total[es]?|summ?[ae]?|gesamt|average|count|итого|合计|总计|合計)"
    r"(?: rows| questions)?(?:\W*|:? \d+|: ?\d+ \w+)|```",
    re.IGNORECASE,
)


class Columns(NamedTuple):
    """The names that tell a header from a title."""

    keys: Collection[str]
    """A header has one of these."""
    known: Collection[str]


class Sheet(NamedTuple):
    name: str
    rows: Iterator[Row] | None
    """None where it has no header. Each row has every column, and each cell is text."""
    separator: str = ""


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def read_sheets(uri: str, columns: Columns) -> Iterator[Sheet]:
    """Stream a text file's one sheet, or each of a workbook's. One at least must have a header."""
    is_workbook = tables.suffix(uri) in WORKBOOK_SUFFIXES
    has_header = False
    for sheet in (_workbook_sheets if is_workbook else _text_sheets)(uri, columns):
        has_header |= sheet.rows is not None
        yield sheet
    if not has_header:
        raise VeroicError(
            f"{uri}: no header in the first {MAX_TITLE_LINES} lines; name a column one of: "
            + ", ".join(columns.keys)
        )


def refuse_ambiguous(cell: str, separator: str, place: str) -> None:
    """Stop at an answer cell that can be read in two ways."""
    # Spreadsheets separate cells by semicolons where they write 1.5 as 1,5.
    if separator == ";" and _COMMA_NUMBER.fullmatch(cell):
        raise VeroicError(
            f"{place}: the comma in {cell} could mark decimals, thousands or a list; "
            "write a number as 1234.5, and a list as 1, 2"
        )
    if _LEDGER_NUMBER.fullmatch(cell):
        raise VeroicError(
            f'{place}: {cell} could be a negative number or text; write it as -12, or as ["{cell}"]'
        )
    if _NO_VALUE.fullmatch(cell):
        raise VeroicError(
            f"{place}: {cell} could be the answer or the lack of one; empty the cell, or write "
            f'["{cell}"]'
        )


def _text_sheets(uri: str, columns: Columns) -> Iterator[Sheet]:
    csv.field_size_limit(MAX_ROW_CHARS)
    lines = tables.read_lines(uri)
    top = list(itertools.islice(lines, MAX_TITLE_LINES))
    readings = (
        (number, each, next(csv.reader([line], delimiter=each, skipinitialspace=True), []))
        for number, line in enumerate(top, 1)
        for each in _SEPARATORS
    )
    if header := _find_header(readings, f"{uri}, line", columns):
        separator = header.separator if len(header.names) > 1 else _NO_SEPARATOR
        below = itertools.chain(top[header.line :], lines)
        cells = _split_cells(below, separator, len(header.names), uri, header.line + 1)
        yield Sheet(uri, _rows(cells, header, columns), separator)


def _workbook_sheets(uri: str, columns: Columns) -> Iterator[Sheet]:
    from veroic.data.workbook import read_workbook

    for name, rows in read_workbook(uri):
        top = list(itertools.islice(rows, MAX_TITLE_LINES))
        readings = ((number, "", cells) for number, cells in enumerate(top, 1))
        if header := _find_header(readings, f"{name}, row", columns):
            below = enumerate(itertools.chain(top[header.line :], rows), header.line + 1)
            lines = ((f"{name}, row {number}", cells) for number, cells in below)
            yield Sheet(name, _rows(lines, header, columns))
        elif any(map(any, top)):
            yield Sheet(name, None)


def _find_header(
    readings: Iterable[tuple[int, str, list[str]]], where: str, columns: Columns
) -> _Header | None:
    """The first line with a key column, unless a wider one with more known names follows it."""
    found: _Header | None = None
    num_known = 0
    for number, separator, cells in readings:
        header = _Header(number, separator, [field_name(cell) for cell in cells])
        if not any(name in columns.keys for name in header.names):
            continue
        if found and header.width <= found.width:
            continue
        count = sum(name in columns.known for name in header.names)
        if found and count <= num_known:
            if found.width > 1:
                continue
            raise VeroicError(
                f"{where} {found.line}: either this or {number} could be the header; delete the "
                "title, or put double quotes around each question"
            )
        found, num_known = header, count
    if found and len(set(found.names) - {""}) < found.width:
        raise VeroicError(f"{where} {found.line}: two columns share a name; rename one")
    return found


def _rows(
    lines: Iterable[tuple[str, list[str]]], header: _Header, columns: Columns
) -> Iterator[Row]:
    """Each row waits for the next, since the last may be a total under any column."""
    names, last = header.names, None
    for place, cells in lines:
        if header.separator and any(cells[len(names) :]):
            raise VeroicError(
                f"{place}: {len(cells)} cells under {len(names)} columns; put double quotes "
                f"around text that holds {header.separator!r}"
            )
        pairs = list(itertools.zip_longest(names, cells, fillvalue=""))
        if not any(cells) or all(name == field_name(cell) for name, cell in pairs):
            continue
        if sum(name in columns.known and name == field_name(cell) for name, cell in pairs) > 1:
            raise VeroicError(f"{place}: this repeats part of the header; keep one row of names")
        if last:
            _refuse_total(last, columns.known)
            yield last
        fields = {name or f"column_{at}": cell for at, (name, cell) in enumerate(pairs, 1)}
        last = Row(place, fields)
    if last:
        _refuse_total(last, last.fields)
        yield last


def _refuse_total(row: Row, names: Collection[str]) -> None:
    name, first = next(field for field in row.fields.items() if field[1])
    if name in names and _FOOTER.fullmatch(first):
        raise VeroicError(
            f"{row.place}: {first!r} could be a question or a footer; delete the row, or give "
            "the questions as JSON Lines"
        )


def _split_cells(
    lines: Iterator[str], separator: str, width: int, uri: str, number: int
) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and cells. `number` is that of the first line."""
    for line in lines:
        place = f"{uri}, line {number}"
        row, read = itertools.tee(itertools.chain([line], lines))
        reader = csv.reader(row, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            if separator not in _UNQUOTED_SEPARATORS or reader.line_num > 1 or line.count('"') % 2:
                raise VeroicError(
                    f"{place}: {error}; quote the whole cell and double each quote inside it"
                ) from None
            cells = [_unquoted(cell.strip()) for cell in line.split(separator)]
        if separator == "\t" and reader.line_num > 1:
            spanned = [each.split("\t") for each in itertools.islice(read, reader.line_num)]
            if all(each[0].strip() and len(each) == width for each in spanned):
                raise VeroicError(
                    f"{place}: this quote could be text, or open a cell of {reader.line_num} "
                    "lines; save the sheet as CSV"
                )
        number += reader.line_num
        yield place, [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell
