"""`veroic grade`."""

from veroic.cli.options import JudgeEngine, ModelName, Recordings


def grade(
    recordings: Recordings,
    judge: JudgeEngine = None,
    judge_model: ModelName = None,
) -> None:
    """Score both answers of each row, as JSON Lines: id, default, enhanced."""
    import json
    import sys
    from collections import Counter
    from statistics import fmean

    from veroic.cli.judging import JudgeChoice
    from veroic.cli.progress import progress_bar
    from veroic.data.labels import with_labels
    from veroic.data.recordings import read_recordings

    judge = JudgeChoice.of(judge, judge_model).run(recordings)
    scores: dict[str, list[float]] = {"default": [], "enhanced": []}
    sources: Counter[str] = Counter()
    with progress_bar("Grading") as show:
        for row, label in with_labels(read_recordings(*recordings, judge=judge)):
            result = {"default": label.default, "enhanced": label.enhanced}
            print(json.dumps({"id": row.id, **result}))
            lack = "with nothing to grade by" if row.has_draft else "with no draft"
            if label.needs_judge:
                lack = "of prose with no label (--judge ENGINE compares them)"
            sources[f"by {label.source}" if label.source else lack] += 1
            for route, score in result.items():
                if score is not None:
                    scores[route].append(score)
            if not sys.stdout.isatty():
                show(sources.total(), None)
    counts = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    means = "".join(f"; {route} {fmean(values):.1%}" for route, values in scores.items() if values)
    print(f"{sources.total()} rows: {counts}{means}", file=sys.stderr)
