"""The figures of `/v1/status`, from the tallies."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

from veroic.control.bundle import Bundle
from veroic.serving.tally import NUM_RISK_BINS, Tally, latency_quantile, select
from veroic.text.chat import Json

ROUTES = ("default", "enhanced")
HISTORY_STEP_SECONDS = 5
NUM_HISTORY_STEPS = 120
NUM_DRIFT_SAMPLES = 500
MIN_DRIFT_SAMPLES = 100


@dataclass
class Recent:
    """One tenant's last minutes. It is not stored."""

    samples: deque[dict[str, float]] = field(
        default_factory=lambda: deque(maxlen=NUM_DRIFT_SAMPLES)
    )
    steps: dict[int, tuple[float, float]] = field(default_factory=dict)
    """Decisions and escalations, by step of time."""

    def count(self, tally: Tally, now: float) -> None:
        step = int(now // HISTORY_STEP_SECONDS)
        decisions, escalations = self.steps.get(step, (0, 0))
        self.steps[step] = (
            decisions + tally.get(("decisions",), 0),
            escalations + tally.get(("escalations",), 0),
        )
        if len(self.steps) > NUM_HISTORY_STEPS:
            del self.steps[next(iter(self.steps))]


def history(recents: Iterable[Recent], now: float) -> list[Json]:
    last = int(now // HISTORY_STEP_SECONDS)
    all_steps = [recent.steps for recent in recents]
    return [
        {
            "time": step * HISTORY_STEP_SECONDS,
            "decisions": round(sum(steps[step][0] for steps in all_steps if step in steps)),
            "escalations": round(sum(steps[step][1] for steps in all_steps if step in steps)),
        }
        for step in range(last - NUM_HISTORY_STEPS + 1, last + 1)
    ]


def drift(samples: Iterable[Mapping[str, float]], bundle: Bundle) -> list[Json]:
    """Signals whose recent mean is half a deviation from the bundle's, beyond sampling noise."""
    drifted = []
    for name, (expected, deviation) in bundle.signal_stats.items():
        values = [sample[name] for sample in samples if name in sample]
        if len(values) >= MIN_DRIFT_SAMPLES:
            recent = fmean(values)
            noise = 3 * deviation / math.sqrt(len(values))
            if abs(recent - expected) > max(deviation / 2, 0.05) + noise:
                drifted.append({"signal": name, "expected": expected, "recent": recent})
    return drifted


def describe_bundle(bundle: Bundle) -> Json:
    return {"id": bundle.id, "calibrated": bundle.calibrated, "labels": bundle.labels}


def figures(tally: Tally) -> Json:
    def count(*key: str) -> int:
        return round(tally.get(key, 0))

    decisions, escalations, feedback = count("decisions"), count("escalations"), count("feedback")
    return {
        "requests": sum(select(tally, "answers").values()),
        "decisions": decisions,
        "escalations": escalations,
        "escalation_rate": escalations / decisions if decisions else 0.0,
        "shadow_escalations": count("shadow_escalations"),
        "answers": {route: select(tally, "answers", route) for route in ROUTES},
        "errors": select(tally, "errors"),
        "causes": select(tally, "causes"),
        "risk_histogram": [count("risk", str(index)) for index in range(NUM_RISK_BINS)],
        "compared_answers": count("compared"),
        "changed_answers": count("changed"),
        "latency_seconds": {route: _latency(select(tally, "latency", route)) for route in ROUTES},
        "tokens": dict.fromkeys(ROUTES, 0) | select(tally, "tokens"),
        "tokens_saved": count("tokens_saved"),
        "feedback": {
            "count": feedback,
            "mean_score": tally[("feedback_score",)] / feedback if feedback else None,
        },
    }


def _latency(counts: dict[str, int]) -> Json:
    return {f"p{percent}": latency_quantile(counts, percent / 100) for percent in (50, 95, 99)}
