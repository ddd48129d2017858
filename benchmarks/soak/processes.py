"""The processes of the gateway that the soak started: their memory, and the kills."""

import itertools
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tests.support.gateway import Gateway
from veroic.coordinator import trail
from veroic.serving.local_ray import kill_processes
from veroic.text.chat import Json

REPLICA, ACTOR = "Controller", "BudgetActor"
MAX_GROWTH_MB, MAX_RAY_GROWTH_MB = 16, 32
"""From the second quarter of a process's life to the last. The heaps of Ray's own processes
fragment for a while, whatever the traffic."""
STORE_MB = {ACTOR: 1.5 * trail.MAX_BYTES / 1e6}
"""What a process fills on purpose, with the heap's overhead, and may grow by until it has."""
NUM_MARKS = 10


class Sample(NamedTuple):
    num_sent: int
    megabytes: float
    cpu_seconds: float


class Kill(NamedTuple):
    kind: str
    at: float


class Processes:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._lives: defaultdict[tuple[str, int], list[Sample]] = defaultdict(list)
        self._spared = self._of_kind(REPLICA)[0]
        self._turns = itertools.cycle([REPLICA, ACTOR])
        self.kills: list[Kill] = []

    def count(self) -> Counter[str]:
        return Counter(kind for kind, _ in self._list())

    def sample(self, num_sent: int) -> None:
        for kind, process in self._list():
            with suppress(psutil.NoSuchProcess):
                name = f"{kind}, never killed" if process == self._spared else kind
                sample = Sample(
                    num_sent, process.memory_info().rss / 1e6, sum(process.cpu_times()[:2])
                )
                self._lives[name, process.pid].append(sample)

    def kill_next(self, *, spares_actor: bool) -> None:
        kind = REPLICA if spares_actor else next(self._turns)
        [victim] = [each for each in self._of_kind(kind) if each != self._spared]
        self.kills.append(Kill(kind, time.time()))
        kill_processes([victim])

    def memory(self, num_sent: int) -> dict[str, Json]:
        """Each kind's largest process at each tenth of the run, and the growth of its oldest."""
        by_kind = defaultdict(list)
        for (kind, _), life in self._lives.items():
            by_kind[kind].append(life)
        report = {}
        for kind, lives in sorted(by_kind.items()):
            marks: list[int | None] = [None] * NUM_MARKS
            for sent, megabytes, _ in itertools.chain(*lives):
                at = min(sent * NUM_MARKS // num_sent, NUM_MARKS - 1)
                marks[at] = max(marks[at] or 0, round(megabytes))
            life = max(lives, key=lambda each: each[-1].num_sent - each[0].num_sent)
            span, quarter = life[-1].num_sent - life[0].num_sent, len(life) // 4
            if not quarter:
                continue  # Ray's launchers, which last a moment.
            sizes = [each.megabytes for each in life]
            warm = median(sizes[quarter : 2 * quarter])
            growth = median(sizes[-quarter:]) - warm
            unfilled = max(STORE_MB.get(kind, 0) - max(warm - sizes[0], 0), 0)
            allowed = MAX_GROWTH_MB if kind.startswith((REPLICA, ACTOR)) else MAX_RAY_GROWTH_MB
            report[kind] = {
                "MB": marks,
                "oldest_saw_requests": span,
                "growth_MB": round(growth, 1),
                "is_leak": span >= num_sent / 4 and growth > allowed + unfilled,
            }
        return report

    def cpu_ms(self, num_sent: int) -> float:
        """Of all the gateway's processes, for each request."""
        lives = self._lives.values()
        seconds = sum(life[-1].cpu_seconds - life[0].cpu_seconds for life in lives)
        return round(1000 * seconds / num_sent, 2)

    def _of_kind(self, kind: str) -> list[psutil.Process]:
        return [process for name, process in self._list() if name == kind]

    def _list(self) -> list[tuple[str, psutil.Process]]:
        found = []
        for process in self._gateway.processes:
            with suppress(psutil.NoSuchProcess):
                if command := process.cmdline():
                    found.append((_kind(command), process))
        return found


def _kind(command: list[str]) -> str:
    """Ray names a worker `ray::CLASS`, and adds `.METHOD` while one runs."""
    if command[0].startswith("ray::"):
        return command[0].split()[0].rpartition(":")[2].partition(".")[0]
    if Path(command[0]).name.startswith("python"):
        program = next(each for each in command[1:] if not each.startswith("-"))
        return Path(program).name.removesuffix(".py")
    return Path(command[0]).name
