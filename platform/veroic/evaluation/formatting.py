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


def least_cost(report: Report) -> str:
    """The answer to "what is the least that keeps 95% of the large model's quality?"."""
    frontier, measure = report.frontier, report.data.measure
    goal = f"{budget(frontier.kept)} of the large model's " + (
        "answers" if measure == "agreement" else measure
    )
    if frontier.least is None:
        if any(at.methods["veroic"].kept is None for at in frontier.spends):
            return f"These rows cannot tell what it costs to keep {goal}."
        most = frontier.spends[-1].methods["veroic"]
        return (
            f"No spend keeps {goal}, as drafts worth less than min_gain never escalate. The most "
            f"is {percent(most.kept)}%, for {share(most.cost.relative)} of the all-large bill."
        )
    spend, score = frontier.least.spend, frontier.least.methods["veroic"]
    setting = f"--spend {spend:g}" if spend else "the small model alone"
    return (
        f"The least that keeps {goal} is {setting}: it keeps {percent(score.kept)}%, for "
        f"{share(score.cost.relative)} of the all-large bill in total."
    )


def cost_basis(report: Report) -> str:
    basis = (
        "Total cost counts drafts, paid signals and escalations. A large-model token costs "
        f"{report.data.cost_ratio:g} times a small one, and a token of output four of input."
    )
    if report.frontier.is_from_lengths:
        return (
            f"{basis} The recordings lack token counts, so these costs are guessed from the texts' "
            "lengths, which miss hidden reasoning and retrieved text."
        )
    return basis


def _with_margin(estimate: Estimate | None, scale: float, spec: str) -> str:
    if estimate is None:
        return MISSING
    return f"{estimate.value * scale:{spec}} ±{estimate.margin * scale:{spec.lstrip('+')}}"
