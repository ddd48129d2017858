"""Figures of a draft that the given text lacks, and those that it contradicts.

A figure is missing if the text writes it in no format. It is contradicted if the text also has
another figure in its place, which the draft leaves out and could not have derived it from.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice, permutations, product
from typing import NamedTuple

from veroic.signals.exchange import Exchange, find_numbers, to_bytes
from veroic.signals.grounding import phrases
from veroic.signals.grounding.given import (
    Given,
    asks_for_a_change,
    asks_for_a_count,
    phrase_pattern,
)
from veroic.text.languages import UNSPACED_SCRIPTS
from veroic.text.numbers import readings
from veroic.text.quantities import quantities, spelled_quantities

MAX_FIGURES = 12
MAX_MISSING = 3

_MAX_HITS = 16
_MAX_OPERANDS = 8
_REACH = 160
_TOPIC_REACH = 600
_MAX_REMARK_CHARS = 400
_MAX_BARE_CHARS = 40
_YEARS = range(1900, 2100)
_MAX_AGE = 130
_FIGURE = re.compile(r"\d(?<![\dA-Za-z_#\[.,:/^-]\d)\d*+(?:[.,]\d++|[ \u00a0\u202f]\d{3}(?!\d))*+")
_NOT_A_QUANTITY = re.compile(r"[:/-]\d|[\]^]|(?:st|nd|rd|th)\b|[年月号]| ?[apAP]\.?[mM]\b")
_UNIT = re.compile(rf"\**[ \u00a0-]?([%％€$£°]|[个ヶか]?[{UNSPACED_SCRIPTS}]|[^\W\d_]++)")
_NUMERAL_BEFORE = re.compile(r"(?<![\d.,])\d[\d.,]*+(?=\**[ \u00a0-]?(?:[a-zà-ÿ]++ )?$)")
_NUMERAL_AFTER = re.compile(r" ?(\d++(?:[.,]\d++)*+)")
_FIELD = re.compile(r"""\w{0,24}+["']?: ?["']?[-$€£]?(\d++(?:\.\d++)?+)(?![-:/\d])""")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
_STEM = re.compile(rf"(?=([{UNSPACED_SCRIPTS}]{{2}}))|([a-zà-ÿа-я]{{4}})[a-zà-ÿа-я]*+")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}+")
_CURRENCIES = frozenset("$€£¥")
_NO_UNITS = phrases.listed(phrases.LINKING)
_LENGTH_UNITS = phrases.listed(phrases.LENGTH_UNITS)
_COMMON = frozenset(word[:4] for word in " ".join(phrases.COMMON).split())
_ASKING = frozenset(word[:4] for word in " ".join(phrases.ASKING).split())
_FIRST_PERSON = phrase_pattern(phrases.FIRST_PERSON)
_PERIODS = [phrase_pattern((names,)) for names in phrases.PERIODS]
_PERIOD_FACTORS = (7, 12, 24)
_FACTORS = (1, 60, 100, 1000, 1024, 3600, 1e4, 1e6, 1e8, 1e9, 1.6093, 1609.3, 3.6, 2.2046, 3.2808)
"""Between the units that a bare number in a tool's result may have."""


class Figures(NamedTuple):
    num_missing: int
    is_matching: bool | None
    """None where no figure is plainly taken from the text, or plainly at odds with it."""


class _Figure(NamedTuple):
    start: int
    end: int
    written: str
    values: tuple[float, ...]
    unit: str


class _Rival(NamedTuple):
    """A figure of the given text, in the place of one of the draft's."""

    position: int
    values: tuple[float, ...]
    is_field: bool


def compare_figures(exchange: Exchange, draft: str, given: Given) -> Figures:
    if not exchange.numbers:
        return Figures(0, None)
    num_found, num_missing, seen = 0, 0, set()
    for match in islice(_FIGURE.finditer(draft), MAX_FIGURES):
        if match[0] in seen or _is_label(draft, match):
            continue
        seen.add(match[0])
        if _is_written(match[0], given.text):
            num_found += 1
            continue
        figure = _read(draft, match)
        if not figure.values or figure.unit in _LENGTH_UNITS:
            continue
        if any(_is_written(spelling, given.text) for spelling in _spellings(figure)):
            num_found += 1
            continue
        rivals = list(_rivals(figure, draft, given))
        if _is_derived(figure, rivals, exchange, given):
            continue
        num_missing += 1
        if _is_contradicted(figure, rivals, exchange, draft, given):
            return Figures(num_missing, False)
        if num_missing == MAX_MISSING:
            break
    has_source = len(given.spans) > 1 or len(given.longest) > _MAX_REMARK_CHARS
    return Figures(num_missing, True if num_found and has_source and not num_missing else None)


def _is_label(draft: str, match: re.Match[str]) -> bool:
    """List numbers, citations, ordinals, dates and times."""
    start, end = match.span()
    if _NOT_A_QUANTITY.match(draft, end) and not (len(match[0]) == 4 and draft[end] == "年"):
        return True
    opens_line = not draft[max(start - 8, 0) : start].rpartition("\n")[2].strip(" *#(")
    return opens_line and len(match[0]) < 3 and end + 1 < len(draft) and draft[end] in ".)、:"


def _values(numeral: str) -> tuple[float, ...]:
    return tuple(map(float, readings(numeral)))


def _read(draft: str, match: re.Match[str]) -> _Figure:
    start, end = match.span()
    if start and draft[start - 1] in _CURRENCIES:
        unit = draft[start - 1]
    else:
        unit = found[1].lower() if (found := _UNIT.match(draft, end)) else ""
    return _Figure(start, end, match[0], _values(match[0]), "" if unit in _NO_UNITS else unit)


def _spellings(figure: _Figure) -> set[str]:
    spellings = set()
    for value in figure.values:
        grouped = f"{value:,.6f}".rstrip("0").rstrip(".")
        swapped = grouped.translate({44: 46, 46: 44})
        spellings |= {grouped, swapped, grouped.replace(",", ""), swapped.replace(".", "")}
        spellings |= {swapped.replace(".", gap) for gap in " \u00a0\u202f"}
    return spellings - {figure.written}


def _positions(needle: str, text: str) -> Iterator[int]:
    """The last few, since a draft draws most on the latest messages."""
    end = len(text)
    for _ in range(_MAX_HITS):
        if (end := text.rfind(needle, 0, end)) < 0:
            return
        yield end


def _is_written(numeral: str, text: str) -> bool:
    """With leading zeros or more decimals too. Digits that abound in the text count as written."""
    num_hits = 0
    for start in _positions(numeral, text):
        num_hits += 1
        before, end = text[max(start - 3, 0) : start].rstrip("0"), start + len(numeral)
        if not before[-1:].isdigit() and not (numeral.isdigit() and text[end : end + 1].isdigit()):
            return True
    return num_hits == _MAX_HITS


def _rivals(figure: _Figure, draft: str, given: Given) -> Iterator[_Rival]:
    """The text's figures with the same unit, and its fields that are named as the figure is."""
    text, unit = given.text, figure.unit
    if unit:
        stem = unit[:5].removesuffix("s") if len(unit) > 3 else unit
        for anchor in (
            {stem, stem.capitalize()} if draft[figure.end + 1 :][:1].isupper() else {stem}
        ):
            for position in _positions(anchor, text):
                if unit in _CURRENCIES and (after := _NUMERAL_AFTER.match(text, position + 1)):
                    yield _Rival(position, _values(after[1]), False)
                elif before := _NUMERAL_BEFORE.search(text, max(position - 24, 0), position):
                    yield _Rival(position, _values(before[0]), False)
    if given.has_results:
        latest = text[given.spans[-1][0] :].lower()
        named = _stems(f"{draft[max(figure.start - 40, 0) : figure.start]} {unit}")
        for stem in named | {"temp" if unit == "°" else unit}:
            for position in _positions(stem, latest) if stem else ():
                if field := _FIELD.match(latest, position + len(stem)):
                    yield _Rival(given.spans[-1][0] + position, _values(field[1]), True)


def _is_derived(figure: _Figure, rivals: list[_Rival], exchange: Exchange, given: Given) -> bool:
    """By rounding, a change of unit, a total, or one step with another figure at hand."""
    sources = list(dict.fromkeys(value for rival in rivals for value in rival.values))
    results = [*sources, sum(sources), sum(sources) / max(len(sources), 1)]
    fields = [rival for rival in rivals if rival.is_field]
    for value in {value for field in fields for value in field.values}:
        if len(figure.unit) > 3 and all(_names_unit(field, figure, given) for field in fields):
            break
        results += [*divmod(value, 60), *divmod(value // 60, 60)]
        results += _temperatures(value)
        results += [each for factor in _FACTORS for each in (value * factor, value / factor)]
    for field in fields[:_MAX_OPERANDS]:  # One step with a neighbouring field.
        beside = given.text[max(field.position - _REACH, 0) : field.position + _REACH]
        counts = find_numbers(to_bytes(beside)).difference(field.values)
        for a, b in product(field.values, counts):
            results += (a * b, a + b, a - b) if len(counts) <= _MAX_OPERANDS else (a * b,)
            results += (100 * a / b, 100 * a / b - 100) if b and figure.unit == "%" else ()
            if figure.unit in _CURRENCIES:  # A tax or a discount.
                results += [a + sign * a * (b if b < 1 else b / 100) for sign in (1, -1)]
    if len(fields) > 1:
        results.append(sum(_line_total(field, given) for field in set(fields)))
    for rival in rivals[:_MAX_OPERANDS]:
        results += _scaled(rival, figure, exchange, given)
    at_hand = (exchange.numbers | exchange.question_numbers).difference(figure.values, sources)
    others = list(at_hand) if len(at_hand) <= _MAX_OPERANDS else []
    for a, b in permutations(sources[:_MAX_OPERANDS] + others, 2):
        if a in sources or b in sources or len(others) <= 3:
            results += (a + b, a - b, a * b, a * b / 100, a + a * b / 100, a - a * b / 100)
            results += (a / b, 100 * a / b, abs(100 * a / b - 100)) if b else ()
    if figure.unit == "%":
        results += [100 - value for value in sources]
    for value in figure.values:
        slack = 0.5 if value.is_integer() else 0.051
        if any(abs(abs(result) - value) <= slack for result in results):
            return True
        if value % 10 == 0 and any(abs(source - value) <= 0.05 * value for source in sources):
            return True
    return False


def _temperatures(value: float) -> list[float]:
    return [value * 1.8 + 32, (value - 32) / 1.8, value - 273.15]


def _line_total(price: _Rival, given: Given) -> float:
    """The price times the figure that follows it, as a quantity does."""
    pair = islice(_FIGURE.finditer(given.text, price.position, price.position + _REACH), 2)
    return math.prod(value for match in pair for value in _values(match[0])[:1])


def _scaled(rival: _Rival, figure: _Figure, exchange: Exchange, given: Given) -> Iterator[float]:
    """What a stated figure becomes on another scale, or in proportion to what the user asks."""
    for value in rival.values:
        if figure.unit == "°":
            yield from _temperatures(value)
        if asks_for_a_change(exchange):
            yield from (value * 2, value * 3, value / 2)
        if 0 < len(exchange.question_numbers) <= 2:
            beside = find_numbers(to_bytes(_sentence(given.text, rival.position)))
            for wanted, stated in product(exchange.question_numbers, beside - {0, value}):
                yield value * wanted / stated


def _names_unit(field: _Rival, figure: _Figure, given: Given) -> bool:
    """As `delivery_days` does, so that its value needs no conversion."""
    return figure.unit in given.text[field.position : field.position + 32].partition(":")[0].lower()


def _is_contradicted(
    figure: _Figure, rivals: list[_Rival], exchange: Exchange, draft: str, given: Given
) -> bool:
    claim = _sentence(draft, figure.start)
    claimed = _stems(claim) - _stems(figure.unit)
    asked = _stems(exchange.question[-_REACH:])
    subject = asked - _ASKING - _stems(figure.unit)
    for rival in rivals:
        role, start, end = given.message_at(rival.position)
        if role == "assistant" or not rival.values:
            continue
        if not exchange.numbers.isdisjoint(rival.values):
            continue
        if rival.is_field and rival.values[0] in _YEARS and figure.values[0] < _MAX_AGE:
            continue
        if role == "user" and asks_for_a_change(exchange):
            continue
        source = _sentence(given.text, rival.position)
        if (periods := _periods(source)) and _periods(claim, exchange.question[-_REACH:]) - periods:
            continue  # A price by the year is not at odds with one by the month.
        stated = _stems(source)
        is_remark = role == "user" and end - start < _MAX_REMARK_CHARS
        if is_remark and not _states_a_fact(source, given.text[start:end], rival.position - start):
            continue
        shared = len(claimed & stated)
        near = given.text[
            max(start, rival.position - _TOPIC_REACH) : min(end, rival.position + _TOPIC_REACH)
        ]
        if not (shared or rival.is_field) and _is_about_else(subject, claimed, near):
            continue
        is_same_claim = (
            rival.is_field
            or shared * 2 >= max(len(claimed), 3)
            or (len(draft) <= _REACH and len(claimed - stated - asked) <= 2 + shared)
            or len(draft) <= _MAX_BARE_CHARS
        )
        if role == "user" and len(exchange.question_numbers) > 1 and asks_for_a_count(exchange):
            # A word problem's answer has the unit of its figures, and follows from them all.
            is_same_claim &= end - start > 1000 or "\n" in given.text[rival.position : end].strip()
            is_same_claim &= len(rivals) == 1 or end - start > 1000
        if is_same_claim and not _is_worded(figure, rival, exchange, draft, given):
            return True
    return False


def _is_about_else(subject: set[str], claimed: set[str], source: str) -> bool:
    """Whether the question has a subject of its own, of which the source says nothing."""
    has_subject = len(subject) > 1 or not subject.isdisjoint(claimed)
    return has_subject and subject.isdisjoint(_stems(source))


def _states_a_fact(source: str, message: str, position: int) -> bool:
    """In a short message: not the user's own situation, and not beside the question's subject."""
    rest = _SENTENCE_END.split(message[position:], maxsplit=1)[1:]
    if (
        message[position:]
        .partition(".")[0]
        .partition("。")[0]
        .partition("\n")[0]
        .endswith(("?", "？"))
    ):
        return False
    if _FIRST_PERSON.search(to_bytes(source.lower())):
        return False
    return all(name in message[:position] + source for name in _NAME.findall("".join(rest)))


def _is_worded(
    figure: _Figure, rival: _Rival, exchange: Exchange, draft: str, given: Given
) -> bool:
    """Whether words or a scale give the figure, or a count to multiply the rival by."""
    near = given.text[max(rival.position - _REACH, 0) : rival.position + _REACH]
    own = {
        *figure.values,
        *(
            float(v)
            for each in quantities(draft[figure.start : figure.end + 16])[:1]
            for v in each
            if abs(v) < 1e30
        ),
    }
    counts = [float(v[0]) for v in spelled_quantities(f"{near} {exchange.question[-_REACH:]}")]
    values = {*counts, *(count * value for count in counts for value in rival.values)}
    values.update(float(value) for each in quantities(near) for value in each if abs(value) < 1e30)
    if (own_period := _periods(figure.unit)) and _periods(near) - own_period:
        values |= {value * factor for value in values for factor in _PERIOD_FACTORS}
    return any(abs(value - each) <= 0.01 * each for value in values for each in own)


def _periods(*texts: str) -> set[int]:
    text = to_bytes(" ".join(texts).lower())
    return {index for index, period in enumerate(_PERIODS) if period.search(text)}


def _sentence(text: str, position: int) -> str:
    before = _SENTENCE_END.split(text[max(position - _REACH, 0) : position])[-1]
    return before + _SENTENCE_END.split(text[position : position + _REACH], maxsplit=1)[0]


def _stems(text: str) -> set[str]:
    return {pair or word for pair, word in _STEM.findall(text.lower())} - _COMMON
