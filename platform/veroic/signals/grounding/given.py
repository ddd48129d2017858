"""The text that a request gives its model, and whether the answer is meant to keep to it."""

import re
from typing import NamedTuple, Self

from veroic.signals.exchange import Exchange, to_bytes
from veroic.signals.grounding import phrases
from veroic.signals.patterns import Pattern, compile_pattern
from veroic.text.chat import content_text
from veroic.text.languages import UNSPACED_SCRIPTS

MAX_GIVEN_CHARS = 1 << 20

UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")

_MIN_GIVEN_BYTES = 30
_TASK_CHARS = 160
_MAX_PROBLEM_BYTES = 1000
_WORKING = ("```", "\\boxed", "\\frac", "\ndef ", "\n    return ")
_OPTIONS_OR_CODE = compile_pattern(
    r"(?m)^\W{0,4}[Aa][.):] .*\n\W{0,5}[Bb][.):] "
    r"|^(?:(?:def|function|func|fn) \w+\(|class \w+ ?[:({]|#include|SELECT .* FROM )"
)
_MIN_PASSAGE_BYTES = 200
_MAX_SENTENCES = 12
_SENTENCE_ENDS = (b". ", "。".encode())
_QUESTION_MARKS = (b"?", "？".encode())


def phrase_pattern(table: tuple[str, ...]) -> Pattern:
    """Any of the phrases, in lower case, and as whole words where the script has spaces."""
    choices = sorted(phrases.listed(table))
    unspaced = "|".join(filter(UNSPACED.match, choices))
    spaced = "|".join(choice for choice in choices if not UNSPACED.match(choice))
    return compile_pattern(rf"(?:^|[^a-zà-ÿ])(?:{spaced})(?:$|[^a-zà-ÿ])|{unspaced}")


_OPEN_ENDED = phrase_pattern(phrases.OPEN_ENDED)
_REWORDING = phrase_pattern(phrases.REWORDING)
_ALTERING = phrase_pattern(phrases.ALTERING)
_ADDRESSING = phrase_pattern(phrases.ADDRESSING)
_COUNTING = phrase_pattern(phrases.COUNTING)


class Given(NamedTuple):
    text: str
    """Every message, one after another."""
    spans: list[tuple[int, object]]
    """Where each message starts, and its role."""
    longest: str
    """The longest message that the model did not write."""
    has_results: bool
    """Whether a tool has answered since the user last spoke."""

    @classmethod
    def read(cls, exchange: Exchange) -> Self | None:
        if len(exchange.messages) < 2 and len(exchange.question_bytes) < _MIN_GIVEN_BYTES:
            return None
        texts, spans, size, longest, has_results = [], [], 0, "", False
        for message in exchange.messages:
            text, role = content_text(message.get("content")), message.get("role")
            texts.append(text)
            spans.append((size, role))
            size += len(text) + 1
            if role != "assistant":
                longest = text if len(text) > len(longest) else longest
                has_results = role in ("tool", "function") or (has_results and role != "user")
        if size > MAX_GIVEN_CHARS:
            return None
        return cls("\n".join(texts), spans, longest, has_results)

    def has_passage(self) -> bool:
        """Whether a message states enough to answer from, besides its questions and orders."""
        if self.has_results or len(self.longest) > _MAX_PROBLEM_BYTES:
            return True
        text = to_bytes(self.longest.lower())
        if len(text) < _MIN_PASSAGE_BYTES:
            return False
        for end in _SENTENCE_ENDS:
            text = text.replace(end, b"\n")
        for mark in _QUESTION_MARKS:
            text = text.replace(mark, b"?\n")
        size = len(text)
        for sentence in sorted(text.split(b"\n"), key=len, reverse=True)[:_MAX_SENTENCES]:
            if sentence.endswith(b"?") or _ADDRESSING.search(sentence):
                size -= len(sentence)
                if size < _MIN_PASSAGE_BYTES:
                    return False
        return True

    def message_at(self, position: int) -> tuple[object, int, int]:
        """The role, start and end of the message that holds the position."""
        end = len(self.text)
        for start, role in reversed(self.spans):
            if start <= position:
                return role, start, end
            end = start
        raise IndexError(position)


def shows_working(exchange: Exchange) -> bool:
    """Maths and code, where an answer rightly adds to the prompt."""
    text = exchange.text
    if "=" in text and (
        text.count("=") > 1
        or (
            len(exchange.question_numbers) > 1 and len(exchange.question_bytes) < _MAX_PROBLEM_BYTES
        )
    ):
        return True
    return any(map(text.__contains__, _WORKING))


def read_task(exchange: Exchange) -> bytes:
    """What is asked for, in lower case. It stands at either end of a pasted text."""
    question = exchange.question
    head, tail = question[:_TASK_CHARS].partition("\n")[0], question[-_TASK_CHARS:]
    system = exchange.instructions[: min(len(exchange.instructions) - len(question), _TASK_CHARS)]
    task = f"{system.partition('.')[0]} {head.partition(':')[0]} {_last_sentence(tail)}"
    return to_bytes(task.lower())


def is_open_ended(task: bytes, exchange: Exchange) -> bool:
    """Exams, questions on code, translation and invention."""
    if _OPEN_ENDED.search(task):
        return True
    return "\n" in exchange.question and bool(_OPTIONS_OR_CODE.search(exchange.question_bytes))


def is_rewording(task: bytes) -> bool:
    return bool(_REWORDING.search(task))


def asks_for_a_change(exchange: Exchange) -> bool:
    return bool(_ALTERING.search(read_task(exchange)))


def asks_for_a_count(exchange: Exchange) -> bool:
    return bool(_COUNTING.search(to_bytes(exchange.question[-_TASK_CHARS:].lower())))


def _last_sentence(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].rpartition(". ")[2]
