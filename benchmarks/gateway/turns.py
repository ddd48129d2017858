"""Times contenders in turns, so that a shared machine's changing speed falls on all alike."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import psutil

from benchmarks.gateway.load import Load
from tests.support.gateway import Gateway

IDLE_CORES = 0.3


@dataclass
class Contender:
    name: str
    server: Gateway
    load: Load


def take_turns(
    subject: Contender,
    peers: Sequence[Contender],
    measure: Callable[[Load], float],
    rounds: int,
    *,
    is_mutual: bool = False,
) -> dict[str, object]:
    """Each contender's median, and the subject's ratio to each peer: least, median and most.

    Ray works even when idle, so the subject is suspended while a peer has the cores. With
    `is_mutual`, so is the one peer in the subject's turn.
    """
    runs: dict[str, list[float]] = {each.name: [] for each in (subject, *peers)}
    for _ in range(rounds):
        with _suspended(peers[0].server) if is_mutual else nullcontext():
            runs[subject.name].append(measure(subject.load))
        _wait_until_idle()
        for peer in peers:
            with _suspended(subject.server):
                runs[peer.name].append(measure(peer.load))
            _wait_until_idle()
    figures: dict[str, object] = {
        name: round(statistics.median(values), 2) for name, values in runs.items()
    }
    for peer in peers:
        ratios = sorted(a / b for a, b in zip(runs[subject.name], runs[peer.name], strict=True))
        spread = (ratios[0], statistics.median(ratios), ratios[-1])
        figures[f"over {peer.name}"] = [round(ratio, 3) for ratio in spread]
    return figures


@contextmanager
def _suspended(server: Gateway) -> Iterator[None]:
    processes = server.processes
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def _wait_until_idle() -> None:
    """A contender finishes the requests that its load left behind."""
    deadline = time.monotonic() + 3
    while time.monotonic() < deadline and sum(psutil.cpu_percent(0.25, True)) > 100 * IDLE_CORES:
        pass
