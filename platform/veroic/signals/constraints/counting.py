"""A constraint is a range for something that can be counted in the draft.

People count sentences or paragraphs in more than one way, so each counter gives the lowest and the
highest fair count. A constraint is broken only if no count between them is in its range.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from veroic.text.code import fenced_blocks
from veroic.text.identification import language_shares
from veroic.text.languages import LANGUAGES, UNSPACED_SCRIPTS

Counts = tuple[float, float]
UNKNOWN: Counts = (0, math.inf)

_UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_WORD = re.compile(r"\w++")
_SPACED_WORD = re.compile(r"(?<!\S)[^\w\s]*+\w")
_BULLET = re.compile(r"^([ \t]*+)(?:[-*•+–] |[・•]|(\d{1,3})[.)、](?!\d))", re.MULTILINE)
_NUMBERED = re.compile(r"^[#* \t]*+\d{1,3}[.)、．]", re.MULTILINE)
_SURE_STOP = re.compile(r"[^\W\dA-Z]{4}[.!?]\s++(?=[A-ZÀ-Ý¿¡])|[。！？](?=\w)")
_ANY_STOP = re.compile(r"[.!?][\"'”*)]*+\s++|[。！？]\s*+|\n\s*+")
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n")
_DIVIDER = re.compile(r"^[ \t]*+(?:\*{3,}+|-{3,}+)[ \t\r]*+$", re.MULTILINE)
_HEADING = re.compile(r"^(?:#|\*\*|\w{3,12}+ [\dIVX]++\b|第.{1,2}[章节部]|\d++\. )", re.MULTILINE)
_EDGE_CHARS = 2048
_LINE_BYTES = 120
_MIN_PARAGRAPH_CHARS = 60
_MIN_LANGUAGE_CHARS = 40
_MIN_LANGUAGE_SHARE = 0.3
_YES_OR_NO = tuple(
    word for each in LANGUAGES.values() for word in f"{each.yes}|{each.no}".split("|")
)

_MARKS = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "commas": r"(?<!\d),|,(?!\d)|[，、]",
        "periods": r"。|\.(?!\S)",
        "exclamations": r"[!！]",
        "dashes": r"—",
        "semicolons": r"[;；]",
        "emoji": "[\U0001f300-\U0001faff☀-⛿✅✨❌❤]",
        "digits": r"\d",
        "accents": r"(?i)[à-åè-ïò-öù-ü]",
        "katakana": r"[ァ-ヺ]",
        "hiragana": r"[ぁ-ゖ]",
        "kanji": r"[一-鿿]",
        "capitals": r"[A-ZÀ-ÖØ-ÞА-Я]",
        "small letters": r"[a-zà-öø-ÿа-я]",
        "hashtags": r"(?<![\w#])#[^\W\d]",
        "placeholders": r"\[[^\[\]\n]++\]|\{[^{}\n]++\}",
        "highlights": r"\*[^*\s][^*\n]*+\*|《[^《》\n]++》|\b_[^_\n]++_\b",
        "markdown": r"^#{1,6} |\*\*[^*\n]++\*\*|^```|^\|[-: |]{5}",
        "table": r"^[^|\n]*+\|[^|\n]++\||<table|\t\S",
        "postscript": r"(?i)\bp\.? ?-?[sd]\b|追伸|附言|post-?script|posdata",
    }.items()
}
_GROWING = {*_MARKS, "words", "capital words", "characters", "sentences", "phrase", "letter"}


@dataclass(frozen=True, slots=True)
class Constraint:
    subject: str
    """What is counted. A property of the whole draft, such as being JSON, counts 0 or 1."""
    low: float = 1
    high: float = math.inf
    phrases: tuple[str, ...] = ()
    is_loose: bool = False
    """As in "about 100 words": a miss says something, but does not break it."""

    def misses(self, text: str) -> tuple[float, float]:
        """How far the draft is outside the range, from 0 to 1, at best and at worst."""
        fewest, most = self._count(text)
        best = self._miss(min(max(self.low, fewest), most))
        return best, best if most == math.inf else max(self._miss(fewest), self._miss(most))

    def is_broken_by_prefix(self, prefix: str) -> bool:
        """Whether every draft that starts with `prefix` breaks this constraint."""
        if self.subject == "opening" and self.low:
            start = _plain(prefix[:_EDGE_CHARS])
            wanted = map(_plain, self.phrases)
            return not any(start.startswith(each) or each.startswith(start) for each in wanted)
        if self.is_loose or self.high == math.inf or self.subject not in _GROWING:
            return False
        # The last word may still grow into another.
        last = prefix.rsplit(maxsplit=1)[-1] if prefix[-1:].strip() else ""
        settled = prefix if _UNSPACED.match(last[-1:]) else prefix.removesuffix(last)
        return self._count(settled.strip())[0] > self.high

    def _miss(self, count: float) -> float:
        if count < self.low:
            return 1 - count / self.low
        return 1 - self.high / count if count > self.high else 0.0

    def _count(self, text: str) -> Counts:
        if pattern := _MARKS.get(self.subject):
            return _exactly(len(pattern.findall(text)))
        if self.subject in _UNITS:
            return _UNITS[self.subject](text)
        return _WITH_PHRASES[self.subject](text, self.phrases)


def _exactly(count: float) -> Counts:
    return count, count


def _plain(text: str) -> str:
    return "".join(_WORD.findall(unicodedata.normalize("NFKC", text).lower())).replace("_", "")


def _words(text: str) -> Counts:
    spaced = len(_SPACED_WORD.findall(text))
    return spaced, len(_WORD.findall(text)) + len(_UNSPACED.findall(text))


def _characters(text: str) -> Counts:
    return len("".join(text.split()).replace('"', "")), len(text)


def _sentences(text: str) -> Counts:
    return len(_SURE_STOP.findall(text)) + bool(text), len(_ANY_STOP.findall(text.rstrip("。"))) + 1


def _capital_words(text: str) -> Counts:
    """Words of one letter may not count."""
    words = [word for word in _WORD.findall(text) if word.isupper()]
    return sum(len(word) > 1 for word in words), len(words)


def _lines(text: str) -> Counts:
    """A title, a lead-in or a fence may not count, and a long line may count as it wraps."""
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    body = [line for line in lines if line[0] not in "#*`-<" and line[-1] not in ":："]
    return len(body), sum(1 + len(line.encode(errors="replace")) // _LINE_BYTES for line in lines)


def _paragraphs(text: str) -> Counts:
    """Titles, greetings and list items may not count, and dividers may set the paragraphs."""
    blocks = [block.strip() for block in _BLANK_LINE.split(_DIVIDER.sub("", text))]
    blocks = [block for block in blocks if block]
    full = sum(
        len(b) > _MIN_PARAGRAPH_CHARS and b[-1] not in ":：" and not _BULLET.match(b)
        for b in blocks
    )
    if len(divided := [part for part in _DIVIDER.split(text) if part.strip()]) > 1:
        return _exactly(len(divided))
    return full, len(blocks) if len(blocks) > 1 else text.count("\n") + 1


def _bullets(text: str) -> Counts:
    """Nested and numbered items may not count."""
    found = _BULLET.findall(text)
    outer = [number for indent, number in found if not indent]
    num_numbered = sum(map(bool, outer))
    return min(num_numbered or len(outer), len(outer) - num_numbered or len(outer)), len(found)


def _items(text: str) -> Counts:
    """Items in prose cannot be counted."""
    numbered = len(_NUMBERED.findall(text))
    fewest, most = _bullets(text)
    return (min(fewest, numbered or fewest), max(most, numbered)) if most > 1 else UNKNOWN


def _sections(text: str) -> Counts:
    return 0, max(len(_HEADING.findall(text)), len(_BLANK_LINE.findall(text)) + 1)


def _json(text: str) -> Counts:
    """JSON in a fence amid prose may or may not do."""
    blocks = [body for _, body in fenced_blocks(text)]
    for candidate in (text, *blocks[:3]):
        try:
            msgspec.json.decode(candidate.encode(errors="replace"))
        except (msgspec.DecodeError, RecursionError):
            continue
        return candidate is text or (text.startswith("```") and text.endswith("```")), 1
    return 0, 0


def _phrase(text: str, phrases: tuple[str, ...]) -> Counts:
    """Inside a longer word it may not count."""
    lowered, phrase = text.lower().replace("’", "'"), phrases[0].replace("’", "'")
    most = lowered.count(phrase)
    if not most or _UNSPACED.search(phrase) or not phrase[0].isalnum():
        return most, most
    return len(re.findall(rf"(?<!\w){re.escape(phrase)}(?!\w)", lowered)), most


def _opening(text: str, phrases: tuple[str, ...]) -> Counts:
    """As the start of a longer word it may not count."""
    start = text[:_EDGE_CHARS]
    found = [phrase for phrase in phrases if _plain(start).startswith(_plain(phrase))]
    return any(_phrase(start[: len(each) + 4], (each,))[0] for each in found), bool(found)


def _ending(text: str, phrases: tuple[str, ...]) -> Counts:
    return _exactly(_plain(text[-_EDGE_CHARS:]).endswith(tuple(map(_plain, phrases))))


def _choice(text: str, phrases: tuple[str, ...]) -> Counts:
    """A choice with more said around it may or may not do."""
    is_named = any(_phrase(text, (phrase.strip(".。!") or phrase,))[0] for phrase in phrases)
    return is_named and _plain(text) in map(_plain, phrases), is_named


def _enclosed(text: str, marks: tuple[str, ...]) -> Counts:
    start = text.find(marks[0])
    line = text[start + len(marks[0]) :].partition("\n")[0]
    return _exactly(start >= 0 and marks[1] in line)


def _language(text: str, codes: tuple[str, ...]) -> Counts:
    if len(text) < _MIN_LANGUAGE_CHARS or "```" in text or not (shares := language_shares(text)):
        return UNKNOWN
    share = sum(shares.get(code, 0.0) for code in codes)
    return share > 1 - _MIN_LANGUAGE_SHARE, share > _MIN_LANGUAGE_SHARE


_UNITS: dict[str, Callable[[str], Counts]] = {
    "words": _words,
    "characters": _characters,
    "sentences": _sentences,
    "capital words": _capital_words,
    "lines": _lines,
    "paragraphs": _paragraphs,
    "bullets": _bullets,
    "items": _items,
    "sections": _sections,
    "json": _json,
    "numbered": lambda text: _exactly(len(_NUMBERED.findall(text))),
    "quoted": lambda text: _exactly(text.startswith(tuple('"“„«「')) and text[-1] in '"”“»」'),
    "yes or no": lambda text: _choice(text, _YES_OR_NO),
}
_WITH_PHRASES: dict[str, Callable[[str, tuple[str, ...]], Counts]] = {
    "phrase": _phrase,
    "letter": lambda text, letters: _exactly(text.lower().count(letters[0])),
    "opening": _opening,
    "ending": _ending,
    "choice": _choice,
    "enclosed": _enclosed,
    "language": _language,
}
