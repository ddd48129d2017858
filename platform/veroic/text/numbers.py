"""Read numerals as any locale writes them, in time linear in the text.

`1.200` is 1.2 in London and 1200 in Berlin, so a numeral has readings rather than one value. The
reading with a decimal point comes first. A caller that knows the writer's decimal mark passes it.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

MAX_NUMERAL_CHARS = 200
"""A longer run of digits is not read as a number."""

_GAP = "[ '’\u00a0\u2009\u202f\u066c]"
_EXPONENT = r"(?:[eE][+\-−]?\d{1,3}+(?![\dA-Za-z]))?"
# A run of digits with the marks between them. A hyphen after a word or a bracket is not a sign.
_RUN = re.compile(
    rf"""(?=[\d.\-−－])(?P<sign>(?<![\dA-Za-zÀ-ɏ_)\]}}])[-−－][$€£¥]?)?
    (?P<digits>(?:\d{{1,3}}+(?:{_GAP}\d{{3}}(?!\d))++|\d++|(?<![\w.])\.\d++)(?:[.,．\u066b]\d++)*+)
    (?P<exponent>{_EXPONENT})""",
    re.VERBOSE,
)
_DIGITS = re.compile(r"\d++")
_PLAIN_MARKS = str.maketrans("．\u066b−", "..-", " '’\u00a0\u2009\u202f\u066c")
# Groups are of three digits, or in India of two before the last three.
_GROUPED = r"(?!0)(?:\d{1,3}+(?:G\d{3})++|\d\d?+(?:G\d\d(?!\d))++G\d{3})"
_FORMATS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(rf"(?:{_GROUPED.replace('G', ',')}|\d*+)(?:\.\d++)?"),
    ",": re.compile(rf"(?:{_GROUPED.replace('G', '[.]')}|\d++)(?:,\d++)?"),
}


class Numeral(NamedTuple):
    start: int
    end: int
    readings: tuple[Decimal, ...]
    """One or two exact values. Each keeps the decimal places that were written."""


def find_numerals(text: str, mark: DecimalMark | None = None) -> Iterator[Numeral]:
    """Each numeral in order. A run that no locale writes, such as `1,2,3`, is several."""
    for run in _RUN.finditer(text):
        if len(run[0]) > MAX_NUMERAL_CHARS:
            continue
        if values := _values(run, mark):
            yield Numeral(run.start(), run.end(), values)
        else:
            for part in _DIGITS.finditer(text, *run.span("digits")):
                yield Numeral(part.start(), part.end(), (Decimal(part[0]),))


def readings(numeral: str, mark: DecimalMark | None = None) -> tuple[Decimal, ...]:
    """Each value that `numeral` can have; none if it is not one number.

    `mark` only settles a doubt: `3,5` is 3.5 whatever it says.
    """
    run = _RUN.fullmatch(numeral) if len(numeral) <= MAX_NUMERAL_CHARS else None
    return _values(run, mark) if run else ()


def shown_mark(text: str) -> DecimalMark | None:
    """The decimal mark that the text's numerals show, unless they show both or neither."""
    shown = set()
    for run in _RUN.finditer(text):
        if len(marks := _marks(run["digits"].translate(_PLAIN_MARKS))) == 1:
            shown.add(marks[0])
    return shown.pop() if len(shown) == 1 else None


def _marks(digits: str) -> list[DecimalMark]:
    return [mark for mark, form in _FORMATS.items() if form.fullmatch(digits)]


def _values(run: re.Match[str], mark: DecimalMark | None) -> tuple[Decimal, ...]:
    if run[0].isdecimal():
        return (Decimal(run[0]),)
    digits = run["digits"].translate(_PLAIN_MARKS)
    marks = _marks(digits)
    if not run["digits"].replace(".", "").replace(",", "").isdecimal() or run["exponent"]:
        # Thousands are marked otherwise, or not at all, so a lone mark is the decimal one.
        marks = [each for each in marks if each in digits] or marks
    sign, exponent = "-" if run["sign"] else "", run["exponent"].translate(_PLAIN_MARKS)
    plain = (
        digits.replace("," if each == "." else ".", "").replace(",", ".")
        for each in ([mark] if mark in marks else marks)
    )
    return tuple(dict.fromkeys(Decimal(f"{sign}{number}{exponent}") for number in plain))
