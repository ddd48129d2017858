"""What was learned at an earlier turn of a conversation."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_NOTES = 4096


@dataclass(slots=True, frozen=True)
class Visit:
    """One request's place in its conversation."""

    history: tuple[int, ...]
    """From `text.conversation.history`."""
    time: float


class Recall(Generic[T]):
    """A note on a request, which the requests that continue it find. The oldest goes first."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._notes: OrderedDict[int, tuple[float, T]] = OrderedDict()

    def is_empty(self, now: float) -> bool:
        while self._notes and next(iter(self._notes.values()))[0] < now:
            self._notes.popitem(last=False)
        return not self._notes

    def keep(self, visit: Visit, note: T) -> None:
        for mark in visit.history[:1]:
            self._notes.pop(mark, None)
            self._notes[mark] = visit.time + self._seconds, note
        if len(self._notes) > MAX_NOTES:
            self._notes.popitem(last=False)

    def find(self, visit: Visit) -> T | None:
        """The latest turn's."""
        for mark in visit.history:
            if (found := self._notes.get(mark)) and visit.time <= found[0]:
                return found[1]
        return None
