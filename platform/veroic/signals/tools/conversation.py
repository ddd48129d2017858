"""What the conversation has said, in a form that is quick to search."""

import re
import string
from functools import cached_property

from veroic.signals.exchange import Exchange, find_numbers, to_bytes
from veroic.signals.tools import phrases
from veroic.signals.tools.calls import get, objects
from veroic.signals.tools.words import language, stems, words
from veroic.text.chat import Json, content_text

MAX_SEARCHED_BYTES = 1 << 20
"""One draft's searches stop after this many bytes, and what is left is taken as said."""

_MAX_CONVERSATION_CHARS = 1 << 19
_MAX_NEWEST_CHARS = 1 << 14
_MAX_ASK_CHARS = 1024
_NUM_RECENT_MESSAGES = 5
_ACRONYM = re.compile(r"[A-Z]{2,5}")
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_ASCII_WORDS = bytes(byte if byte in _ALPHANUMERIC else 32 for byte in range(256)).lower()
_NUMBER_WORDS = {word: n for n, names in enumerate(phrases.NUMBERS) for word in names.split()}
_DATE_WORDS = frozenset(phrases.DATES.split())


def ascii_words(text: str) -> bytes:
    """The text in lower case, with a space for all but ASCII letters and digits."""
    return to_bytes(text).translate(_ASCII_WORDS)


class Conversation:
    def __init__(self, exchange: Exchange) -> None:
        self._messages = exchange.messages
        self._budget = MAX_SEARCHED_BYTES
        self.ask = _ends(exchange.question, _MAX_ASK_CHARS)
        self.words = words(self.ask)
        self.stems = stems(self.words)
        self.language = language(self.ask, self.words)
        self.numbers = exchange.question_numbers
        self.is_users_turn = bool(self._messages) and self._messages[-1].get("role") == "user"

    @cached_property
    def _recent(self) -> str:
        """The turns before the last, which give "yes, do that" its meaning."""
        return " ".join(
            _ends(content_text(message.get("content")), _MAX_ASK_CHARS // 4)
            for message in self._messages[-_NUM_RECENT_MESSAGES:-1]
            if message.get("role") in ("user", "assistant")
        )

    @cached_property
    def topic_words(self) -> set[str]:
        return self.words | words(self._recent)

    @cached_property
    def topic(self) -> set[str]:
        return stems(self.topic_words) if self._recent else self.stems

    @cached_property
    def amounts(self) -> set[float]:
        """The numbers of the recent turns, in digits or in words."""
        spelled = {_NUMBER_WORDS[word] for word in self.topic_words & _NUMBER_WORDS.keys()}
        return self.numbers | find_numbers(to_bytes(self._recent)) | spelled

    @cached_property
    def acronyms(self) -> set[str]:
        return set(_ACRONYM.findall(self.ask))

    @property
    def names_a_date(self) -> bool:
        return not _DATE_WORDS.isdisjoint(self.topic_words)

    @cached_property
    def _text(self) -> str:
        return _ends(_newest_first(self._messages), _MAX_CONVERSATION_CHARS)

    @cached_property
    def _newest(self) -> bytes:
        """The start of `_ascii`. Most values come from there, and then the rest is never read."""
        return ascii_words(_newest_first(self._messages[-2:])[:_MAX_NEWEST_CHARS])

    @cached_property
    def _ascii(self) -> bytes:
        return ascii_words(self._text)

    def holds(self, fragment: bytes) -> bool:
        """Whether any message has `fragment`, which is in the form of `ascii_words`."""
        if self._budget < 0:
            return True
        position = self._newest.find(fragment)
        return self._charge(position if position >= 0 else self._ascii.find(fragment))

    def quotes(self, text: str) -> bool:
        """Whether any message has exactly `text`."""
        return self._budget < 0 or self._charge(self._text.find(text))

    def _charge(self, position: int) -> bool:
        self._budget -= position if position >= 0 else len(self._text)
        return position >= 0


def _newest_first(messages: list[Json]) -> str:
    parts = [""]
    for message in reversed(messages):
        parts.append(content_text(message.get("content")))
        if "tool_calls" in message:
            for call in objects(message["tool_calls"]):
                parts.append(str(get(call, "function", "arguments")))
    return " ".join([*parts, ""])


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} {text[-limit // 2 :]}"
