"""Write served requests and their feedback to a folder, off the request's path.

`add` encodes a row into a bounded buffer, and a thread writes the buffer out every two seconds.
Object stores cannot append, so the newest file is replaced whole until it is large enough to
leave: a reader, or a kill, never meets half a file. Each recorder writes files of its own.
"""

import asyncio
import contextlib
import logging
import threading
import time
import uuid
from collections import deque
from dataclasses import dataclass, field

import msgspec
from pyarrow import fs

from veroic import storage
from veroic.data import live
from veroic.data.recording import FORMAT_VERSION, Feedback, Recording
from veroic.errors import VeroicError

logger = logging.getLogger(__name__)

DEFAULT_MAX_BYTES = 4 << 30
MAX_FILE_BYTES = 1 << 20
_TRIMS_PER_FILL = 128
_ROOM_FOR_RECORDERS = 16


@dataclass(slots=True)
class _File:
    name: str
    start_ms: int
    content: bytes = field(default=b"", repr=False)


class Recorder:
    """One replica's writer. Past `max_bytes` in the folder, the oldest recorded files go."""

    def __init__(
        self,
        uri: str,
        *,
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_buffer_bytes: int = 64 << 20,
        flush_interval_s: float = 2.0,
    ) -> None:
        self._uri = storage.absolute(uri)
        self._filesystem, self._path = storage.resolve(self._uri)
        try:
            is_file = self._filesystem.get_file_info(self._path).is_file
        except OSError as error:
            raise VeroicError(f"cannot record to {uri}: {error}") from error
        if is_file:
            raise VeroicError(f"cannot record to {uri}: it is a file; give a folder")
        self._trim_every = max(1, max_bytes // _TRIMS_PER_FILL)
        self._keep_bytes = max_bytes - _ROOM_FOR_RECORDERS * self._trim_every
        self._max_file_bytes = min(MAX_FILE_BYTES, self._trim_every)
        self._max_row_bytes = min(max_buffer_bytes, max_bytes // 2)
        self._max_buffer_bytes = max_buffer_bytes
        self._flush_interval_s = flush_interval_s
        self._encoder = msgspec.json.Encoder()
        self._buffers: dict[live.Kind, deque[tuple[float, bytes]]] = {
            "requests": deque(),
            "feedback": deque(),
        }
        self._files: dict[live.Kind, _File] = {}
        # Each count has one thread that changes it, so none needs a lock.
        self._bytes_added = self._bytes_taken = 0
        self._num_refused = self._num_lost = self.num_written = 0
        self._bytes_since_trim = self._trim_every
        self._is_failing = self._is_closed = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="veroic-recorder", daemon=True)
        self._thread.start()

    @property
    def num_dropped(self) -> int:
        """Rows that found the buffer full, or that the disk refused."""
        return self._num_refused + self._num_lost

    def add(self, row: Recording | Feedback) -> None:
        """Queue a row. This never blocks and never raises. Call it from one thread."""
        try:
            line = self._encoder.encode(row)
        except (TypeError, ValueError, OverflowError, RecursionError):
            self._num_refused += 1
            return
        buffered = self._bytes_added - self._bytes_taken + len(line)
        if self._is_closed or buffered > self._max_buffer_bytes or len(line) > self._max_row_bytes:
            self._num_refused += 1
            return
        self._bytes_added += len(line)
        buffer = self._buffers["feedback" if isinstance(row, Feedback) else "requests"]
        buffer.append((row.time or time.time(), line))
        if buffered > self._max_buffer_bytes // 4:
            self._wake.set()

    async def close(self) -> None:
        """Write out what is queued."""
        self._is_closed = True
        self._wake.set()
        await asyncio.to_thread(self._thread.join)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._wake.wait(self._flush_interval_s)
            self._wake.clear()
            is_last = self._is_closed
            for kind in self._buffers:
                self._flush(kind)

    def _flush(self, kind: live.Kind) -> None:
        buffer = self._buffers[kind]
        batch: list[tuple[float, bytes]] = []
        size = 0
        for remaining in reversed(range(len(buffer))):
            batch.append(buffer.popleft())
            size += len(batch[-1][1])
            if not remaining or size + len(buffer[0][1]) > self._max_file_bytes:
                self._write(kind, batch)
                self._bytes_taken += size
                batch, size = [], 0

    def _write(self, kind: live.Kind, batch: list[tuple[float, bytes]]) -> None:
        lines = b"\n".join([line for _, line in batch]) + b"\n"
        start_ms = int(min(when for when, _ in batch) * 1000)
        file = self._files.get(kind)
        if (
            file is None
            or start_ms < file.start_ms
            or len(file.content) + len(lines) > self._max_file_bytes
        ):
            name = live.LiveFile(kind, FORMAT_VERSION, start_ms).name(uuid.uuid4().hex[:12])
            file = self._files[kind] = _File(name, start_ms)
        content = file.content + lines
        try:
            self._make_room(len(lines))
            storage.write_bytes(storage.join(self._uri, file.name), content, private=True)
        except (OSError, VeroicError) as error:
            self._num_lost += len(batch)
            if not self._is_failing:
                logger.warning("Cannot record to %s, so rows are dropped: %s", self._uri, error)
            self._is_failing = True
            return
        file.content = content
        self.num_written += len(batch)
        self._is_failing = False

    def _make_room(self, num_bytes: int) -> None:
        """Remove the oldest files, leaving room for what recorders write before they next look."""
        self._bytes_since_trim += num_bytes
        if self._bytes_since_trim <= self._trim_every:
            return
        entries = self._filesystem.get_file_info(fs.FileSelector(self._path, allow_not_found=True))
        recorded = [entry for entry in entries if entry.is_file and _is_recorders(entry.base_name)]
        excess = num_bytes + sum(entry.size for entry in recorded) - self._keep_bytes
        for entry in sorted(recorded, key=lambda entry: entry.mtime_ns or 0):
            if excess <= 0:
                break
            with contextlib.suppress(FileNotFoundError):  # Another replica was first.
                self._filesystem.delete_file(entry.path)
            excess -= entry.size
        self._bytes_since_trim = num_bytes


def _is_recorders(name: str) -> bool:
    """A recorded file, or the part of one that a kill left behind."""
    return live.parse_name(name) is not None or (name.startswith(".") and name.endswith(".partial"))
