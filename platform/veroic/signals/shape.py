"""Features of the question's kind, the draft's wording, and how the answer fits both.

Each is weak alone and has no fixed direction; a bundle learns what they mean on its traffic.
"""

import re
from math import log1p, sqrt

from veroic.signals.exchange import Exchange, split_words, to_bytes, vocabulary
from veroic.signals.types import Signals

_COMPARISONS = vocabulary("than as times more less fewer older younger earlier later first longer")
_NEGATIONS = vocabulary("no not t never neither nor unknown")
_DOUBTS = vocabulary(
    "however but wait actually mistake error incorrect instead again assume assuming cannot"
    " impossible approximately round rounded seems"
)
_YES_NO = vocabulary("yes no true false")
_LONG_DECIMAL = re.compile(rb"\.\d\d\d")
_CLOSING_WORDS = 40
_MAX_ASK_BYTES = 200


def measure(exchange: Exchange, signals: Signals) -> None:
    _measure_request(exchange, signals.features)
    _measure_draft(exchange, signals.features)
    if exchange.answer is not None:
        _measure_answer(exchange, exchange.answer, signals.features)


def _measure_request(exchange: Exchange, features: dict[str, float]) -> None:
    question, asked = exchange.question_bytes, exchange.question_vocabulary
    features["request_length"] = log1p(len(question))
    features["request_turns"] = log1p(len(exchange.messages))
    features["request_clauses"] = log1p(question.count(b". ") + question.count(b","))
    features["request_quotes"] = log1p(question.count(b'"') + question.count(b"'"))
    features["request_word_length"] = min(len(question) / (len(exchange.question_words) + 1), 12.0)
    features["request_numbers"] = log1p(len(exchange.question_numbers))
    features["request_magnitude"] = log1p(min(max(exchange.question_numbers, default=0), 1e9)) / 3
    features["request_comparisons"] = sqrt(len(_COMPARISONS & asked))
    features["request_options"] = float(b"or" in asked)


def _measure_draft(exchange: Exchange, features: dict[str, float]) -> None:
    text, said, asked = exchange.text_bytes, exchange.vocabulary, exchange.question_vocabulary
    closing = set(exchange.words[-_CLOSING_WORDS:])
    num_shared = len(asked & said)
    features["length"] = log1p(len(exchange.text))
    features["lines"] = log1p(text.count(b"\n"))
    features["equations"] = log1p(text.count(b"="))
    features["numbers"] = log1p(len(exchange.numbers))
    features["unused_numbers"] = sqrt(len(exchange.question_numbers - exchange.numbers))
    features["long_decimal"] = float(_LONG_DECIMAL.search(text) is not None)
    features["coverage"] = num_shared / max(len(asked), 1)
    features["missed_words"] = log1p(len(asked) - num_shared)
    features["novelty"] = 1 - num_shared / max(len(said), 1)
    features["negations"] = sqrt(len(_NEGATIONS & said))
    features["doubts"] = sqrt(len(_DOUBTS & said))
    features["closing_doubt"] = float(not _DOUBTS.isdisjoint(closing))
    features["justifications"] = log1p(text.count(b"ince ") + text.count(b"ecause "))
    features["answer_stated"] = float(exchange.is_stated)
    if figures := [word for word in filter(bytes.isdigit, exchange.words) if len(word) > 2]:
        features["repeated_figures"] = 1 - len(set(figures)) / len(figures)
    else:
        features["repeated_figures"] = 0.0
    if (end := exchange.question_bytes.rfind(b"?")) > 0:
        sentence = exchange.question_bytes[max(end - _MAX_ASK_BYTES, 0) : end]
        clause = sentence.rpartition(b". ")[2].rpartition(b", ")[2]
        if ask := {word for word in split_words(clause) if len(word) > 3}:
            features["closing_relevance"] = len(ask & closing) / len(ask)


def _measure_answer(exchange: Exchange, answer: str, features: dict[str, float]) -> None:
    words, value = exchange.answer_words, exchange.answer_value
    phrase = to_bytes(answer.strip("'\"")).lower()
    question = exchange.question_bytes.lower()
    num_copied = sum(map(exchange.question_vocabulary.__contains__, words))
    num_mentions = exchange.text_bytes.lower().count(phrase)
    features["answer_length"] = log1p(len(answer))
    features["answer_words"] = log1p(len(words))
    features["answer_yes_no"] = float(bool(words) and words[0] in _YES_NO)
    features["answer_has_digits"] = float(any(map(bytes.isdigit, words)))
    features["answer_copied"] = num_copied / max(len(words), 1)
    features["answer_quoted"] = float(phrase in question)
    features["answer_ends_question"] = float(question.rstrip(b" ?.\n").endswith(phrase))
    features["answer_derived"] = float(num_mentions > 1)
    features["answer_mentions"] = log1p(num_mentions)
    features["answer_numeric"] = float(value is not None)
    if value is not None:
        features["answer_fraction"] = float(not value.is_integer())
        features["answer_negative"] = float(value < 0)
        features["answer_trivial"] = float(value in (0, 1))
