"""The figures of docs/quality.md, from the public recordings.

    python -m benchmarks.quality DATA [--work DIR] [--rllib] [--only SET] [--plot FILE]

DATA is the folder of recordings. Each finished set is kept in --work, so a run resumes; delete
that folder after a change to the code. The tables go to standard output as Markdown.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from benchmarks import quality_tables as tables
from benchmarks.public_sets import SOURCES, PublicSets
from benchmarks.quality_parts import Result, measure
from veroic.evaluation.folds import training


def main(
    data: Path,
    work: Path | None = None,
    rllib: bool = False,
    seeds: Annotated[list[int] | None, typer.Option("--seed", help="Of the folds.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="Sets whose names start so.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Write accuracy by budget as SVG.")] = None,
) -> None:
    work = work or Path(tempfile.mkdtemp(prefix="veroic-quality-"))
    work.mkdir(parents=True, exist_ok=True)
    sets, results = PublicSets(data), {}
    with training(sets.config, budget=0.05, rllib=rllib) as train:
        for name in SOURCES:
            path, started = work / f"{name}.json", time.monotonic()
            if not path.exists() and name.startswith(tuple(only or [""])):
                path.write_bytes(msgspec.json.encode(measure(sets, name, train, seeds or [7101])))
                print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
            if path.exists():
                results[name] = msgspec.json.decode(path.read_bytes(), type=Result)
    print(tables.markdown(results))
    if plot:
        plot.write_text(tables.plot(results))


if __name__ == "__main__":
    typer.run(main)
