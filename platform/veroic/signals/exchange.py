"""A request and its draft, read once into the forms that the signals share."""

import string
from dataclasses import dataclass
from typing import Self

from veroic.text.answers import bare_answer, stated_answer, visible_text
from veroic.text.chat import Draft, Json, content_text, last_user_text
from veroic.text.matching import numeric_value

EDGE_CHARS = 2048
"""Words and numbers are read from this many characters at each end of a long text."""

_WORD_BYTES = (string.ascii_letters + string.digits).encode() + bytes(range(128, 256))
_WORDS_ONLY = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256)).lower()
_NUMBERS_ONLY = bytes(byte if byte in b"0123456789." else 32 for byte in range(256))


def to_bytes(text: str) -> bytes:
    """JSON can carry lone surrogates, which UTF-8 cannot."""
    return text.encode(errors="replace")


def split_words(text: bytes) -> list[bytes]:
    return text.translate(_WORDS_ONLY).split()


def vocabulary(words: str) -> frozenset[bytes]:
    return frozenset(words.encode().split())


def find_numbers(text: bytes) -> set[float]:
    """The unsigned numbers in `text`. A comma with no space after it separates thousands."""
    tokens = set((text + b" ").translate(_NUMBERS_ONLY, b",").replace(b". ", b" ").split())
    try:
        return set(map(float, tokens))
    except ValueError:
        trimmed = (token.rstrip(b".") for token in tokens)
        return {float(token) for token in trimmed if token and token.count(b".") < 2}


def edges(text: str) -> str:
    return text if len(text) <= 2 * EDGE_CHARS else f"{text[:EDGE_CHARS]}\n{text[-EDGE_CHARS:]}"


@dataclass(slots=True)
class Exchange:
    request: Json
    draft: Draft
    messages: list[Json]
    question: str
    """The edges of the last user message."""
    question_bytes: bytes
    question_words: list[bytes]
    question_vocabulary: set[bytes]
    question_numbers: set[float]
    instructions: str
    """The edges of the system message, if the request starts with one, then `question`."""
    text: str
    """The draft without its reasoning and outer white space."""
    text_bytes: bytes
    """The edges of `text`."""
    words: list[bytes]
    vocabulary: set[bytes]
    numbers: set[float]
    answer: str | None
    is_stated: bool
    """Whether the draft marks `answer` as final, rather than being nothing else."""
    answer_words: list[bytes]
    answer_value: float | None

    @classmethod
    def read(cls, request: Json, draft: Draft) -> Self:
        listed = request.get("messages")
        messages = [m for m in listed if isinstance(m, dict)] if isinstance(listed, list) else []
        instructions = question = edges(last_user_text(messages))
        if messages and messages[0].get("role") in ("system", "developer"):
            instructions = f"{edges(content_text(messages[0].get('content')))}\n{question}"
        question_bytes = to_bytes(question)
        text = visible_text(draft.text).strip()
        text_bytes = to_bytes(edges(text))
        question_words, words = split_words(question_bytes), split_words(text_bytes)
        stated = stated_answer(text)
        answer = stated or bare_answer(text)
        return cls(
            request,
            draft,
            messages,
            question,
            question_bytes,
            question_words,
            set(question_words),
            find_numbers(question_bytes),
            instructions,
            text,
            text_bytes,
            words,
            set(words),
            find_numbers(text_bytes),
            answer,
            stated is not None,
            split_words(to_bytes(answer)) if answer else [],
            numeric_value(answer) if answer else None,
        )
