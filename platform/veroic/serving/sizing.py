"""How many replicas the enhanced pool needs. Arithmetic only: the caller brings the clock.

By Little's law the pool holds `escalations_per_s * service_time_s` calls at once. It grows as soon
as that load passes its target. It shrinks only once the load fits a smaller pool with room to
spare, and has done so for as long as a replica took to start: the slower a model is to come back,
the longer it is kept.
"""

import math
from dataclasses import dataclass, replace

SHRINK_BELOW = 0.8  # Share of the smaller pool's target that the load must fit in.
MIN_ESCALATIONS_PER_S = 1e-6  # Less is rounding error in an average, and counts as none.
MAX_HOLD_S = 900.0  # Also how long a start that nothing needs any more may go on.


@dataclass(frozen=True, kw_only=True)
class PoolReading:
    now_s: float
    escalations_per_s: float  # Met, and unmet up to the budget's rate.
    service_time_s: float | None  # None where no call has finished.
    num_ongoing: float  # Calls in the pool now: a floor, while the service time lags.
    num_running: int
    num_target: int  # Running and starting.


@dataclass(frozen=True, kw_only=True)
class SizingState:
    service_time_s: float = 0.0  # The last one measured. It outlives the replicas.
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
    state = _track_start(reading, state)
    if reading.service_time_s:
        state = replace(state, service_time_s=reading.service_time_s)

    has_demand = reading.escalations_per_s >= MIN_ESCALATIONS_PER_S
    offered = reading.escalations_per_s * state.service_time_s if has_demand else 0.0
    share = max(offered, reading.num_ongoing) / target_per_replica
    num_needed = max(math.ceil(share), int(has_demand))
    num_kept = max(math.ceil(share / SHRINK_BELOW), int(has_demand))

    if num_kept >= reading.num_target:
        return max(num_needed, reading.num_target), replace(state, needed_at_s=reading.now_s)
    hold_s = state.start_time_s if state.starting_since_s is None else MAX_HOLD_S
    if reading.now_s - state.needed_at_s < hold_s:
        return reading.num_target, state
    return num_kept, state


def _track_start(reading: PoolReading, state: SizingState) -> SizingState:
    since_s = state.starting_since_s
    if reading.num_running < reading.num_target:
        since_s = reading.now_s if since_s is None else since_s
        return replace(state, starting_since_s=since_s, num_running=reading.num_running)
    if since_s is not None and reading.num_running > state.num_running:
        start_time_s = min(reading.now_s - since_s, MAX_HOLD_S)
        state = replace(state, start_time_s=start_time_s, needed_at_s=reading.now_s)
    return replace(state, starting_since_s=None, num_running=reading.num_running)
