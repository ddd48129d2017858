"""Whether a reply gives a reference answer. A matcher takes the reply, reference and question.

The reply's other numbers, or else its language, settle a numeral such as `1.200`. If neither does,
both readings count, as they do for the date `03/04/2020`.
"""

import re
from collections.abc import Callable

from veroic.data import symbolic
from veroic.data.dates import date_of, find_dates, same_date
from veroic.data.spelling import MAX_SPELLED_CHARS, in_digits, with_digits
from veroic.data.units import amount_of, has_other_unit
from veroic.text.answers import final_answer, own_turn, stated_answer, visible_text
from veroic.text.choices import chosen, letter_of, options_of
from veroic.text.conclusions import concluding_values
from veroic.text.languages import any_of, decimal_mark, phrases
from veroic.text.matching import normalize, same_answer
from veroic.text.quantities import same_value, values_of
from veroic.text.verdicts import verdict, word_verdict
from veroic.text.wording import holds, spaced_words, without_longer_words

_COPULAS = [spaced_words(word) for word in phrases(lambda language: language.copula)]
# In Portuguese "no" means "in the".
_DENIAL = any_of(phrases(lambda language: language.negation) - {"no"})
_LATEX_SPACING = re.compile(r"\s|\\?\$|\\left|\\right|\\[,!; ]")
_OR = re.compile(" (?:or|oder|ou|o|oppure|или) ")
_ALTERNATIVES = re.compile(rf"\b(\w++){_OR.pattern}(?=(\w++))")
_MAX_HEDGE_CHARS = 80
"""A longer answer tells more than was asked, and its "or" may be about that."""
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d*+")


def answer_of(reply: str) -> str:
    return final_answer(reply) or visible_text(reply).strip()


def is_hedged(reply: str, references: list[str]) -> bool:
    """Whether the answer is a choice of names, such as "Lyon or Paris", with a wrong one."""
    answer = answer_of(reply)
    if len(answer) > _MAX_HEDGE_CHARS or any(map(_OR.search, references)):
        return False
    accepted = spaced_words(" ".join(references))
    return any(
        all(name[0].isupper() for name in names)
        and sum(spaced_words(name) in accepted for name in names) == 1
        for names in _ALTERNATIVES.findall(answer)
    )


def _numeric(reply: str, reference: str, question: str) -> bool:
    text = with_digits(visible_text(reply))
    wanted = amount_of(reference)
    # A program may have written the reference, so its reading with a decimal point always counts.
    if len(wanted) > 1 and (decimal_mark(question) or decimal_mark(text)) == ".":
        wanted = wanted[:1]
    candidates = concluding_values(text, question, may_open=True)
    forms = [wanted]
    if reference.endswith("%") and "%" not in text:
        forms.append(tuple(value / 100 for value in wanted))
    is_equal = any(same_value(values, form) for values in candidates for form in forms)
    return is_equal and not has_other_unit(text, reference)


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
    said = answer_of(reply)
    if spaced_words(reference).isspace():
        return said == reference
    answer = _asserted_words(said, reference)
    wanted = spaced_words(reference)
    if (number := in_digits(reference)).isdecimal():  # "seven" is 7, and is not in "sixty-seven".
        digits = in_digits(said[:MAX_SPELLED_CHARS])
        answer = _asserted_words(digits, number).replace(f" {number} ", wanted)
    if holds(spaced_words(question), wanted):
        asserted = (copula.rstrip() + wanted for copula in _COPULAS if not copula.isspace())
        return answer.startswith(wanted) or any(words in answer for words in asserted)
    return holds(answer, wanted)


def _asserted_words(answer: str, reference: str) -> str:
    """Without the reference where it is denied, or is the end of a longer word."""
    if reference in answer:
        answer = re.sub(rf"(?i:{_DENIAL}) ?{re.escape(reference)}", " ", answer)
    return spaced_words(without_longer_words(answer, reference))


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
