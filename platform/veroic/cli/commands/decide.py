"""`veroic decide`."""

from typing import Annotated

import typer

from veroic.cli.options import Recordings
from veroic.errors import VeroicError


def decide(
    bundle: Annotated[str, typer.Argument(help="A folder that `veroic train` wrote, or `none`.")],
    recordings: Recordings,
    budget: Annotated[
        float | None,
        typer.Option(
            help="The share of rows that may escalate.", show_default="0.05, or 1 with --spend"
        ),
    ] = None,
    spend: Annotated[
        float | None,
        typer.Option(
            help="The share of the all-large bill that may be paid.", show_default="twice --budget"
        ),
    ] = None,
    burst: Annotated[int, typer.Option(min=0, max=10**9, help="The most credits saved.")] = 10,
    credits: Annotated[
        int, typer.Option(min=0, help="Credits to start with. A new gateway has --burst.")
    ] = 0,
    config: Annotated[
        str, typer.Option(help="The training preset or file whose `signals` to measure with.")
    ] = "default",
    show_signals: Annotated[
        bool, typer.Option("--signals", help="Add each row's worth, checks, scores and features.")
    ] = False,
) -> None:
    """Run the served controller over rows in order, as JSON Lines: id, risk, route."""
    import json
    import sys
    from collections import defaultdict

    from veroic.cli.progress import progress_bar
    from veroic.control.bundle import load_bundle
    from veroic.control.decider import Decider
    from veroic.control.ledger import resolve_caps
    from veroic.control.replay import Observed, Replay
    from veroic.data.metering import meter
    from veroic.data.observe import observe_rows
    from veroic.data.recordings import read_recordings
    from veroic.signals.signal_set import SignalSet
    from veroic.signals.types import mean_scores
    from veroic.text.chat import Json
    from veroic.training.config import load_config

    for option, share in (("--budget", budget), ("--spend", spend)):
        if share is not None and not 0 <= share <= 1:
            raise VeroicError(f"{option} is a share from 0 to 1, such as 0.05, not {share}")
    budget, spend = resolve_caps(budget, spend)
    decider = Decider(load_bundle(bundle))
    signal_settings = load_config(config).signals
    decider.bundle.check_serves({}, SignalSet(signal_settings).custom_names)
    tenants: dict[str | None, Replay] = defaultdict(
        lambda: Replay(decider.new_ledger(budget=budget, spend=spend, burst=burst, credits=credits))
    )
    num_rows = num_escalated = 0
    with progress_bar("Deciding") as show:
        for row, signals, paid in observe_rows(read_recordings(*recordings), signal_settings):
            replay, tokens = tenants[row.tenant], meter(row, reads_enhanced_text=False)
            if row.has_draft:
                outcome = replay.step(Observed.of(decider, signals, paid, row.stream, tokens))
            else:
                outcome = replay.step_without_draft(decider, tokens)
            risk, escalated = outcome.risk, outcome.escalated
            line: Json = {
                "id": row.id,
                "risk": risk,
                "route": "enhanced" if escalated else "default",
            }
            if not row.has_draft:
                line["error"] = row.default.error
            elif show_signals:
                line["worth"] = outcome.worth
                line["signals"] = {
                    "checks": signals.checks,
                    "scores": signals.scores | mean_scores(outcome.bought),
                    "features": signals.features,
                }
            print(json.dumps(line))
            num_rows += 1
            num_escalated += escalated
            if not sys.stdout.isatty():
                show(num_rows, None)
    share = num_escalated / num_rows
    print(f"{num_escalated} of {num_rows} rows escalated ({share:.1%})", file=sys.stderr)
