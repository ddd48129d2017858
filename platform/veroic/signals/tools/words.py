"""Compare what a user wrote with what a tool's author wrote, without a model."""

import re

from veroic.signals.tools import phrases

_STEM_CHARS = 5
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W\d_{_UNSPACED}]+")
_RUN = re.compile(rf"[{_UNSPACED}]+")
_ASCII_LETTERS = {code: " " for code in range(128) if not chr(code).isalpha()}
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7ff]")
_LANGUAGES = {name: frozenset(text.split()) for name, text in phrases.FUNCTION_WORDS.items()}
_FUNCTION_WORDS = frozenset[str]().union(*_LANGUAGES.values())


def words(text: str) -> set[str]:
    """In lower case. Chinese and Japanese give each character and each pair of them."""
    text = text.lower()
    if text.isascii():
        return set(text.translate(_ASCII_LETTERS).split())
    found = set(_WORD.findall(text))
    for run in _RUN.findall(text):
        found.update(run, map(str.__add__, run, run[1:]))
    return found


def stems(found: set[str]) -> set[str]:
    """The starts of the words that carry meaning."""
    return {
        word.removesuffix("s")[:_STEM_CHARS] for word in found - _FUNCTION_WORDS if len(word) > 1
    }


def name_stems(name: str) -> set[str]:
    return stems(words(_HUMP.sub(" ", name[:128])))


def language(text: str, found: set[str]) -> str:
    """A rough guess, only to tell whether two texts can be expected to share words."""
    if not text.isascii() and _OTHER_SCRIPT.search(text):
        return "other"
    return max(_LANGUAGES, key=lambda name: len(_LANGUAGES[name] & found))


def says(text: str, alternatives: str) -> bool:
    """An alternative that starts with a space matches only at the start of a word."""
    return any(map(f" {text.lower()}".__contains__, alternatives.split("|")))
