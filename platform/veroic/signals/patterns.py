"""Regular expressions on RE2, whose matching time is linear whoever wrote the pattern."""

from functools import cache
from typing import Any

import re2

from veroic.signals.exchange import to_bytes

Pattern = Any

MAX_BYTES = 1 << 20
"""For a pattern and its automaton. One that needs more is matched some twenty times slower."""


def compile_pattern(pattern: str, max_bytes: int = MAX_BYTES) -> Pattern:
    """A pattern over UTF-8 bytes. Raises `re2.error`. The library caches recent ones."""
    return re2.compile(to_bytes(pattern), _options(max_bytes))


@cache
def _options(max_bytes: int) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, max_bytes
    return options
