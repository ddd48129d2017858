"""Times the free signals, the belief and the policy on drafts from 1 KB to 1 MB.

    python benchmarks/core.py DATA [--bundle DIR]

DATA is the public data folder. Pass a trained bundle to time its actor; the default is none.
Every draft has log-probabilities. In the `prompt` rows the prompt grows and the draft stays 1 KB.
The peer is `json.loads` of the same content, which any gateway pays. Exits with 1 past 0.5 ms a KB.
"""

import gzip
import json
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import typer

from veroic.control.bundle import Bundle, load_bundle
from veroic.control.decider import Decider, Stream
from veroic.signals.signal_set import SignalSet
from veroic.text.chat import Draft, Json

SOURCES = {
    "arithmetic": "gsm8k-llama-8b-70b",
    "LaTeX": "math-qwen-7b-32b",
    "code": "humaneval-gpt35-gpt4",
    "prose": "mtbench-mixtral-gpt4",
}
LOOPS = {"loop": "So we add 3 + 4 = 7 and look again. ", "digits": "1234567890"}
SIZES = (1_000, 10_000, 100_000, 1_000_000)
MAX_MS_PER_KB = 0.5
NUM_PASSES = 7

Case = tuple[Json, Draft]


def make_draft(text: str) -> Draft:
    return Draft(text, logprobs=[-0.01 * (index % 37) for index in range(len(text) // 4)])


def real_cases(rows: list[Json], size: int) -> list[Case]:
    """At 1 KB, whole drafts of about that size. Above it, drafts joined end to end."""
    if size == SIZES[0]:
        near = sorted(rows, key=lambda row: abs(len(row["default"]["text"]) - size))[:40]
        return [({"messages": r["messages"]}, make_draft(r["default"]["text"])) for r in near]
    texts = cycle(row["default"]["text"] for row in rows)
    joined = ("\n\n".join(islice(texts, size // 100))[:size] for _ in range(3))
    return [({"messages": rows[0]["messages"]}, make_draft(text)) for text in joined]


def all_cases(data: Path) -> Iterator[tuple[str, list[list[Case]]]]:
    for kind, name in SOURCES.items():
        with gzip.open(data / "recordings" / f"{name}.jsonl.gz") as lines:
            rows = [json.loads(line) for line in lines]
        yield kind, [real_cases(rows, size) for size in SIZES]
    request = {"messages": rows[0]["messages"]}
    for kind, unit in LOOPS.items():
        yield kind, [[(request, make_draft(unit * (size // len(unit))))] for size in SIZES]
    drafts = [draft for _, draft in real_cases(rows, SIZES[0])]
    documents = (real_cases(rows, size)[-1][1].text for size in SIZES)
    requests = [{"messages": [{"role": "user", "content": f"Context: {d}"}]} for d in documents]
    yield "prompt", [[(request, draft) for draft in drafts] for request in requests]


def median_ms(run: Callable[..., object], cases: list[tuple[object, ...]]) -> float:
    """CPU time a case, as the median of several passes over all the cases."""
    passes = []
    for _ in range(NUM_PASSES):
        start = time.thread_time()
        for case in cases:
            run(*case)
        passes.append((time.thread_time() - start) * 1000 / len(cases))
    return statistics.median(passes)


def main(data: Path, bundle: str | None = None) -> None:
    signal_set = SignalSet()
    decider = Decider(load_bundle(bundle) if bundle else Bundle.prior())
    stream = Stream()

    def decide(request: Json, draft: Draft) -> None:
        assessment = decider.judge(stream, decider.observe(signal_set.measure(request, draft)))
        decider.commit(stream, assessment)

    print("| Text | Size | Signals, ms | With belief and policy, ms | `json.loads`, ms |")
    print("|---|---|---|---|---|")
    is_missed = False
    for kind, by_size in all_cases(data):
        for size, cases in zip(SIZES, by_size, strict=True):
            bodies = [(json.dumps([request, d.text, d.logprobs]),) for request, d in cases]
            signals, total = median_ms(signal_set.measure, cases), median_ms(decide, cases)
            peer = median_ms(json.loads, bodies)
            print(f"| {kind} | {size // 1000} KB | {signals:.2f} | {total:.2f} | {peer:.2f} |")
            is_missed |= total > MAX_MS_PER_KB * size / 1000
    raise typer.Exit(int(is_missed))


if __name__ == "__main__":
    typer.run(main)
