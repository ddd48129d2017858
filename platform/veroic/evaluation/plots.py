"""The report's plots, as SVG text. No text from the recordings goes into them."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, PercentFormatter

from veroic.evaluation.intervals import Estimate
from veroic.evaluation.lineup import TITLES
from veroic.evaluation.results import Frontier, HoldResult, RiskResult, Score, TrafficResult
from veroic.evaluation.risk_metrics import NUM_BINS, bin_of

INK, MUTED, FAINT, ACCENT = "#3f4754", "#b9c2d0", "#e6e8ec", "#1d5fd1"
STYLES: dict[str, dict[str, Any]] = {
    "veroic": {"color": ACCENT, "linewidth": 2.4, "marker": "o", "markersize": 5, "zorder": 3},
    "untrained": {"color": ACCENT, "linestyle": ":", "marker": "o"},
    "risk_predictor": {"color": "#d9730d", "marker": "s"},
    "confidence_threshold": {"color": "#12907a", "marker": "^"},
    "output_trigger": {"color": "#9a56c4", "marker": "v"},
    "random": {"color": "#8a919d", "linestyle": "--"},
}
SPEND_STYLES = STYLES | {"cheapest_first": {"color": "#12907a", "marker": "D"}}


def new_axes(xlabel: str, ylabel: str, size: tuple[float, float] = (5.4, 3.7)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.set_xlabel(xlabel, color=INK)
    axes.set_ylabel(ylabel, color=INK)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, colors=INK)
    axes.grid(color=FAINT)
    axes.set_axisbelow(True)
    return axes


def draw_line(axes: Axes, method: str, x: Any, y: Any, label: str | None = None) -> None:
    style: dict[str, Any] = {"linewidth": 1.4, "markersize": 4} | SPEND_STYLES[method]
    axes.plot(x, y, label=label or TITLES[method], **style)


def to_svg(axes: Axes, legend_at: Literal["upper left", "lower right"] = "upper left") -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=9, labelcolor=INK, loc=legend_at)
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    with matplotlib.rc_context({"svg.hashsalt": "veroic"}):
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def quality_by_cost(frontier: Frontier, large: Score, measure: str) -> str:
    axes = new_axes(
        "Total cost, as a share of the all-large bill", f"{measure.capitalize()}, %", (10.8, 4.0)
    )
    for method in frontier.spends[0].methods:
        scores = [at.methods[method] for at in frontier.spends]
        costs = [score.cost.relative for score in scores]
        draw_line(axes, method, costs, [_numbers(score.quality)[0] for score in scores])
    top = _numbers(large.quality)[0]
    axes.plot([1], [top], "*", color=INK, markersize=10, label=TITLES["large_only"])
    label = f"{frontier.kept:.0%} of it"
    axes.axhline(frontier.kept * top, color=MUTED, linestyle=":", label=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return to_svg(axes, legend_at="lower right")


def quality_by_budget(result: TrafficResult, measure: str) -> str:
    axes = new_axes("Budget: share of requests that may escalate", f"{measure.capitalize()}, %")
    budgets = [0.0, *(at.budget for at in result.budgets)]
    small = _numbers(result.budgets[0].methods["small_only"].quality)[0]
    for method in STYLES:
        gains = [(0, 0, 0), *(_numbers(at.methods[method].gain) for at in result.budgets)]
        value, low, high = small + np.transpose(gains)
        draw_line(axes, method, budgets, value)
        if method == "veroic":
            axes.fill_between(budgets, low, high, color=ACCENT, alpha=0.1, linewidth=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if budgets[-1] <= 0.3:
        axes.xaxis.set_major_locator(FixedLocator([0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]))
    return to_svg(axes)


def gain_by_hold(holds: Sequence[HoldResult]) -> str:
    axes = new_axes("Tokens of a streamed draft seen before the decision", "Gain, points")
    labels = [str(it.tokens or "All") for it in holds]
    value, low, high = np.transpose([_numbers(it.gain) for it in holds])
    draw_line(axes, "veroic", labels, value)
    axes.fill_between(labels, low, high, color=ACCENT, alpha=0.1, linewidth=0)
    axes.axhline(0, color=MUTED)
    return to_svg(axes, legend_at="lower right")


def gains_by_method(methods: Mapping[str, Score]) -> str:
    axes = new_axes("Gain over small only, points", "")
    names = [name for name in reversed(list(methods)) if name not in ("small_only", "large_only")]
    value, low, high = np.transpose([_numbers(methods[name].gain) for name in names])
    axes.barh(
        [TITLES[name] for name in names],
        np.nan_to_num(value),
        xerr=np.nan_to_num(high - low) / 2,
        color=[ACCENT if name == "veroic" else MUTED for name in names],
        error_kw={"ecolor": INK, "elinewidth": 0.9},
        height=0.65,
    )
    axes.grid(False, axis="y")
    return to_svg(axes)


def reliability(risk: RiskResult, outcome: str) -> str:
    axes = new_axes("Veroic's risk", f"Share of drafts that {outcome}", (5.4, 3.0))
    predicted, observed, shares = np.transpose(risk.reliability)
    axes.plot([0, 1], [0, 1], **STYLES["random"], linewidth=1)
    axes.scatter(predicted, observed, s=10 + 700 * shares, color=ACCENT, alpha=0.75, linewidths=0)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    return to_svg(axes)


def risk_histogram(risk: RiskResult, outcome: str) -> str:
    axes = new_axes("Veroic's risk", "Share of all drafts, %", (5.4, 3.0))
    predicted, observed, shares = np.transpose(risk.reliability)
    centers, width = (bin_of(predicted) + 0.5) / NUM_BINS, 0.9 / NUM_BINS
    axes.bar(centers, 100 * shares, width, color=MUTED, label="All drafts")
    axes.bar(centers, 100 * shares * observed, width, color=ACCENT, label=f"Those that {outcome}")
    axes.set(xlim=(-0.04, 1.04), ylim=(0, 130 * shares.max()))
    axes.grid(False, axis="x")
    return to_svg(axes)


def _numbers(estimate: Estimate | None) -> tuple[float, float, float]:
    if estimate is None:
        return np.nan, np.nan, np.nan
    return 100 * estimate.value, 100 * estimate.low, 100 * estimate.high
