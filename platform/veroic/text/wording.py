"""Text as a row of plain words, so that a phrase can be found in it in any script."""

import re
import unicodedata

from veroic.text.languages import UNSPACED_SCRIPTS
from veroic.text.matching import normalize

_ACCENT_OR_POSSESSIVE = re.compile(r"[\u0300-\u036f]|['’]s\b")
# Thai has no spaces either, and Korean joins its endings to the word.
# A run of katakana is one word: インド is not in インドネシア.
_JOINED = re.compile(f"([ァ-ヺー]++|[{UNSPACED_SCRIPTS}\u0e00-\u0e7f\uac00-\ud7af])")
_ELISION = re.compile(r"\b(?:[cdjlmnst]|qu|dell|all)['’](?=[aeiouh])")
_MEANINGFUL = re.compile(r"(?<=\w)[+#]++(?!\w)|(?<=\d)\.(?=\d)")
"""Signs that tell C++ from C, and 1.23 from 12.3."""
_HAN = "[\u4e00-\u9fff]"
_HAN_WORDS = "是在为為叫即于於的选選和与與及到去从從由属"
_SEPARATOR = re.compile(r"[^\w\s.,'’]")


def spaced_words(text: str) -> str:
    """Words with a space on each side, and no accents, articles, possessives or punctuation."""
    letters = _ACCENT_OR_POSSESSIVE.sub("", unicodedata.normalize("NFKD", text.casefold()))
    letters = _ELISION.sub("", unicodedata.normalize("NFC", letters))
    letters = _MEANINGFUL.sub(lambda signs: signs[0].encode().hex(), letters)
    words = " ".join(_JOINED.split(_SEPARATOR.sub(" ", letters).replace("’", "")))
    return f" {normalize(words)} "


def without_longer_words(text: str, word: str) -> str:
    """Without 東京都, where 京都 is sought: a lone character before a word belongs to it."""
    if word not in text or not re.match(_HAN, word):
        return text
    return re.sub(rf"(?<!{_HAN})(?![{_HAN_WORDS}]){_HAN}{re.escape(word)}", " ", text)


def holds(words: str, phrase: str) -> bool:
    """Whether one result of `spaced_words` is part of another."""
    return not phrase.isspace() and phrase in words
