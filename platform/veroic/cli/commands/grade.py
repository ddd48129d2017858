"""`veroic grade`."""

from typing import Annotated

import typer


def grade(
    recordings: Annotated[list[str], typer.Argument(help="Files or folders, by path or URI.")],
) -> None:
    """Score both answers of each row, as JSON Lines: id, default, enhanced."""
    import json
    import sys
    from collections import Counter
    from statistics import fmean

    from rich.console import Console
    from rich.progress import track

    from veroic.data.labels import with_labels
    from veroic.data.recordings import read_recordings

    console = Console(stderr=True, markup=False, highlight=False)
    scores: dict[str, list[float]] = {"default": [], "enhanced": []}
    sources: Counter[str] = Counter()
    labelled = with_labels(read_recordings(*recordings))
    # A bar would take over standard output, which holds the results.
    is_quiet = sys.stdout.isatty() or not console.is_terminal
    out = sys.stdout
    for row, label in track(labelled, "Grading", console=console, transient=True, disable=is_quiet):
        result = {"default": label.default, "enhanced": label.enhanced}
        out.write(json.dumps({"id": row.id, **result}) + "\n")
        sources[f"by {label.source}" if label.source else "with nothing to grade by"] += 1
        for route, score in result.items():
            if score is not None:
                scores[route].append(score)
    counts = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    means = "".join(f"; {route} {fmean(values):.1%}" for route, values in scores.items() if values)
    console.print(f"{sources.total()} rows: {counts}{means}", soft_wrap=True)
