"""Recognises a conversation from its messages. Every process finds the same numbers.

Only the text counts, as clients change ids, roles and cache marks between turns; and only its
length and ends, so that a long message costs no more than a short one.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

from veroic.text.chat import Json, content_text

END_CHARS = 400
MAX_OPENING_MESSAGES = 48
MAX_MISSED_TURNS = 8
"""How many turns in a row may go to other replicas before this one loses the thread."""
MAX_LOOK_BACK_MESSAGES = 64
MAX_OPENINGS = 8192
MAX_BRANCHES = 4
"""An opening that has gone on in more ways than this is no single conversation's."""
SHORT_CHARS = 1024
"""A prompt of less gains nothing from a cache."""


def history(messages: Sequence[Json]) -> tuple[int, ...]:
    """A mark for this request, and then those that its latest earlier turns had."""
    count = len(messages)
    if not count:
        return ()
    opening, _ = _extend(0, messages, 0)
    earlier = range(count - 1, max(count - MAX_LOOK_BACK_MESSAGES, 0), -1)
    ends = [count, *(end for end in earlier if messages[end].get("role") == "assistant")]
    return tuple(
        hash((opening, end, _mark(messages[end - 1]))) for end in ends[: MAX_MISSED_TURNS + 1]
    )


@dataclass(slots=True)
class _Opening:
    num_messages: int
    last_mark: int
    num_branches: int = 0


class Conversations:
    """Names a conversation by its opening: the messages before the first answer.

    Worked examples, or a greeting, give many conversations one opening. Their requests do not grow
    one from another, which each process soon sees for itself. It then reads an exchange further.
    """

    def __init__(self) -> None:
        self._openings: OrderedDict[int, _Opening] = OrderedDict()

    def key(self, messages: Sequence[Json]) -> int | None:
        """None for a request that has no cache of its own to keep warm."""
        count, key, end = len(messages), 0, 0
        last_mark = _mark(messages[-1]) if count else 0
        while end < min(count, MAX_OPENING_MESSAGES):
            key, end = _extend(key, messages, end)
            known = self._openings.get(key)
            if known is None:
                self._openings[key] = _Opening(count, last_mark)
                if len(self._openings) > MAX_OPENINGS:
                    self._openings.popitem(last=False)
                return key
            self._openings.move_to_end(key)
            known.num_branches += count <= known.num_messages and last_mark != known.last_mark
            known.num_messages, known.last_mark = count, last_mark
            if known.num_branches <= MAX_BRANCHES:
                return None if end == count and _is_short(messages) else key
        return None


def _extend(key: int, messages: Sequence[Json], start: int) -> tuple[int, int]:
    """The key with the messages from `start` to the next answer, and where that answer is."""
    end, limit = start, min(len(messages), MAX_OPENING_MESSAGES)
    while end < limit and (end == start or messages[end].get("role") != "assistant"):
        key = hash((key, _mark(messages[end])))
        end += 1
    return key, end


def _mark(message: Json) -> int:
    text = content_text(message.get("content"))
    ends = text[:END_CHARS] + text[-END_CHARS:]
    return len(text) << 32 | crc32(ends.encode(errors="replace"))


def _is_short(messages: Sequence[Json]) -> bool:
    return sum(len(content_text(each.get("content"))) for each in messages) < SHORT_CHARS
