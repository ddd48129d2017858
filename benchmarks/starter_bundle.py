"""Remake the starter bundle, and report what it buys on questions that it never saw.

python benchmarks/starter_bundle.py WORK_FOLDER

The recordings stay in WORK_FOLDER, so a second run resumes the collection or skips it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from starter_questions import generate, open_ended

from veroic.data.questions import read_questions
from veroic.data.recordings import read_recordings, write_parquet
from veroic.presets import STARTER_BUNDLE

NUM_QUESTIONS = 900
HELD_OUT_EVERY = 3


def veroic(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "veroic", *map(str, arguments)], check=True)


def collect(questions: list[dict], path: Path, out: Path, max_tokens: int) -> list[str]:
    """Returns the questions' ids, in order."""
    path.write_text("".join(json.dumps(question) + "\n" for question in questions))
    veroic("collect", path, "--out", out, "--max-tokens", max_tokens, "--concurrency", 32)
    return [question.id for question in read_questions(str(path))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--out", type=Path, default=STARTER_BUNDLE)
    arguments = parser.parse_args()
    work, recordings = arguments.work, arguments.work / "recordings"
    work.mkdir(parents=True, exist_ok=True)

    graded = collect(generate(NUM_QUESTIONS), work / "graded.jsonl", recordings, max_tokens=128)
    chat = collect(open_ended(), work / "chat.jsonl", recordings, max_tokens=400)

    rows = {row.id: row for row in read_recordings(str(recordings))}
    held_out = graded[::HELD_OUT_EVERY]
    # Ids are hashes, so their order mixes the chat rows in among the others.
    training = sorted({*graded, *chat} - {*held_out})
    write_parquet((rows[id] for id in training), str(work / "training.parquet"))
    write_parquet((rows[id] for id in held_out), str(work / "held-out.parquet"))

    veroic("train", work / "training.parquet", "--out", arguments.out)
    veroic(
        "evaluate", work / "held-out.parquet", "--bundle", arguments.out, "--out", work / "report"
    )


if __name__ == "__main__":
    main()
