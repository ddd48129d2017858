"""The files in which the processes that share a state folder say what money they have taken.

Each process writes only its own, under a new name each time, so no file needs a lock and an object
store sees one write to a name. A name holds its file's largest total, which stands in for a
damaged file.
"""

import re
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from veroic import storage
from veroic.coordinator.state import DamagedStateError, Stored, read_state, write_state
from veroic.errors import VeroicError

KEEP_REPLACED_SECONDS = 60
"""A listing that is under way may miss a new file, and must then find the one before it."""

Amounts = dict[str, dict[str, float]]
"""By scope, which is a tenant or the gateway, and then by UTC day."""

_NAME = re.compile(r"([0-9a-f]+)_(\d+)_(\d{4}-\d\d-\d\d)_(\d[\d.]*(?:e[+-]\d+)?)\.json")


class Claim(Stored):
    time: float
    spent: Amounts
    taken: Amounts
    """What was spent, and the most that may be before the next file is written."""

    @property
    def total(self) -> float:
        return max((sum(days.values()) for days in self.taken.values()), default=0.0)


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
        name = f"{self._writer}_{self._num_written}_{day}_{claim.total!r}.json"
        write_state(storage.join(self._uri, day[:7], name), claim)

    def read_others(self, month: str) -> list[Claim]:
        """Each other process's last claim. Files that were replaced long ago are deleted."""
        folder = storage.join(self._uri, month)
        versions = defaultdict(list)
        for info in storage.list_files(folder):
            if name := _NAME.fullmatch(info.base_name):
                versions[name[1]].append((int(name[2]), info.mtime.timestamp(), name))
        known = {}
        for writer, files in versions.items():
            files.sort(key=lambda file: file[0])
            for (_, _, old), (_, replaced_at, _) in pairwise(files):
                if replaced_at < time.time() - KEEP_REPLACED_SECONDS:
                    with suppress(OSError):
                        storage.delete(storage.join(folder, old[0]))
            if writer != self._writer:
                last = files[-1][2]
                known[last[0]] = self._known.get(last[0]) or self._read(folder, last)
        self._known = known
        return list(known.values())

    def _read(self, folder: str, name: re.Match[str]) -> Claim:
        day, total = name[3], float(name[4])
        with suppress(DamagedStateError):
            if (claim := read_state(storage.join(folder, name[0]), Claim)) is None:
                raise VeroicError(f"{name[0]} was deleted while it was read")
            if claim.total == total:
                return claim
        return Claim(0, {}, {self.ANY_SCOPE: {day: total}})
