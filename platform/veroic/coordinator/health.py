"""Which model is failing, since when, and what its server says.

Each replica keeps a `ModelWatch` for each model, fed by its calls and, between them, by probes.
The replicas' findings meet on one `HealthBoard`.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from veroic.engines.config import Role
from veroic.engines.faults import OUT_OF_QUOTA, TIMED_OUT, without_request
from veroic.engines.protocol import EngineError
from veroic.signals.safety import mask_secrets

logger = logging.getLogger(__name__)

Kind = Literal["down", "stalling", "rate_limited", "out_of_quota", "refusing", "failing"]

BLIP_SECONDS = 1.5
"""A failure that an answer follows within this time is not reported."""
MIN_REFUSALS = 3
"""Fewer in a row are more likely the requests' fault than the model's."""
FIRST_PATIENCE_SECONDS = 30.0
MIN_PATIENCE_SECONDS = 6.0
PATIENCE_FACTOR = 4
NUM_WAITS = 200
MAX_MESSAGE_CHARS = 400
REPLICA_SILENCE_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Kind
    since: float
    message: str
    """The server's own words, with keys removed."""


@dataclass(frozen=True, slots=True)
class Finding:
    """What one replica knows of one model."""

    failure: Failure | None
    failed_at: float
    answered_at: float


def failure_kind(error: EngineError) -> Kind:
    if error.code == TIMED_OUT:
        return "stalling"
    if error.code == OUT_OF_QUOTA:
        return "out_of_quota"
    if error.status < 500:
        return "rate_limited" if error.status == 429 else "refusing"
    return "down" if error.status == 503 and not error.worked else "failing"


class ModelWatch:
    """A model is failing from a failed call or probe until it next answers."""

    def __init__(self) -> None:
        self.answered_at = -math.inf
        self._failure: Failure | None = None
        self._failed_at = -math.inf
        self._num_failures = 0
        self._is_from_probe = False
        self._unanswered: dict[object, float] = {}
        """When each open call began, of those made since the model last answered."""
        self._waits: deque[float] = deque(maxlen=NUM_WAITS)

    @property
    def is_stalling(self) -> bool:
        return self._failure is not None and self._failure.kind == "stalling"

    def begin(self, call: object) -> float:
        self._unanswered[call] = now = time.time()
        return now

    def hear(self, waiting_since: float | None) -> None:
        """The model sent a reply or its first piece; or, with no `waiting_since`, a later piece."""
        self.answered_at = now = time.time()
        if waiting_since is not None:
            self._waits.append(now - waiting_since)
        self._unanswered.clear()
        self._failure, self._num_failures = None, 0

    def end(self, call: object, error: EngineError | None) -> None:
        is_unanswered = self._unanswered.pop(call, None) is not None
        if error is None or error.is_context_overflow:
            return
        if error.code != TIMED_OUT or is_unanswered:  # Else it is this call that is slow.
            self._fail(failure_kind(error), error.message, time.time())

    def count_probe(self, error: EngineError | None, began_at: float) -> None:
        """A probe that passes shows that the server is up, but not that it answers calls."""
        if self._failure is None or self._failure.kind == "down" or self._is_from_probe:
            if error is None:
                self._failure, self._num_failures = None, 0
            elif self.answered_at < began_at:
                self._fail(failure_kind(error), error.message, began_at, is_from_probe=True)
        elif error and failure_kind(error) == "down":
            self._fail("down", error.message, began_at, is_from_probe=True)

    def look(self) -> Finding:
        """Two calls that wait far longer than any of late, while none is answered, are a stall."""
        now = time.time()
        if len(self._unanswered) >= 2 and not (self.is_stalling and not self._is_from_probe):
            first, second, *_ = self._unanswered.values()
            if now - second > (patience := self._patience()):
                self._fail("stalling", f"no call was answered for {patience:.0f} s", first)
        failure = self._failure
        if failure and (
            now - failure.since < BLIP_SECONDS
            or (failure.kind == "refusing" and self._num_failures < MIN_REFUSALS)
        ):
            failure = None
        return Finding(failure, self._failed_at, self.answered_at)

    def _patience(self) -> float:
        if not self._waits:
            return FIRST_PATIENCE_SECONDS
        return max(MIN_PATIENCE_SECONDS, PATIENCE_FACTOR * max(self._waits))

    def _fail(self, kind: Kind, message: str, at: float, *, is_from_probe: bool = False) -> None:
        words = mask_secrets(without_request(message))[:MAX_MESSAGE_CHARS]
        self._failure = Failure(kind, self._failure.since if self._failure else at, words)
        self._failed_at, self._is_from_probe = time.time(), is_from_probe
        self._num_failures += 1


class HealthBoard:
    """A replica's failure stands until that replica, or any other, hears from the model again."""

    def __init__(self) -> None:
        self._reports: dict[str, tuple[float, Mapping[Role, Finding]]] = {}
        self._logged: dict[Role, Failure] = {}

    def update(self, replica: str, findings: Mapping[Role, Finding], now: float) -> None:
        if not findings:
            return
        self._reports[replica] = now, findings
        failures = self.failures(now)
        for role, failure in failures.items():
            if role not in self._logged or self._logged[role].kind != failure.kind:
                since = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(failure.since))
                state = failure.kind.replace("_", " ")
                logger.warning(
                    "The %s model is %s since %s: %r", role, state, since, failure.message
                )
        for role in self._logged.keys() - failures.keys():
            logger.warning("The %s model has recovered.", role)
        self._logged = failures

    def failures(self, now: float) -> dict[Role, Failure]:
        since = now - REPLICA_SILENCE_SECONDS
        self._reports = {name: each for name, each in self._reports.items() if each[0] > since}
        failures: dict[Role, Failure] = {}
        for role in {role for _, findings in self._reports.values() for role in findings}:
            found = [findings[role] for _, findings in self._reports.values() if role in findings]
            answered_at = max(each.answered_at for each in found)
            found.sort(key=lambda each: each.failed_at)
            if standing := [f.failure for f in found if f.failure and f.failed_at > answered_at]:
                failures[role] = replace(standing[-1], since=min(each.since for each in standing))
        return failures
