"""The few lines that `veroic evaluate` prints."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from veroic.evaluation import formatting as show
from veroic.evaluation.results import Report


def summary(report: Report) -> Group:
    data, result = report.data, report.headline
    ends = result.budgets[0].methods
    labels = ", ".join(f"{count:,} by {source}" for source, count in data.labels.items())
    lines = [
        f"{data.num_rows:,} rows, labelled {labels}; "
        f"effective sample size {data.effective_sample_size:,.0f}.",
        f"{data.measure.capitalize()}, in %: "
        f"small only {show.percent(ends['small_only'].quality)}, "
        f"large only {show.percent(ends['large_only'].quality)}.",
    ]
    headings = ("Budget", "Escalated", data.measure.capitalize(), "Gain: Veroic", "Untrained")
    has_tokens = ends["veroic"].cost.enhanced_tokens is not None
    saved = "Large tokens saved" if has_tokens else "Large calls saved"
    table = _table(*headings, "Random", saved)
    for at in result.budgets:
        veroic = at.methods["veroic"]
        cost = veroic.cost
        table.add_row(
            show.budget(at.budget),
            show.share(cost.rate),
            show.percent(veroic.quality),
            show.points(veroic.gain),
            show.points(at.methods["untrained"].gain),
            show.points(at.methods["random"].gain),
            show.share(cost.enhanced_tokens_saved if has_tokens else cost.enhanced_calls_saved),
        )
    risk = result.risk["veroic"].metrics
    notes = [
        f"AUROC {show.decimal(risk['auroc'])}, ECE {show.decimal(risk['ece'])}, "
        f"APGR {show.decimal(result.apgr['veroic'])}. ± is a 95% interval.",
        "AUROC is 0.5 for a risk that guesses, APGR is 0.5 for random escalation, and ECE is 0 for "
        "a risk that is an exact probability. The report explains each term.",
        *filter(None, [show.rows_needed(report)]),
        *(f"Note: {warning}" for warning in report.warnings),
    ]
    return Group(
        Text("\n".join([*lines, show.least_cost(report)])),
        _by_spend(report),
        Text(show.cost_basis(report)),
        table,
        Text("\n".join(notes)),
    )


def _by_spend(report: Report) -> Table:
    headings = ("Spend", "Total cost", "Escalated", report.data.measure.capitalize())
    table = _table(*headings, "Gain: Veroic", "Cheapest first", "Random")
    for at in report.frontier.spends:
        veroic = at.methods["veroic"]
        table.add_row(
            show.budget(at.spend),
            show.share(veroic.cost.relative),
            show.share(veroic.cost.rate),
            show.percent(veroic.quality),
            *(show.points(at.methods[it].gain) for it in ("veroic", "cheapest_first", "random")),
        )
    return table


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for heading in headings:
        table.add_column(heading, justify="right", max_width=10)
    return table
