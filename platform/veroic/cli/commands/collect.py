"""`veroic collect`."""

from typing import Annotated

from typer import Argument, Exit, Option

from veroic.cli.options import DefaultEngine, EnhancedEngine, JudgeEngine, ModelName

_MAX_SHOWN_FAILURES = 5


def collect(
    questions: Annotated[
        list[str], Argument(help="Files or folders of your questions, a benchmark, or logs.")
    ],
    out: Annotated[str, Option(help="The folder or URI for the recordings. A run resumes there.")],
    default: DefaultEngine = None,
    enhanced: EnhancedEngine = None,
    verifier: Annotated[
        str | None, Option(metavar="ENGINE", help="A model to judge each draft; `pool` with --url.")
    ] = None,
    default_model: ModelName = None,
    enhanced_model: ModelName = None,
    verifier_model: ModelName = None,
    url: Annotated[
        str | None, Option(help="Use the pools of this running Veroic. Needs VEROIC_ADMIN_KEY.")
    ] = None,
    task: Annotated[
        str | None, Option(help="The benchmark or grader, if the fields do not tell it.")
    ] = None,
    answer_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of right answers, or `none`.")
    ] = None,
    logged_model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The large model, in a log of several. Repeat for more names."),
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Take only the first questions.")] = None,
    max_tokens: Annotated[int | None, Option(help="The longest answer, in tokens.")] = None,
    temperature: Annotated[float, Option(help="Of the draft and the enhanced answer.")] = 0,
    samples: Annotated[int, Option(help="Extra drafts to draw, for self-consistency.")] = 0,
    concurrency: Annotated[int, Option(help="Questions in progress at once.")] = 16,
    timeout: Annotated[float, Option(help="Seconds to wait for one answer.")] = 600,
    judge: JudgeEngine = None,
    judge_model: ModelName = None,
) -> None:
    """Put questions to both models, and record their answers for `train` and `evaluate`."""
    import itertools

    from rich.console import Console

    from veroic.api.protocols import as_chat
    from veroic.cli.judging import JudgeChoice
    from veroic.cli.progress import progress_bar
    from veroic.data.questions import Unread, read_questions
    from veroic.engines.config import EngineSettings, Role
    from veroic.training import collect as collection
    from veroic.training.collect_logged import of_models, require_one_model
    from veroic.training.collect_settings import CollectSettings, choose_engines

    unread = Unread()
    found = read_questions(
        questions, task, answer_column=answer_column, unread=unread, translate=as_chat
    )
    rows = list(itertools.islice(of_models(found, logged_model or (), unread.rows), limit))
    if not logged_model:
        require_one_model(rows)
    logged = [row for row in rows if row.enhanced]
    sources: dict[Role, str | None] = {"default": default, "verifier": verifier}
    if not logged or (len(logged) < len(rows) and (enhanced or url)):
        sources["enhanced"] = enhanced
    elif num_unanswered := len(rows) - len(logged):
        unread.rows["requests with no logged answer, which --enhanced would buy"] = num_unanswered
        rows = logged
    models: dict[Role, str | None] = {
        "default": default_model,
        "enhanced": enhanced_model,
        "verifier": verifier_model,
    }
    engines = choose_engines(sources, models, url=url)
    options = {
        "samples": samples,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "concurrency": concurrency,
        "timeout_s": timeout,
    }
    settings = CollectSettings.parse(engines | options, origin="collect")
    large = settings.enhanced if "enhanced" in engines else None
    if large is None and (enhanced or url):  # Its answers are logged, and it can still judge.
        named = choose_engines(sources | {"enhanced": enhanced}, models, url=url)
        large = EngineSettings.parse(named["enhanced"], origin="--enhanced")
    judging = JudgeChoice.of(judge, judge_model, large)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    num_references = sum(row.reference is not None for row in rows)
    console.print(
        f"{len(rows)} questions, {num_references} with a reference answer"
        + (f", {len(logged)} with the large model's logged answer" if logged else "")
    )
    if judging.engine:
        console.print("A judge may then compare the answers that are prose, in two calls a row")
    for line in unread.describe():
        console.print(line)
    with progress_bar("Collecting") as show:
        tally = collection.collect(
            rows, out, settings, on_progress=lambda now: show(now.num_settled, now.num_questions)
        )
    print(
        f"{out}: {tally.num_collected} collected, {tally.num_earlier} already there, "
        f"{len(tally.failures)} failed"
    )
    if tally.num_overflows:
        console.print(f"{tally.num_overflows} overflow the default model, and have no draft")
    if tally.refusals:
        console.print(f"The default model refused {len(tally.refusals)}, which have no draft:")
        console.print("\n".join(tally.refusals[:_MAX_SHOWN_FAILURES]), markup=False)
    if tally.num_collected or tally.num_earlier:
        judging.run([out], timeout_s=timeout)
    if tally.failures:
        for failure in tally.failures[:_MAX_SHOWN_FAILURES]:
            console.print(f"{failure.id}: {failure.message}")
        console.print("The other rows are saved. Run the command again to retry those that failed.")
        raise Exit(1)
