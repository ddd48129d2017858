"""How often a judge prefers the answer that RAGTruth's annotators found faithful.

    python -m benchmarks.judge RECORDING WORK [--judge ENGINE] [--report-only]

The rows and the verdicts are kept in the folder WORK, so a run resumes.
"""

import argparse
import random
from collections.abc import Sequence

from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from benchmarks.reserve import is_reserved
from veroic import storage
from veroic.cli.judging import JudgeChoice
from veroic.data.recording import Recording
from veroic.data.recordings import read_recordings, write_parquet
from veroic.engines.config import DEFAULT_PAIR

NUM_ROWS = 100
_TIMEOUT_S = 24 * 3600


def without_verdicts(row: Recording) -> Recording:
    assert row.enhanced
    default, enhanced = (replace(a, correct=None, score=None) for a in (row.default, row.enhanced))
    return replace(row, default=default, enhanced=enhanced, reference=None)


def report(rows: Sequence[Recording], judged: Sequence[Recording]) -> None:
    """A lead is the enhanced answer's score less the draft's."""
    leads = [
        (int(bool(row.enhanced.correct)) - int(bool(row.default.correct)), p.enhanced - p.default)
        for row, other in zip(rows, judged, strict=True)
        if row.enhanced and (p := other.preference)
    ]
    decided = [(true, lead) for true, lead in leads if true]
    print(f"{len(leads)} of {len(rows)} rows judged; in {len(decided)} only one answer is faithful")
    print(f"The judge prefers that answer in {sum(true * lead > 0 for true, lead in decided)}")
    print(f"Always preferring the large model would in {sum(true > 0 for true, _ in decided)}")
    helps = [true > 0 for true, _ in leads]
    if len(set(helps)) == 2:
        auroc = roc_auc_score(helps, [lead for _, lead in leads])
        print(f"AUROC of its lead for the rows that escalating mends: {auroc:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    parser.add_argument("work")
    parser.add_argument("--judge", default=DEFAULT_PAIR[1])
    parser.add_argument("--judge-model")
    parser.add_argument("--report-only", action="store_true", help="Use the saved verdicts.")
    args = parser.parse_args()
    rows = [row for row in read_recordings(args.recording) if not is_reserved(row.messages)]
    rows = random.Random(0).sample(rows, NUM_ROWS)
    judge = None
    if not args.report_only:
        write_parquet(map(without_verdicts, rows), storage.join(args.work, "rows.parquet"))
        choice = JudgeChoice.of(args.judge, args.judge_model)
        judge = choice.run([args.work], timeout_s=_TIMEOUT_S)
    report(rows, list(read_recordings(args.work, judge=judge)))


if __name__ == "__main__":
    main()
