"""Time `train`, `decide` and `evaluate`, and take their memory, at growing numbers of rows.

    python benchmarks/training_speed.py RECORDINGS [--sizes 1000 10000 100000]

Rows are drawn from RECORDINGS with a number added to each prompt, so that no two are equal. Memory
is the peak of the proportional set sizes of the command and all its children, Ray's included. The
peer is `veroic grade`, which only reads and labels the same rows.
"""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil

from veroic.data.recordings import read_recordings
from veroic.serving.local_ray import process_trees

MAX_EVALUATED_ROWS = 10_000


def write_sample(source: str, size: int, path: Path) -> None:
    rows = random.Random(0).choices(list(read_recordings(source)), k=size)
    with path.open("wb") as file:
        for number, row in enumerate(rows):
            messages = [{"role": "system", "content": f"Request {number}"}, *row.messages]
            unique = msgspec.structs.replace(row, id=str(number), messages=messages)
            file.write(msgspec.json.encode(unique) + b"\n")


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds and peak GB."""
    start, peak = time.perf_counter(), 0
    command = psutil.Popen([sys.executable, "-m", "veroic", *arguments], stdout=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_full_info().pss for p in process_trees([command])))
        with contextlib.suppress(psutil.TimeoutExpired):
            if command.wait(timeout=0.2):
                sys.exit(f"veroic {arguments[0]} failed")
            return time.perf_counter() - start, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    arguments = parser.parse_args()
    print("| Command | Rows | Seconds | Peak GB |\n|---|---|---|---|")
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows, bundle = f"{folder}/rows.jsonl", f"{folder}/bundle"
            write_sample(arguments.recordings, size, Path(rows))
            commands = (("grade", rows), ("train", rows, "--out", bundle), ("decide", bundle, rows))
            evaluate = [("evaluate", rows, "--out", f"{folder}/report")]
            for command in [*commands, *evaluate * (size <= MAX_EVALUATED_ROWS)]:
                seconds, peak = measure(*command)
                print(f"| {command[0]} | {size:,} | {seconds:.1f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
