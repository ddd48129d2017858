"""Whether an answer says yes or no."""

import re

from veroic.text.answers import MAX_ANSWER_CHARS
from veroic.text.languages import UNSPACED_SCRIPTS, any_of, phrases

_TRUE, _FALSE = phrases(lambda language: language.true), phrases(lambda language: language.false)
_VERDICTS = dict.fromkeys(phrases(lambda language: language.yes) | _TRUE, True) | dict.fromkeys(
    phrases(lambda language: language.no) | _FALSE, False
)
_NEGATION_REACH = 3
"""How many words before "true" a negation can stand."""
_CLAUSE = re.compile(r"[^.,;:!?\n()—–。，、；：！？]++")
_TRIM = " \r\t*_`\"'“”«»「」¡¿-"
NEGATION = re.compile(any_of(phrases(lambda language: language.negation)), re.IGNORECASE)
_JUDGEMENT = re.compile(
    rf"({any_of(_TRUE | _FALSE)})[{_TRIM}]*+(?:的|です|だ|that .*|{NEGATION.pattern})?$"
)
_OPENING = re.compile(rf"({any_of(_VERDICTS)})(?:です)?(?![{UNSPACED_SCRIPTS}])")


def word_verdict(text: str) -> bool | None:
    """The meaning of text that is only a yes, no, true or false."""
    return _VERDICTS.get(text.lower().strip(f".!。{_TRIM}").removesuffix("です"))


def opening_verdict(text: str) -> bool | None:
    """The yes or no that makes up the text's first clause."""
    clause = _CLAUSE.search(text, 0, MAX_ANSWER_CHARS)
    return word_verdict(clause[0]) if clause else None


def verdict(text: str) -> bool | None:
    """A clause that is a yes or no, else one that calls something true or false, else word one."""
    edges = text[:MAX_ANSWER_CHARS], text[MAX_ANSWER_CHARS:][-MAX_ANSWER_CHARS:]
    clauses = [c.strip(_TRIM) for c in _CLAUSE.findall("\n".join(edges).lower().replace("’", "'"))]
    for clause in clauses:
        if (said := word_verdict(clause)) is not None:
            return said
    for clause in reversed(clauses):
        if match := _JUDGEMENT.search(clause):
            before = clause[: match.start()].split()[-_NEGATION_REACH:]
            rest = " ".join([*before, clause[match.end(1) :].partition("that ")[0]])
            return _VERDICTS[match[1]] != bool(NEGATION.search(rest))
    opening = _OPENING.match(clauses[0]) if clauses else None
    return _VERDICTS[opening[1]] if opening else None
