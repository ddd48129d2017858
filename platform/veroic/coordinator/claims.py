"""The files in which the processes that share a state folder say what money they have taken.

Each process writes only its own, under a new name each time, so no file needs a lock and an object
store sees one write to a name. A name holds its file's largest total, which stands in for a
damaged file. Claims that have been silent for over a day are merged into one.
"""

import re
import time
import uuid
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from veroic import storage
from veroic.coordinator.state import DamagedStateError, Stored, read_state, write_state
from veroic.errors import VeroicError

GATEWAY = "*"
"""The scope of all tenants together."""
MERGE_AFTER_DAYS = 2
"""The merged file stands for every claim last written this many dates ago, or earlier."""
KEEP_REPLACED_SECONDS = 60
"""A listing that is under way may miss a new file, and must then find the one before it."""

Amounts = dict[str, dict[str, float]]
"""By scope, which is a tenant or the gateway, and then by UTC day."""

_MERGED = "0"
"""The writer that the merged file names."""
_NAME = re.compile(r"([0-9a-f]+)_(\d+)_(\d{4}-\d\d-\d\d)_(\d[\d.]*(?:e[+-]\d+)?)\.json")


class Hold(Struct):
    """An open call's worst case."""

    tenant: str
    day: str
    amount: float
    time: float


class Claim(Stored):
    time: float
    spent: Amounts
    taken: Amounts
    """What was spent, and the most that may be before the next file is written."""
    holds: dict[str, Hold] = {}
    settled: dict[str, float] = {}
    """The real cost of holds in other claims."""

    @property
    def total(self) -> float:
        totals = {scope: sum(days.values()) for scope, days in self.taken.items()}
        return totals.pop(ClaimFiles.ANY_SCOPE, 0.0) + max(totals.values(), default=0.0)


class ClaimFiles:
    """These calls block."""

    ANY_SCOPE = "?"
    """A damaged file's total may be anyone's."""

    def __init__(self, state_uri: str) -> None:
        self._uri = storage.join(state_uri, "spending")
        self._writer = uuid.uuid4().hex
        self._num_written = 0
        self._known: Mapping[str, Claim] = {}

    def write(self, day: str, claim: Claim) -> None:
        self._num_written += 1
        self._write(self._writer, self._num_written, day, claim)

    def start_anew(self) -> None:
        """From now on, what this process has written is another's."""
        self._writer = uuid.uuid4().hex

    def read_others(self, today: str) -> list[Claim]:
        """Each other process's last claim this month. Old claims are merged on the way."""
        folder = storage.join(self._uri, today[:7])
        last = _tidy(folder)
        last.pop(self._writer, None)
        self._known = {n[0]: self._known.get(n[0]) or self._read(folder, n) for n in last.values()}
        claims = list(self._known.values())

        # Whoever merges up to a day writes the same sum, so several may do it at once.
        number = int(today[8:]) - MERGE_AFTER_DAYS
        day = f"{today[:7]}-{number:02}"
        old = [it for it, name in zip(settle(claims), last.values(), strict=True) if name[3] <= day]
        if number > 0 and len(old) > 1:
            taken = add_up(claim.taken for claim in old)
            with suppress(OSError):
                self._write(_MERGED, number, day, Claim(0, {}, taken))
        return claims

    def _write(self, writer: str, number: int, day: str, claim: Claim) -> None:
        name = f"{writer}_{number}_{day}_{claim.total!r}.json"
        write_state(storage.join(self._uri, day[:7], name), claim)

    def _read(self, folder: str, name: re.Match[str]) -> Claim:
        day, total = name[3], float(name[4])
        with suppress(DamagedStateError):
            if (claim := read_state(storage.join(folder, name[0]), Claim)) is None:
                raise VeroicError(f"{name[0]} was deleted while it was read")
            if claim.total == total:
                return claim
        return Claim(0, {}, {self.ANY_SCOPE: {day: total}})


def _tidy(folder: str) -> dict[str, re.Match[str]]:
    """The name of each writer's last file. Files that were replaced long ago are deleted."""
    versions = defaultdict(list)
    for info in storage.list_files(folder):
        if name := _NAME.fullmatch(info.base_name):
            versions[name[1]].append((name, info.mtime.timestamp()))
    for files in versions.values():
        files.sort(key=lambda file: (int(file[0][2]), file[0][0]))
    merged = versions[_MERGED][-1] if _MERGED in versions else None
    last = {}
    for writer, files in versions.items():
        if merged and writer != _MERGED and files[-1][0][3] <= merged[0][3]:
            files.append(merged)
        else:
            last[writer] = files[-1][0]
        for (old, _), (_, replaced_at) in pairwise(files):
            if replaced_at < time.time() - KEEP_REPLACED_SECONDS:
                with suppress(OSError):
                    storage.delete(storage.join(folder, old[0]))
    return last


def settle(claims: list[Claim], settled: Mapping[str, float] = {}) -> list[Claim]:
    """With each hold that another process has been paid for at its real cost."""
    costs = dict(ChainMap(dict(settled), *(claim.settled for claim in claims)))
    result = []
    for claim in claims:
        changes = [
            {scope: {hold.day: costs[key] - hold.amount} for scope in (GATEWAY, hold.tenant)}
            for key, hold in claim.holds.items()
            if key in costs and hold.day in claim.taken.get(GATEWAY, ())
        ]
        result.append(replace(claim, taken=add_up([claim.taken, *changes])) if changes else claim)
    return result


def add_up(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for scope, days in part.items():
            sums = total.setdefault(scope, {})
            for day, amount in days.items():
                sums[day] = max(sums.get(day, 0.0) + amount, 0.0)
    return total
