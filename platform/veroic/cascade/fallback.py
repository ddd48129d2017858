"""Drafts that fail: why one did, which are known to, and what a client with no answer is told."""

import math
import time
from dataclasses import dataclass

from veroic.cascade.admission import MAX_RETRY_AFTER_SECONDS
from veroic.cascade.turn import Turn
from veroic.config import BreakerSettings
from veroic.control.reasons import Reason
from veroic.control.recall import Recall
from veroic.coordinator.health import ModelWatch, failure_kind
from veroic.engines.bounds import own_bound
from veroic.engines.protocol import EngineError

OVERFLOW_SECONDS = 300.0
"""After this a draft is tried again, as the small model may have been given a longer context."""


def failure_reason(error: EngineError) -> Reason:
    if error.is_context_overflow:
        return Reason.DEFAULT_OVERFLOW
    if error.status == 429:
        return Reason.DEFAULT_FULL
    return Reason.DEFAULT_REJECTED if error.status < 500 else Reason.DEFAULT_FAILED


def unanswered(error: EngineError, reason: Reason) -> EngineError:
    """A model's error, with why the large model did not stand in. A stream has no header for it."""
    return error.reworded(f"{error.message} (Veroic: {reason.words})")


@dataclass(slots=True, frozen=True)
class _Overflow:
    error: EngineError
    num_bytes: int
    max_tokens: float


class Foresight:
    """One replica's knowledge of the drafts that would fail.

    Only a failure that no request can cause counts against the model as a whole. Otherwise one
    client could send every tenant's requests to the large model.
    """

    def __init__(self, breaker: BreakerSettings, watch: ModelWatch) -> None:
        self._breaker, self._watch = breaker, watch
        self._overflows: dict[str, Recall[_Overflow]] = {}
        self._outage: EngineError | None = None
        self._num_failures = 0
        self._failed_at = self._rest_until = -math.inf

    def foresee(self, turn: Turn) -> EngineError | None:
        """The error that this draft would end in. After each rest, one draft finds out anew."""
        if self._outage and self._watch.answered_at > self._failed_at:
            self._outage, self._num_failures = None, 0
        if self._outage and self._num_failures >= self._breaker.max_failures:
            if time.time() < self._rest_until:
                return self._outage
            self._rest(self._outage)
        overflows = self._overflows.get(turn.tenant.name)
        if overflows is None or overflows.is_empty(turn.created):
            return None
        known = overflows.find(turn.visit())
        has_not_shrunk = (
            known is not None
            and turn.chat.num_bytes >= known.num_bytes
            and (own_bound(turn.chat.body) or 0) >= known.max_tokens
        )
        return known.error if known and has_not_shrunk else None

    def learn(self, turn: Turn, error: EngineError) -> None:
        if error.is_context_overflow:
            # A copy has no traceback, which would keep the whole request in memory.
            kept = EngineError(error.message, error.status, code=error.code)
            known = _Overflow(kept, turn.chat.num_bytes, own_bound(turn.chat.body) or 0)
            overflows = self._overflows.setdefault(turn.tenant.name, Recall(OVERFLOW_SECONDS))
            overflows.keep(turn.visit(), known)
        elif failure_kind(error) not in ("refusing", "failing"):
            is_in_a_row = self._watch.answered_at <= self._failed_at
            self._num_failures = self._num_failures * is_in_a_row + 1
            self._outage, self._failed_at = error, time.time()
            self._rest(error)

    def _rest(self, error: EngineError) -> None:
        """Finding out costs a client a time-out if the model stalls, and else a round trip."""
        if failure_kind(error) == "stalling":
            seconds = self._breaker.rest_seconds
        else:
            seconds = min(error.retry_after, MAX_RETRY_AFTER_SECONDS)
        self._rest_until = time.time() + seconds
