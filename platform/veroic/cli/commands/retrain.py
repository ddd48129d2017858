"""`veroic retrain`."""

from typing import Annotated

import typer

from veroic.cli.options import JudgeEngine, ModelName, TrainingPreset, Url, print_json
from veroic.environment import DEFAULT_URL


def retrain(
    recordings: Annotated[list[str], typer.Argument(help="What `veroic serve --record` wrote.")],
    url: Url = DEFAULT_URL,
    out: Annotated[
        str | None, typer.Option(help="A folder for the candidate. A loser replaces no bundle.")
    ] = None,
    config: TrainingPreset = "default",
    budget: Annotated[
        float | None,
        typer.Option(help="To train and compare at.", show_default="the live budget and spend"),
    ] = None,
    holdout: Annotated[
        float, typer.Option(help="The latest share of the rows, kept for the comparison.")
    ] = 0.3,
    promote: Annotated[bool, typer.Option(help="--no-promote only reports the verdict.")] = True,
    judge: JudgeEngine = None,
    judge_model: ModelName = None,
) -> None:
    """Train a bundle, and promote it if it beats the live one. Needs VEROIC_ADMIN_KEY."""
    import sys

    import msgspec

    from veroic.api.client import Client
    from veroic.cli.judging import JudgeChoice
    from veroic.cli.progress import progress_bar
    from veroic.control.bundle import Bundle
    from veroic.control.bundle_files import BUNDLE
    from veroic.data.recordings import read_recordings
    from veroic.engines.config import EngineSettings
    from veroic.evaluation.folds import training
    from veroic.evaluation.outcomes import Sample
    from veroic.evaluation.retrain import RetrainSettings, challenge, keep, promote_winner
    from veroic.training.collect_settings import pool_engine
    from veroic.training.config import load_config
    from veroic.training.dataset import Dataset

    training_config = load_config(config)
    if out:
        BUNDLE.check(out, [*recordings, config])
    client = Client(url)
    live, status = client.live_bundle(), client.status()
    options = {
        "budget": status["budget"] if budget is None else budget,
        "spend": status["spend"] if budget is None else None,
        "burst": status["burst"],
        "holdout": holdout,
    }
    settings = RetrainSettings.parse(options, origin="veroic retrain")
    pool = EngineSettings.parse(pool_engine(url, "enhanced"), origin="--url")
    judge = JudgeChoice.of(judge, judge_model, pool).run(recordings)
    with progress_bar("Reading rows") as show:
        sample = Sample.of(read_recordings(*recordings, judge=judge), training_config, show)
    live.check_serves({}, sample.dataset.custom_signals)

    def train(dataset: Dataset) -> Bundle:
        print(f"Training on {len(dataset)} earlier rows", file=sys.stderr)
        with training(
            training_config, budget=settings.budget, spend=settings.spend, rllib=True
        ) as train_once:
            return train_once(dataset).served

    verdict, candidate = challenge(sample, live, train, settings)
    try:
        if promote:
            verdict = promote_winner(client, verdict, candidate)
    finally:
        if candidate and out:
            verdict = keep(verdict, candidate, out)
    print_json(msgspec.to_builtins(verdict))
