"""Decide whether two answers, or two whole replies, say the same thing."""

import re
import string
import sys
from collections import Counter

from veroic.text.answers import (
    MAX_ANSWER_CHARS,
    UNSPACED,
    final_answer,
    stated_answer,
    visible_text,
)
from veroic.text.code import fenced_blocks, parse_literal, python_blocks
from veroic.text.conclusions import concluding_values, is_calculation
from veroic.text.languages import phrases
from veroic.text.quantities import LATEX_FRACTION, LATEX_NOISE, quantities, same_value, values_of
from veroic.text.verdicts import opening_verdict, verdict

_DROP_PUNCTUATION = str.maketrans("", "", string.punctuation)
_WIDE_PUNCTUATION = re.compile("[、。，！？：；「」『』（）《》¿¡«»]")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_NEGATIONS = phrases(lambda language: language.negation)
_SYMBOLIC = re.compile(r"[\\^=+*/\[\]{}<>]|\d[,.:-] ?\d|-\d")
_LAYOUT = re.compile(r"[\s{}]")
_CHOICE = re.compile(r"\(?([A-J])(?:[):.](?:\s.*)?)?")
_LITERAL_STARTS = ("[", "(", "{", "'", '"')
_LINE_OF_CODE = re.compile(r"[`;]|\w[(\[]\S|[=!]=|^(?:return|lambda|SELECT) ")
_MAX_NAME_WORDS = 5


def normalize(text: str) -> str:
    """Lower case with no punctuation, articles or extra spaces, as SQuAD's scorer defines it."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_DROP_PUNCTUATION)).split())


def token_f1(a: str, b: str) -> float:
    """The harmonic mean of the shares of each text's normalized words that the other has."""
    words_a, words_b = Counter(_words(a)), Counter(_words(b))
    if not words_a or not words_b:
        return float(a.strip().lower() == b.strip().lower())
    return 2 * (words_a & words_b).total() / (words_a.total() + words_b.total())


def numeric_value(answer: str) -> float | None:
    """The likeliest value of an answer that is one quantity, if a float can hold it."""
    if answer.isdecimal() and len(answer) < sys.float_info.dig:
        return float(answer)
    values = values_of(answer)
    return float(values[0]) if values and abs(values[0]) < sys.float_info.max else None


def same_answer(a: str, b: str) -> bool:
    """Whether two extracted answers are the same number, literal, choice, formula or words."""
    a, b = a.strip(), b.strip()
    if a == b:
        return True
    if a.isdigit() and b.isdigit():
        return a.lstrip("0") == b.lstrip("0")
    if (values_a := values_of(a, ".")) and (values_b := values_of(b, ".")):
        return same_value(values_a, values_b)
    literal_a, literal_b = _literal(a), _literal(b)
    if literal_a is not None and literal_b is not None:
        return literal_a == literal_b
    if literal_a == b or literal_b == a:
        return True
    choice_a, choice_b = _CHOICE.fullmatch(a), _CHOICE.fullmatch(b)
    if choice_a and choice_b:
        return choice_a[1] == choice_b[1]
    if _SYMBOLIC.search(a) or _SYMBOLIC.search(b):
        return _formula(a) == _formula(b)
    return normalize(a) == normalize(b) != ""


def agreement(text_a: str, text_b: str, question: str = "") -> float:
    """How far two whole replies agree, from 0 to 1: by final answer, else by shared words."""
    score = answer_agreement(text_a, text_b, question)
    return token_f1(visible_text(text_a), visible_text(text_b)) if score is None else score


def answer_agreement(text_a: str, text_b: str, question: str = "") -> float | None:
    """How far two replies' final answers agree. None for code, and for prose that has none."""
    text_a, text_b = visible_text(text_a), visible_text(text_b)
    if text_a.strip() == text_b.strip():
        return 1.0
    if _is_code(text_a) and _is_code(text_b):
        return None
    a, b = final_answer(text_a), final_answer(text_b)
    verdicts = opening_verdict(a or text_a), opening_verdict(b or text_b)
    if None not in verdicts:
        return float(verdicts[0] == verdicts[1])
    if a is None and b is None:
        is_worked = is_calculation(text_a) and is_calculation(text_b)
        return _number_agreement(text_a, text_b, question) if is_worked else None
    if a and b and same_answer(a, b):
        return 1.0
    if (a and values_of(a)) or (b and values_of(b)):
        if any(answer and _is_exact(answer) and not values_of(answer) for answer in (a, b)):
            return 0.0
        return _number_agreement(text_a, text_b, question)
    a, b = a or _conclusion(text_a), b or _conclusion(text_b)
    if _is_exact(a) or _is_exact(b):
        return 0.0
    if verdicts != (None, None) and None not in (said := (verdict(a), verdict(b))):
        return float(said[0] == said[1])
    if quantities(a) and quantities(b):
        if not _number_agreement(text_a, text_b, question):
            return 0.0
        if (a[-1].isdigit() and b[-1].isdigit()) or is_calculation(text_a + "\n" + text_b):
            return 1.0
    return _phrase_agreement(a, b)


def answers_differ(text_a: str, text_b: str, question: str = "") -> bool | None:
    """Whether two replies give different answers. None for code or prose that is not identical."""
    score = answer_agreement(text_a, text_b, question)
    if score is None or score == 1:
        return None if score is None else False
    texts = visible_text(text_a), visible_text(text_b)
    answers = [final_answer(text) or "" for text in texts]
    is_exact = any(map(values_of, answers)) or (all(answers) and any(map(_is_exact, answers)))
    verdicts = [opening_verdict(final_answer(text) or text) for text in texts]
    if is_exact or None not in verdicts or all(map(is_calculation, texts)):
        return True
    if not all(answers) or all(map(_LINE_OF_CODE.search, answers)):
        return None
    # Two sentences can say one thing in different words. Two names seldom do.
    is_name = min(len(_words(answer)) for answer in answers) <= _MAX_NAME_WORDS
    return True if is_name or (score == 0 and all(map(quantities, answers))) else None


def _is_code(text: str) -> bool:
    """Whether the reply holds code, and states no answer after it."""
    if blocks := fenced_blocks(text):
        is_data = all(tag == "json" or body.startswith("{") for tag, body in blocks)
        return not is_data and not stated_answer(text.rpartition("```")[2])
    return bool(python_blocks(text))


def _number_agreement(text_a: str, text_b: str, question: str) -> float:
    a, b = concluding_values(text_a, question), concluding_values(text_b, question)
    if not a or not b:
        return 0.0
    # Two lesser candidates are often the same figure of the question.
    return float(any(same_value(a[0], v) for v in b) or any(same_value(b[0], v) for v in a))


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = " ".join(UNSPACED.split(_WIDE_PUNCTUATION.sub(" ", text)))
    return normalize(text).split()


def _conclusion(text: str) -> str:
    return text.strip()[-MAX_ANSWER_CHARS:].rpartition("\n")[2].removesuffix(".")


def _is_exact(answer: str) -> bool:
    """Whether the answer is of a kind that is either the same as another or different."""
    return (
        bool(values_of(answer))
        or _literal(answer) is not None
        or _CHOICE.fullmatch(answer) is not None
        or (("\\" in answer or "^" in answer) and answer.count(" ") < 3)
    )


def _phrase_agreement(a: str, b: str) -> float:
    short, long = sorted((set(_words(a)), set(_words(b))), key=len)
    if short and short <= long and _NEGATIONS.isdisjoint(long - short):
        return 1.0
    # Each has a word that the other lacks, and that word is often the answer itself.
    return token_f1(a, b) / 2


def _literal(answer: str) -> object:
    if not answer.startswith(_LITERAL_STARTS) or len(answer) > MAX_ANSWER_CHARS:
        return None
    return parse_literal(answer.replace("\\", "\\\\"))


def _formula(answer: str) -> str:
    answer = LATEX_FRACTION.sub(r"\1/\2", answer).replace("\\dfrac", "\\frac")
    return _LAYOUT.sub("", LATEX_NOISE.sub("", answer)).lower()
