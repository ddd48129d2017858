"""Recompute the arithmetic that a draft writes out, and trace where its numbers come from.

A side of an `=` is read only where it is all numbers and nothing beside it could change its
meaning, so algebra, code and most units are passed over rather than called wrong.
"""

import math
import re
from typing import NamedTuple

from veroic.signals.exchange import Exchange, find_numbers, to_bytes, vocabulary
from veroic.signals.expressions import evaluate
from veroic.signals.types import Signals
from veroic.text.numbers import DecimalMark, find_numerals

CHECKS = ("arithmetic",)
SCORES = ()

MAX_EQUATIONS = 48
"""Only the last ones are recomputed."""

_MATH = b"0123456789.+-*/^()% "
_SPELLINGS = (
    (b"\\\\", b"\\"),
    (b"\\n", b"\n"),
    (b"\\times", b"*"),
    (b"\\cdot ", b"* "),
    (b"\\*", b"*"),
    (b"\\div", b"/"),
    (b"\\%", b"%"),
    (b"\\$", b""),
    (b"\\left", b""),
    (b"\\right", b""),
)
_SYMBOLS = tuple((a.encode(), b.encode()) for a, b in zip("×·÷−–", "**/--", strict=True))
_FRACTION = re.compile(rb"\\d?frac\{([-+*\d. ]{1,40}+)\}\{([-+*\d. ]{1,40}+)\}")
_THOUSANDS = re.compile(rb",(?<=\d,)(?=\d{3}(?!\d))")
_WORDS = {
    b"x": b" * ",
    b"times": b" * ",
    b"multiplied by": b" * ",
    b"divided by": b" / ",
    b"plus": b" + ",
    b"minus": b" - ",
    b"equals": b" = ",
    b"is equal to": b" = ",
}
_WORD = re.compile(rb" (?<=[\d)] )(%s) (?=[\d(.])" % b"|".join(_WORDS))
_OPERATOR_WORDS = vocabulary("x times multiplied divided plus minus equals equal")
_HAS_OPERATOR = re.compile(rb"[\d)%] *+[-+*/^]")
_BINDS_LEFT = (
    b" of",
    b" x",
    b" times",
    b" by",
    b" plus",
    b" minus",
    b"log",
    b"sin",
    b"cos",
    b"tan",
)
_BINDS_RIGHT = re.compile(
    rb"(?<! )[a-zA-Z]|[_{!\x80-\xff]|\\[a-z]|[:,]\d"
    rb"|[a-z]\b|of |(?:m|b|tr)illion|thousand|hundred|dozen|and \d|percent|squared|cubed|pi\b|sqrt"
    rb"|times|plus|minus|divided|multiplied|choose"
)
_AMBIGUOUS = re.compile(rb"%|/ \d++/\d")
_LEADING_NUMBER = re.compile(rb"-?[\d.]++")
_OTHER_SYSTEMS = vocabulary("mod modulo pmod bmod binary base xor hexadecimal octal")
_ASKED = re.compile(
    rb"(?:^|[.:\n] *+)(?:what is|what's|how much is|calculate|compute|evaluate|solve|^):? *+"
    rb"([-(\d][-+*/^()\d. ]{2,100}+)(?:[?=\n]|$|(?<=\. ))"
)
_MAX_ASKED_BYTES = 200
_MARKED = re.compile(r"[.,\u00a0\u202f](?<=\d.)\d")
_DECIMAL_COMMA = re.compile(r",(?<=\d,)\d\d?+ ?[-+*×=]")
_DATE = re.compile(rb"\d{4}([-/])\d\d?\1\d\d?|(?<!\d)\d\d?([-/])\d\d?\2\d{4}")
_DENIAL = re.compile(
    '["”»*), ]*+(?:is|was|would be|es|est|ist|é|está|是|は)? ?(?:wrong|incorrect|false|falso|faux'
    "|falsch|errado|not (?:right|correct|true)|a mistake|错|不对|間違|誤り)".encode()
)


class Step(NamedTuple):
    expression: bytes
    value: float
    claimed: float
    is_right: bool


def measure(exchange: Exchange, signals: Signals) -> None:
    features = signals.features
    is_answered = _answers_sum(exchange) if exchange.numbers else None
    features["sum_verified"] = float(is_answered is True)
    if is_answered:
        signals.checks.pop("not_echo", None)  # "What is 6 * 1?" is rightly answered by its own 6.
    if not exchange.numbers:
        return
    steps = _steps(exchange)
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


def _steps(exchange: Exchange) -> list[Step]:
    has_words = not _OPERATOR_WORDS.isdisjoint(exchange.vocabulary)
    if not has_words and "=" not in exchange.text:
        return []
    if not _OTHER_SYSTEMS.isdisjoint(exchange.vocabulary):
        return []
    text = exchange.text
    steps = _read_steps(text, exchange, has_words)
    is_doubtful = _num_wrong(steps) if steps else _DECIMAL_COMMA.search(text)
    if is_doubtful and _MARKED.search(text):
        others = _read_steps(_with_points(text, ","), exchange, has_words)
        if not steps or (len(others) >= len(steps) and _num_wrong(others) < _num_wrong(steps)):
            return others
    return steps


def _num_wrong(steps: list[Step]) -> int:
    return sum(not step.is_right for step in steps)


def _with_points(text: str, mark: DecimalMark) -> str:
    """The text with its numerals read by `mark`, and written as `evaluate` reads them."""
    parts, end = [], 0
    for numeral in find_numerals(text, mark):
        if _MARKED.search(text, numeral.start, numeral.end):
            parts += [text[end : numeral.start], f"{numeral.readings[0]:f}"]
            end = numeral.end
    return "".join(parts) + text[end:]


def _read_steps(text: str, exchange: Exchange, has_words: bool) -> list[Step]:
    pieces = _plain(to_bytes(text), has_words).rsplit(b"=", MAX_EQUATIONS)
    steps = []
    for index in range(len(pieces) - 1):
        piece, following = pieces[index : index + 2]
        left = _left_side(piece) or _left_side_with_units(piece, following)
        step = _step(left, following) if left else None
        if step and (step.is_right or _is_claimed(step, following, exchange.question_bytes)):
            steps.append(step)
    return steps


def _is_claimed(step: Step, following: bytes, question: bytes) -> bool:
    """Dates are not sums, and a draft may write a wrong sum in order to deny it."""
    is_denied = _DENIAL.match(following.lstrip(_MATH))
    return not (is_denied or _DATE.search(step.expression) or _is_quoted(step, question))


def _is_quoted(step: Step, question: bytes) -> bool:
    """A draft may repeat a wrong sum from the question in order to correct it."""
    equation = b"%s=%g" % (step.expression, step.claimed)
    return equation.replace(b" ", b"") in question.replace(b" ", b"")


def _plain(text: bytes, has_words: bool) -> bytes:
    """Arithmetic in LaTeX, symbols or words, as `evaluate` reads it."""
    if b"\\" in text:
        for spelling, plain in _SPELLINGS:
            text = text.replace(spelling, plain)
        text = _FRACTION.sub(lambda match: b"((%s)/(%s))" % match.groups(), text)
    if not text.isascii():
        for spelling, plain in _SYMBOLS:
            text = text.replace(spelling, plain)
    text = _THOUSANDS.sub(b"", text.replace(b"$", b"").replace(b"**", b" "))
    return _WORD.sub(lambda match: _WORDS[match[1]], text) if has_words else text


def _left_side(piece: bytes) -> bytes | None:
    before = piece.rstrip(_MATH)
    side = piece[len(before) :]
    if not _HAS_OPERATOR.search(side):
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
    is_range = value < 0 <= claimed and left.replace(b"-", b"").isdigit()
    if is_range or _AMBIGUOUS.search(left) or _AMBIGUOUS.search(right):
        return None
    return Step(left, value, claimed, False)


def _is_close(value: float, claimed: float, written: bytes) -> bool:
    """Whether `claimed` is `value` rounded, up or down, to the decimals that were written."""
    decimals = len(written.partition(b".")[2].partition(b" ")[0])
    if not decimals and not written.lstrip(b"-").isdigit():
        decimals = 3
    return abs(value - claimed) < max(0.999 * 0.1**decimals, 1e-9 * abs(value))


def _answers_sum(exchange: Exchange) -> bool | None:
    """Where the question is itself a sum, whether its value is in the draft."""
    if len(exchange.question_bytes) > _MAX_ASKED_BYTES or not exchange.question_numbers:
        return None
    asked = _ASKED.search(_plain(exchange.question_bytes.strip().lower(), has_words=True))
    if not asked or not _HAS_OPERATOR.search(asked[1]):
        return None
    if find_numbers(asked[1]) != exchange.question_numbers:
        return None
    # `9/11` and `24/7` need not be sums, and a quotient has many right forms.
    value = evaluate(asked[1].rstrip(b". "))
    if value is None or not value.is_integer() or _OTHER_SYSTEMS & exchange.question_vocabulary:
        return None
    if b" " not in asked[1].strip() and not any(map(asked[1].__contains__, b"+*^")):
        return None
    if value < 0 and not any(map(exchange.text.lower().__contains__, ("-", "−", "neg", "minus"))):
        return False
    return abs(value) in exchange.numbers
