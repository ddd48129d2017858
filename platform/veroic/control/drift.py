"""How far the large model's answers have drifted from the bundle's forecast of their lengths.

A Kalman filter holds the log of that factor for each kind of request. All kinds share a part of
it, and those of like forecasts another, so cheap calls soon show that the model has changed for
all. The factor ranks and reserves as it is. The all-large bill leaves the forecast upward only as
far as the calls surely show, and downward at once. Recent requests are counted again as it moves.
"""

import math

import numpy as np

from veroic.control.lengths import MAX_SURPRISE, PADDING, PAYOUT
from veroic.control.survey import WIDTH
from veroic.control.tariff import Tokens

NUM_CLASSES, CLASS_WIDTH = 20, 0.75
"""Of forecasts, in doublings. A kind is such a class, for prompts of like length."""
REACH = 2.5
"""The distance between classes within which they drift alike."""
SHARED_VARIANCE, CLASS_VARIANCE, OWN_VARIANCE = 0.5**2, 0.2**2, 0.15**2
"""Of the three parts of the factor's log, before any call."""
CALL_VARIANCE = 0.6
"""Of one answer's length, over its mean."""
WANDER = CALL_VARIANCE / 180**2
"""What the shared and the own variance gain at a call, so that about 180 calls are remembered."""
SHORTEST = 1.8
"""An answer that is shorter than expected by more than this log speaks for its whole kind."""
SELECTION = 0.15
"""Escalations have low forecasts, and so pass them by about this much more than other requests."""
ERRORS = 1.5
"""That, and this many standard errors, are the doubt by which the bill errs low at most."""
NOISE, FALL = 0.2, 1.5
"""Beyond a fall of this log, the bill falls further by this multiple of the rest."""


class Drift:
    """It has the methods of `AnswerLengths`, for drafts with a forecast."""

    is_sure = False

    def __init__(self) -> None:
        self._places: dict[tuple[int, int], int] = {}
        # The first places are the classes alone. A new kind starts as a copy of its class.
        distances = np.subtract.outer(range(NUM_CLASSES), range(NUM_CLASSES)) / REACH
        self._logs = np.zeros(NUM_CLASSES)
        self._covariance = SHARED_VARIANCE + CLASS_VARIANCE * np.exp(-(distances**2) / 2)
        self._likely, self._counted = [1.0] * NUM_CLASSES, [1.0] * NUM_CLASSES
        self._uncalled = [0.0] * NUM_CLASSES
        """The forecasts of recent requests that the large model has not answered."""
        self._owed = 0.0

    def likely(self, draft: Tokens, bound: float | None) -> float:
        place, forecast = self._find(draft, bound)
        return min(max(forecast * self._likely[place] - PADDING, 1.0), bound or math.inf)

    def count(self, draft: Tokens, bound: float | None) -> float:
        place, forecast = self._find(draft, bound)
        self._uncalled[place] += forecast
        payout = self._owed * PAYOUT
        self._owed -= payout
        return min(forecast * self._counted[place] - PADDING, bound or math.inf) + payout

    def learn(self, draft: Tokens, bound: float | None, answer: float) -> None:
        """The ledger itself counts a call's excess over its likely length."""
        place, forecast = self._find(draft, bound)
        likely = self.likely(draft, bound) + PADDING
        if self._uncalled[place] >= forecast / 2:
            self._uncalled[place] = max(self._uncalled[place] - forecast, 0.0)
            self._owed += likely - forecast * self._counted[place]
        self._filter(place, min((answer + PADDING) / likely, MAX_SURPRISE))
        self._recount()

    def _filter(self, place: int, surprise: float) -> None:
        covariance = self._covariance
        covariance += WANDER
        covariance[place, place] += WANDER + max(min(math.log(surprise), 0) ** 2 - SHORTEST**2, 0)
        shared, variance = covariance[place].copy(), covariance.item(place, place)
        total = variance + CALL_VARIANCE
        # The step is taken on the length and not on its log, which would follow the median.
        self._logs += shared * (math.log1p((surprise - 1) * variance / total) / variance)
        covariance -= shared[:, None] * (shared / total)

    def _recount(self) -> None:
        logs, variances = self._logs, self._covariance.diagonal()
        doubt = SELECTION + ERRORS * np.sqrt(variances)
        caution = np.maximum(logs, 0) + FALL * np.maximum(-logs - NOISE, 0)
        counted = np.exp(logs - np.minimum(caution, doubt))
        # What the filter has forgotten of the past is no longer open to a recount.
        uncalled = np.multiply(self._uncalled, 1 - WANDER / variances)
        self._owed += float(uncalled.dot(counted - self._counted))
        self._likely, self._counted = np.exp(logs).tolist(), counted.tolist()
        self._uncalled = uncalled.tolist()

    def _find(self, draft: Tokens, bound: float | None) -> tuple[int, float]:
        """The place of the draft's kind, and its padded forecast."""
        assert draft.forecast
        like = min(int(math.log2(draft.forecast + 1) / CLASS_WIDTH), NUM_CLASSES - 1)
        kind = int(math.log2(draft.prompt + 1) / WIDTH), like
        if (place := self._places.get(kind)) is None:
            place = self._places[kind] = len(self._logs)
            places = [*range(place), like]
            self._logs = self._logs[places]
            self._covariance = self._covariance[np.ix_(places, places)]
            self._covariance[place, place] += OWN_VARIANCE
            self._likely.append(self._likely[like])
            self._counted.append(self._counted[like])
            self._uncalled.append(0.0)
        return place, min(draft.forecast, bound or math.inf) + PADDING
