"""Recompute the arithmetic that a draft writes out, and trace where its numbers come from.

A side of an `=` is read only where it is all numbers and nothing beside it could change its
meaning, so algebra, code and most units are passed over rather than called wrong.
"""

import math
import re
from typing import NamedTuple

from veroic.signals.exchange import Exchange, find_numbers
from veroic.signals.expressions import evaluate
from veroic.signals.notation import MARKED, OPERATOR_WORDS, has_equation, plain, with_points
from veroic.signals.sums import HAS_OPERATOR, OTHER_SYSTEMS, answers_sum
from veroic.signals.types import Signals

CHECKS = ("arithmetic",)
SCORES = ()

MAX_EQUATIONS = 48
"""Only the last ones are recomputed."""

_MATH = b"0123456789.+-*/^()% "
_BINDS_LEFT = (
    *(b" " + word for word in b"of x times by plus minus de von por par mal fois vezes".split()),
    *(b"log", b"sin", b"cos", b"tan"),
)
_BINDS_RIGHT = re.compile(
    rb"(?<! )[a-zA-Z]|[_{!\x80-\xff]|\\[a-z]|[:,]\d"
    rb"|[a-z]\b|of |(?:m|b|tr)illion|thousand|hundred|dozen|and \d|percent|squared|cubed|pi\b|sqrt"
    rb"|times|plus|minus|divided|multiplied|choose"
    rb"|mil\b|mill(?:e\b|i?on|iard)|milh|Milli[oa]|Tausend|Prozent|por c|pour c|de |von "
)
_AMBIGUOUS = re.compile(rb"%|/ \d++/\d")
_LEADING_NUMBER = re.compile(rb"-?[\d.]++")
_OTHER_FORMAT = re.compile(
    r"\d(?:,\d\d?+ ?[-+*×=]|(?<=[-+*×=] \d)\d{0,2}+[ \u00a0\u202f\u2009]\d{3}(?!\d))"
)
"""A decimal comma, or thousands grouped by spaces."""
_DATE = re.compile(rb"\d{4}([-/])\d\d?\1\d\d?|(?<!\d)\d\d?([-/])\d\d?\2\d{4}")
_DENIAL = re.compile(
    '["”»*), ]*+(?:is|was|would be|es|est|ist|é|está|是|は)? ?(?:wrong|incorrect|false|falso|faux'
    "|falsch|errado|not (?:right|correct|true)|a mistake|错|不对|間違|誤り)".encode()
)
_DENIAL_BEFORE = re.compile(
    r"\bnot (?:true|right|correct|the case)|n't (?:true|right|correct|say|write)|wrong|incorrect"
    r"|false|mistake|error|no es (?:cierto|verdad)|falso|faux|erreur|pas vrai|falsch|fehler"
    r"|stimmt nicht|não é verdade|errado|错|不对|間違|誤".encode()
)
_CLAUSE_END = re.compile(rb"[.!?]\s|\n|, (?:so|but|and) ")
_REACH = 120
_RANGE = re.compile(rb"[\d.]++ ?- ?[\d.]++")
_CLOCK = re.compile(rb"(?i:[ap]\.?m|o'clock|uhr)\b")
_UNITS = (
    rb"(?:[kcm]?m|[km]?g|[cm]?l|[kmgt]i?b|kwh?|h|hrs?|min|sec|ft|lbs?|oz|(?:kilo|centi|milli)\w++"
    rb"|(?:met(?:er|re|ro)|gram(?:me|o|a)?|lit(?:er|re|ro)|hour|hora|heure|stunde|minut[eo]|second"
    rb"|se[gk]und[eo]|day|dia|jour|tage|week|month|year|cent|pound|ounce|yard)[sn]?|feet|inches)\b"
)
_MEASURE = re.compile(rb"(?i:%s)(?: (?:and|y|et|und|e)\b)?" % _UNITS)
_TWO_UNITS = re.compile(rb"\d ?%s,? (?:\w{1,3} )?\d" % _UNITS)
_UNIT_FACTORS = (7, 12, 16, 24, 60, 100, 1000, 1024, 3600)


class Step(NamedTuple):
    expression: bytes
    value: float
    claimed: float
    is_right: bool


def measure(exchange: Exchange, signals: Signals) -> None:
    features = signals.features
    is_answered = answers_sum(exchange) if exchange.numbers else None
    features["sum_verified"] = float(is_answered is True)
    if is_answered:
        signals.checks.pop("not_echo", None)  # "What is 6 * 1?" is rightly answered by its own 6.
    if not exchange.numbers:
        return
    steps = read_steps(exchange)
    verdicts = [step.is_right for step in steps]
    if is_answered is not None:
        verdicts.append(is_answered)
    if verdicts:
        signals.checks["arithmetic"] = all(verdicts)
    if not steps:
        return
    results = {abs(step.claimed) for step in steps}
    operands = find_numbers(b" ".join(step.expression for step in steps))
    given = exchange.question_numbers
    features["num_steps"] = math.log1p(len(steps))
    features["wrong_steps"] = verdicts.count(False) / len(verdicts)
    features["unused_operands"] = len(given - operands) ** 0.5
    features["unused_results"] = len(results - operands - {abs(steps[-1].claimed)}) ** 0.5
    features["negative_step"] = float(any(step.value < 0 for step in steps))
    if exchange.answer_value is not None:
        features["answer_not_last"] = float(exchange.answer_value != steps[-1].claimed)


def read_steps(exchange: Exchange) -> list[Step]:
    text = exchange.text
    if not has_equation(text, exchange.vocabulary):
        return []
    if not OTHER_SYSTEMS.isdisjoint(exchange.vocabulary):
        return []
    if text.count("=") > MAX_EQUATIONS:
        text = text[len(text.rsplit("=", MAX_EQUATIONS + 1)[0]) + 1 :]
    has_words = not OPERATOR_WORDS.isdisjoint(exchange.vocabulary)
    steps = _read_steps(text, exchange, has_words)
    is_doubtful = _num_wrong(steps) if steps else _OTHER_FORMAT.search(text)
    if is_doubtful and MARKED.search(text):
        others = _read_steps(with_points(text, ","), exchange, has_words)
        if not steps or (len(others) >= len(steps) and _num_wrong(others) < _num_wrong(steps)):
            return others
    return steps


def _num_wrong(steps: list[Step]) -> int:
    return sum(not step.is_right for step in steps)


def _read_steps(text: str, exchange: Exchange, has_words: bool) -> list[Step]:
    pieces = plain(text, has_words).rsplit(b"=", MAX_EQUATIONS)
    steps = []
    for index in range(len(pieces) - 1):
        piece, following = pieces[index : index + 2]
        left = _left_side(piece) or _left_side_with_units(piece, following)
        step = _step(left, following) if left else None
        if step and (step.is_right or _is_claimed(step, piece, following, exchange.question_bytes)):
            steps.append(step)
    return steps


def _is_claimed(step: Step, piece: bytes, following: bytes, question: bytes) -> bool:
    """A draft may write a wrong sum in order to deny it, and not every `=` ends a sum."""
    before = _CLAUSE_END.split(piece[-_REACH:].lower())[-1]
    after = following.lstrip(_MATH)[:_REACH]
    if _DENIAL.match(after) or _DENIAL_BEFORE.search(before) or _is_quoted(step, question):
        return False
    if _DATE.search(step.expression) or _CLOCK.match(after) or b"versi" in before + after[:8]:
        return False
    return not (_is_range(step, following, after) or _changes_unit(step, before, after))


def _is_range(step: Step, following: bytes, after: bytes) -> bool:
    """As in `90-100 = 4.0`, `pages 10 - 20 = 11` and `2 * 3-4 = 6-8`."""
    if step.value < 0 <= step.claimed and _RANGE.fullmatch(step.expression):
        return b" " not in step.expression or step.value != -step.claimed or after[:1].isalpha()
    return step.claimed < 0 and bool(
        _RANGE.search(step.expression) and _RANGE.match(following.lstrip())
    )


def _changes_unit(step: Step, before: bytes, after: bytes) -> bool:
    """As in `3 * 500 = 1.5 kg`, or with two units to a quantity, `90 + 45 = 2 h 15 min`."""
    if not (unit := _MEASURE.match(after)):
        return False
    if after[unit.end() :].lstrip(b" ,")[:1].isdigit() or _TWO_UNITS.search(before):
        return True
    low, high = sorted((abs(step.value), abs(step.claimed)))
    return any(math.isclose(low * factor, high, rel_tol=0.01) for factor in _UNIT_FACTORS)


def _is_quoted(step: Step, question: bytes) -> bool:
    """A draft may repeat a wrong sum from the question in order to correct it."""
    equation = b"%s=%g" % (step.expression, step.claimed)
    return equation.replace(b" ", b"") in question.replace(b" ", b"")


def _left_side(piece: bytes) -> bytes | None:
    before = piece.rstrip(_MATH)
    side = piece[len(before) :]
    if not HAS_OPERATOR.search(side):
        return None
    if b". " in side:
        side = side.rpartition(b". ")[2]
    elif side.startswith((b"- ", b"* ")) and (not before or before.endswith(b"\n")):
        side = side[2:]
    elif before.endswith(b"\\") and side.startswith(b"("):
        side = side[1:]
    elif before:
        is_attached = not side.startswith(b" ") and before[-1] not in b'\n<"[`'
        if is_attached or before.endswith(_BINDS_LEFT) or side.lstrip().startswith(b"- "):
            return None
        if before[-1] in b"}|!" or before[-1] > 127 or before.rpartition(b" ")[2].startswith(b"\\"):
            return None
    side = side.strip()
    if side.startswith(b"(") and side.count(b"(") > side.count(b")"):
        side = side[1:]
    return side


def _left_side_with_units(piece: bytes, following: bytes) -> bytes | None:
    """As in `3 eggs + 4 eggs = 7 eggs`, where both sides have the same unit."""
    unit = piece.rstrip(b" ").rpartition(b" ")[2]
    if len(unit) > 2 and unit.isalpha() and following.lstrip(_MATH).startswith(unit):
        return _left_side(piece.replace(b" " + unit, b""))
    return None


def _step(left: bytes, piece: bytes) -> Step | None:
    after = piece.lstrip(_MATH)
    run = piece[: len(piece) - len(after)]
    right, stop, _ = run.partition(b". ")
    is_closed = stop or run.endswith(b".") or (run.endswith(b" (") and after[:3].isalpha())
    if not is_closed and _BINDS_RIGHT.match(piece, len(run)):
        return None
    right = right.strip().removesuffix(b".").removesuffix(b" (")
    if right.endswith(b")") and b"(" not in right:
        right = right[:-1]
    try:
        claimed: float | None = float(right)
    except ValueError:
        claimed = evaluate(right)
    if claimed is None or not math.isfinite(claimed) or (value := evaluate(left)) is None:
        return None
    if value == claimed or _is_close(value, claimed, right):
        return Step(left, value, claimed, True)
    # A running total, as in `2 + 3 = 5 * 2 = 10`, or a percentage, as in `1/4 * 100 = 25%`.
    first = _LEADING_NUMBER.match(right)
    leading = evaluate(first[0]) if first else None
    if leading is not None and _is_close(value, leading, right):
        return Step(left, value, leading, True)
    if _AMBIGUOUS.search(left) or _AMBIGUOUS.search(right):
        return None
    return Step(left, value, claimed, False)


def _is_close(value: float, claimed: float, written: bytes) -> bool:
    """Whether `claimed` is `value` rounded, up or down, to the decimals that were written."""
    decimals = len(written.partition(b".")[2].partition(b" ")[0])
    if not decimals and not written.lstrip(b"-").isdigit():
        decimals = 3
    return abs(value - claimed) < max(0.999 * 0.1**decimals, 1e-9 * abs(value))
