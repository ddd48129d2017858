"""A tenant's last ten minutes of decisions. They are stored with its ledger."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from veroic.coordinator.counters import Counters
from veroic.text.chat import Json

STEP_SECONDS = 5
NUM_STEPS = 120
COUNTS = ("decisions", "escalations", "chosen")


class Step(Struct, frozen=True, array_like=True):
    """The counts of a few seconds. A change of budget, or of trial, starts another step."""

    time: int
    budget: float
    is_trial: bool
    decisions: int = 0
    escalations: int = 0
    chosen: int = 0
    """The escalations or, in a shadow trial, the requests that would have escalated."""


def count(
    steps: list[Step], counters: Counters, now: float, *, budget: float, is_trial: bool
) -> None:
    decisions, escalations, would_escalate = (
        round(counters.get((name,), 0))
        for name in ("decisions", "escalations", "shadow_escalations")
    )
    if not (decisions or escalations or would_escalate):
        return
    times = _times(now)
    step = Step(times[-1], budget, is_trial)
    if steps and Step(steps[-1].time, steps[-1].budget, steps[-1].is_trial) == step:
        step = steps.pop()
    else:
        steps[:] = [each for each in steps if each.time in times]
    steps.append(
        replace(
            step,
            decisions=step.decisions + decisions,
            escalations=step.escalations + escalations,
            chosen=step.chosen + (would_escalate if is_trial else escalations),
        )
    )


def series(steps: Iterable[Step], now: float) -> list[Json]:
    """The sums of any tenants' steps, for each time of the last ten minutes."""
    by_time: dict[int, list[Step]] = {time: [] for time in _times(now)}
    for step in steps:
        if step.time in by_time:
            by_time[step.time].append(step)
    return [{"time": time, **_sums(each)} for time, each in by_time.items()]


def recent(steps: Iterable[Step], now: float, *, budget: float, is_trial: bool) -> Json:
    """The sums of those last steps that can be set beside this budget."""
    times = _times(now)
    return _sums(
        [s for s in steps if s.time in times and (s.budget, s.is_trial) == (budget, is_trial)]
    )


def _times(now: float) -> range:
    end = (int(now // STEP_SECONDS) + 1) * STEP_SECONDS
    return range(end - NUM_STEPS * STEP_SECONDS, end, STEP_SECONDS)


def _sums(steps: list[Step]) -> Json:
    return {name: sum(getattr(step, name) for step in steps) for name in COUNTS}
