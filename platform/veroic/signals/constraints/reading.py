"""Find the instructions in a conversation, leaving out the material that they are about."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from veroic.signals.constraints import phrases
from veroic.signals.constraints.counting import Constraint
from veroic.signals.constraints.grammar import is_directive, read_sentence
from veroic.signals.constraints.lexicon import QUOTATION, cues, expand, tag_sentence, words_of
from veroic.signals.exchange import edges
from veroic.text.chat import Json, content_text

MAX_CONSTRAINTS = 32
_MAX_SYSTEM_CHARS = 16_384
_MAX_SENTENCE_CHARS = 700
_MAX_EARLIER_TURNS = 8
_ECHO_CHARS = 60

_SENTENCE = re.compile(
    rf"""(?:[^.!?。\n"“„«「'‘]++|(?:{QUOTATION})(?!(?<=[.!?].) [A-Z])|[.!?](?=[^\s\u3040-\u9fff])"""
    rf"""|(?<=\b\w\.\w)\.|(?!{QUOTATION})["“„«「'‘])++(?:{QUOTATION})?"""
)
_MATERIAL = re.compile(
    r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|^>[^\n]*+'
    r"|<(?!instr|rule|format|output|system|task|style|constr|guide|resp)(\w++)[^<>\n]{0,80}+>(?<!>>)(?!>).*?</\1>"
    rf"|^[#*\[ ]{{0,4}}+(?:{'|'.join(expand(phrases.MATERIAL))})s? ?\d{{0,3}}+[*\]]{{0,2}}+:\s*+.*?(?:\n\n|\Z)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_HANDED_OVER = re.compile(r"(?:t|V[^O]{0,3}D)[^:]{0,14}:")
_QUOTE_MARK = re.compile("[\"“„«「]| ['‘]")
_LENGTHS = frozenset(("words", "characters", "sentences", "lines", "paragraphs", "bullets", "items"))
_RIVALS = (_LENGTHS | {"choice", "yes or no", "json", "table", "markdown"}, {"capitals", "small letters"})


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
    words = set(words_of(text))
    subjects = _subjects(text)
    if words.isdisjoint(subjects):
        return _NONE
    constraints: list[Constraint] = []
    num_unchecked, seen = 0, ""
    for paragraph in _MATERIAL.sub("\n\n", text.replace("\r", "")).split("\n\n"):
        for piece in _SENTENCE.findall(paragraph):
            if len(piece) > _MAX_SENTENCE_CHARS or _subjects(piece).isdisjoint(words_of(piece)):
                continue
            sentence = tag_sentence(piece)
            seen += sentence.tags
            if not is_directive(sentence):
                continue
            handed = _HANDED_OVER.search(sentence.tags)
            if handed and re.search("[IHk]|Du", sentence.tags[: handed.end()]):
                handed = None
            if handed:
                sentence.tags = sentence.tags[: handed.end()]
            stated = read_sentence(sentence)
            if re.search("r.{0,6}q|q.{0,12}r", sentence.tags) and "!r" not in sentence.tags[:3]:
                stated += _echo(text, piece)
            constraints += stated
            num_unchecked += not stated and re.search("[yF]|[R!].{0,4}[NUu]", sentence.tags) is not None
            if handed and not sentence.text.rstrip().endswith(('"', "”", "」")):
                break
    return Instructions(
        tuple(dict.fromkeys(constraints))[:MAX_CONSTRAINTS],
        num_unchecked,
        re.search("[Llt]", seen) is not None,
        "A" in seen,
        "Y" in seen,
    )


def _subjects(text: str) -> frozenset[str]:
    """Words without which a text states no constraint."""
    return cues("UuFLlTntkaAYyrBZIHV" if _QUOTE_MARK.search(text) else "UuFLlTntkaAYyr")


def _echo(text: str, asking: str) -> list[Constraint]:
    """The draft must open with the request, which stands before or after the sentence that asks."""
    before, _, after = text.partition(asking)
    request = before.strip() if len(before.strip()) > _ECHO_CHARS // 3 else after.rpartition("\n")[2]
    return [Constraint("opening", phrases=(request[:_ECHO_CHARS],))] if request.strip() else []


# Texts are cut before they come here, so that each cache holds at most 8 MB of them.
_read_system = lru_cache(maxsize=128)(_read)
_read_turn = lru_cache(maxsize=512)(_read)
