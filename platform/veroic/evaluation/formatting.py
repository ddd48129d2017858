"""Figures as text, the same in the terminal and in the report."""

from veroic.evaluation.intervals import Estimate

MISSING = "–"


def share(value: float) -> str:
    return f"{value:.1%}"


def budget(value: float) -> str:
    return f"{value * 100:g}%"


def percent(estimate: Estimate | None) -> str:
    return _with_margin(estimate, 100, ".1f")


def points(estimate: Estimate | None) -> str:
    return _with_margin(estimate, 100, "+z.1f")


def decimal(estimate: Estimate | None) -> str:
    return _with_margin(estimate, 1, ".3f")


def difference(estimate: Estimate | None) -> str:
    return _with_margin(estimate, 1, "+z.3f")


def steps(estimate: Estimate | None) -> str:
    return _with_margin(estimate, 1, ".1f")


def _with_margin(estimate: Estimate | None, scale: float, spec: str) -> str:
    if estimate is None:
        return MISSING
    return f"{estimate.value * scale:{spec}} ±{estimate.margin * scale:{spec.lstrip('+')}}"
