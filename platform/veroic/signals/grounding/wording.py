"""Which of a draft's words a text lacks.

A word is known by its first letters, packed into one integer, so that inflections match and a
long text is read by a few array operations. Scripts other than Latin are read as runs of
characters, which needs no word boundaries.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veroic.signals.grounding import phrases
from veroic.signals.grounding.given import UNSPACED

Stems = NDArray[np.unsignedinteger]

_LETTERS = bytes(bytes([byte]).isalpha() or byte >= 192 for byte in range(256))
_MIN_SORTED = 1000
_FOLD = np.uint32(0x20202020)
_PRECEDES_NAME = bytes(1 if chr(byte).islower() or chr(byte) in ",;" else 0 for byte in range(256))


class Wording(NamedTuple):
    num_stems: int
    num_missing: int
    num_missing_names: int


def compare_wording(draft: str, given: str) -> Wording:
    data, before, stems = _latin(f"{draft}\n{given}")  # One pass is quicker than two.
    count = int(before.searchsorted(len(draft) + 1))
    drafted = stems[:count].tolist()
    own = set(drafted) - _COMMON
    missing = _missing(own, stems[count:])
    # A name has a capital inside a sentence.
    names = {
        stem
        for stem, at in zip(drafted, before[:count].tolist(), strict=True)
        if stem in missing and not data[at + 1] & 32 and _PRECEDES_NAME[data[at - 1]]
    }
    num_stems, num_missing = len(own), len(missing)
    if not draft.isascii():
        width = 2 if UNSPACED.search(draft) else 4
        if runs := set(_runs(draft, width).tolist()):
            # Runs overlap, so a word makes about as many as a run has characters.
            num_stems += -(-len(runs) // width)
            num_missing += len(_missing(runs, _runs(given, width))) // width
    return Wording(num_stems, num_missing, len(names))


def _missing(stems: set[int], known: Stems) -> set[int]:
    if len(known) < _MIN_SORTED:
        return stems.difference(known.tolist())
    known.sort()
    own = np.fromiter(stems, known.dtype, len(stems))
    return set(own[known.take(known.searchsorted(own), mode="clip") != own].tolist())


def _latin(text: str) -> tuple[bytes, NDArray[np.intp], Stems]:
    """The text's bytes, the position before each word of four letters or more, and its stem."""
    data = f", {text}    ".encode("latin-1", "replace")
    is_letter = np.frombuffer(data.translate(_LETTERS), np.bool_)
    pairs = is_letter[1:-1] & is_letter[2:]
    before = ((pairs[:-2] & pairs[2:]) > is_letter[:-4]).nonzero()[0]
    windows = np.ndarray((len(data) - 4,), np.uint32, data, 1, (1,))
    return data, before, windows[before] | _FOLD


def _runs(text: str, width: int) -> Stems:
    """Each run of `width` letters beyond Latin. Hiragana, which writes grammar, is left out."""
    data = f"{text}    ".encode("utf-16-le", "replace")
    codes = np.frombuffer(data, np.uint16)
    is_letter = (codes - 0x370 < 0x2000 - 0x370) | (codes - 0x30A1 < 0xD800 - 0x30A1)
    size = len(codes) - width + 1
    is_run = np.logical_and.reduce([is_letter[at : at + size] for at in range(width)])
    runs: Stems = np.ndarray((size,), f"u{2 * width}", data, 0, (2,))[is_run]
    return runs


_COMMON = frozenset(_latin(" ".join(phrases.COMMON))[2].tolist())
