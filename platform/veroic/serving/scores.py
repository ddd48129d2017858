"""Feedback in the totals, where a completion's last score replaces its earlier one."""

from collections import OrderedDict

from veroic.serving.tally import Tally

MAX_SCORES = 200_000


def add_score(tally: Tally, score: float, *, replaces: float | None = None) -> None:
    tally["feedback",] += replaces is None
    tally["feedback_score",] += score - (replaces or 0)


class Scores:
    """The latest scores, in the Budget's memory. An id that it has forgotten counts anew."""

    def __init__(self) -> None:
        self._by_id: OrderedDict[str, float] = OrderedDict()

    def count(self, totals: Tally, completion_id: str, score: float) -> None:
        add_score(totals, score, replaces=self._by_id.pop(completion_id, None))
        self._by_id[completion_id] = score
        if len(self._by_id) > MAX_SCORES:
            self._by_id.popitem(last=False)
