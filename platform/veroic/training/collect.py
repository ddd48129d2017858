"""Collect recordings on Ray Data.

Blocks of questions stream through one actor, which holds the engines and bounds the calls in
flight. Only the driver writes, so the folder needs no agreement between processes.
"""

import asyncio
import logging
import os
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from veroic import storage
from veroic.data.batches import batched, num_cores
from veroic.data.question import Question
from veroic.data.recording import Recording
from veroic.engines.build import api_key_variable, find_model
from veroic.engines.config import EngineSettings
from veroic.engines.patience import patiently
from veroic.errors import VeroicError
from veroic.serving.local_ray import joins_cluster, ray_session
from veroic.training.collect_folder import Folder, sole_writer
from veroic.training.collect_settings import CollectSettings
from veroic.training.collect_worker import Collector, Failure, Outcome

SAVE_INTERVAL_S = 5.0
MAX_FAULTS_IN_A_ROW = 32


@dataclass(slots=True)
class Tally:
    num_questions: int
    num_earlier: int
    """Those that the folder already held."""
    num_collected: int = 0
    num_overflows: int = 0
    refusals: list[str] = field(default_factory=list)
    """Those collected whose prompt is too long for the default model."""
    failures: list[Failure] = field(default_factory=list)

    @property
    def num_settled(self) -> int:
        return self.num_earlier + self.num_collected + len(self.failures)


def collect(
    questions: Iterable[Question],
    out: str,
    settings: CollectSettings,
    *,
    on_progress: Callable[[Tally], None] = lambda _: None,
) -> Tally:
    """Add to the folder `out` each question that it lacks, such as one that failed before."""
    questions = list(questions)
    settings = settings.model_copy(update={"is_logged": all(q.enhanced for q in questions)})
    models = asyncio.run(_model_names(settings))
    with sole_writer(out):
        folder = Folder(
            out, models, settings.model_dump(include={"samples", "max_tokens", "temperature"})
        )
        pending = list(filter(folder.lacks, questions))
        tally = Tally(len(questions), num_earlier=len(questions) - len(pending))
        on_progress(tally)
        if pending:
            _download_models(settings)
            session = ray_session(env=_thread_share(settings))
            with session, closing(_outcomes(pending, settings)) as outcomes:
                _save(outcomes, folder, tally, on_progress)
    return tally


async def _model_names(settings: CollectSettings) -> dict[str, str]:
    """Asks each server, so that a wrong URL or key shows before Ray starts."""
    return {
        role: await patiently(
            partial(find_model, engine, role), settings.timeout_s, settings.retries
        )
        for role, engine in settings.engines.items()
    }


def _download_models(settings: CollectSettings) -> None:
    """Here the user sees the progress, which the actor would hide."""
    from veroic.engines.download import download_model

    for engine in settings.engines.values():
        if engine.kind == "model":
            download_model(engine.source)


def _save(
    outcomes: Iterable[Outcome], folder: Folder, tally: Tally, report: Callable[[Tally], None]
) -> None:
    unsaved: list[Recording] = []
    saved_at, num_faults = 0.0, 0
    try:
        for outcome in outcomes:
            if outcome.fatal:
                raise VeroicError(outcome.fatal)
            unsaved += outcome.rows
            tally.num_collected += len(outcome.rows)
            tally.refusals += outcome.refusals
            tally.num_overflows += sum(row.default.error == "overflow" for row in outcome.rows)
            tally.failures += outcome.failures
            if unsaved and time.monotonic() - saved_at > SAVE_INTERVAL_S:
                rows, unsaved, saved_at = unsaved, [], time.monotonic()
                folder.add(rows)
            report(tally)
            faults = [failure for failure in outcome.failures if not failure.is_refusal]
            num_faults = 0 if outcome.rows else num_faults + len(faults)
            if num_faults >= MAX_FAULTS_IN_A_ROW:
                raise VeroicError(
                    f"stopped after {num_faults} failures in a row: {faults[-1].message}. "
                    "Run the command again to resume"
                )
    finally:
        if unsaved:
            folder.add(unsaved)


def _outcomes(
    questions: list[Question], settings: CollectSettings
) -> Generator[Outcome, None, None]:
    import ray
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # A block returns with its slowest answer, so blocks are small, and enough of them wait that no
    # slot idles. Embedded models are slow enough to pay for the smallest.
    block_size = max(1, settings.concurrency // (32 if settings.num_embedded else 4))
    num_calls = (2 if settings.num_embedded else 4) * settings.concurrency // block_size
    cells = [{"cell": msgspec.json.encode(block)} for block in batched(questions, block_size)]
    with warnings.catch_warnings():
        # By default Ray restarts for ever an actor that runs out of memory. The option that stops
        # it has no named parameter yet.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        dataset = ray.data.from_items(cells, override_num_blocks=len(cells)).map_batches(
            Collector,
            fn_constructor_args=(_with_absolute_paths(settings), _api_keys(settings)),
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                size=1,
                max_tasks_in_flight_per_actor=num_calls,
                max_concurrent_calls_per_actor=num_calls,
            ),
            max_restarts=0,
            **_actor_options(settings),
        )
    try:
        for bundle in dataset.iter_internal_ref_bundles():
            for block in ray.get(list(bundle.block_refs)):
                for cell in block["cell"].to_pylist():
                    yield msgspec.json.decode(cell, type=Outcome)
    except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
        raise VeroicError(
            "the collecting process died, most often for want of memory: lower "
            "--concurrency or use smaller models, then run the command again to resume"
        ) from error


def _thread_share(settings: CollectSettings) -> dict[str, str]:
    """Embedded models share this machine's cores. Left alone, Ray would give each one thread."""
    if not settings.num_embedded or "OMP_NUM_THREADS" in os.environ:
        return {}
    return {"OMP_NUM_THREADS": str(max(1, num_cores() // settings.num_embedded))}


def _with_absolute_paths(settings: CollectSettings) -> CollectSettings:
    """A cluster's workers have another working directory."""
    engines: dict[str, EngineSettings] = {}
    for role, engine in settings.engines.items():
        if engine.kind == "replay":
            path = engine.replay.recordings
            source = engine.source.replace(f":{path}", f":{storage.absolute(path)}", 1)
            engines[role] = engine.model_copy(update={"source": source})
        elif engine.kind == "model" and storage.exists(engine.source):
            name, source = engine.model or engine.source, storage.absolute(engine.source)
            engines[role] = engine.model_copy(update={"source": source, "model": name})
    return settings.model_copy(update=engines)


def _api_keys(settings: CollectSettings) -> dict[str, str]:
    """These go as an argument, since Ray's dashboard shows a runtime environment."""
    names = (api_key_variable(engine, role) for role, engine in settings.engines.items())
    return {name: os.environ[name] for name in names if name in os.environ}


def _actor_options(settings: CollectSettings) -> dict[str, Any]:
    """Run beside the driver, where its paths hold, and reserve nothing that serving could need.

    Only a private Ray lends its GPU to models in the actor.
    """
    import ray

    has_gpu = not joins_cluster() and ray.cluster_resources().get("GPU", 0) >= 1
    return {
        "num_cpus": 0,
        "num_gpus": int(has_gpu and settings.num_embedded > 0),
        "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    }
