"""Orders in which recorded rows arrive. None of them looks at a label."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Traffic = Literal["shuffled", "bursty", "recorded"]
Indices = NDArray[np.intp]

MEAN_RUN_LENGTH = 50
EPISODE_LENGTH = 500


def group_by(keys: Indices, order: Indices) -> list[Indices]:
    """The rows of each key, in their order."""
    rows = order[np.argsort(keys[order], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)


def bursty_order(tasks: Indices, rng: np.random.Generator) -> Indices:
    """Every row once, in runs of one task whose lengths average 50.

    Runs of one task that land side by side merge, so they are cut shorter by the chance of that.
    """
    merge_chance = np.sum((np.bincount(tasks) / len(tasks)) ** 2)
    mean_length = max(1.0, MEAN_RUN_LENGTH * (1 - merge_chance))
    runs: list[Indices] = []
    for rows in group_by(tasks, rng.permutation(len(tasks))):
        runs += np.split(rows, np.flatnonzero(rng.random(len(rows) - 1) < 1 / mean_length) + 1)
    return np.concatenate([runs[index] for index in rng.permutation(len(runs))])


def draw_orders(
    traffic: Traffic, tasks: Indices, num_orders: int, rng: np.random.Generator
) -> list[Indices]:
    """Passes over all rows. The recorded order is drawn once, as it never changes."""
    if traffic == "recorded":
        return [np.arange(len(tasks))]
    if traffic == "bursty":
        return [bursty_order(tasks, rng) for _ in range(num_orders)]
    return [rng.permutation(len(tasks)) for _ in range(num_orders)]


def draw_episodes(rows: Indices, num_episodes: int, rng: np.random.Generator) -> list[Indices]:
    """The paper's episodes (section 5.1): 500 rows without replacement, or all if fewer."""
    length = min(EPISODE_LENGTH, len(rows))
    return [rng.choice(rows, length, replace=False) for _ in range(num_episodes)]
