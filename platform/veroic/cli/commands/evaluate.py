"""`veroic evaluate`."""

from typing import Annotated

import typer

from veroic.cli.options import JudgeEngine, ModelName, Recordings, TrainingPreset


def evaluate(
    recordings: Recordings,
    out: Annotated[str, typer.Option(help="The folder for report.html and report.json.")],
    bundle: Annotated[
        str | None,
        typer.Option(
            help="Score this bundle as it is, and train nothing. `none` is the untrained gateway."
        ),
    ] = None,
    config: TrainingPreset = "default",
    budget: Annotated[
        float | None,
        typer.Option(
            help="For training, and for tables that show a single budget.", show_default="0.05"
        ),
    ] = None,
    spend: Annotated[
        float | None,
        typer.Option(help="A share of the all-large bill to train for and to report on."),
    ] = None,
    burst: Annotated[float, typer.Option(help="The most credits that can be saved up.")] = 10,
    folds: Annotated[int, typer.Option(help="Of the cross-validation; raised for few rows.")] = 5,
    orders: Annotated[
        int | None,
        typer.Option(
            help="How many orders of the rows to average.", show_default="5; fewer for many rows"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Draws the folds, orders and intervals.")] = 0,
    rllib: Annotated[
        bool, typer.Option(help="--no-rllib is a quick look: no Ray, and ranking by fitted gain.")
    ] = True,
    cost_ratio: Annotated[
        float | None,
        typer.Option(
            help="A large-model token's cost in small-model tokens.",
            show_default="10, or 1 where both are one model",
        ),
    ] = None,
    judge: JudgeEngine = None,
    judge_model: ModelName = None,
) -> None:
    """Report what each spend and budget buys, beside the baselines, on held-out rows."""
    import sys

    from rich.console import Console

    from veroic import storage
    from veroic.cli.judging import JudgeChoice, say_unlabelled
    from veroic.cli.progress import progress_bar
    from veroic.control.bundle import load_bundle
    from veroic.data.recordings import read_recordings
    from veroic.evaluation import run
    from veroic.evaluation.config import EvaluationSettings
    from veroic.evaluation.outcomes import Sample
    from veroic.evaluation.report import HTML_NAME, REPORT, write_report
    from veroic.evaluation.summary import summary
    from veroic.training.config import load_config

    options = {"spend": spend, "burst": burst, "folds": folds, "orders": orders, "seed": seed}
    if budget is not None:
        options["budget"] = budget
    settings = EvaluationSettings.parse(
        options | {"rllib": rllib, "cost_ratio": cost_ratio}, origin="veroic evaluate"
    )
    training_config = load_config(config)
    given = load_bundle(bundle) if bundle else None
    REPORT.check(out, [*recordings, config])
    judge = JudgeChoice.of(judge, judge_model).run(recordings)
    with progress_bar("Reading rows") as show:
        sample = Sample.of(read_recordings(*recordings, judge=judge), training_config, show)
    say_unlabelled(sample.dataset)
    with progress_bar("Evaluating") as show:
        report = run.evaluate(
            sample, training_config, settings, bundle=given, recordings=recordings, progress=show
        )
    write_report(report, out)
    Console(highlight=False).print(summary(report))
    print(f"Wrote {storage.join(out, HTML_NAME)}", file=sys.stderr)
