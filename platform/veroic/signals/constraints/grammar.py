"""Read the constraints of one sentence. The patterns match tags (see `lexicon.TAGS`), not text."""

import math
import re
from collections.abc import Iterator

from veroic.signals.constraints.counting import Constraint
from veroic.signals.constraints.lexicon import Sentence

_DIRECTIVE = re.compile(r"(?:^|[,:(])[-NfXA!&]{0,4}[VIBZrH]|[KOA]|M[!w]{0,2}[VIBZ]|[UuF]w?M|F.?~")
_FRAGMENT = re.compile(r"-?(?:[wUu]{1,2}:)?[^w]*+w?[^w]*+$")
_AMOUNT = re.compile(
    r"(?P<before>R[wP]?)?(?:b(?P<from>N)[&w]|(?P<start>N)[-o])?(?P<number>N)(?P<early>S)?"
    r"(?:[-c]|(?P<adjective>[wFDL]{1,2}))?(?P<unit>[UuTFk])(?P<after>S|R(?![Nw]))?"
)
_NEGATED = re.compile(r"![^,:(&NQ]{0,6}$|!I[^,:(NQ]{0,12}$")
_NEGATED_AFTER = re.compile(r"[^,:(&N]{0,6}~")
_ON_PART = re.compile(r"E[^,&]*+$|^[^V]?E|[BZ]W[^,&]*+$")
_SEVERAL = re.compile(r"N[wUc]")
_TERMS = re.compile(r"(?P<noun>[uka])[:(DL]{0,2}(?P<list>Q(?:[,&o]{0,2}Q)*+)|(?P<bare>Q(?:[,&o]{0,2}Q)*+)")
_BARE_TERMS = re.compile(r"(?:[dD][uka]|(?<=I)k):?(?P<list>w(?:[,&o]{1,2}w(?=[,&oP]|$))*+)(?=[,&PMIRW]|$)")
_EDGE = re.compile(r"([BZ])[^QE,&!]{0,4}W[^QE,&]{0,7}(Q(?:oQ)*)|(Q)[^QE,]{0,7}([BZ])|([BZ])[^QE,]{0,5}(Q)$")
_CHOICES = re.compile(r"Q(?:[,o]{0,2}Q)++")
_ASKED_LANGUAGE = re.compile(r"[PX]d?l?(L)l?(?![wU-]|[&o]P?L)|[PI]X?(L)l?[XVP]|(L)[WX]")
_OPPOSITE = {"over": "at most", "under": "at least", "at least": "under"}
_LOOSE_SHARE = 0.25
_LENGTHS = ("words", "characters")
_MAX_SHORT_COUNT = 3
_BANNABLE = frozenset(
    "commas periods exclamations dashes semicolons emoji digits accents katakana hiragana kanji "
    "capitals markdown table numbered bullets hashtags".split()
) | {"small letters"}
_SHAPES = ("json", "table", "numbered", "bullets")
_OTHERS = {
    "capitals": ("small letters",),
    "small letters": ("capitals",),
    "hiragana": ("katakana", "kanji"),
    "katakana": ("hiragana", "kanji"),
    "plain": ("markdown",),
}
_SAMPLE_MARKUP = re.compile(r"(<<|##|\[\[)[^<>#\[\]\n]{1,60}+(>>|##|\]\])|(『)[^』]{0,60}+(』)")


def is_directive(sentence: Sentence) -> bool:
    """Whether it tells the model what to do, rather than telling of something."""
    tags = sentence.tags
    if sentence.is_unspaced:
        return any(tag in tags for tag in "VKO") or bool(re.search("!I|N.?[Uu]S|Q.?[BZ]", tags))
    return bool(_DIRECTIVE.search(tags) or (re.search("[!RSX]", tags) and _FRAGMENT.match(tags)))


def read_sentence(sentence: Sentence) -> list[Constraint]:
    """What follows a condition or a mention of code is about that, and not about the draft."""
    stop = re.search("[CG]", sentence.tags)
    if stop and sentence.tags[stop.start()] == "C" and re.match("[^,]*$|.{0,3}C", sentence.tags):
        if "," not in sentence.tags[: stop.start()]:
            return []
    if stop and sentence.is_unspaced:
        return []
    reader = _Reader(sentence, sentence.tags[: stop.start()] if stop else sentence.tags)
    return [*reader.amounts(), *reader.edges(), *reader.terms(), *reader.forms(), *reader.language()]


class _Reader:
    """Each method marks the tags that it has used, so that later ones leave them alone."""

    def __init__(self, sentence: Sentence, tags: str) -> None:
        self.sentence, self.tags, self.values = sentence, tags, sentence.values
        self.used: set[int] = set()

    def amounts(self) -> Iterator[Constraint]:
        tags, values = self.tags, self.values
        for match in _AMOUNT.finditer(tags):
            start, end = match.span()
            relations = (match.start(name) for name in ("before", "early", "after"))
            relation = next((values[index] for index in relations if index >= 0), "")
            if not relation and self.sentence.words[max(start - 1, 0)] == "to" and "V" in tags:
                relation = "at most" if self._has_word("limit", "keep") else ""
            subject, phrases = self._counted(match, relation)
            self.used.update(range(start, end))
            number = int(values[match.start("number")])
            if not subject or not number or self._is_on_part(start) or re.match("w?E[,&]|w?E$|E[wU]$", tags[end:]):
                continue
            if self._is_negated(start, end):
                if relation in _OPPOSITE and (re.search("![wIVKOM]{0,4}$", tags[:start])):
                    relation = _OPPOSITE[relation]
                elif not relation or re.search("![wIV]{0,2}$", tags[:start]):
                    continue
            is_range = bool(match["from"] or match["start"])
            if not relation and not is_range and re.search("[dD]w?$", tags[:start]):
                continue
            first = int(values[max(match.start("from"), match.start("start"))]) if is_range else number
            low, high = {
                "at most": (0, number),
                "under": (0, number - 1),
                "at least": (first, math.inf),
                "over": (first + 1, math.inf),
            }.get(relation, (min(first, number), number))
            is_length = subject in _LENGTHS and number > _MAX_SHORT_COUNT
            is_loose = relation == "about" or (not relation and not is_range and is_length)
            if is_loose:
                low, high = low * (1 - _LOOSE_SHARE), high * (1 + _LOOSE_SHARE)
            # In "5 tweets under 280 characters" the limit is on each.
            earlier = _SEVERAL.search(tags, 0, start)
            if earlier and values[earlier.start()] != "1" and not re.search("[&,]", tags[earlier.end() : start]):
                high = math.inf
            # "Give one word for X" and "3 characters" seldom limit the whole draft.
            if not relation and subject in ("items", "sections", "characters", "lines"):
                is_loose = True
            if not relation and subject in ("words", "sentences") and not is_loose:
                is_loose = not re.search("[PWXO]w?$|^$", tags[:start]) and not re.match("[WXV]", tags[end:])
            yield Constraint(subject, low, high, phrases, is_loose)

    def _counted(self, match: re.Match[str], relation: str) -> tuple[str, tuple[str, ...]]:
        tags, values, index = self.tags, self.values, match.start("unit")
        forms = {values[i]: i for i, tag in enumerate(tags) if tag == "F"}
        unit = values[index]
        if match["unit"] == "k":  # French counts sentences as "phrases".
            unit = "sentences" if self.sentence.words[index].startswith("phrase") else ""
        if "capitals" in forms and "u" in tags:
            place = forms["capitals"]
            if (unit == "words" and 0 < place - index <= 4) or (
                re.search("u[^,&]{0,5}$", tags[:place]) and match["unit"] == "T"
            ):
                self.used.add(place)
                return "capital words", ()
        if match["unit"] == "T":
            for terms in reversed([*self._term_lists()]):
                if terms[0] < index and self.used.isdisjoint(terms):
                    self.used.update(terms)
                    term = values[terms[-1]]
                    is_letter = len(term) == 1
                    return "letter" if is_letter else "phrase", (term,)
            return "", ()
        if "highlights" in forms and unit in ("sections", "words", "sentences", "highlights"):
            if abs(forms["highlights"] - index) < 12 and unit == "sections" or abs(forms["highlights"] - index) < 4:
                return "highlights", ()
        if match["unit"] == "F":
            return unit if unit in ("emoji", "exclamations", "commas") and relation else "", ()
        if unit == "words" and re.match("[WP]w?F|:?Q", tags[index + 1 :]):
            return "", ()
        if match["adjective"] and unit in _LENGTHS:
            return "", ()
        return unit, ()

    def edges(self) -> Iterator[Constraint]:
        tags = self.tags
        for match in _EDGE.finditer(tags):
            if (match[3] and not self.sentence.is_unspaced) or (match[5] and "O" not in tags):
                continue
            quotes = self._indices("Q", *match.span())
            self.used.update(quotes)
            phrases = tuple(self.values[i] for i in quotes)
            if self._is_negated(*match.span()) or any(map(_is_template, phrases)):
                continue
            head = tags[: match.start()]
            if self._is_on_part(match.start()) or re.search("[UF][^,&]{0,4}$", head) or "postscript" in self.values:
                yield Constraint("phrase", phrases=phrases[:1], is_loose=len(phrases) > 1)
            elif re.search("Z.?O", head):
                yield Constraint("phrase", phrases=phrases[:1])
            else:
                yield Constraint("opening" if "B" in match[0] else "ending", phrases=phrases)

    def _term_lists(self) -> list[list[int]]:
        found = [self._indices("Q", *match.span()) for match in _TERMS.finditer(self.tags)]
        if not self.sentence.is_unspaced:
            found += [self._indices("w", *m.span("list")) for m in _BARE_TERMS.finditer(self.tags)]
        return sorted(found)

    def terms(self) -> Iterator[Constraint]:
        tags = self.tags
        choices = _CHOICES.search(tags)
        if choices and self.used.isdisjoint(range(*choices.span())) and not self._is_negated(*choices.span()):
            is_offered = "H" in tags or ("o" in choices[0] and re.search("[VO][WX]{0,2}:?$", tags[: choices.start()]))
            if is_offered and not self._is_on_part(choices.start()):
                options = self._indices("Q", *choices.span())
                yield Constraint("choice", phrases=tuple(self.values[i] for i in options))
                return
        for terms in self._term_lists():
            start, end = terms[0], terms[-1] + 1
            before, after = tags[:start], tags[end:]
            is_named = re.search("[uka][:(DL]{0,2}$", before) or re.match("w{0,3}[uk]", after)
            is_negated = self._is_negated(start, end) or bool(re.match("w?M!|M?[wI]{0,3}!$", after))
            has_verb = re.search("I[^,Q]{0,5}$" if is_named else "I:?$", before) or (
                re.match("[wukM!&]{0,7}I", after) and (is_named or self.sentence.is_unspaced)
            )
            if not self.used.isdisjoint(terms) or not (has_verb or (is_named and is_negated)):
                continue
            if re.search("[BZ]", before[-6:]) or (is_negated and self._is_on_part(start)):
                continue
            for term in (self.values[index] for index in terms):
                subject = "letter" if len(term) == 1 else "phrase"
                if _is_template(term):
                    continue
                if is_negated:
                    yield Constraint(subject, 0, 0, (term,))
                elif "o" not in tags[start:end]:
                    yield Constraint(subject, phrases=(term,), is_loose=not is_named)

    def forms(self) -> Iterator[Constraint]:
        tags = self.tags
        if (sample := _SAMPLE_MARKUP.search(self.sentence.text)) and "E" in tags:
            yield Constraint("enclosed", phrases=tuple(filter(None, sample.groups())))
        for index in self._indices("FU", 0, len(tags)):
            name, before, after = self.values[index], tags[:index], tags[index + 1 :]
            if index in self.used or (self._is_on_part(index) and name != "postscript"):
                continue
            if self._is_negated(index, index + 1):
                if name in _BANNABLE and not re.search("X.?$|[BZ]", before):
                    yield Constraint(name, 0, 0)
            elif name in _OTHERS:
                is_whole = re.search("[PX][wkL]?$", before) or re.match("w?X|[VW]", after)
                if is_whole and not re.search("u[^,&]{0,5}$", before) and after[:1] != "u":
                    yield from (Constraint(other, 0, 0) for other in _OTHERS[name])
            elif name in _SHAPES:
                is_asked = re.search("[PX][wy]{0,2}$|^K?[VI][wX]?$", before) or re.match("w{0,2}[WX]", after)
                if is_asked and not re.search("[dD].?$|o.?.?$", before) and after[:1] != "o":
                    yield Constraint(name)
            elif name == "quoted":
                if "O" in tags:
                    yield Constraint(name)
            elif name == "postscript" or (name == "yes or no" and re.search("[VO].{0,4}$", before)):
                yield Constraint(name)

    def language(self) -> Iterator[Constraint]:
        tags = self.tags
        for match in _ASKED_LANGUAGE.finditer(tags):
            index = match.start(match.lastindex or 0)
            if tags.count("L") > 1 or "t" in tags or self._is_on_part(index):
                return
            if not re.search("![VIw]{0,2}$", tags[: match.start()]):
                yield Constraint("language", phrases=(self.values[index],))

    def _indices(self, tags: str, start: int, end: int) -> list[int]:
        return [index for index in range(start, end) if self.tags[index] in tags]

    def _has_word(self, *words: str) -> bool:
        return any(word in self.sentence.words for word in words)

    def _is_negated(self, start: int, end: int) -> bool:
        return bool(_NEGATED.search(self.tags, 0, start) or _NEGATED_AFTER.match(self.tags, end))

    def _is_on_part(self, start: int) -> bool:
        return _ON_PART.search(self.tags, 0, start) is not None


def _is_template(phrase: str) -> bool:
    """As in "The answer is X" or "Dear [name]", which no draft repeats as written."""
    return not phrase or re.search(r"[\[<{_$…\\]|\.\.\.|\W[xn]\b", phrase) is not None
