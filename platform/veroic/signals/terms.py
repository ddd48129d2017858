"""Hashed words and word pairs, from which a bundle learns what is peculiar to its traffic."""

from zlib import crc32

import numpy as np

from veroic.signals.exchange import Exchange
from veroic.signals.types import NUM_TERM_BUCKETS, Signals

_SHIFT = np.uint32(33 - NUM_TERM_BUCKETS.bit_length())
_MIX = np.uint32(0x9E3779B1)
_ANSWER, _DRAFT = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)


def measure(exchange: Exchange, signals: Signals) -> None:
    """A word is a different term in the question, the answer and the draft."""
    words = exchange.question_words + exchange.answer_words + exchange.words
    hashes = np.fromiter(map(crc32, words), np.uint32, len(words))
    draft_start = len(words) - len(exchange.words)
    hashes[len(exchange.question_words) : draft_start] ^= _ANSWER
    hashes[draft_start:] ^= _DRAFT
    pairs = hashes[:-1] * _MIX + hashes[1:]
    buckets = np.concatenate((hashes, pairs))
    buckets *= _MIX
    buckets >>= _SHIFT
    buckets.sort()
    is_new = np.empty(len(buckets), np.bool_)
    is_new[:1] = True
    np.not_equal(buckets[1:], buckets[:-1], out=is_new[1:])
    signals.terms = buckets[is_new].view(np.int32)

    own = pairs[draft_start:]
    own.sort()
    signals.features["repetition"] = int(np.count_nonzero(own[1:] == own[:-1])) / max(len(own), 1)
