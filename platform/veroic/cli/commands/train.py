"""`veroic train`."""

from typing import Annotated

import typer

from veroic.cli.options import JudgeEngine, ModelName, Recordings, TrainingPreset
from veroic.errors import VeroicError


def train(
    recordings: Recordings,
    out: Annotated[str, typer.Option(help="The folder to write the bundle to.")],
    config: TrainingPreset = "default",
    budget: Annotated[
        float | None,
        typer.Option(help="The budget that checkpoints are compared at: 0.05, or 1 with --spend."),
    ] = None,
    spend: Annotated[
        float | None,
        typer.Option(help="The share of the all-large bill to compare them at: twice --budget."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Overrides the config's seed.")
    ] = None,
    judge: JudgeEngine = None,
    judge_model: ModelName = None,
) -> None:
    """Fit the belief model, train the policy with RLlib, and write a bundle."""
    import json
    import sys

    from veroic.cli.judging import JudgeChoice, say_unlabelled
    from veroic.cli.progress import progress_bar
    from veroic.control.bundle import save_bundle
    from veroic.control.bundle_files import BUNDLE
    from veroic.training.config import load_config
    from veroic.training.dataset import load_dataset
    from veroic.training.fit import fit
    from veroic.training.rllib.trainer import ActorTrainer

    for name, share in (("budget", budget), ("spend", spend)):
        if share is not None and not 0 < share <= 1:
            raise VeroicError(f"--{name} is a share above 0 and up to 1, such as 0.05, not {share}")
    settings = load_config(config)
    if seed is not None:
        settings = settings.model_copy(update={"seed": seed})
    BUNDLE.check(out, [*recordings, config])
    judge = JudgeChoice.of(judge, judge_model).run(recordings)
    with progress_bar("Reading rows") as show:
        dataset = load_dataset(recordings, settings, judge=judge, progress=show)
    say_unlabelled(dataset)
    print(f"Fitting the belief model on {len(dataset)} rows", file=sys.stderr)
    fitted = fit(dataset, settings)
    del dataset
    print("Starting RLlib", file=sys.stderr)
    with ActorTrainer(settings) as trainer, progress_bar("Training the policy") as show:
        bundle = trainer.train(fitted, budget=budget, spend=spend, progress=show)
    save_bundle(bundle, out)
    summary = {
        "bundle": out,
        "id": bundle.id,
        "labels": bundle.labels,
        "calibrated": bundle.calibrated,
        "paid_signals": bundle.paid_signals,
    }
    print(json.dumps(summary | bundle.training, indent=2))
    if not bundle.calibrated:
        print(f"Not calibrated: {bundle.training['not_calibrated']}.", file=sys.stderr)
    tests = " --run-tests" if bundle.uses_tests else ""
    print(f"Serve it with: veroic serve --bundle {out}{tests}", file=sys.stderr)
