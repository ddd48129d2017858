"""Feedback in the totals, where a completion's last score replaces its earlier one."""

from collections import OrderedDict

from veroic.coordinator.counters import Counters

MAX_SCORES = 200_000


def add_score(counters: Counters, score: float, *, replaces: float | None = None) -> None:
    counters["feedback",] += replaces is None
    counters["feedback_score",] += score - (replaces or 0)


class Scores:
    """The latest scores, in the coordinator's memory. An id that it has forgotten counts anew."""

    def __init__(self) -> None:
        self._by_id: OrderedDict[str, float] = OrderedDict()

    def count(self, totals: Counters, completion_id: str, score: float) -> None:
        add_score(totals, score, replaces=self._by_id.pop(completion_id, None))
        self._by_id[completion_id] = score
        if len(self._by_id) > MAX_SCORES:
            self._by_id.popitem(last=False)
