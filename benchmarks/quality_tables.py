"""The tables and the plot of benchmarks/quality.py."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from benchmarks.quality_parts import EXPLORE, MT_BENCH, SCORED, UNTUNED, Result
from veroic.evaluation import formatting as show
from veroic.evaluation import plots
from veroic.evaluation.config import BUDGETS
from veroic.evaluation.intervals import Estimate
from veroic.evaluation.lineup import TITLES

Results = dict[str, Result]
Column = tuple[str, str, str, Callable]
"""Its heading, the part and the key that it reads, and its format."""


def mean(values: Sequence):
    """The sets count equally, and as independent samples."""
    if any(value is None for value in values):
        return None
    if not isinstance(values[0], Estimate):
        return float(np.mean(values))
    center = float(np.mean([value.value for value in values]))
    margin = float(np.linalg.norm([value.margin for value in values])) / len(values)
    return Estimate(center, center - margin, center + margin)


def scored_mean(results: Results, part: str, key: str):
    return mean([results.get(f"{part}.{name}", {}).get(key) for name in SCORED])


def markdown(results: Results) -> str:
    gains: list[Column] = [
        ("Small, %", "default", "small_only quality 0.05", _bare),
        ("Large, %", "default", "large_only quality 0.05", _bare),
        ("Gain at 5%", "default", "veroic gain 0.05", _points),
        ("Rate", "default", "veroic rate 0.05", show.share),
        ("Lead over Risk Predictor", "default", "risk_predictor lead 0.05", _points),
        ("Gain at 20%", "default", "veroic gain 0.2", _points),
        ("Rate", "default", "veroic rate 0.2", show.share),
        ("Lead over Risk Predictor", "default", "risk_predictor lead 0.2", _points),
    ]
    risks: list[Column] = [
        *((m.upper(), "default", f"veroic {m}", show.decimal) for m in ("auroc", "ece", "apgr")),
        ("Bought paid signals at 5%", "default", "veroic paid_rate 0.05", show.share),
        ("At 20%", "default", "veroic paid_rate 0.2", show.share),
        ("Their tokens at 20%, over the drafts'", "default", "veroic paid_share 0.2", show.share),
    ]
    paper: list[Column] = [
        ("`default`: gain", "default", "veroic gain 0.05", _points),
        ("`paper`: gain", "paper", "veroic gain 0.05", _points),
        ("Rate", "paper", "veroic rate 0.05", show.share),
        ("AUROC", "paper", "veroic auroc", show.decimal),
        ("ECE", "paper", "veroic ece", show.decimal),
    ]
    agreement: list[Column] = [
        ("No bundle", "agreement", "prior gain 0.2", _points),
        ("Labels", "agreement", "veroic gain 0.2", _points),
        ("Agreement", "agreement", "agreement gain 0.2", _points),
        ("Kept", "agreement", "agreement kept", "{:.0%}".format),
    ]
    sparse: list[Column] = [
        column
        for name in (f"explore-{explore}" for explore in EXPLORE)
        for column in (
            (
                f"`{name.replace('-', ': ')}`: large answers",
                "agreement",
                f"{name} answers",
                "{:.0f}".format,
            ),
            ("Gain", "agreement", f"{name} gain 0.2", _points),
            ("Kept", "agreement", f"{name} kept", "{:.0%}".format),
        )
    ]
    sections = {
        "Gain by set": _by_set(results, gains, UNTUNED),
        "On the half of the questions that chose no signal": ", ".join(
            f"{_points(scored_mean(results, 'default', f'unread gain {b}'))} at {show.budget(b)}"
            for b in (0.05, 0.2)
        ),
        "Methods": _methods(results),
        "Risk by set": _by_set(results, risks, UNTUNED),
        "The paper preset at 5%": _by_set(results, paper, ()),
        "Memory": _memory(results),
        "Trained on one task, run on another": _cross_task(results),
        "Without labels, at 20%": _by_set(results, agreement, [MT_BENCH]),
        "With large answers only where it escalated": _by_set(results, sparse, [MT_BENCH]),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def plot(results: Results) -> str:
    axes = plots.new_axes(
        "Budget: share of requests sent to the large model",
        "Mean accuracy on nine sets, %",
        (6.2, 3.3),
    )
    small = scored_mean(results, "default", "small_only quality 0.05").value
    for method in ("veroic", "risk_predictor", "confidence_threshold", "random"):
        gains = [scored_mean(results, "default", f"{method} gain {b}").value for b in BUDGETS]
        plots.draw_line(axes, method, [0, *BUDGETS], 100 * (small + np.array([0, *gains])))
    axes.set_xticks([0, 0.05, 0.1, 0.15, 0.2])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return plots.to_svg(axes)


def _by_set(results: Results, columns: Sequence[Column], others: Sequence[str]) -> str:
    def value(part: str, key: str, names: Sequence[str]):
        if key.endswith(" kept"):
            gain, full = (value(part, f"{m} gain 0.2", names) for m in (key.split()[0], "veroic"))
            return gain and full and gain.value / full.value
        return mean([results.get(f"{part}.{name}", {}).get(key) for name in names])

    def line(title: str, names: Sequence[str]) -> list[str]:
        cells = ((value(part, key, names), format) for _, part, key, format in columns)
        return [title, *(show.MISSING if it is None else format(it) for it, format in cells)]

    lines = [
        *(line(name, [name]) for name in SCORED),
        line("**Mean of the nine**", SCORED),
        *(line(name, [name]) for name in others),
    ]
    return _table(["Set", *(column[0] for column in columns)], lines)


def _methods(results: Results) -> str:
    lines = [
        [
            title,
            *(_points(scored_mean(results, "default", f"{name} gain {b}")) for b in BUDGETS),
            *(_points(scored_mean(results, "default", f"{name} lead {b}")) for b in (0.05, 0.2)),
        ]
        for name, title in TITLES.items()
        if not name.endswith("_only") and scored_mean(results, "default", f"{name} gain 0.05")
    ]
    return _table(["Method", *map(show.budget, BUDGETS), "Veroic's lead at 5%", "At 20%"], lines)


def _memory(results: Results) -> str:
    lines = [
        [
            title,
            *case.split(),
            *(f"{result[f'{case} {m} nll'].value:.4f}" for m in ("veroic", "no_memory")),
            f"{(lead := result[f'{case} no_memory nll lead']).value:+z.4f} ±{lead.margin:.4f}",
        ]
        for part, title in {
            "llama": "Four Llama 8B sets, by task",
            "all": "All nine, by task",
            "by_set": "All nine, by set",
        }.items()
        if (result := results.get(f"memory.{part}"))
        for case in ("bursty bursty", "shuffled shuffled", "bursty shuffled")
    ]
    return _table(
        ["Rows and runs", "Fitted on", "Run on", "NLL", "Without memory", "Difference"], lines
    )


def _cross_task(results: Results) -> str:
    lines = []
    for source in SCORED if "cross_task" in results else ():
        used = [v for key, v in results["cross_task"].items() if key.startswith(f"{source} ")]
        shares = (f"{share:.0%}" for share in (min(used), np.mean(used), max(used)))
        lines.append([source, *shares, f"{sum(share >= 0.8 for share in used)} of {len(used)}"])
    return _table(["Trained on", "Least", "Mean", "Most", "Sets at 80% or more"], lines)


def _points(estimate: Estimate | None) -> str:
    if estimate is None:
        return show.MISSING
    return f"{100 * estimate.value:+z.2f} ±{100 * estimate.margin:.2f}"


def _bare(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f}"


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *lines))
