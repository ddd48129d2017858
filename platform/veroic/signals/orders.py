"""Whether a prompt orders something, and does not just mention or forbid it."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from veroic.signals.patterns import Pattern, compile_pattern
from veroic.text.stances import Stances, in_any_language

QUOTE = re.compile('"|“|„|«|「|『|^>'.encode(), re.MULTILINE)

_MAX_MENTIONS = 16
_NEARBY_BYTES = 48
_PATTERN_BYTES = 8 << 20
"""The phrases of all languages together outgrow the usual room."""


def phrase_pattern(field: Callable[[Stances], str], form: str = "{}") -> Callable[[], Pattern]:
    """Compiled on first use, since few drafts need most of them."""
    return cache(lambda: compile_pattern(form.format(in_any_language(field)), _PATTERN_BYTES))


_SAYING = phrase_pattern(lambda stances: stances.saying)
_NEVER = phrase_pattern(lambda stances: stances.never, "{} ?$")


def orders(pattern: Pattern, prompt: bytes) -> bool:
    found = islice(pattern.finditer(prompt), _MAX_MENTIONS)
    return any(not _is_reversed(prompt, match.start()) for match in found)


def _is_reversed(prompt: bytes, start: int) -> bool:
    return bool(_NEVER().search(prompt[max(start - _NEARBY_BYTES, 0) : start]))


def is_dictated(phrase: bytes, prompt: bytes) -> bool:
    """Whether the prompt gives these words as a thing to say, or as one label among others."""
    phrase, prompt = (_plain(text) for text in (phrase.rstrip(b".,!"), prompt))
    for mention in islice(re.finditer(re.escape(phrase), prompt), _MAX_MENTIONS):
        start = max(mention.start() - _NEARBY_BYTES, 0)
        before = prompt[start : mention.start()].rpartition(b". ")[2]
        after = prompt[mention.end() : mention.end() + _NEARBY_BYTES]
        if verbs := list(_SAYING().finditer(before)):
            if not any(_is_reversed(before, verb.start()) for verb in verbs):
                return True
        elif (
            QUOTE.search(before)
            or before.endswith((b"'", b"`", b" or ", b"/", b"|", b"- "))
            or (not after[:1].isascii() and _SAYING().search(after))
        ):
            return True
    return False


def _plain(text: bytes) -> bytes:
    lowered = text.decode(errors="ignore").lower().replace("’", "'")
    return lowered.replace("cannot", "can't").replace("do not", "don't").encode()
