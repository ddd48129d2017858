"""The process that runs math-verify: a JSON pair `[reference, answer]` in, `1` or `0` out."""

import json
import logging
import sys
from typing import Any

from math_verify import parse, verify

_DIGITS = 200
_TINY = 1e-3


def _parse(latex: str) -> Any:
    return parse(f"\\boxed{{{latex}}}", parsing_timeout=None)


def _constants(node: Any) -> list[Any]:
    """The largest parts of an expression that are plain numbers."""
    if getattr(node, "is_number", False):
        return [node]
    parts = node if getattr(node, "is_Matrix", False) else getattr(node, "args", ())
    return [constant for part in parts for constant in _constants(part)]


def _is_near(a: Any, b: Any) -> bool:
    """To 100 digits, or to four where one is a rounded decimal."""
    is_rounded = any(atom.is_Float for number in (a, b) for atom in number.atoms())
    a, b = a.evalf(_DIGITS), b.evalf(_DIGITS)
    return bool(abs(a - b) <= abs(a) * (1e-4 if is_rounded else 1e-100))


def _is_equal(reference: str, answer: str) -> bool:
    """math-verify compares to a fixed number of places, so it finds all tiny numbers equal."""
    gold, given = _parse(reference), _parse(answer)
    if not verify(gold, given, timeout_seconds=None):
        return False
    tiny = [
        sorted((c for c in _constants(parsed[0]) if _is_tiny(c)), key=lambda c: abs(c.evalf()))
        for parsed in (gold, given)
    ]
    return len(tiny[0]) == len(tiny[1]) and all(map(_is_near, *tiny))


def _is_tiny(number: Any) -> bool:
    size = abs(number.evalf())
    return bool(size.is_Float and size < _TINY and not number.equals(0))


def main() -> None:
    logging.disable()  # math-verify's warnings quote the answer.
    print("ready", flush=True)
    for line in sys.stdin:
        reference, answer = json.loads(line)
        print(int(_is_equal(reference, answer)), flush=True)


if __name__ == "__main__":
    main()
