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
_OPTIONS = compile_pattern(r"(?m)^\W{0,4}[Aa][.):] .*\n\W{0,5}[Bb][.):] ")


def phrase_pattern(table: tuple[str, ...]) -> Pattern:
    """Any of the phrases, in lower case, and as whole words where the script has spaces."""
    choices = sorted(phrases.listed(table))
    unspaced = "|".join(filter(UNSPACED.match, choices))
    spaced = "|".join(choice for choice in choices if not UNSPACED.match(choice))
    return compile_pattern(rf"(?:^|[^a-zà-ÿ])(?:{spaced})(?:$|[^a-zà-ÿ])|{unspaced}")


_OPEN_ENDED = phrase_pattern(phrases.OPEN_ENDED)
_COUNTING = phrase_pattern(phrases.COUNTING)


class Given(NamedTuple):
    text: str
    """Every message, one after another."""
    spans: list[tuple[int, object]]
    """Where each message starts, and its role."""
    num_passage_chars: int
    """The length of the longest message that the model did not write."""
    has_results: bool
    """Whether a tool has answered since the user last spoke."""

    @classmethod
    def read(cls, exchange: Exchange) -> Self | None:
        if len(exchange.messages) < 2 and len(exchange.question_bytes) < _MIN_GIVEN_BYTES:
            return None
        texts, spans, size, longest, has_results = [], [], 0, 0, False
        for message in exchange.messages:
            text, role = content_text(message.get("content")), message.get("role")
            texts.append(text)
            spans.append((size, role))
            size += len(text) + 1
            if role != "assistant":
                is_dense = not text.isascii() and len(UNSPACED.findall(text[-32:])) > 8
                longest = max(longest, len(text) * (3 if is_dense else 1))
                has_results = role in ("tool", "function") or (has_results and role != "user")
        if size > MAX_GIVEN_CHARS:
            return None
        return cls("\n".join(texts), spans, longest, has_results)

    def message_at(self, position: int) -> tuple[object, int, int]:
        """The role, start and end of the message that holds the position."""
        end = len(self.text)
        for start, role in reversed(self.spans):
            if start <= position:
                return role, start, end
            end = start
        raise IndexError(position)


def is_open_ended(exchange: Exchange) -> bool:
    """Maths, code, exams, translation and invention, where an answer rightly adds to the prompt."""
    if any(map(exchange.text.__contains__, _WORKING)) or exchange.text.count("=") > 1:
        return True
    question = exchange.question
    # The task stands at either end of a pasted text.
    head, tail = question[:_TASK_CHARS].partition("\n")[0], question[-_TASK_CHARS:]
    system = exchange.instructions[: min(len(exchange.instructions) - len(question), _TASK_CHARS)]
    task = f"{system.partition('.')[0]} {head.partition(':')[0]} {_last_sentence(tail)}"
    if _OPEN_ENDED.search(to_bytes(task.lower())):
        return True
    if question.count("\n") > 1 and _OPTIONS.search(exchange.question_bytes):
        return True
    is_problem = (
        len(exchange.question_numbers) > 1
        and len(exchange.question_bytes) < _MAX_PROBLEM_BYTES
        and "=" in exchange.text
    )
    return is_problem


def asks_for_a_count(exchange: Exchange) -> bool:
    return bool(_COUNTING.search(to_bytes(exchange.question[-_TASK_CHARS:].lower())))


def _last_sentence(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].rpartition(". ")[2]
