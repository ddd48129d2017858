"""The tags of one instruction, and what the grammar's rules ask about a place in them."""

import re
from dataclasses import dataclass, field

from veroic.signals.constraints.lexicon import Sentence

_NEGATED = re.compile(
    r"![^,:(&NQ]{0,6}(?:[uka][:(])?$|![^,:(&NQ]{0,3}NT[^,:(&NQ]{0,3}$|!I[^,:(NQ]{0,12}$"
)
_NEGATED_AFTER = re.compile(r"[^,:(&N]{0,6}~")
_ON_PART = re.compile(r"[Em][^,&]*+$|^[^V]?E|[BZ]W[^,&]*+$")
_QUOTED_TERMS = re.compile(r"Q(?:[,&o]{0,2}Q)*+")
_BARE_TERMS = re.compile(
    r"(?:[dD][uk]|(?<=I)k):?(w(?:[,&o]{1,2}w(?=[,&oP]|$))*+)(?=[,&PMIRW]|$)",
)


@dataclass(slots=True)
class Clause:
    sentence: Sentence
    tags: str
    """Those of the sentence's tags that are about the draft."""
    used: set[int] = field(default_factory=set)
    """The places that a rule has read, which later rules leave alone."""

    @property
    def values(self) -> list[str]:
        return self.sentence.values

    def places(self, tags: str, start: int = 0, end: int | None = None) -> list[int]:
        return [index for index, tag in enumerate(self.tags[start:end], start) if tag in tags]

    def follows(self, pattern: str, start: int) -> bool:
        """Whether the tags that end at `start` match."""
        return re.search(f"(?:{pattern})$", self.tags[:start]) is not None

    def precedes(self, pattern: str, end: int) -> bool:
        """Whether the tags that start at `end` match."""
        return re.match(pattern, self.tags[end:]) is not None

    def is_negated(self, start: int, end: int) -> bool:
        return bool(_NEGATED.search(self.tags, 0, start) or _NEGATED_AFTER.match(self.tags, end))

    def is_on_part(self, start: int) -> bool:
        """As after "each bullet", "the title" or "I wrote"."""
        return _ON_PART.search(self.tags, 0, start) is not None

    def term_lists(self) -> list[list[int]]:
        """The places of each run of quotations, or of bare words after "the words"."""
        found = [self.places("Q", *match.span()) for match in _QUOTED_TERMS.finditer(self.tags)]
        if not self.sentence.is_unspaced:
            found += [self.places("w", *match.span(1)) for match in _BARE_TERMS.finditer(self.tags)]
        return sorted(found)

    def term_subject(self, term: str) -> str:
        return "letter" if len(term) == 1 and "a" in self.tags else "phrase"
