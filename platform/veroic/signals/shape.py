"""Features of the question's kind, the answer's form, and how the two fit together."""

import math

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals

_YES_NO = frozenset((b"yes", b"no", b"true", b"false"))


def measure(exchange: Exchange, signals: Signals) -> None:
    features = signals.features
    asked = set(exchange.question_words)
    features["request_length"] = math.log1p(len(exchange.question))
    features["request_turns"] = math.log1p(len(exchange.messages))
    features["request_numbers"] = math.log1p(len(exchange.question_numbers))
    features["request_options"] = float(b"or" in asked)
    features["length"] = math.log1p(len(exchange.text))
    features["lines"] = math.log1p(exchange.text_bytes.count(b"\n"))
    features["numbers"] = math.log1p(len(exchange.numbers))
    features["unused_numbers"] = len(exchange.question_numbers - exchange.numbers) ** 0.5
    features["coverage"] = len(asked.intersection(exchange.words)) / max(len(asked), 1)
    features["answer_stated"] = float(exchange.is_stated)
    if exchange.answer is None:
        return
    words, value = exchange.answer_words, exchange.answer_value
    features["answer_length"] = math.log1p(len(exchange.answer))
    features["answer_yes_no"] = float(bool(words) and words[0] in _YES_NO)
    features["answer_copied"] = sum(map(asked.__contains__, words)) / max(len(words), 1)
    features["answer_numeric"] = float(value is not None)
    if value is not None:
        features["answer_fraction"] = float(not value.is_integer())
        features["answer_not_positive"] = float(value <= 0)
