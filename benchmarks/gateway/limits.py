"""What Veroic does at its limits, where no peer is needed to judge it."""

import time

from benchmarks.gateway.load import Load
from tests.support.gateway import Gateway
from veroic.config import Limits


def budget_used(gateway: Gateway, load: Load) -> float:
    """The share of the budget that is spent at peak throughput."""
    before = gateway.status()
    load("usual", 32, seconds=5)
    after = gateway.status()
    escalations, decisions = (after[key] - before[key] for key in ("escalations", "decisions"))
    return round(escalations / (after["budget"] * decisions), 3)


def open_requests(gateway: Gateway, load: Load) -> dict[str, float]:
    within = load("slow", 1000, seconds=9)
    time.sleep(3)
    limit = Limits().max_open_requests * gateway.status()["controllers"]
    beyond = load("slow", limit + 100, seconds=5, may_refuse=True)
    time.sleep(3)
    return {
        "1,000 open: answered": within.answered,
        "1,000 open: failed or refused": within.failed + within.refused,
        "1,000 open: p99 ms": within.p99_ms,
        "the limit": limit,
        "100 more: 429s": beyond.refused,
        "100 more: failed": beyond.failed,
        "100 more: p50 ms, mostly of 429s": beyond.p50_ms,
    }


def memory(gateway: Gateway, load: Load) -> dict[str, float]:
    """The largest Controller replica's megabytes, as requests each name a new stream."""
    controllers, figures, num_requests = gateway.named("veroic:Controller"), {}, 0
    for mark in (10_000, 25_000, 50_000, 100_000, 150_000, 200_000):
        while num_requests < mark:
            num_requests += load("plain", 32, stream_prefix=f"{num_requests}-").answered
        figures[f"{mark:,}"] = round(max(each.memory_info().rss for each in controllers) / 1e6, 1)
    return figures
