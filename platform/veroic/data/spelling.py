"""Rewrite numbers in words as digits, so that the graders read them like any others."""

import re
from fractions import Fraction

from text_to_num import Token, find_numbers  # type: ignore[import-untyped]

from veroic.text.answers import stated_answer
from veroic.text.languages import any_of, phrases

MAX_SPELLED_CHARS = 2048

_LANGUAGES = ("en", "es", "fr", "de", "pt", "it")
_DIGIT = re.compile(r"\d")
_TOKEN = re.compile(r"\w++(?:-\w++)*+|[^\w\s]|\n")
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_FRACTION = re.compile(
    rf"(?:(?P<whole>\d{{1,9}}|one) and )?\b(?:(?P<count>\d{{1,9}}|one|a) |^)"
    rf"(?P<part>{'|'.join(_PARTS)})s?\b(?! an? )",
    re.IGNORECASE,
)
_PART_HYPHEN = re.compile(rf"-(?=(?:{'|'.join(_PARTS)})s?\b)", re.IGNORECASE)
# Anywhere else the word subtracts, or is part of "au moins 5".
_SIGN = re.compile(
    rf"(^|[:=*(\"{{]|\bto|{any_of(phrases(lambda language: language.copula))})( ?)"
    r"(?:minus|negative|menos|moins|meno|минус|负|負|マイナス) ?(?:(?=\d)|(one)\b)",
    re.IGNORECASE | re.MULTILINE,
)


class _Word(Token):  # type: ignore[misc]
    def __init__(self, match: re.Match[str]) -> None:
        self.match = match

    def text(self) -> str:
        return self.match[0].lower()


def with_digits(reply: str) -> str:
    """Words are read only where the stated answer, or else the whole reply, has no digits."""
    answer = stated_answer(reply)
    if answer and not _DIGIT.search(answer) and _DIGIT.search(digits := in_digits(answer)):
        return digits
    if len(reply) <= MAX_SPELLED_CHARS and not _DIGIT.search(reply):
        return in_digits(reply)
    return _signed(reply)


def in_digits(text: str) -> str:
    """Ordinals stay, and so does "one" among other words, where it is often an article."""
    text = _PART_HYPHEN.sub(" ", text)
    words = [_Word(match) for match in _TOKEN.finditer(text)]
    readings = (
        [number for number in find_numbers(words, language, 0) if not number.is_ordinal]
        for language in _LANGUAGES
    )
    for number in reversed(max(readings, key=lambda found: sum(n.end - n.start for n in found))):
        if number.value != 1 or len(words) == 1:
            start, end = words[number.start].match.start(), words[number.end - 1].match.end()
            text = text[:start] + number.text + text[end:]
    return _signed(_FRACTION.sub(_fraction, text))


def _fraction(match: re.Match[str]) -> str:
    whole, count = (int(n) if n and n.isdecimal() else 1 for n in match.group("whole", "count"))
    part = Fraction(count, _PARTS.get(match["part"].casefold(), 1))
    return str(part + whole if match["whole"] else part)


def _signed(text: str) -> str:
    return _SIGN.sub(lambda match: f"{match[1]} -{'1' if match[3] else ''}", text)
