"""Read calendar dates as people write them. The months' names come from Unicode's CLDR."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from babel.dates import get_month_names

from veroic.text.languages import LANGUAGES

Readings = tuple[date, ...]
"""One date, or two for the likes of 03/04/2020, with the month first and then the day first."""

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|°)?"
_MONTH = r"(?P<month>[^\W\d_]{3,12}+)\.?"
_YEAR = r"(?P<year>\d{4})"
_FORMS = [
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        rf"{_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)[日号일]?",
        rf"(?P<day>\d\d?)(?:\. ?|(?P<either>[-/]))(?P<month>\d\d?)[-/.] ?{_YEAR}",
        rf"{_DAY}\.?[ -]?(?:of |de )?{_MONTH},?[ -]?(?:del? |of )?{_YEAR}",
        rf"\b{_MONTH} (?:the )?{_DAY},? (?:of )?{_YEAR}",
    )
]
_MIDNIGHT = re.compile(r"[t ]00:00(?::00(?:\.0++)?)?z?$|\.$")


def find_dates(text: str) -> list[Readings]:
    """Each date with a day, a month and a year, in order."""
    text = _fold(text)
    matches = sorted((m for form in _FORMS for m in form.finditer(text)), key=re.Match.start)
    return [readings for match in matches if (readings := tuple(_read(match)))]


def date_of(text: str) -> Readings:
    """The readings of text that is only a date. A spreadsheet adds midnight to one."""
    text = _MIDNIGHT.sub("", _fold(text).strip())
    return tuple(day for form in _FORMS if (m := form.fullmatch(text)) for day in _read(m))


def same_date(a: Readings, b: Readings) -> bool:
    """Two dates that are both in doubt are taken to be in one format."""
    return a == b if len(a) == len(b) else not set(a).isdisjoint(b)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _read(match: re.Match[str]) -> Iterator[date]:
    name, day = match["month"], int(match["day"])
    month = int(name) if name.isdecimal() else _months().get(name, 0)
    is_either = match.groupdict().get("either") and day != month
    for parts in [(day, month), (month, day)] if is_either else [(month, day)]:
        with suppress(ValueError):
            yield date(int(match["year"]), *parts)


@functools.cache
def _months() -> dict[str, int]:
    return {
        _fold(name).rstrip("."): month
        for language in LANGUAGES
        for names in (
            get_month_names("wide", locale=language),
            get_month_names("abbreviated", locale=language),
        )
        for month, name in names.items()
    }
