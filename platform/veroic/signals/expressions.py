"""The value of written arithmetic: numbers, `+ - * / ^`, percentages and brackets."""

import math
import re

_BRACKETS = re.compile(rb"\(([^()]*+)\)")
_TOKENS = re.compile(rb"([-+*/^])")
MAX_BYTES = 200


def evaluate(expression: bytes) -> float | None:
    """None for anything else, or for a result that a float cannot hold."""
    if len(expression) > MAX_BYTES:
        return None
    try:
        while b"(" in expression:
            expression, count = _BRACKETS.subn(_replace_brackets, expression)
            if not count:
                return None
        value = _flat(expression)
    except (ValueError, ArithmeticError):
        return None
    return value if math.isfinite(value) else None


def _replace_brackets(match: re.Match[bytes]) -> bytes:
    """The spaces make an implied product such as `2(3)` unreadable. `~` binds a minus sign."""
    return (b" %.12f " % _flat(match[1])).replace(b"-", b"~")


def _flat(expression: bytes) -> float:
    tokens = _TOKENS.split(expression)
    total, term, operator, sign = 0.0, 1.0, b"*", 1.0
    index, last = 0, len(tokens) - 1
    while True:
        if index < last and tokens[index + 1] == b"-" and not tokens[index].strip():
            sign = -sign
            index += 2
            continue
        value = _number(tokens[index])
        if index < last and tokens[index + 1] == b"^":
            index += 2
            value = math.pow(value, _number(tokens[index]))
        term = term * sign * value if operator == b"*" else term / (sign * value)
        if index == last:
            return total + term
        operator, sign = tokens[index + 1], 1.0
        if operator == b"^":
            raise ValueError("a tower of powers")
        if operator in b"+-":
            total += term
            term, operator = 1.0 if operator == b"+" else -1.0, b"*"
        index += 2


def _number(token: bytes) -> float:
    try:
        return float(token)
    except ValueError:
        token = token.replace(b"~", b"-").strip()
        return float(token[:-1]) / 100 if token.endswith(b"%") else float(token)
