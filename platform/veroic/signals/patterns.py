"""Regular expressions on RE2, whose matching time is linear whoever wrote the pattern."""

from typing import Any

import re2

from veroic.signals.exchange import to_bytes

Pattern = Any

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True
_OPTIONS.max_mem = 1 << 20


def compile_pattern(pattern: str) -> Pattern:
    """A pattern over UTF-8 bytes. Raises `re2.error`. The library caches recent ones."""
    return re2.compile(to_bytes(pattern), _OPTIONS)
