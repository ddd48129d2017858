"""Read the constraints of one sentence. The patterns match tags (see `lexicon.TAGS`), not text."""

import re
from collections.abc import Iterator

from veroic.signals.constraints.amounts import read_amounts
from veroic.signals.constraints.clause import Clause
from veroic.signals.constraints.counting import Constraint
from veroic.signals.constraints.lexicon import Sentence, expand
from veroic.signals.constraints.phrases import ASIDE

_DIRECTIVE = re.compile(
    r"(?:^|[,:(])[-NefXA!&]{0,4}[VIBZrH]|[KOA]|M[!w]{0,2}[VIBZ]|[UuF]w?M|F.?~"
    r"|^PR?N[Uu]S?,|(?:,PR?|PR)N[Uu]S?$|PN[Uu]S$|\(RN[Uu]$"
)
_UNSPACED_DIRECTIVE = re.compile(r"[VKO]|!I|RN.?[Uu]|N.?[Uu]S|Q.?[BZ]")
_FRAGMENT = re.compile(r"(?=.*[!RSX])[^w:]*+w?[^w:]*+$|-?[zu]w?:")
_OPENS_ASIDE = re.compile(r"[wD]w[^,:O]*+,")
_ASIDE_OPENERS = frozenset(expand(ASIDE))
_EDGE = re.compile(
    r"[BZ][^QE,&!]{0,4}W[^QE,&]{0,7}Q(?:oQ)*"
    r"|(?P<verb_last>Q)[^QE,]{0,7}[BZ]|(?P<bare>[BZ])[^QE,]{0,5}Q$"
)
_CHOICES = re.compile(r"Q(?:[,o]{0,2}Q)++")
_BARE_CHOICES = re.compile(r"[VO][WXM]{1,2}H[^:]{0,3}:(w(?:[,o]{1,2}w)++)$")
_ASKED_LANGUAGE = re.compile(r"[PX]d?l?(L)l?(?![wUG-]|[&o]P?L)|[PI]X?(L)l?[XVP]|(L)[WX]")

_DIVIDER = re.compile(r"\*{3,}+(?!\w)(?<!\w\*{3})")
_SAMPLE_MARKUP = re.compile(r"(<<|##|\[\[)[^<>#\[\]\n]{1,60}+(>>|##|\]\])|(『)[^』]{0,60}+(』)")
_TEMPLATE = re.compile(r"^$|[\[<{_$…\\]|\.\.\.|\W[xn]\b")
"""As in "The answer is X" or "Dear [name]", which no draft repeats as written."""

_NEVER_BANNED = ("highlights", "json", "plain", "quoted", "postscript", "yes or no")
_SHAPES = ("json", "table", "numbered", "bullets")
_RULED_OUT = {
    "capitals": ("small letters",),
    "small letters": ("capitals",),
    "hiragana": ("katakana", "kanji"),
    "katakana": ("hiragana", "kanji"),
    "plain": ("markdown",),
}


def is_directive(sentence: Sentence) -> bool:
    """Whether it tells the model what to do, rather than telling of something."""
    if sentence.is_unspaced:
        return _UNSPACED_DIRECTIVE.search(sentence.tags) is not None
    return bool(_DIRECTIVE.search(sentence.tags) or _FRAGMENT.match(sentence.tags))


def read_sentence(sentence: Sentence) -> list[Constraint]:
    """What hangs on a condition, or follows a mention of code, is not asked of every draft."""
    tags = sentence.tags
    if _OPENS_ASIDE.match(tags) and sentence.words[0] in _ASIDE_OPENERS:
        return []
    if aside := re.search("[CG]", tags):
        tags = tags[: aside.start()]
        if sentence.is_unspaced or (aside[0] == "C" and "," not in tags):
            return []
    clause = Clause(sentence, tags)
    rules = (read_amounts, _edges, _choices, _terms, _samples, _forms, _language)
    return [constraint for rule in rules for constraint in rule(clause)]


def _edges(clause: Clause) -> Iterator[Constraint]:
    for match in _EDGE.finditer(clause.tags):
        start, end = match.span()
        if "t" in match[0] or (match["bare"] and "O" not in clause.tags):
            continue
        if match["verb_last"] and not clause.sentence.is_unspaced:
            continue
        quotes = clause.places("Q", start, end)
        clause.used.update(quotes)
        phrases = tuple(clause.values[index] for index in quotes)
        # In 'countries that end with "stan"' it is not the draft that ends so.
        is_spelling = " " not in phrases[0] and clause.follows("^[^OM]*w", start)
        if (is_spelling and not clause.sentence.is_unspaced) or any(map(_TEMPLATE.search, phrases)):
            continue
        subject = "opening" if "B" in match[0] else "ending"
        if clause.is_negated(start, end):
            yield Constraint(subject, 0, 0, phrases)
        elif (
            clause.is_on_part(start)
            or clause.follows("[UF][^,&]{0,4}|Z.?O.*", start)
            or "postscript" in clause.values
            or "U" in match[0].partition("W")[0]
        ):
            yield Constraint("phrase", phrases=phrases[:1], is_loose=len(phrases) > 1)
        else:
            yield Constraint(subject, phrases=phrases)


def _choices(clause: Clause) -> Iterator[Constraint]:
    if not (match := _CHOICES.search(clause.tags)):
        if (bare := _BARE_CHOICES.search(clause.tags)) and not clause.is_on_part(bare.start()):
            labels = clause.places("w", *bare.span(1))
            yield Constraint("choice", phrases=tuple(clause.values[index] for index in labels))
        return
    start, end = match.span()
    options = clause.places("Q", start, end)
    is_offered = (
        clause.follows("H.{0,8}", start)
        or clause.precedes(".{0,2}H", end)
        or ("o" in match[0] and clause.follows("[VO][WX]{0,2}:?", start))
    )
    is_void = clause.is_negated(start, end) or clause.is_on_part(start)
    if is_offered and not is_void and clause.used.isdisjoint(options):
        clause.used.update(options)
        yield Constraint("choice", phrases=tuple(clause.values[index] for index in options))


def _terms(clause: Clause) -> Iterator[Constraint]:
    for terms in clause.term_lists():
        start, end = terms[0], terms[-1] + 1
        is_named = clause.follows("[uka][:(DL]{0,2}", start) or clause.precedes(
            "[wf]{0,3}[uk]", end
        )
        is_banned = clause.is_negated(start, end) or clause.precedes("w?M!|M?[wI]{0,3}!$", end)
        has_verb = clause.follows("I[^,Q]{0,5}" if is_named else "I:?", start) or (
            clause.precedes("[wfukM!&]{0,7}I", end) and (is_named or clause.sentence.is_unspaced)
        )
        if not clause.used.isdisjoint(terms) or not (has_verb or (is_named and is_banned)):
            continue
        if clause.follows("[BZh][^,]{0,5}", start) or (is_banned and clause.is_on_part(start)):
            continue
        for term in (clause.values[index] for index in terms):
            if _TEMPLATE.search(term):
                continue
            if is_banned:
                yield Constraint(clause.term_subject(term), 0, 0, (term,))
            elif "o" not in clause.tags[start:end]:
                is_firm = is_named or clause.follows("[KMO]w?I:?", start)
                yield Constraint(clause.term_subject(term), phrases=(term,), is_loose=not is_firm)


def _samples(clause: Clause) -> Iterator[Constraint]:
    """Markup that the sentence shows: brackets for a title, or a divider."""
    text, tags = clause.sentence.text, clause.tags
    if "E" in tags and (sample := _SAMPLE_MARKUP.search(text)):
        yield Constraint("enclosed", phrases=tuple(filter(None, sample.groups())))
    if "W" in tags and "!" not in tags and (divider := _DIVIDER.search(text)):
        yield Constraint("phrase", phrases=(divider[0],))


def _forms(clause: Clause) -> Iterator[Constraint]:
    for index in clause.places("FU"):
        name, end = clause.values[index], index + 1
        if index in clause.used or (clause.is_on_part(index) and name != "postscript"):
            continue
        if clause.is_negated(index, end):
            is_form = clause.tags[index] == "F" or name in ("bullets", "hashtags")
            is_narrowed = clause.follows("X.?|[BZh].*|![^I]*d", index) or (
                clause.precedes("[wU]", end) and name in ("markdown", "digits")
            )
            if is_form and name not in _NEVER_BANNED and not is_narrowed:
                yield Constraint(name, 0, 0)
        elif name in _RULED_OUT:
            is_whole = clause.follows("[PX][wkL]?", index) or clause.precedes("w?X|[VW]", end)
            if is_whole and not (
                clause.follows("u[^,&]{0,5}|&w{1,2}P", index) or clause.precedes("u", end)
            ):
                yield from (Constraint(other, 0, 0) for other in _RULED_OUT[name])
        elif _is_asked(clause, name, index):
            yield Constraint(name)


def _is_asked(clause: Clause, form: str, index: int) -> bool:
    if form in _SHAPES:
        is_manner = clause.follows("[PX][Wwy]{0,2}|[VO]Ww?|^K?I", index) or clause.precedes(
            "[fw]{0,2}X|f?W" if clause.sentence.is_unspaced else "f?X", index + 1
        )
        is_topic = clause.follows("[dD].?|o.?.?|h[^,]*", index) or clause.precedes("o|w", index + 1)
        return is_manner and not is_topic
    if form == "quoted":
        return "O" in clause.tags
    return form == "postscript" or (form == "yes or no" and clause.follows("[VO].{0,4}", index))


def _language(clause: Clause) -> Iterator[Constraint]:
    if clause.tags.count("L") != 1 or "t" in clause.tags:
        return
    if match := _ASKED_LANGUAGE.search(clause.sentence.tags):
        index = match.start(match.lastindex or 0)
        if not clause.is_on_part(index) and not clause.follows(
            "![VIw]{0,2}|h[^,&]*|Q", match.start()
        ):
            # In "5 films in French" it may be the films that are.
            is_loose = clause.follows("Nw", match.start())
            yield Constraint("language", phrases=(clause.values[index],), is_loose=is_loose)
