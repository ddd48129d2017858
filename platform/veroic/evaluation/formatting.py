"""Figures as text, the same in the terminal and in the report."""

from veroic.evaluation.intervals import Estimate
from veroic.evaluation.results import Report

MISSING = "–"


def share(value: float | None) -> str:
    return MISSING if value is None else f"{value:.1%}"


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


def rows_needed(report: Report) -> str:
    """Empty where the rows settle every budget."""
    needs = ", ".join(f"{at.rows_to_settle:,} for {budget(at.budget)}" for at in report.unsettled)
    return needs and f"Rows that would settle what a budget buys: about {needs}."


def _with_margin(estimate: Estimate | None, scale: float, spec: str) -> str:
    if estimate is None:
        return MISSING
    return f"{estimate.value * scale:{spec}} ±{estimate.margin * scale:{spec.lstrip('+')}}"
