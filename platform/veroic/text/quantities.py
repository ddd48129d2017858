"""The values that answers state: numerals with their fractions, powers of ten and scale words."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from veroic.text.languages import LANGUAGES, UNSPACED_SCRIPTS, any_of, phrases
from veroic.text.numbers import DecimalMark, find_numerals

Values = tuple[Fraction, ...]
"""The readings of one quantity, the one with a decimal point first."""

MAX_QUANTITY_CHARS = 400

LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?[\d.]++)\}\{([\d.]++)\}")
LATEX_NOISE = re.compile(r"\\(?:left|right|text|mathrm|[!,;()\[\]])|\^\{?\\circ\}?|\\?[$%]|[°€£¥]")

_SCALES = {
    word: Fraction(10**power)
    for language in LANGUAGES.values()
    for words, power in language.scales.items()
    for word in words.split("|")
}
_COUNTING = {
    word: value
    for language in LANGUAGES.values()
    for value, word in enumerate(language.counting.split("|"))
} | {"两": 2}
_COMPOUNDING = phrases(lambda language: language.compounding) | set(_SCALES)
_SCALE = re.compile(rf" ?({any_of(_SCALES)})(?![米克瓦卡分])", re.IGNORECASE)  # 千米 is a unit.
_EXPONENT = r"\^[{(]?(?P<exponent>[-−+]?\d{1,3}+)(?![\d/^])[})]?"
_POWER = re.compile(_EXPONENT)
_POWER_OF_TEN = re.compile(rf" ?(?:[×x*·]|\\times|\\cdot) ?10{_EXPONENT}")
_DIVISOR = re.compile(rf"[/⁄](\d{{1,100}}+(?:\.\d{{1,100}}+)?)(?:{_EXPONENT})?")
_MAX_POWER_BITS = 4096
_PROPER_FRACTION = re.compile(r" (\d\d?)[/⁄]([1-9]\d?)(?![\d/])")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_SPACED_SLASH = re.compile(r" ?/ ?")
_BEFORE = re.compile(r"(?:[a-zA-Z] ?= ?|R|US|EUR|USD|CHF)? ?\+?")
_UNIT = re.compile(rf"(?:(?: [^\W\d_]{{2,20}}+){{0,3}}| ?[{UNSPACED_SCRIPTS}]{{1,6}}) ?[.。]?")
_HAN_NUMERAL = re.compile(
    "[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万萬亿億]{0,20}"
)
_WORD = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)*+")


class Quantity(NamedTuple):
    start: int
    end: int
    values: Values


def quantities(text: str, mark: DecimalMark | None = None) -> list[Values]:
    """Each quantity that the text writes with digits, in order."""
    return [quantity.values for quantity in _find(_plain(text), mark)]


def spelled_quantities(text: str) -> list[Values]:
    """Each small number that the text writes as a word, and each in Chinese characters."""
    words = ["", *_WORD.findall(text.lower()), ""]
    values = [
        _COUNTING[word]
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
        if len(word) > 1 and word in _COUNTING and _COMPOUNDING.isdisjoint((before, after))
    ]
    return [(Fraction(value),) for value in values or map(_han, _HAN_NUMERAL.findall(text))]


def values_of(answer: str, mark: DecimalMark | None = None) -> Values:
    """The readings of an answer that is one quantity: `1.200 €`, `3/4`, `x = 2` or `18 eggs`."""
    if len(answer) > MAX_QUANTITY_CHARS:
        return ()
    text = _SPACED_SLASH.sub("/", LATEX_NOISE.sub("", _plain(answer))).strip()
    found = next(_find(text, mark), None)
    if found and _BEFORE.fullmatch(text, 0, found.start) and _UNIT.fullmatch(text, found.end):
        return found.values
    return ()


def same_value(a: Values, b: Values) -> bool:
    """Whole numbers must be equal, while a fraction may be written to six places."""
    pairs = zip(a, b, strict=True) if len(a) == len(b) else ((x, y) for x in a for y in b)
    return not set(a).isdisjoint(b) or any(
        x.denominator * y.denominator > 1
        and abs(x - y) * 200_000 <= min(abs(x), abs(y), Fraction(1))
        for x, y in pairs
    )


def _plain(text: str) -> str:
    if "\\" in text or "{" in text:
        text = LATEX_FRACTION.sub(r" \1/\2", text).replace("- ", "-", text.startswith("-\\"))
        text = text.replace("{,}", ",").replace("\\,", "\u2009").replace(",\\!", ",")
    return _VULGAR.sub(lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)


def _find(text: str, mark: DecimalMark | None) -> Iterator[Quantity]:
    held: Quantity | None = None
    last_scale = Fraction(0)
    for numeral in find_numerals(text, mark):
        if held and numeral.start < held.end:
            continue
        values, end, scale = tuple(map(Fraction, numeral.readings)), numeral.end, Fraction(1)
        if match := _DIVISOR.match(text, end):
            values = tuple(v / d for v in values for d in _raised(Fraction(match[1]), match) if d)
        elif match := _POWER.match(text, end):
            values = tuple(power for value in values for power in _raised(value, match))
        elif match := _POWER_OF_TEN.match(text, end):
            (scale,) = _raised(Fraction(10), match)
        elif (match := _PROPER_FRACTION.match(text, end)) and values[0].denominator == 1:
            part = Fraction(int(match[1]), int(match[2]))
            values = (values[0] + (-part if values[0] < 0 else part),)
        elif match := _SCALE.match(text, end):
            scale = _SCALES.get(match[1].lower(), scale)
        if match:
            values, end = tuple(value * scale for value in values), match.end()
        if held and held.values and values and held.end == numeral.start and values[0] < last_scale:
            held = Quantity(held.start, end, (held.values[0] + values[0],))  # 3万5000
        else:
            if held and held.values:
                yield held
            held = Quantity(numeral.start, end, values)
        last_scale = scale
    if held and held.values:
        yield held


def _raised(base: Fraction, power: re.Match[str]) -> Values:
    """Nothing for a power that is undefined or huge. The sign is not raised: -2^2 is -4."""
    exponent = int((power["exponent"] or "1").replace("−", "-"))
    num_bits = max(abs(base.numerator), base.denominator).bit_length() * abs(exponent)
    if num_bits > _MAX_POWER_BITS or (not base and exponent <= 0):
        return ()
    return (abs(base) ** exponent * (-1 if base < 0 else 1),)


def _han(numeral: str) -> int:
    """The largest scale multiplies what precedes it: 二十万三千 is (2 * 10) * 10000 + 3 * 1000."""
    if not (scales := [sign for sign in numeral if sign in _SCALES]):
        return int("".join(str(_COUNTING[sign]) for sign in numeral) or 0)
    head, scale, tail = numeral.partition(max(scales, key=_SCALES.__getitem__))
    return (_han(head) or 1) * int(_SCALES[scale]) + _han(tail)
