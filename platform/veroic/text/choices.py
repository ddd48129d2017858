"""Read a question's lettered options, and which of them a reply picks."""

import re
import unicodedata

from veroic.text.answers import final_answer, own_turn, stated_answer, visible_text
from veroic.text.conclusions import concluding_values
from veroic.text.languages import any_of, phrases
from veroic.text.matching import same_answer
from veroic.text.quantities import same_value, values_of
from veroic.text.verdicts import NEGATION
from veroic.text.wording import holds, spaced_words

_TAIL_CHARS = 2048
_MAX_VERDICT_WORDS = 5
_LABEL = re.compile(r"(?<![A-Za-z\d])\(?([A-Ja-j])[.):、]")
_LETTER = r"(?<![A-Za-zÀ-ɏ\d'’])(?P<letter>[A-J])(?![A-Za-zÀ-ɏ\d'’]|-\w|\.\w)"
_COPULA = any_of(phrases(lambda language: language.copula))
_CUE = any_of(phrases(lambda language: f"{language.answer}|{language.choosing}"))
_RIGHT = any_of(phrases(lambda language: f"{language.true}|{language.answer}") | {"right", "best"})
_WRONG = re.compile(any_of(phrases(lambda language: language.false)), re.IGNORECASE)
_ALONE = re.compile(r"\W{0,4}(?:\\(?:text|math)\w*+\{\(?)?([A-Ja-j])(?:\W*+$|[*\]]*+[.:)](?!\w))")
_PICKS = [
    re.compile(rf"{_LETTER}\W{{0,4}}(?i:(?:{_COPULA}|が) ?(?:\w{{1,3}} )?{_RIGHT})"),
    re.compile(rf"(?i:{_CUE}(?: ?{_COPULA})?)(?: la| le| a| die)?\W{{0,6}}{_LETTER}"),
    re.compile(_LETTER),
]
"""Ways to name an option, the surest first."""
_CLAUSE = re.compile(r"(?:[^.,;!?\n。、]|[.,](?=\w))++")
# "A", "E" and "I" are words too.
_AS_WORD = re.compile(rf"[AEI] (?!(?:{_COPULA}|because|since|as|and|or|seems)\b)[^\W\d_]")
_ALTERNATIVE = re.compile(r"\)?(?: (?:or|and|o|ou|oder|und|et|y) |[/或和か])\(?[A-J]\b")


def options_of(question: str) -> dict[str, str]:
    """The text of each option by its letter, from the question's last list that counts from A."""
    question = unicodedata.normalize("NFKC", question)
    lists: list[list[re.Match[str]]] = []
    for label in _LABEL.finditer(question):
        if label[1] in "Aa" and (len(lists[-1]) != 1 if lists else True):
            lists.append([label])
        elif label[1] in "Aa":
            lists[-1] = [label]
        elif lists and ord(label[1]) == ord(lists[-1][-1][1]) + 1:
            lists[-1].append(label)
    labels = next((labels for labels in reversed(lists) if len(labels) > 1), [])
    ends = [label.start() for label in labels[1:]] + [len(question)]
    return {
        label[1].upper(): question[label.end() : end].strip().partition("\n")[0].strip(" \r,;")
        for label, end in zip(labels, ends, strict=False)
    }


def letter_of(answer: str, options: dict[str, str]) -> str | None:
    """The option that a short answer is: by its letter, or by all of its text."""
    answer = unicodedata.normalize("NFKC", answer)
    named = [letter for letter, text in options.items() if same_answer(answer, text.rstrip("."))]
    match = _ALONE.match(answer)
    if match and not (named and len(answer) > match.end()):
        return None if _ALTERNATIVE.match(answer, match.end(1)) else match[1].upper()
    return named[0] if len(named) == 1 else None


def chosen(reply: str, options: dict[str, str]) -> str | None:
    """The letter of the option that the reply picks, in its final answer if it has one."""
    text = own_turn(visible_text(reply)).strip()
    if answer := final_answer(text):
        if letter := letter_of(answer, options) or _named(answer, options):
            return letter
        if letter := _described(answer, options):
            return letter
        if stated_answer(text) and len(answer.split()) <= _MAX_VERDICT_WORDS and answer[-1] != ":":
            return None  # Such as "none of the above".
    lines = text[-_TAIL_CHARS:].split("\n")
    edges = [line for line in (lines[-1], lines[0]) if not _LABEL.search(line, 4)]
    is_list = sum(bool(_ALONE.match(line.strip())) for line in lines) > 1
    for line in edges:
        if (letter := letter_of(line, options)) and (not is_list or len(line.strip("*.() ")) == 1):
            return letter
    return _named(text[-_TAIL_CHARS:], options) or _described(lines[-1], options)


def _asserted(text: str) -> list[str]:
    """The clauses that neither deny anything nor call it wrong."""
    clauses = _CLAUSE.findall(unicodedata.normalize("NFKC", text).replace("’", "'"))
    heads = (re.split(r" because | since | as | rather than | instead of ", c)[0] for c in clauses)
    return [head for head in heads if not NEGATION.search(head) and not _WRONG.search(head)]


def _named(text: str, options: dict[str, str]) -> str | None:
    """The last letter that a phrase picks, else the only letter that is mentioned."""
    clauses = _asserted(text)
    for pick in _PICKS:
        found = [
            (match["letter"], _ALTERNATIVE.match(clause, match.end("letter")))
            for clause in clauses
            for match in pick.finditer(clause)
            if (not options or match["letter"] in options)
            and not _AS_WORD.match(clause, match.start("letter"))
        ]
        if found and (pick is not _PICKS[-1] or len({letter for letter, _ in found}) == 1):
            return None if found[-1][1] else str(found[-1][0])
    return None


def _described(text: str, options: dict[str, str]) -> str | None:
    """The only option whose text is asserted, leaving out one that is part of another."""
    asserted = " ".join(_asserted(text))
    values = {letter: values_of(option) for letter, option in options.items()}
    if all(values.values()):
        closing = concluding_values(asserted)[:1]
        whole = [k for k in values if any(same_value(values[k], found) for found in closing)]
    else:
        said = spaced_words(asserted)
        held = {k: w for k, option in options.items() if holds(said, w := spaced_words(option))}
        whole = [k for k, w in held.items() if sum(w in other for other in held.values()) == 1]
    return whole[0] if len(whole) == 1 else None
