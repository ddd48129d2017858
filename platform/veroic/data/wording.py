"""Text as a row of plain words, so that a phrase can be found in it in any script."""

import re
import unicodedata

from veroic.text.languages import UNSPACED_SCRIPTS
from veroic.text.matching import normalize

_ACCENT_OR_POSSESSIVE = re.compile(r"[\u0300-\u036f]|['’]s\b")
# Thai has no spaces either, and Korean joins its endings to the word.
_JOINED = re.compile(f"([{UNSPACED_SCRIPTS}\u0e00-\u0e7f\uac00-\ud7af])")
_ELISION = re.compile(r"\b(?:[cdjlmnst]|qu|dell|all)['’](?=[aeiouh])")
_SEPARATOR = re.compile(r"[^\w\s.,'’]")


def spaced_words(text: str) -> str:
    """Words with a space on each side, and no accents, articles, possessives or punctuation."""
    letters = _ACCENT_OR_POSSESSIVE.sub("", unicodedata.normalize("NFKD", text.casefold()))
    letters = _ELISION.sub("", unicodedata.normalize("NFC", letters))
    words = " ".join(_JOINED.split(_SEPARATOR.sub(" ", letters).replace("’", "")))
    return f" {normalize(words)} "


def holds(words: str, phrase: str) -> bool:
    """Whether one result of `spaced_words` is part of another."""
    return not phrase.isspace() and phrase in words
