"""The tables and the plot of benchmarks/quality.py."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from benchmarks.public_sets import NINE, SMALL, WORKLOADS
from benchmarks.quality_parts import Result
from veroic.evaluation import formatting as show
from veroic.evaluation import plots
from veroic.evaluation.config import BUDGETS
from veroic.evaluation.intervals import Estimate
from veroic.evaluation.lineup import TITLES

Results = dict[str, Result]
Column = tuple[str, str, Callable]
"""Its heading, the key that it reads, and its format."""


def mean(values: Sequence):
    """The sets count equally, and as independent samples."""
    if any(value is None for value in values):
        return None
    if not isinstance(values[0], Estimate):
        return float(np.mean(values))
    center = float(np.mean([value.value for value in values]))
    margin = float(np.linalg.norm([value.margin for value in values])) / len(values)
    return Estimate(center, center - margin, center + margin)


def mean_of(results: Results, key: str, names: Iterable[str] = NINE):
    return mean([results.get(name, {}).get(key) for name in names])


def markdown(results: Results) -> str:
    gains: list[Column] = [
        ("Small, %", "small_only quality 0.2", _bare),
        ("Large, %", "large_only quality 0.2", _bare),
        ("Random", "random gain 0.2", _bare),
        ("Untrained", "untrained gain 0.2", _points),
        ("Rate", "untrained rate 0.2", show.share),
        ("100 rows", "few_rows gain 0.2", _bare),
        ("Trained", "veroic gain 0.2", _points),
        ("Rate", "veroic rate 0.2", show.share),
        ("Agreement", "agreement gain 0.2", _bare),
    ]
    workloads: list[Column] = [
        ("Reserved: random", "random reserved 0.2", _bare),
        ("Untrained", "untrained reserved 0.2", _points),
        ("Trained", "veroic reserved 0.2", _points),
        ("All rows: untrained, set left out", "stranger gain 0.2", _points),
        ("Rate", "stranger rate 0.2", show.share),
    ]
    risks: list[Column] = [
        ("Untrained: AUROC", "untrained auroc", show.decimal),
        ("APGR", "untrained apgr", show.decimal),
        ("Trained: AUROC", "veroic auroc", show.decimal),
        ("ECE", "veroic ece", show.decimal),
        ("APGR", "veroic apgr", show.decimal),
        ("Bought samples at 20%", "veroic paid_rate 0.2", show.share),
    ]
    four, nine, small = ({name: [name] for name in it} for it in (WORKLOADS, NINE, SMALL))
    overall = {"**Mean of the nine**": NINE}
    sections = {
        "Gain at 20%": _by_set(results, gains, four | nine | overall | small),
        "The four workloads": _by_set(results, workloads, four),
        "Methods": _methods(results),
        "Risk": _by_set(results, risks, four | overall),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def plot(results: Results) -> str:
    axes = plots.new_axes(
        "Budget: share of requests sent to the large model",
        "Mean accuracy on nine sets, %",
        (6.2, 3.3),
    )
    small = mean_of(results, "small_only quality 0.05").value
    for method in ("veroic", "untrained", "risk_predictor", "confidence_threshold", "random"):
        gains = [mean_of(results, f"{method} gain {b}").value for b in BUDGETS]
        plots.draw_line(axes, method, [0, *BUDGETS], 100 * (small + np.array([0, *gains])))
    axes.set_xticks([0, 0.05, 0.1, 0.15, 0.2])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return plots.to_svg(axes)


def _by_set(results: Results, columns: Sequence[Column], lines: Mapping[str, Iterable[str]]) -> str:
    def line(title: str) -> list[str]:
        cells = ((mean_of(results, key, lines[title]), format) for _, key, format in columns)
        return [title, *(show.MISSING if it is None else format(it) for it, format in cells)]

    return _table(["Set", *(column[0] for column in columns)], map(line, lines))


def _methods(results: Results) -> str:
    lines = [
        [
            title,
            *(_points(mean_of(results, f"{name} gain {budget}")) for budget in BUDGETS),
            _points(mean_of(results, f"{name} lead 0.2")),
        ]
        for name, title in TITLES.items()
        if not name.endswith("_only") and mean_of(results, f"{name} gain 0.05")
    ]
    return _table(["Method", *map(show.budget, BUDGETS), "Veroic's lead at 20%"], lines)


def _points(estimate: Estimate | None) -> str:
    if estimate is None:
        return show.MISSING
    return f"{100 * estimate.value:+z.2f} ±{100 * estimate.margin:.2f}"


def _bare(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f}"


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *lines))
