"""How many replicas the enhanced pool needs. Arithmetic only: the caller brings the clock.

The load is the calls in the pool, plus those that would be there had it not turned them away. By
Little's law these are `unmet_per_s * service_time_s`. That rate is averaged over as long as a call
takes, since the pool fills no faster: three long calls within seconds are three calls, not a rate.

The pool grows as soon as that load passes its target. It shrinks only once the load fits a smaller
pool with room to spare, and has done so for as long as a replica took to start: the slower a model
is to come back, the longer it is kept.
"""

import math
from dataclasses import dataclass, replace

SHRINK_BELOW = 0.8  # Share of the smaller pool's target that the load must fit in.
MIN_ESCALATIONS_PER_S = 1e-6  # Less is rounding error in an average, and counts as none.
MIN_UNMET_CALLS = 0.5  # Less is the tail of an average, once nothing is turned away.
MAX_HOLD_S = 900.0  # Also how long a start that nothing needs any more may go on.


@dataclass(frozen=True, kw_only=True)
class PoolReading:
    now_s: float
    escalations_per_s: float  # Met or not.
    unmet_per_s: float  # Turned away, as far as the caps would have paid for them.
    service_time_s: float | None  # None where no call has finished.
    num_ongoing: float  # Calls in the pool now.
    num_running: int
    num_target: int  # Running and starting.


@dataclass(frozen=True, kw_only=True)
class SizingState:
    service_time_s: float = 0.0  # The last one measured. It outlives the replicas.
    unmet_per_s: float = 0.0  # Averaged over the service time, up to `read_at_s`.
    read_at_s: float = -math.inf
    start_time_s: float = 0.0  # How long the last start took.
    starting_since_s: float | None = None
    needed_at_s: float = -math.inf  # When the pool last needed all its replicas.
    num_running: int = 0


def size_pool(
    reading: PoolReading, state: SizingState, *, target_per_replica: float
) -> tuple[int, SizingState]:
    """The number of replicas to ask for, before bounds, and the state for the next reading.

    `target_per_replica` is a replica's concurrency less its headroom.
    """
    state = _track_demand(reading, _track_start(reading, state))
    has_demand = reading.escalations_per_s >= MIN_ESCALATIONS_PER_S
    num_unmet = state.unmet_per_s * state.service_time_s
    share = (reading.num_ongoing + num_unmet) / target_per_replica
    num_needed = max(math.ceil(share), int(has_demand))
    num_kept = max(math.ceil(share / SHRINK_BELOW), int(has_demand))

    if num_kept >= reading.num_target:
        return max(num_needed, reading.num_target), replace(state, needed_at_s=reading.now_s)
    hold_s = state.start_time_s if state.starting_since_s is None else MAX_HOLD_S
    if reading.now_s - state.needed_at_s < hold_s:
        return reading.num_target, state
    return num_kept, state


def _track_demand(reading: PoolReading, state: SizingState) -> SizingState:
    seconds = reading.service_time_s or state.service_time_s
    kept = math.exp(min(state.read_at_s - reading.now_s, 0) / seconds) if seconds else 0
    rate = kept * state.unmet_per_s + (1 - kept) * reading.unmet_per_s
    if not reading.unmet_per_s and rate * seconds < MIN_UNMET_CALLS:
        rate = 0
    return replace(state, service_time_s=seconds, unmet_per_s=rate, read_at_s=reading.now_s)


def _track_start(reading: PoolReading, state: SizingState) -> SizingState:
    since_s = state.starting_since_s
    if reading.num_running < reading.num_target:
        since_s = reading.now_s if since_s is None else since_s
        return replace(state, starting_since_s=since_s, num_running=reading.num_running)
    if since_s is not None and reading.num_running > state.num_running:
        start_time_s = min(reading.now_s - since_s, MAX_HOLD_S)
        state = replace(state, start_time_s=start_time_s, needed_at_s=reading.now_s)
    return replace(state, starting_since_s=None, num_running=reading.num_running)
