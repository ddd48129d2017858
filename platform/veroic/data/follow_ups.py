"""Cut off a question that a model invents after an answer which it did not mark as final."""

import re

from veroic.text.answers import own_turn, visible_text
from veroic.text.languages import any_of, phrases
from veroic.text.wording import spaced_words

_MAX_BARE_WORDS = 3
_RESTATED_SHARE = 0.8
_LABELLED = re.compile(
    rf"(?:^|(?<=[.!。]) )[ *#]{{0,8}}+{any_of(phrases(lambda language: language.question))}"
    r"\**+ ?[:：]\s*+(.{0,1000})",
    re.IGNORECASE | re.MULTILINE,
)
_ASSERTS = re.compile(rf"\d|{any_of(phrases(lambda language: language.copula))}", re.IGNORECASE)


def answering_part(reply: str, question: str) -> str:
    """The visible reply, up to a new question that follows an answer.

    A model may also restate the question, or open by asking itself smaller ones, so only the first
    label counts, and only if what follows it is not the question that was asked.
    """
    text = own_turn(visible_text(reply))
    label = _LABELLED.search(text)
    if not label or {"?", "？"}.isdisjoint(label[1]):
        return text
    head = text[: label.start()].strip()
    last = head.rpartition("\n")[2].rstrip("*")
    is_answer = _ASSERTS.search(last) or 0 < len(last.split()) <= _MAX_BARE_WORDS
    if not is_answer or last.startswith("#") or last.endswith((":", "：")):
        return text
    words = spaced_words(re.split("[?？]", label[1])[0]).split()
    asked = set(spaced_words(question).split())
    return text if sum(word in asked for word in words) > _RESTATED_SHARE * len(words) else head
