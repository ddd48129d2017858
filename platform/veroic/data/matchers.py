"""Whether a reply gives a reference answer. A matcher takes the reply, reference and question."""

import re
from collections.abc import Callable

from veroic.data import symbolic
from veroic.data.choices import chosen, letter_of, options_of
from veroic.data.dates import date_of, find_dates, same_date
from veroic.data.wording import holds, spaced_words
from veroic.text.answers import final_answer, own_turn, stated_answer, visible_text
from veroic.text.conclusions import concluding_values
from veroic.text.languages import decimal_mark, phrases
from veroic.text.matching import normalize, same_answer
from veroic.text.quantities import same_value, values_of
from veroic.text.verdicts import verdict, word_verdict

_COPULAS = [spaced_words(word) for word in phrases(lambda language: language.copula)]
_LATEX_SPACING = re.compile(r"\s|\\?\$|\\left|\\right|\\[,!; ]")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d*+")


def answer_of(reply: str) -> str:
    return final_answer(reply) or visible_text(reply).strip()


def _numeric(reply: str, reference: str, question: str) -> bool:
    text = visible_text(reply)
    wanted = values_of(reference)
    # A program may have written the reference, so its reading with a decimal point always counts.
    if len(wanted) > 1 and (decimal_mark(question) or decimal_mark(text)) == ".":
        wanted = wanted[:1]
    candidates = concluding_values(text, question, may_open=True)
    return any(same_value(values, wanted) for values in candidates)


def _math(reply: str, reference: str, question: str) -> bool:
    answer = final_answer(reply)
    if answer is None:
        return False
    plain = [_LATEX_SPACING.sub("", text) for text in (answer, reference)]
    if plain[0] == plain[1] or all(map(_WHOLE_NUMBER.fullmatch, plain)):
        return plain[0] == plain[1]
    if same_value(values_of(answer, "."), values_of(reference, ".")):
        return True
    return symbolic.is_equal(reference.strip("$"), answer.strip("$"))


def _exact(reply: str, reference: str, question: str) -> bool:
    return normalize(answer_of(reply)) == normalize(reference)


def _phrase(reply: str, reference: str, question: str) -> bool:
    """The answer holds the reference. One that the question offers must be the one asserted."""
    answer, wanted = spaced_words(answer_of(reply)), spaced_words(reference)
    if wanted.isspace():
        return answer_of(reply) == reference
    if holds(spaced_words(question), wanted):
        asserted = (copula.rstrip() + wanted for copula in _COPULAS if not copula.isspace())
        return answer.startswith(wanted) or any(words in answer for words in asserted)
    return holds(answer, wanted)


def _boolean(reply: str, reference: str, question: str) -> bool:
    text = own_turn(visible_text(reply))
    said = verdict(stated_answer(text) or "")
    said = verdict(text) if said is None else said
    if said is None:  # NO is also a formula, and Si an element.
        return spaced_words(answer_of(reply)).endswith(spaced_words(reference))
    return said == word_verdict(reference)


def _date(reply: str, reference: str, question: str) -> bool:
    """The first or the last date of the answer, passing over those that the question gave."""
    dates = find_dates(answer_of(reply)) or find_dates(own_turn(visible_text(reply)))
    given = set(find_dates(question))
    dates = [readings for readings in dates if readings not in given] or dates
    return any(same_date(readings, date_of(reference)) for readings in dates[:1] + dates[-1:])


def _choice(reply: str, reference: str, question: str) -> bool:
    options = options_of(question)
    if (letter := letter_of(reference, options)) is None:  # The options may be numbered.
        return (_numeric if values_of(reference) else _phrase)(reply, reference, question)
    return chosen(reply, options) == letter


def _literal(reply: str, reference: str, question: str) -> bool:
    return same_answer(answer_of(reply), reference)


MATCHERS: dict[str, Callable[[str, str, str], bool]] = {
    "numeric": _numeric,
    "math": _math,
    "exact": _exact,
    "phrase": _phrase,
    "boolean": _boolean,
    "date": _date,
    "choice": _choice,
    "literal": _literal,
}
