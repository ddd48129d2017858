"""The word after a number: a unit, or the rest of a name. Units' names come from Unicode's CLDR."""

import functools
import re
from collections import defaultdict

from babel.dates import get_month_names
from babel.units import format_unit

from veroic.text.languages import LANGUAGES, phrases
from veroic.text.numbers import find_numerals
from veroic.text.quantities import Values, values_of

_UNITS = {
    "length": "millimeter centimeter meter kilometer inch foot yard mile",
    "mass": "milligram gram kilogram tonne ounce pound",
    "volume": "milliliter liter gallon cup",
    "duration": "second minute hour day week month year",
    "speed": "kilometer-per-hour mile-per-hour meter-per-second",
    "temperature": "celsius fahrenheit kelvin",
    "digital": "kilobyte megabyte gigabyte terabyte",
}
_ALSO_WORDS = ("a", "an", "de", "in")
_MONEY = re.compile(r"(?:euro|dollar|pound|cent|franken|yen)s?|eur|usd|gbp|chf|jpy")
_SCALES = phrases(lambda language: "|".join(language.scales))
_NEXT_WORD = re.compile(r" ?(°?[^\W\d_]++(?:/[^\W\d_]++)?)( per | an | a )?")
_WORD = re.compile(r"[^\W\d_]++")
_MEASURE = re.compile(r"(.*\d)( °?[^\W\d_]|[ °]{0,2}[^\W\d_]{2,3}| [^\W\d_]++/[^\W\d_]++)")


def amount_of(reference: str) -> Values:
    """The readings of a reference that is one number, with or without a unit."""
    match = _MEASURE.fullmatch(reference)
    return values_of(match[1] if match and _units_at(match[2], 0) else reference)


def is_name(reference: str, question: str) -> bool:
    """Whether a capital marks the likes of "12 Angry Men": it starts no unit or thing counted."""
    asked = question.casefold()
    number = next(find_numerals(reference), None)
    after = _WORD.findall(reference, number.end) if number else []
    words = (word.casefold() for word in after if word[0].isupper())
    return any(
        not (word in asked or word in _SCALES or _MONEY.fullmatch(word))
        and _names().keys().isdisjoint((word, f"°{word}"))
        for word in words
    )


def has_other_unit(reply: str, reference: str) -> bool:
    """Whether the reply gives the reference's number only in units that are not the reference's."""
    number = next(find_numerals(reference), None)
    if number is None or not (wanted := _units_at(reference, number.end)):
        return False
    given = [
        _units_at(reply, numeral.end)
        for numeral in find_numerals(reply)
        if not set(numeral.readings).isdisjoint(number.readings)
    ]
    return bool(given) and all(units and units.isdisjoint(wanted) for units in given)


def _units_at(text: str, start: int) -> set[str]:
    """None are known of a rate in words, such as "miles an hour"."""
    match = _NEXT_WORD.match(text, start)
    return _names().get(match[1].casefold(), set()) if match and not match[2] else set()


@functools.cache
def _names() -> dict[str, set[str]]:
    """The units that each word can stand for. A month after a day counts as one."""
    names: dict[str, set[str]] = defaultdict(set)
    units = [f"{kind}-{unit}" for kind, listed in _UNITS.items() for unit in listed.split()]
    for language in LANGUAGES:
        for unit in units:
            for count in (1, 5):
                for text in (
                    format_unit(count, unit, "long", locale=language),
                    format_unit(count, unit, "short", locale=language),
                ):
                    names[text.replace(str(count), "").strip().casefold()].add(unit)
        for month, name in get_month_names("wide", locale=language).items():
            names[name.casefold()].add(f"month-{month}")
    return {name: found for name, found in names.items() if name not in _ALSO_WORDS}
