"""The number that a reply arrives at, whether or not it marks it as its answer."""

import re

from veroic.text.answers import own_turn, stated_answer
from veroic.text.languages import decimal_mark
from veroic.text.numbers import DecimalMark
from veroic.text.quantities import Values, quantities, spelled_quantities, values_of

_EDGE_CHARS = 2048
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s++|[\n。！？]")
_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_IN_DOUBT = re.compile(r"\d[.,}]\d{3}(?!\d)")
# Money has no third decimal place, and a count of things no three zeros after the mark.
_SURELY_GROUPED = re.compile(r"\d([.,])(?:000 ?[^\W\d]|\d{3} ?(?i:[€$£]|eur|usd))")
_WORDING = re.compile(r"[^\W\d_]|€")
_CALCULATION = re.compile(
    r"\d[^\n=]{0,60}+=[ $€£<\\(]{0,6}+[-−]?\d|=[ $€£(]{0,4}+\d[^\n=]{0,30}?[-+*/x×÷] ?[$€£(]?\d"
)


def _mark_of(reply: str, question: str = "") -> DecimalMark | None:
    """The reply's decimal mark, where that matters. A bare number is in the question's language."""
    if not _IN_DOUBT.search(reply):
        return None
    mark = decimal_mark(reply if _WORDING.search(reply) else f"{question}\n{reply}")
    if mark is None and (grouped := _SURELY_GROUPED.search(reply)):
        return "," if grouped[1] == "." else "."
    return mark


def is_calculation(text: str) -> bool:
    """Whether visible text works a sum out and closes on a number, in its last two sentences."""
    tail = text[-_EDGE_CHARS:].strip()
    closing = "".join(_SENTENCE_BREAK.split(tail.removesuffix("。"))[-2:])
    return bool(_DIGIT.search(closing) and _CALCULATION.search(tail)) and "```" not in tail


def concluding_values(text: str, question: str = "", *, may_open: bool = False) -> list[Values]:
    """The numbers that visible text may be giving as its answer, the likeliest first.

    That is its stated answer, else its last number, passing over one that the question gave. With
    `may_open`, a reply that does no sums may open with its answer, and go on to other figures.
    """
    text = own_turn(text)
    mark, answer = _mark_of(text, question), stated_answer(text)
    if answer and (values := values_of(answer, mark)):
        return [values]
    if answer and _DIGIT.search(answer):
        text = answer
    elif answer and len(answer.split()) == 1 and (spelled := spelled_quantities(answer)):
        return spelled[:1]
    if len(text) > 2 * _EDGE_CHARS:
        text = f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
    sentences = [part for part in _SENTENCE_BREAK.split(text) if _DIGIT.search(part)]
    if not sentences:
        spelled = spelled_quantities(text)
        # In most languages "one" is also an article.
        return ([values for values in spelled if values[0] != 1] or spelled)[-1:]
    given = {value for values in quantities(question[-2 * _EDGE_CHARS :]) for value in values}
    working, _, result = sentences[-1].rpartition("=")
    last = quantities(result, mark) or quantities(working, mark)
    first = quantities(sentences[0], mark) if may_open and "=" not in text else []
    new_last, new_first = ([v for v in found if given.isdisjoint(v)] for found in (last, first))
    return [*new_last[-1:], *last[-1:], *new_first[-1:]]
