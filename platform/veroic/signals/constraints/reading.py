"""Find the instructions in a conversation, leaving out the material that they are about."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from veroic.signals.constraints import phrases
from veroic.signals.constraints.counting import Constraint
from veroic.signals.constraints.grammar import is_directive, read_sentence
from veroic.signals.constraints.lexicon import (
    QUOTATION,
    cues,
    expand,
    tag_sentence,
    words_of,
)
from veroic.signals.exchange import edges
from veroic.text.chat import Json, content_text

MAX_CONSTRAINTS = 32
_MAX_SYSTEM_CHARS = 16_384
_MAX_SENTENCE_CHARS = 700
_MAX_EARLIER_TURNS = 8
_MAX_FRAGMENT_WORDS = 12
_MAX_HEADING_CHARS = 12
_ECHO_CHARS = 40
_OPENING_CHARS = 200

_SENTENCE = re.compile(
    rf"""(?:[^.!?。\n"“„«「'‘]++|(?:{QUOTATION})(?!(?<=[.!?].) [A-Z])|[.!?](?=[^\s\u3040-\u9fff])"""
    rf"""|(?<=\b\w\.\w)\.|(?!{QUOTATION})["“„«「'‘])++(?:{QUOTATION})?"""
)
_MATERIAL = re.compile(
    r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|\n>[^\n]*+'
    r"|<(?!instr|rule|format|output|system|task|style|constr|guide|resp)(\w++)[^<>\n]{0,80}+>"
    r"(?:[^<]++|<(?!/\1>)){0,64}+</\1>|\n\[?\{['\"][^\n]{200}[^\n]*+"
    rf"|\n[#*\[ ]{{0,4}}+(?i:{'|'.join(expand(phrases.MATERIAL))})s?"
    r" ?\d{0,3}+[*\]]{0,2}+:\s*+.*?(?=\n\n|\Z)",
    re.DOTALL,
)
_SCOPE = re.compile(r"[-N]?(?:C.*:|E.?:?)$")
"""A heading such as "When refusing:" or "Title", whose lines hold for that alone."""
_HANDED_OVER = re.compile(r"(?:t|V[^O]{0,3}D)[^:]{0,14}:")
_QUOTE_MARKS = (*'"“„«「‘', " '", "('", "['")
_REPEAT = re.compile(r"(?<!!)r.{0,6}q|q.{0,12}r")
_DEMAND = re.compile(r"[yF]|[R!].{0,4}[NUu]")
_PROSE = frozenset(("words", "characters", "sentences", "lines", "paragraphs", "bullets"))
_RIVALS = (
    _PROSE | {"items", "choice", "yes or no", "json", "table", "markdown"},
    {"capitals", "small letters"},
)


@dataclass(frozen=True, slots=True)
class Instructions:
    constraints: tuple[Constraint, ...] = ()
    num_unchecked: int = 0
    """Sentences that ask for a style, or set a limit that cannot be checked."""
    names_language: bool = False
    is_lasting: bool = False
    """They hold for later turns too."""
    lifts: bool = False
    """They take back what was asked before."""


_NONE = Instructions()
_Reading = tuple[str, tuple[Constraint, ...] | None]
"""A sentence's tags, and its constraints if it is an instruction."""


def read_instructions(messages: Sequence[Json]) -> Instructions:
    """What holds for the next answer: the system's, lasting ones, then the last user turn's."""
    turns = [message for message in messages if message.get("role") == "user"]
    found = [
        _read_system(content_text(message.get("content"))[:_MAX_SYSTEM_CHARS])
        for message in messages[:2]
        if message.get("role") in ("system", "developer")
    ]
    for turn in turns[-_MAX_EARLIER_TURNS - 1 :]:
        stated = _read_turn(edges(content_text(turn.get("content"))))
        if turn is not turns[-1] and not stated.is_lasting:
            stated = Instructions(names_language=stated.names_language, lifts=stated.lifts)
        found.append(stated)
    held = _NONE
    for later in found:
        held = later if held is _NONE else _merge(held, later)
    return held


def _merge(earlier: Instructions, later: Instructions) -> Instructions:
    """A later constraint replaces earlier ones that it may conflict with."""
    replaced = {constraint.subject for constraint in later.constraints} - {"phrase"}
    replaced.update(*(rivals for rivals in _RIVALS if rivals & replaced))
    if later.names_language:
        replaced.add("language")
    kept = () if later.lifts else tuple(c for c in earlier.constraints if c.subject not in replaced)
    return Instructions(
        (*kept, *later.constraints)[-MAX_CONSTRAINTS:],
        earlier.num_unchecked + later.num_unchecked,
        earlier.names_language or later.names_language,
    )


def _read(text: str) -> Instructions:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    # A long text's opening mostly settles it.
    opening = text[:_OPENING_CHARS].rpartition(" ")[0] if len(text) > _MAX_SENTENCE_CHARS else ""
    if not ((opening and _may_instruct(opening, 0)) or _may_instruct(text)):
        return _NONE
    constraints: list[Constraint] = []
    num_unchecked, seen = 0, ""
    for paragraph in _MATERIAL.sub("\n\n", f"\n{text}".replace("\r", "")).split("\n\n"):
        is_short = len(paragraph) <= _MAX_SENTENCE_CHARS
        for tags, stated in (_read_short_paragraph if is_short else _read_paragraph)(paragraph):
            seen += tags
            if stated is not None:
                if _REPEAT.search(tags):
                    stated = (*stated, _echo(text))
                constraints += stated
                num_unchecked += not stated and _DEMAND.search(tags) is not None
    if not seen:
        return _NONE
    return Instructions(
        _loosen_parts(tuple(dict.fromkeys(constraints))[:MAX_CONSTRAINTS], text),
        num_unchecked,
        any(tag in seen for tag in "Llt"),
        "A" in seen,
        "Y" in seen,
    )


def _read_paragraph(paragraph: str) -> tuple[_Reading, ...]:
    """Its sentences that may instruct, up to where it hands over a text ("Fix this: ...")."""
    is_long = len(paragraph) > _MAX_SENTENCE_CHARS
    if not _may_instruct(paragraph, _MAX_FRAGMENT_WORDS if is_long else math.inf):
        return ()
    readings = []
    for piece in _SENTENCE.findall(paragraph):
        if len(piece) <= _MAX_SENTENCE_CHARS:
            reading, is_last = _read_piece(piece)
            if reading:
                readings.append(reading)
            if is_last:
                break
    return tuple(readings)


@lru_cache(maxsize=256)
def _read_piece(piece: str) -> tuple[_Reading | None, bool]:
    """Also whether the rest of the paragraph is left out."""
    if piece[-1] != ":" and len(piece) > _MAX_HEADING_CHARS and not _may_instruct(piece):
        return None, False
    sentence = tag_sentence(piece)
    if _SCOPE.match(sentence.tags):
        return None, True
    handed = _HANDED_OVER.search(sentence.tags)
    if handed and re.search("[IHkz]|Du", sentence.tags[: handed.end()]):
        handed = None
    if handed:
        sentence = replace(sentence, tags=sentence.tags[: handed.end()])
    stated = tuple(read_sentence(sentence)) if is_directive(sentence) else None
    is_last = handed is not None and not piece.rstrip().endswith(('"', "”", "」"))
    return (sentence.tags, stated), is_last


def _loosen_parts(constraints: tuple[Constraint, ...], text: str) -> tuple[Constraint, ...]:
    """Where an answer has steps, fields or rival limits, a length may be that of one part."""
    limits = [each for each in constraints if each.subject in _PROSE and each.high < math.inf]
    if not limits:
        return constraints
    tags = tag_sentence(text).tags if cues("e").intersection(words_of(text)) else ""
    if (
        len({each.subject for each in limits}) < len(limits)
        or any(each.subject == "json" for each in constraints)
        or (re.search("e,?V", tags) and "r" not in tags)
    ):
        return tuple(
            replace(each, is_loose=True) if each in limits else each for each in constraints
        )
    return constraints


def _may_instruct(text: str, max_verbless_words: float = _MAX_FRAGMENT_WORDS) -> bool:
    """A quick look for the words that any instruction has, which spares most texts the grammar."""
    words = words_of(text)
    if not cues("UuFLltkaAYyr").isdisjoint(words):
        return len(words) < max_verbless_words or not cues("VIBZKOMAYHLltrRS~").isdisjoint(words)
    if ":" in text and "," in text and not cues("H").isdisjoint(words):
        return True
    return any(map(text.__contains__, _QUOTE_MARKS)) and not cues("BZIHV").isdisjoint(words)


def _echo(text: str) -> Constraint:
    """The draft must open with the request, which stands before or after the sentences that ask."""
    paragraphs = (text.strip(), *text.strip().split("\n")[-3:])
    starts = (paragraph[:_ECHO_CHARS] for paragraph in paragraphs if paragraph.strip())
    return Constraint("opening", phrases=tuple(dict.fromkeys(starts)))


# Texts are cut before they come here, so that each cache holds at most 8 MB of them.
_read_system = lru_cache(maxsize=128)(_read)
_read_turn = lru_cache(maxsize=512)(_read)
# Prompts made from a template share most of their paragraphs and sentences.
_read_short_paragraph = lru_cache(maxsize=256)(_read_paragraph)
