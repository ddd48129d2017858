"""The figures of `/v1/status`, from the counters."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean

from veroic.control.bundle import Bundle
from veroic.coordinator.counters import NUM_RISK_BINS, Counters, latency_quantile, select
from veroic.coordinator.health import Failure
from veroic.coordinator.overrides import Overrides
from veroic.text.chat import Json

ROUTES = ("default", "enhanced")
NUM_DRIFT_SAMPLES = 500
MIN_DRIFT_SAMPLES = 100
_UNBUDGETED_REASONS = ("forced", "passthrough", "shadow", "failover")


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


def describe_overrides(overrides: Overrides) -> Json:
    return {
        "budget": overrides.budget,
        "spend": overrides.spend,
        "limit": str(overrides.limit) if overrides.limit else None,
        "route": overrides.route,
        "bundle": describe_bundle(overrides.bundle),
    }


def describe_failure(failure: Failure, *, is_operator: bool) -> Json:
    """A server's words can name its address, or quote another tenant's request."""
    message = failure.message if is_operator else None
    return {"kind": failure.kind, "since": failure.since, "message": message}


def figures(counters: Counters) -> Json:
    def count(*key: str) -> int:
        return round(counters.get(key, 0))

    decisions, escalations, feedback = count("decisions"), count("escalations"), count("feedback")
    return {
        "requests": sum(select(counters, "answers").values()),
        "decisions": decisions,
        "escalations": escalations,
        "escalation_rate": escalations / decisions if decisions else 0.0,
        "escalation_outcomes": _escalation_outcomes(counters),
        "failovers": count("answers", "enhanced", "failover"),
        "shadow_escalations": count("shadow_escalations"),
        "answers": {route: select(counters, "answers", route) for route in ROUTES},
        "errors": select(counters, "errors"),
        "causes": select(counters, "causes"),
        "risk_histogram": [count("risk", str(index)) for index in range(NUM_RISK_BINS)],
        "compared_answers": count("compared"),
        "uncompared_answers": count("uncompared"),
        "changed_answers": count("changed"),
        "latency_seconds": {
            route: _latency(select(counters, "latency", route)) for route in ROUTES
        },
        "tokens": dict.fromkeys(ROUTES, 0) | select(counters, "tokens"),
        "tokens_saved": count("tokens_saved"),
        "feedback": {
            "count": feedback,
            "mean_score": counters[("feedback_score",)] / feedback if feedback else None,
        },
    }


def _escalation_outcomes(counters: Counters) -> dict[str, int]:
    """What each spent credit bought. The rest failed at work, or was a shadow trial's call."""
    escalations, abandoned = (
        round(counters.get((name,), 0)) for name in ("escalations", "abandoned")
    )
    answers = select(counters, "answers", "enhanced")
    answered = sum(count for reason, count in answers.items() if reason not in _UNBUDGETED_REASONS)
    unserved = max(escalations - answered - abandoned, 0)
    return {"answered": answered, "abandoned": abandoned, "unserved": unserved}


def _latency(counts: dict[str, int]) -> Json:
    return {f"p{percent}": latency_quantile(counts, percent / 100) for percent in (50, 95, 99)}
