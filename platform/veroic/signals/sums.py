"""Whether a draft has the value of a question that is itself a sum."""

import re

from veroic.signals.exchange import Exchange, find_numbers, vocabulary
from veroic.signals.expressions import evaluate
from veroic.signals.notation import MARKED, plain, with_points
from veroic.text.quantities import quantities, spelled_quantities

HAS_OPERATOR = re.compile(rb"[\d)%] *+[-+*/^]")
OTHER_SYSTEMS = vocabulary(
    "mod modulo módulo pmod bmod binary binario binaire binär binário base xor hexadecimal octal"
)

_MAX_ASKED_BYTES = 200
_OPENINGS = (
    "what is|what's|how much is|calculate|compute|evaluate|solve",
    "cuánto es|cuanto es|cuánto son|calcula|resuelve",
    "combien font|combien fait|que vaut|calculez|calcule",
    "was ist|was ergibt|wie viel ist|wieviel ist|wie viel sind|berechne|rechne",
    "quanto é|quanto dá|quanto são|resolva",
    "请计算|计算|请问",
)
_CLOSINGS = ("等于多少|等于几|是多少|是几", "は[?\n]|は$|はいくつ|は何|を計算")
_RANGE = re.compile(r"\d++ [-–] \d++")
_NEGATIVE = ("-", "−", "－", "neg", "nég", "minus", "menos", "moins", "负", "マイナス")
_ASKED = re.compile(
    rf"(?:^|[.:\n] *+)(?:¿)?(?:{'|'.join(_OPENINGS)}|^)(?::|：)? *+"
    rf"([-(\d][-+*/^()\d. ]{{2,100}}+)(?:[?=\n]|$|(?<=\. )|{'|'.join(_CLOSINGS)})".encode()
)


def answers_sum(exchange: Exchange) -> bool | None:
    """None where the question is no sum, or the draft gives no value that can be read."""
    if len(exchange.question_bytes) > _MAX_ASKED_BYTES or not exchange.question_numbers:
        return None
    question = exchange.question.strip().lower()
    spellings = [question]
    if MARKED.search(question):
        spellings.append(with_points(question, ","))
    values = [value for each in spellings if (value := _asked_value(each)) is not None]
    if not values or OTHER_SYSTEMS & exchange.question_vocabulary:
        return None
    # A quotient has many right forms.
    whole = [round(value) for value in values if abs(value - round(value)) < 1e-9]
    if not whole:
        return None
    text = exchange.text
    if max(values) < 0 and not any(map(text.lower().__contains__, _NEGATIVE)):
        return False
    if any(abs(value) in exchange.numbers for value in whole):
        return True
    tail = text[-_MAX_ASKED_BYTES:]
    stated = {abs(v) for each in (*quantities(tail), *spelled_quantities(tail)) for v in each}
    if any(abs(value) in stated for value in whole):
        return True
    # The value may be in words, or that of another reading of the question.
    is_doubtful = len(whole) < len(values) or exchange.numbers <= exchange.question_numbers
    return None if is_doubtful and len(exchange.words) > 1 else False


def _asked_value(question: str) -> float | None:
    text = plain(question, has_words=True)
    asked = _ASKED.search(text)
    if not asked or not HAS_OPERATOR.search(asked[1]):
        return None
    if find_numbers(asked[1]) != find_numbers(text):
        return None
    # `9/11` and `24/7` need not be sums.
    if b" " not in asked[1].strip() and not any(map(asked[1].__contains__, b"+*^")):
        return None
    value = evaluate(asked[1].rstrip(b". "))
    is_range = value is not None and value < 0 and _RANGE.fullmatch(question)
    return None if is_range else value
