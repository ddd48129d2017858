"""Rewrite arithmetic in LaTeX, symbols, words or any number format as `evaluate` reads it.

Phrases are in English, Spanish, French, German, Portuguese, Chinese and Japanese.
"""

import re

from veroic.signals.exchange import to_bytes
from veroic.text.numbers import DecimalMark, find_numerals

_SPACED = {
    "*": "x|times|multiplied by|por|multiplicado por|fois|multiplié par|mal|vezes",
    "/": "divided by|entre|dividido por|dividido entre|divisé par|geteilt durch|durch",
    "+": "plus|más|mais",
    "-": "minus|menos|moins",
    "=": "equals|is equal to|igual a|es igual a|son|égale|égalent|est égal à|font|gleich"
    "|ist gleich|ergibt|é igual a|são",
}
_UNSPACED = {
    "*": "乘以|乘|かける|掛ける",
    "/": "除以|わる|割る",
    "+": "加上|加|たす|足す|プラス",
    "-": "减去|减|ひく|引く|マイナス",
    "=": "等于|イコール",
}
_LATEX = (
    (b"\\\\", b"\\"),
    (b"\\n", b"\n"),
    (b"\\times", b"*"),
    (b"\\cdot ", b"* "),
    (b"\\*", b"*"),
    (b"\\div", b"/"),
    (b"\\%", b"%"),
    (b"\\$", b""),
    (b"\\left", b""),
    (b"\\right", b""),
)
_SYMBOLS = (
    dict(zip("×·÷−–＋－＊／＝（）？０１２３４５６７８９", "**/--+-*/=()?0123456789", strict=True))
    | dict.fromkeys(("。", "，", "です", "になります", "所以", "因此"), "\n")
    | dict.fromkeys("€£", "")
    | dict.fromkeys("\u00a0\u202f\u2009", " ")
)


def _signs(table: dict[str, str]) -> dict[str, str]:
    """Each phrase's sign, the longest phrase first."""
    signs = {phrase: f" {sign} " for sign, listed in table.items() for phrase in listed.split("|")}
    return {phrase: signs[phrase] for phrase in sorted(signs, key=len, reverse=True)}


def _key_words(listed: str) -> frozenset[bytes]:
    return frozenset(max(phrase.split(), key=len).encode() for phrase in listed.split("|"))


_SPACED_SIGNS = {phrase.encode(): sign.encode() for phrase, sign in _signs(_SPACED).items()}
_UNSPACED_SIGNS = _signs(_UNSPACED)
_SPACED_WORD = re.compile(rb" (?<=[\d)] )(%s) (?=[\d(.])" % b"|".join(_SPACED_SIGNS))
_UNSPACED_WORD = re.compile(rf"({'|'.join(_UNSPACED_SIGNS)})(?= ?[\d(])")
_SYMBOL = re.compile("|".join(_SYMBOLS))
_FRACTION = re.compile(rb"\\d?frac\{([-+*\d. ]{1,40}+)\}\{([-+*\d. ]{1,40}+)\}")
_THOUSANDS = re.compile(rb",(?<=\d,)(?=\d{3}(?!\d))")
_EQUALS_WORDS = _key_words(_SPACED["="])
_EQUALS_SIGNS = ("＝", *_UNSPACED["="].split("|"))

OPERATOR_WORDS = _key_words("|".join(_SPACED.values()))
"""A text with none of these has no operator in words, in a script with spaces."""

MARKED = re.compile(r"[., \u00a0\u202f\u2009](?<=\d.)\d")
"""A mark or a gap inside a numeral."""


def has_equation(text: str, vocabulary: set[bytes]) -> bool:
    if "=" in text or not _EQUALS_WORDS.isdisjoint(vocabulary):
        return True
    return not text.isascii() and any(map(text.__contains__, _EQUALS_SIGNS))


def plain(text: str, has_words: bool) -> bytes:
    if not text.isascii():
        text = _SYMBOL.sub(lambda match: _SYMBOLS[match[0]], text)
        text = _UNSPACED_WORD.sub(lambda match: _UNSPACED_SIGNS[match[0]], text)
    data = to_bytes(text)
    if b"\\" in data:
        for spelling, sign in _LATEX:
            data = data.replace(spelling, sign)
        data = _FRACTION.sub(lambda match: b"((%s)/(%s))" % match.groups(), data)
    data = _THOUSANDS.sub(b"", data.replace(b"$", b"").replace(b"**", b" "))
    return _SPACED_WORD.sub(lambda match: _SPACED_SIGNS[match[1]], data) if has_words else data


def with_points(text: str, mark: DecimalMark) -> str:
    """The text with its numerals read by `mark`, and written with a decimal point alone."""
    parts, end = [], 0
    for numeral in find_numerals(text, mark):
        if MARKED.search(text, numeral.start, numeral.end):
            parts += [text[end : numeral.start], f"{numeral.readings[0]:f}"]
            end = numeral.end
    return "".join(parts) + text[end:]
