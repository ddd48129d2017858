"""The walk-through of docs/learning.md, with real commands and replayed public recordings.

    python -m benchmarks.live_loop DATA [--work DIR]

The gateway and the training see no reference and no verdict. The true labels are used only here,
to score the answers that came back. Exits with 1 if a request fails or nothing is promoted.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer
from msgspec.structs import replace

from benchmarks.quality_parts import unlabelled
from tests.support.gateway import Gateway, serve, write_config
from veroic.data.labels import Label, with_labels
from veroic.data.recording import Recording
from veroic.data.recordings import read_recordings, write_parquet
from veroic.evaluation import formatting as show
from veroic.evaluation.intervals import Resampler, weighted_mean

FIRST = "gsm8k-mixtral-gpt4"
LATER = (
    "math-qwen-7b-32b",
    "hotpotqa-llama-8b-retrieval",
    "2wikimhqa-llama-8b-retrieval",
    "triviaqa-gemma-9b-llama-70b",
    "cruxeval-codellama-7b-llama-70b",
)
NUM_SHADOW, NUM_FINAL = 600, 1500
SEED = 7101
FLUSH_SECONDS = 5

Row = tuple[Recording, Label]


def main(data: Path, work: Path | None = None) -> None:
    work = work or Path(tempfile.mkdtemp(prefix="veroic-loop-"))
    shadow, live, final = _traffic(data)
    answers, recorded, bundle = work / "answers.parquet", work / "recorded", work / "first"
    if recorded.exists():
        raise typer.BadParameter(f"{work} holds an earlier run", param_hint="--work")
    write_parquet((row for row, _ in shadow + live + final), str(answers))
    common = ["--default", f"replay:{answers}", "--enhanced", f"replay:{answers}"]
    common += ["--record", recorded]

    print(f"1. A shadow trial with no bundle, on {len(shadow)} requests", flush=True)
    with serve(*common, "--shadow", "enhanced") as gateway:
        _send(gateway, shadow)
    print("2. The report", flush=True)
    _veroic("evaluate", recorded, "--out", work / "report", "--no-rllib")
    print("3. Training", flush=True)
    _veroic("train", recorded, "--out", bundle, "--budget", 0.2)

    config = write_config(work, explore=0.3)
    with serve(config, *common, "--bundle", bundle, "--budget", 0.2) as gateway:
        print(f"4. Live at 20%, on {len(live)} requests of six tasks", flush=True)
        _score("first bundle", live, _send(gateway, live))
        time.sleep(FLUSH_SECONDS)
        print("5. Retraining under load", flush=True)
        with _load(gateway, shadow) as sent:
            verdict = json.loads(_admin(gateway, "retrain", recorded, "--holdout", 0.4))
            time.sleep(2)
        print(json.dumps(verdict), f"{len(sent)} requests meanwhile, and none failed", sep="\n")
        if not verdict["promoted"]:
            raise typer.Exit(1)
        print(f"6. {len(final)} later requests, and the same again after a rollback", flush=True)
        retrained = _score("retrained bundle", final, _send(gateway, final))
        _admin(gateway, "rollback")
        first = _score("first bundle", final, _send(gateway, final))
    (lead,) = Resampler(np.arange(len(final))).estimate(
        lambda draw: weighted_mean(retrained - first, draw)
    )
    print(f"The retrained bundle's lead in accuracy: {show.points(lead)} points. Files: {work}")


def _traffic(data: Path) -> tuple[list[Row], list[Row], list[Row]]:
    """One task at first, and then six. Each prompt occurs once."""
    rng = np.random.default_rng(SEED)

    def shuffled(rows: list[Row]) -> list[Row]:
        return [rows[index] for index in rng.permutation(len(rows))]

    def read(*names: str) -> list[Row]:
        rows = with_labels(read_recordings(*(str(data / f"{name}.jsonl.gz") for name in names)))
        return list({str(row.messages): (_bare(row), label) for row, label in rows}.values())

    first = shuffled(read(FIRST))
    rest = shuffled(first[NUM_SHADOW:] + read(*LATER))
    return first[:NUM_SHADOW], rest[:-NUM_FINAL], rest[-NUM_FINAL:]


def _bare(row: Recording) -> Recording:
    row = unlabelled(row)
    default, enhanced = replace(row.default, model="small"), replace(row.enhanced, model="large")
    return replace(row, default=default, enhanced=enhanced)


def _ask(gateway: Gateway, row: Recording) -> bool:
    """Whether the large model answered. A failed request raises."""
    body = {"model": "veroic", "messages": row.messages}
    reply = gateway.http.post("/v1/chat/completions", json=body).raise_for_status()
    return reply.headers["x-veroic-route"] == "enhanced"


def _send(gateway: Gateway, rows: list[Row]) -> list[bool]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda row: _ask(gateway, row[0]), rows))


@contextmanager
def _load(gateway: Gateway, rows: list[Row]):
    """About 20 requests a second, until the block ends."""
    stop, sent = threading.Event(), []

    def send() -> None:
        for row, _ in itertools.takewhile(lambda _: not stop.wait(0.04), itertools.cycle(rows)):
            sent.append(_ask(gateway, row))

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield sent
        finally:
            stop.set()
        sending.result()


def _score(title: str, rows: list[Row], escalated: list[bool]) -> np.ndarray:
    small, large = np.array([(label.default, label.enhanced) for _, label in rows]).T
    returned, rate = np.where(escalated, large, small), np.mean(escalated)
    random = small.mean() + rate * (large - small).mean()
    print(
        f"{title}: accuracy {returned.mean():.1%} with {rate:.1%} escalated (small only "
        f"{small.mean():.1%}, random at that rate {random:.1%}, large only {large.mean():.1%})",
        flush=True,
    )
    return returned


def _veroic(*arguments) -> None:
    subprocess.run([sys.executable, "-m", "veroic", *map(str, arguments)], check=True)


def _admin(gateway: Gateway, *arguments) -> str:
    run = gateway.command(*arguments)
    if run.returncode:
        sys.exit(run.stderr)
    return run.stdout


if __name__ == "__main__":
    typer.run(main)
