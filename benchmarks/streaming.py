"""What a streaming user waits, what a short hold keeps of the gain, and what a stop saves.

python -m benchmarks.streaming wait DATA
python -m benchmarks.streaming waste DATA
python -m benchmarks.streaming gain DATA
"""

import json
import os
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer

from benchmarks.public_sets import NINE, SOURCES, WORKLOADS, PublicSets
from benchmarks.quality_parts import BURST, NUM_FOLDS, NUM_ORDERS
from tests.support.drafts import LARGE, at_once
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream
from veroic.control.prefix import CUTS
from veroic.control.tariff import BYTES_PER_TOKEN
from veroic.engines.replies import DONE, sse
from veroic.evaluation.folds import observe, split
from veroic.evaluation.holds import score_holds
from veroic.evaluation.methods import DEFAULT_MONEY, Served
from veroic.evaluation.traffic import draw_orders
from veroic.signals.signal_set import SignalSet
from veroic.training.fit import fit

TOKENS_A_SECOND = 50
SEED = 7101

app = typer.Typer()


def tokens_of(text: str) -> list[str]:
    return [text[at : at + BYTES_PER_TOKEN] for at in range(0, len(text), BYTES_PER_TOKEN)]


def paced(text: str, finish_reason: str = "stop") -> Reply:
    choices = [{"delta": {"content": token}} for token in tokens_of(text)]
    choices.append({"delta": {}, "finish_reason": finish_reason})
    events = [sse({"model": "mock", "choices": [choice]}) for choice in choices]
    return Reply(raw=[*events, DONE], chunk_delay=1 / TOKENS_A_SECOND)


@contextmanager
def streams(replies: list[Reply], **settings):
    """Gives a function that streams one reply through a gateway, and times its first token."""
    with (
        Upstream(lambda body: replies[body["seed"]]) as small,
        Upstream(LARGE) as large,
        in_process(small, large, **settings) as gateway,
    ):

        def stream(index: int, messages: list) -> tuple[float, dict]:
            body = {"messages": messages, "stream": True, "seed": index}
            began, seconds = time.perf_counter(), None
            with gateway.http.stream("POST", "/v1/chat/completions", json=body, timeout=600) as it:
                for line in it.iter_lines():
                    if line.startswith("data: {"):
                        seconds, last = seconds or time.perf_counter() - began, line
            return seconds, json.loads(last[6:])["veroic"] | {
                "at": it.headers.get("x-veroic-reason")
            }

        yield stream


@app.command()
def wait(data: Path, num_streams: int = 200, concurrency: int = 20) -> None:
    """The first token of recorded drafts that are cut to 400 tokens, and accepted."""
    size = 400 * BYTES_PER_TOKEN
    rows = [it for it in PublicSets(data).rows("math-qwen-7b-32b") if len(it.default.text) > size]
    rows = rows[:num_streams]
    # With so many credits every draft is held.
    with streams([paced(it.default.text[:size]) for it in rows], burst=1000, budget=0.05) as stream:
        results = at_once(lambda at: stream(at, rows[at].messages), range(len(rows)), concurrency)
    print("Reasons at the first token:", dict(Counter(report["at"] for _, report in results)))
    seconds = [each for each, report in results if report["at"] == "accepted"]
    median, p99, most = np.percentile(seconds, [50, 99, 100])
    print(
        f"First token of {len(seconds)}: median {median:.2f} s, p99 {p99:.2f} s, most {most:.2f} s"
    )
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


@app.command()
def waste(data: Path, max_hold_seconds: float = 2.0, concurrency: int = 20) -> None:
    """The recorded drafts that loop or break a stated constraint, with credit for them all."""
    sets, signal_set, faulty = PublicSets(data), SignalSet(), []
    for row in (row for name in SOURCES for row in sets.rows(name) if not row.options):
        checks = signal_set.measure(row.to_request(), row.default.to_draft()).checks
        if failed := [it for it in ("not_looping", "constraints_met") if checks.get(it) is False]:
            faulty.append((failed[0], row))
    replies = [paced(row.default.text, row.default.finish_reason) for _, row in faulty]
    with streams(
        replies, budget=1, spend=1, burst=1000, max_hold_seconds=max_hold_seconds
    ) as stream:
        results = at_once(
            lambda at: stream(at, faulty[at][1].messages), range(len(faulty)), concurrency
        )
    print("| Fails | Streams | Escalated | Their whole drafts, tokens | Written | Share |")
    for kinds in (["not_looping"], ["constraints_met"], ["not_looping", "constraints_met"]):
        own = [
            (row, it) for (kind, row), (_, it) in zip(faulty, results, strict=True) if kind in kinds
        ]
        pairs = [
            (
                size := len(tokens_of(row.default.text)),
                it["tokens"]["default"]["completion_tokens"] or size,
            )
            for row, it in own
            if it["route"] == "enhanced"
        ]
        whole, written = np.sum(pairs, axis=0)
        cells = (" or ".join(kinds), len(own), len(pairs), whole, written, f"{written / whole:.0%}")
        print("|", " | ".join(map(str, cells)), "|")


def gains_of(sets: PublicSets, name: str) -> np.ndarray:
    """In points at a budget of 20%, by hold: trained out of fold, then by a general model alone."""
    sample, general = sets.sample(name), sets.general_without(name)
    dataset, folds = sample.dataset, split(sample.dataset, NUM_FOLDS, SEED)
    trained = [fit(dataset.take(fold.train), sets.config, general).bundle for fold in folds]
    orders = draw_orders("shuffled", sample.tasks()[1], NUM_ORDERS, np.random.default_rng(SEED))
    caps = {"budget": 0.2, "burst": BURST, "money": DEFAULT_MONEY, "seed": SEED}
    gains = []
    for bundles in (trained, [general] * len(folds)):
        served = Served.of(observe(dataset, [fold.test for fold in folds], bundles))
        holds = score_holds(served, dataset, sample.outcomes(), orders, **caps)
        gains.append([100 * hold.gain.value for hold in holds])
    return np.array(gains)


@app.command()
def gain(data: Path) -> None:
    sets, gains = PublicSets(data), []
    print("| Set | Model |", " | ".join(map(str, CUTS)), "| Whole |")
    for name in NINE | WORKLOADS:
        gains.append(gains_of(sets, name))
        for model, row in zip(("trained", "general"), gains[-1], strict=True):
            print(f"| {name} | {model} |", " | ".join(f"{it:.2f}" for it in row), "|", flush=True)
    for model, row in zip(("trained", "general"), np.mean(gains, axis=0), strict=True):
        cells = (f"{it:.2f} ({it / row[-1]:.0%})" for it in row)
        print(f"| Mean | {model} |", " | ".join(cells), "|")


if __name__ == "__main__":
    app()
