"""Turn a sentence into a string of tags, one for each phrase, that a grammar can match."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from veroic.signals.constraints import phrases
from veroic.text.identification import english_names
from veroic.text.languages import LANGUAGES, UNSPACED_SCRIPTS

TAGS = {
    "verb": "V", "include": "I", "begin": "B", "end": "Z", "request": "K", "output": "O",
    "modal": "M", "filler": "f", "not": "!", "not after": "~", "only": "X", "in": "P", "with": "W",
    "and": "&", "or": "o", "to": "-", "between": "b", "part": "E", "given": "D", "the": "d",
    "if": "C", "code": "G", "translate": "t", "lasting": "A", "lift": "Y", "choice": "H",
    "times": "T", "language": "l", "letter": "a", "term": "k", "counter": "c", "style": "y",
    "neutral": "w", "then": "e", "topic": "h", "rules": "z", "own": "m",
}  # fmt: skip
"""Also N number, Q quotation, R and S relation before and after, U unit, u the unit "word",
F form, L language, r repeat, q the request, w any other word, and `,`, `:` and `(` as written."""

QUOTATION = (
    r'"[^"\n]{1,600}+"|“[^“”\n]{1,600}+”|„[^“”\n]{1,600}+[“”]|«[^«»\n]{1,600}+»|「[^「」\n]{1,600}+」'
    r"|(?<![^\s(\[,:])['‘](?:[^'‘’\n]|['’](?=[a-zé])){1,120}+['’]"
)
_WORD = rf"[{UNSPACED_SCRIPTS}]|[^\W\d_{UNSPACED_SCRIPTS}]++"
_TOKEN = re.compile(rf"{QUOTATION}|\d{{1,3}}(?:[,.]\d{{3}})++|\d++|{_WORD}|[-–~〜+,:(;、]")
_WORDS = re.compile(_WORD)
_UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_UNSPACED_LEAD_BYTES = range(0xE3, 0xEA)  # In UTF-8. Bytes are found far faster than a class.
_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(256)).lower()
_MARKS = {",": ",", "、": ",", ";": ",", ":": ":", "(": "("}
_MAX_DIGITS = 6

Entry = tuple[list[str], str, str]
"""A phrase's tokens, its tag and its value."""


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    tags: str
    values: list[str]
    """For each tag: a number's digits, a quotation's inside, the name of a unit, and so on."""
    words: list[str]
    """For each tag, the first token of its phrase."""
    is_unspaced: bool


def expand(listed: str) -> Iterator[str]:
    """The phrases of one entry. A stem is a phrase too, which does no harm."""
    for phrase in re.split(r"\||\n\s*", listed):
        stem, *endings = phrase.split("/")
        yield stem
        yield from (stem + ending for ending in endings)


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_LETTERS_ONLY).decode().split()
    if any(map(text.encode(errors="replace").__contains__, _UNSPACED_LEAD_BYTES)):
        return _WORDS.findall(text.lower())
    latin = text.lower().encode("latin-1", "replace")  # The other phrases are all in Latin-1.
    return latin.translate(_LETTERS_ONLY).decode("latin-1").split()


@cache
def _entries() -> dict[str, list[Entry]]:
    """By first token, longest first. Of two equal phrases the later one here wins."""
    listed = [
        ("N", str(number), word)
        for language in LANGUAGES.values()
        for number, word in enumerate(language.counting.split("|"))
    ]
    listed += [("N", str(number), text) for number, text in phrases.NUMBERS.items()]
    listed += [("n", str(number), text) for number, text in phrases.TIMES.items()]
    listed += [("L", code, name) for name, code in english_names().items()]
    listed += [("r", "", phrases.REPEAT), ("q", "", phrases.REQUEST)]
    listed += [(TAGS[role], "", text) for role, text in phrases.ROLES.items()]
    for tag, table in (
        ("L", phrases.LANGUAGE_NAMES),
        ("R", phrases.RELATIONS),
        ("S", phrases.RELATIONS_AFTER),
        ("U", phrases.UNITS),
        ("F", phrases.FORMS),
    ):
        listed += [("u" if name == "words" else tag, name, text) for name, text in table.items()]
    meanings = {
        tuple(_TOKEN.findall(phrase)): (tag, value)
        for tag, value, text in listed
        for phrase in expand(text)
    }
    entries: dict[str, list[Entry]] = {}
    for tokens in sorted(meanings, key=len, reverse=True):
        entries.setdefault(tokens[0], []).append((list(tokens), *meanings[tokens]))
    return entries


@cache
def cues(tags: str) -> frozenset[str]:
    """Words of which a text must have one to hold a phrase with one of these tags."""
    return frozenset(
        max(reversed(tokens), key=len)
        for entries in _entries().values()
        for tokens, tag, _ in entries
        if tag in tags
    )


def tag_sentence(text: str) -> Sentence:
    entries, tokens = _entries(), _TOKEN.findall(text.lower())
    tags: list[str] = []
    values, words = [], []
    end = 0
    for index, token in enumerate(tokens):
        if index < end:
            continue
        tag, value = _MARKS.get(token, "w"), token
        for phrase, phrase_tag, phrase_value in entries.get(token, ()):
            if tokens[index : index + len(phrase)] == phrase:
                tag, value, end = phrase_tag, phrase_value, index + len(phrase)
                break
        else:
            if token[0].isdecimal():
                value = token.replace(",", "").replace(".", "")
                tag = "N" if len(value) <= _MAX_DIGITS else "w"
            elif len(token) > 2 and not token[0].isalpha():
                tag, value = "Q", token[1:-1].strip()
        if len(token) == 1 and token.isalpha() and tags[-2:] == ["d", "a"]:  # "The letter e".
            tag, value = "Q", token
        if tag == "n":  # "Twice" is a number and a unit.
            tags.append("N")
            values.append(value)
            words.append(token)
            tag = "T"
        tags.append(tag)
        values.append(value)
        words.append(token)
    return Sentence(text, "".join(tags), values, words, _UNSPACED.search(text) is not None)
