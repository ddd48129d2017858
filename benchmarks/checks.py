"""Each check's precision over a folder of recordings, as the table of docs/signals.md.

python -m benchmarks.checks DATA [--by-set]
"""

from collections import Counter
from pathlib import Path

import typer

from veroic.data.labels import with_labels
from veroic.data.recordings import read_recordings
from veroic.signals.signal_set import SignalSet

WRONG_BELOW = 0.5


def main(data: Path, by_set: bool = False) -> None:
    signal_set = SignalSet()
    applied, failed, wrong = (Counter[tuple[str, ...]]() for _ in range(3))
    num_drafts = num_wrong = 0
    for path in sorted(data.iterdir()):
        for row, label in with_labels(read_recordings(str(path))):
            if label.default is None or not row.has_draft:
                continue
            is_wrong = label.default < WRONG_BELOW
            num_drafts += 1
            num_wrong += is_wrong
            signals = signal_set.measure(row.to_request(), row.default.to_draft())
            for check, passed in signals.checks.items():
                key = (f"`{check}`", path.name.partition(".")[0]) if by_set else (f"`{check}`",)
                applied[key] += 1
                failed[key] += not passed
                wrong[key] += is_wrong and not passed
    print(f"{num_drafts:,} drafts, of which {num_wrong / max(num_drafts, 1):.0%} are wrong.\n")
    print("| Check | Applies | Fails | Of those, wrong |\n|---|---|---|---|")
    for key in sorted(applied):
        if failed[key] or not by_set:
            share = f"{wrong[key] / failed[key]:.0%}" if failed[key] else ""
            print(f"| {', '.join(key)} | {applied[key]:,} | {failed[key]:,} | {share} |")


if __name__ == "__main__":
    typer.run(main)
