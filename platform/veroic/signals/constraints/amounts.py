"""Constraints of the form (relation, number, unit), in whichever order a language puts them."""

import math
import re
from collections.abc import Iterator

from veroic.signals.constraints.clause import Clause
from veroic.signals.constraints.counting import Constraint

_AMOUNT = re.compile(
    r"(?P<before>R[wPd]?)?(?:b(?P<from>N)[&w]|(?P<start>N)[-o]?)?(?P<number>N)(?P<early>S)?"
    r"(?:[-c]|(?P<adjective>[wFDL]{1,2}))?(?P<unit>[UuTFk])(?P<after>S|R(?![Nw]))?"
)
_SEVERAL = re.compile(r"N[wUc][^&,N]*+$")
_BARE_UNIT = re.compile(r"(?<!N)U[^,&N]*+$")
_OPPOSITE = {"over": "at most", "under": "at least", "at least": "under"}
_LOOSE_SHARE = 0.25
_MAX_EXACT_LENGTH = 3
"""Nobody means "in 50 words" to the word."""
_MIN_CHARACTERS = 10
"""Fewer are those of a story."""
_NEAR_TAGS = 4


def read_amounts(clause: Clause) -> Iterator[Constraint]:
    for match in _AMOUNT.finditer(clause.tags):
        start, end = match.span()
        relation = _relation(clause, match)
        subject, phrases = _counted(clause, match, relation or "")
        clause.used.update(range(start, end))
        first = max(match.start("from"), match.start("start"))
        number = int(clause.values[match.start("number")])
        if first >= 0 and relation == "":
            relation = "between"
        if relation is None or not subject or not number or _is_about_else(clause, match, relation):
            continue
        if subject == "characters" and number < _MIN_CHARACTERS:
            continue
        least = min(int(clause.values[first]), number) if first >= 0 else number
        low, high = {
            "at most": (0, number),
            "under": (0, number - 1),
            "at least": (least, math.inf),
            "over": (least + 1, math.inf),
        }.get(relation, (least, number))
        is_length = subject in ("words", "characters") and number > _MAX_EXACT_LENGTH
        if relation == "about" or (not relation and is_length):
            yield Constraint(
                subject, low * (1 - _LOOSE_SHARE), high * (1 + _LOOSE_SHARE), phrases, True
            )
            continue
        # In "5 tweets under 280 characters" the limit is on each.
        several = _SEVERAL.search(clause.tags, 0, start)
        if several and clause.values[several.start()] != "1":
            high = math.inf
        is_loose = _follows_plural(clause, start) or (
            not relation and _may_be_a_part(clause, match, subject)
        )
        yield Constraint(subject, low, high, phrases, is_loose)


def _relation(clause: Clause, match: re.Match[str]) -> str | None:
    """Empty if the number stands bare, and None if the amount is denied, as in "not 3 lines"."""
    start, end = match.span()
    places = map(match.start, ("before", "early", "after"))
    relation = next((clause.values[place] for place in places if place >= 0), "")
    if not relation and (clause.follows("[VO][^,]*-|[IW]X", start)):  # "Limit it to", "use only".
        return "at most"
    if not clause.is_negated(start, end):
        return relation
    if relation in _OPPOSITE and clause.follows("![wIVKOM]{0,4}", start):
        return _OPPOSITE[relation]
    return None if not relation or clause.follows("![wIV]{0,2}", start) else relation


def _is_about_else(clause: Clause, match: re.Match[str], relation: str) -> bool:
    """A part of the draft, the topic ("why a password must have"), or a given text."""
    start, end = match.span()
    return (
        clause.is_on_part(start)
        or clause.precedes("w?E(?:[,&]|$)|E[wU]$", end)
        or clause.follows("h[^,O]*M[^,]*", start)
        or (relation in ("", "between") and clause.follows("[dD]w?", start))
    )


def _follows_plural(clause: Clause, start: int) -> bool:
    """As in "keep paragraphs to 3 sentences"."""
    unit = _BARE_UNIT.search(clause.tags, 0, start)
    return unit is not None and clause.sentence.words[unit.start()].endswith("s")


def _may_be_a_part(clause: Clause, match: re.Match[str], subject: str) -> bool:
    """Neither "give one word for it" nor "in one sentence, and explain why" limits the draft."""
    start, end = match.span()
    if subject in ("items", "sections", "lines") or clause.precedes("[^!]*[&,]V|w{1,2}&w", end):
        return True
    if clause.follows("wW", start) and clause.precedes("w", end):  # "A story with a sentence on".
        return True
    is_manner = clause.follows("[PWXOM]w?|^", start) or clause.precedes("[WXV]", end)
    return not is_manner and (subject in ("words", "sentences") or clause.sentence.is_unspaced)


def _counted(clause: Clause, match: re.Match[str], relation: str) -> tuple[str, tuple[str, ...]]:
    """What the number counts, which is not always its unit: "3 words in capitals", "twice"."""
    index, tag = match.start("unit"), match["unit"]
    unit = clause.values[index]
    forms = {clause.values[place]: place for place in clause.places("F")}
    if tag == "k":  # French counts sentences as "phrases".
        unit = "sentences" if clause.sentence.words[index].startswith("phrase") else ""
    if (capitals := forms.get("capitals")) is not None and (
        (unit == "words" and 0 < capitals - index <= _NEAR_TAGS)
        or (tag == "T" and clause.follows("u[^,&]{0,5}", capitals))
    ):
        clause.used.add(capitals)
        return "capital words", ()
    if tag == "T" and (relation or not clause.is_negated(*match.span())):
        for terms in reversed(clause.term_lists()):
            if terms[0] < index and clause.used.isdisjoint(terms):
                clause.used.update(terms)
                term = clause.values[terms[-1]]
                return clause.term_subject(term), (term,)
        return "", ()
    if tag == "F":
        is_counted = relation and unit in ("emoji", "exclamations", "commas", "highlights")
        return unit if is_counted else "", ()
    if "highlights" in forms and (
        unit == "sections" or abs(forms["highlights"] - index) < _NEAR_TAGS
    ):
        return "highlights", ()
    is_kind_of_word = match["adjective"] or clause.precedes("[WP]w?F|:?Q|w[BZ]", index + 1)
    return "" if unit in ("words", "characters") and is_kind_of_word else unit, ()
