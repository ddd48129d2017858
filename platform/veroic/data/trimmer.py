"""Keeps a recorder's folder within its bound, by removing the oldest files that recorders wrote."""

import contextlib
import logging
import re

from pyarrow import fs

from veroic.data import live

logger = logging.getLogger(__name__)

_STEPS_PER_FILL = 128
"""Each replica after the first can take the folder one such step past its bound."""
_is_partial = re.compile(r"\.[0-9a-f]{32}\.partial").fullmatch
"""What a kill leaves of a file that `storage.write_bytes` was writing."""


class Trimmer:
    """Other replicas write too, so it looks at least every step, and more often near the bound."""

    def __init__(self, filesystem: fs.FileSystem, path: str, max_bytes: int) -> None:
        self._filesystem = filesystem
        self._path = path
        self._max_bytes = max_bytes
        self._bytes_until_look = 0
        self.step_bytes = max(1, max_bytes // _STEPS_PER_FILL)
        self.num_removed = 0

    def make_room(self, num_bytes: int) -> None:
        """Call it before each write. Nothing goes unless that write would pass the bound."""
        self._bytes_until_look -= num_bytes
        if self._bytes_until_look > 0:
            return
        entries = self._filesystem.get_file_info(fs.FileSelector(self._path, allow_not_found=True))
        recorded = [entry for entry in entries if entry.is_file and _is_recorders(entry.base_name)]
        room = self._max_bytes - num_bytes - sum(entry.size for entry in recorded)
        if room < 0:
            for entry in sorted(recorded, key=_age_order):
                self._remove(entry.path)
                room += entry.size
                if room >= self.step_bytes:
                    break
        self._bytes_until_look = min(self.step_bytes, room // 4)

    def _remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # Another replica was first.
            self._filesystem.delete_file(path)
            if not self.num_removed:
                logger.warning(
                    "%s has reached max_record_bytes (%d), so its oldest recordings are removed.",
                    self._path,
                    self._max_bytes,
                )
            self.num_removed += 1


def _is_recorders(name: str) -> bool:
    """A recorder compresses nothing, so a `.gz` is a user's archive."""
    return bool(_is_partial(name) or (name.endswith(".jsonl") and live.parse_name(name)))


def _age_order(entry: fs.FileInfo) -> int:
    """Requests go by their first row and feedback by its last, so no row loses its feedback."""
    name = live.parse_name(entry.base_name)
    return name.start_ms * 1_000_000 if name and name.kind == "requests" else entry.mtime_ns or 0
