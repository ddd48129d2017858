"""The cells of an .xlsx workbook, as text."""

import io
import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

import openpyxl
from openpyxl.utils import column_index_from_string

from veroic import storage
from veroic.errors import VeroicError

MAX_UNPACKED_BYTES = 2 << 30

_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


def read_workbook(uri: str) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name and rows. A hidden sheet gives one row that says so."""
    content = storage.read_bytes(uri)

    @cache
    def load(*, results: bool) -> Any:
        """openpyxl gives a cell's formula or its result, never both."""
        with warnings.catch_warnings(action="ignore"):  # Of styles that it would not save again.
            return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results)

    def cells(title: str, *, results: bool) -> Iterator[Any]:
        sheet = load(results=results)[title]
        sheet.reset_dimensions()  # Some writers state too few rows.
        yield from sheet.iter_rows()

    def rows(title: str) -> Iterator[list[str]]:
        results, num_passed = cells(title, results=True), 0
        with _reading(uri):
            for index, row in enumerate(cells(title, results=False)):
                if formulas := [at for at, cell in enumerate(row) if cell.data_type == "f"]:
                    row = next(itertools.islice(results, index - num_passed, None))
                    num_passed = index + 1
                    if any(row[at].value is None and row[at].data_type == "n" for at in formulas):
                        raise VeroicError(
                            f"{uri}, sheet {title!r}, row {index + 1}: a formula has no saved "
                            "result; open the workbook in a spreadsheet and save it"
                        )
                yield [_text(cell) for cell in row]

    def shown_rows(sheet: Any) -> Iterator[list[str]]:
        # In the mode that streams, openpyxl does not read which cells are merged.
        with _reading(uri), sheet._get_source() as source:
            merged = _MERGED.findall(source.read())
        yield from _filled_down(rows(sheet.title), merged)

    with _reading(uri):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise VeroicError(f"{uri} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB: split it")
        sheets = load(results=False).worksheets
    for sheet in sheets:
        is_shown = sheet.sheet_state == "visible"
        yield f"{uri}, sheet {sheet.title!r}", shown_rows(sheet) if is_shown else iter([["hidden"]])


def _filled_down(
    rows: Iterator[list[str]], merged: list[tuple[bytes, bytes, bytes]]
) -> Iterator[list[str]]:
    """A merged cell belongs to each row beside it, such as a passage to its questions."""
    starting = defaultdict(list)
    for letters, first, last in merged:
        starting[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    spans: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(rows, 1):
        spans = {at: span for at, span in spans.items() if span[1] >= number}
        if spans and any(cells):
            cells += [""] * (max(spans) + 1 - len(cells))
            for at, (text, _) in spans.items():
                cells[at] = text
        spans |= {at: (cells[at], end) for at, end in starting.pop(number, ()) if at < len(cells)}
        yield cells


@contextmanager
def _reading(uri: str) -> Iterator[None]:
    try:
        yield
    except VeroicError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes it raise.
        raise VeroicError(
            f"cannot read {uri} as a workbook ({error}): save it as .xlsx, with no password"
        ) from None


def _text(cell: Any) -> str:
    """A number has the 15 digits that a spreadsheet keeps, and a date is in ISO's order."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and "%" in cell.number_format:
        return f"{value * 100:.15g}%"
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).strip()
