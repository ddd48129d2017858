"""Counts that add up: across requests, across replicas and across tenants."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable

from veroic.signals.types import Signals

NUM_RISK_BINS = 20
LATENCY_EDGES_S = [round(0.001 * 2 ** (step / 2), 5) for step in range(39)]

Key = tuple[str, ...]
Counters = defaultdict[Key, float]
"""A key's first part names what is counted, and the rest says of what."""


def new_counters() -> Counters:
    return defaultdict(float)


def add(total: Counters, part: Counters) -> None:
    for key, value in part.items():
        total[key] += value


def total_of(parts: Iterable[Counters]) -> Counters:
    total = new_counters()
    for part in parts:
        add(total, part)
    return total


def select(counters: Counters, *prefix: str) -> dict[str, int]:
    """The counts under `prefix`, by the next part of their keys, largest first."""
    counts: Counter[str] = Counter()
    for key, value in counters.items():
        if len(key) > len(prefix) and key[: len(prefix)] == prefix:
            counts[key[len(prefix)]] += round(value)
    return dict(counts.most_common())


def risk_bin(risk: float) -> str:
    return str(min(int(risk * NUM_RISK_BINS), NUM_RISK_BINS - 1))


def latency_bin(seconds: float) -> str:
    return str(min(bisect.bisect_left(LATENCY_EDGES_S, seconds), len(LATENCY_EDGES_S) - 1))


def latency_quantile(counts: dict[str, int], share: float) -> float | None:
    """Interpolated within its bin, whose edges are a factor of 1.41 apart."""
    remaining = share * sum(counts.values())
    for index, upper in enumerate(LATENCY_EDGES_S):
        count = counts.get(str(index), 0)
        if count and count >= remaining:
            lower = LATENCY_EDGES_S[index - 1] if index else 0
            return lower + (upper - lower) * remaining / count
        remaining -= count
    return None


def signal_values(signals: Signals, risk: float) -> dict[str, float]:
    """The values that a bundle keeps statistics of."""
    return {**signals.checks, **signals.scores, "risk": risk}
