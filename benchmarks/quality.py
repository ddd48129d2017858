"""The figures of docs/quality.md, from the public recordings.

    python -m benchmarks.quality DATA [--work DIR] [--no-rllib] [--only PART] [--plot FILE]

DATA is the folder of recordings. Each finished part is kept in --work, so a run resumes; delete
that folder after a change to the code. The tables go to standard output as Markdown.
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from benchmarks import quality_parts as parts
from benchmarks import quality_tables as tables
from benchmarks.quality_parts import SCORED, UNTUNED, Result
from veroic.evaluation.folds import training
from veroic.training.config import load_config


def main(
    data: Path,
    work: Path | None = None,
    rllib: bool = True,
    seeds: Annotated[list[int], typer.Option("--seed", help="Of the folds.")] = parts.SEEDS,
    only: Annotated[list[str] | None, typer.Option(help="Parts whose names start so.")] = None,
    max_seconds: Annotated[float, typer.Option(help="Start no part after this long.")] = np.inf,
    plot: Annotated[Path | None, typer.Option(help="Write accuracy by budget as SVG.")] = None,
) -> None:
    deadline = time.monotonic() + max_seconds
    work = work or Path(tempfile.mkdtemp(prefix="veroic-quality-"))
    work.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:

        @cache
        def trainer(preset: str, budget: float, with_rllib: bool = rllib):
            config = load_config(preset)
            return stack.enter_context(training(config, budget=budget, rllib=with_rllib))

        sets = parts.Sets(data, seeds)

        def default(with_rllib: bool = rllib):
            return trainer("default", 0.05, with_rllib)

        plan = {
            **{f"default.{n}": lambda n=n: sets.compare(n, default()) for n in SCORED + UNTUNED},
            "cross_task": lambda: sets.cross_task(default()),
            "memory.llama": lambda: sets.memory(parts.LLAMA, default(False)),
            "memory.all": lambda: sets.memory(SCORED, default(False)),
            "memory.by_set": lambda: sets.memory(SCORED, default(False), by_set=True),
            **{
                f"agreement.{n}": lambda n=n: sets.without_labels(n, default(False))
                for n in (*SCORED, parts.MT_BENCH)
            },
            **{
                f"paper.{n}": lambda n=n: sets.paper(n, trainer("paper", 0.05))
                for n in SCORED
                if rllib
            },
        }
        results = {}
        for name, measure in plan.items():
            path, started = work / f"{name}.json", time.monotonic()
            if not path.exists() and name.startswith(tuple(only or [""])) and started < deadline:
                path.write_bytes(msgspec.json.encode(measure()))
                print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
            if path.exists():
                results[name] = msgspec.json.decode(path.read_bytes(), type=Result)

    print(tables.markdown(results))
    if missing := [name for name in plan if name not in results]:
        print(f"Not run yet: {', '.join(missing)}", file=sys.stderr)
    if plot:
        plot.write_text(tables.plot(results))


if __name__ == "__main__":
    typer.run(main)
