"""Write served requests and their feedback to a folder, off the request's path.

`add` encodes a row into a bounded buffer. Every two seconds a thread takes the credentials out of
the buffer's rows, and writes them.
Object stores cannot append, so the newest file is replaced whole until it is large enough to
leave: a reader, or a kill, never meets half a file. Each recorder writes files of its own.
"""

import asyncio
import logging
import threading
import time
import uuid
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from pyarrow import fs

from veroic import storage
from veroic.data import live
from veroic.data.recording import FORMAT_VERSION, Feedback, Recording
from veroic.data.redaction import redact
from veroic.data.trimmer import Trimmer
from veroic.errors import VeroicError

logger = logging.getLogger(__name__)

DEFAULT_MAX_BYTES = 4 << 30
MAX_FILE_BYTES = 1 << 20
MAX_CONFIRM_SECONDS = 10


class _Queued(NamedTuple):
    time: float
    line: bytes
    written: Future[bool] | None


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
        filesystem, path = storage.resolve(self._uri)
        try:
            is_file = filesystem.get_file_info(path).is_file
        except OSError as error:
            raise VeroicError(f"cannot record to {uri}: {error}") from error
        if is_file:
            raise VeroicError(f"cannot record to {uri}: it is a file; give a folder")
        self._is_local = isinstance(filesystem, fs.LocalFileSystem)
        self._trimmer = Trimmer(filesystem, path, max_bytes)
        self._max_file_bytes = min(MAX_FILE_BYTES, self._trimmer.step_bytes)
        self._max_row_bytes = min(max_buffer_bytes, max_bytes // 2)
        self._max_buffer_bytes = max_buffer_bytes
        self._flush_interval_s = flush_interval_s
        self._encoder = msgspec.json.Encoder()
        self._buffers: dict[live.Kind, deque[_Queued]] = {"requests": deque(), "feedback": deque()}
        self._files: dict[live.Kind, _File] = {}
        # Each count has one thread that changes it, so none needs a lock.
        self._bytes_added = self._bytes_taken = 0
        self._num_refused = self._num_lost = self.num_written = 0
        self._is_failing = self._is_closed = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="veroic-recorder", daemon=True)
        self._thread.start()

    @property
    def num_dropped(self) -> int:
        """Rows that found the buffer full, or that the disk refused."""
        return self._num_refused + self._num_lost

    @property
    def num_trimmed(self) -> int:
        """Files that were removed to stay within the bound."""
        return self._trimmer.num_removed

    def add(self, row: Recording | Feedback) -> None:
        """Queue a row. This never blocks and never raises. Call it from one thread."""
        self._queue(row, None)

    async def confirm(self, verdict: Feedback) -> bool:
        """Add a verdict, and say whether it has reached the folder."""
        written: Future[bool] = Future()
        written.set_running_or_notify_cancel()  # So that a caller who leaves cannot cancel it.
        if not self._queue(verdict, written):
            return False
        if self._is_local:  # An object store may allow one write a second to a name.
            self._wake.set()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(written), MAX_CONFIRM_SECONDS)
        except TimeoutError:
            return False

    async def close(self) -> None:
        """Write out what is queued."""
        self._is_closed = True
        self._wake.set()
        await asyncio.to_thread(self._thread.join)

    def _queue(self, row: Recording | Feedback, written: Future[bool] | None) -> bool:
        try:
            line = self._encoder.encode(row)
        except (TypeError, ValueError, OverflowError, RecursionError):
            self._num_refused += 1
            return False
        buffered = self._bytes_added - self._bytes_taken + len(line)
        if self._is_closed or buffered > self._max_buffer_bytes or len(line) > self._max_row_bytes:
            self._num_refused += 1
            return False
        self._bytes_added += len(line)
        buffer = self._buffers["feedback" if isinstance(row, Feedback) else "requests"]
        buffer.append(_Queued(row.time or time.time(), line, written))
        if self._is_filling():
            self._wake.set()
        return True

    def _is_filling(self) -> bool:
        return self._bytes_added - self._bytes_taken > self._max_buffer_bytes // 4

    def _run(self) -> None:
        is_last = False
        due = time.monotonic() + self._flush_interval_s
        while not is_last:
            self._wake.wait(max(0, due - time.monotonic()))
            self._wake.clear()
            is_last = self._is_closed
            if is_last or self._is_filling() or time.monotonic() >= due:
                self._flush("requests")
                due = time.monotonic() + self._flush_interval_s
            self._flush("feedback")

    def _flush(self, kind: live.Kind) -> None:
        buffer = self._buffers[kind]
        batch: list[_Queued] = []
        size = 0
        for remaining in reversed(range(len(buffer))):
            batch.append(buffer.popleft())
            size += len(batch[-1].line)
            if not remaining or size + len(buffer[0].line) > self._max_file_bytes:
                is_written = self._write(kind, batch)
                for row in batch:
                    if row.written:
                        row.written.set_result(is_written)
                self._bytes_taken += size
                batch, size = [], 0

    def _write(self, kind: live.Kind, batch: list[_Queued]) -> bool:
        clean = []
        for row in batch:
            try:
                clean.append(redact(row.line) + b"\n")
            except (ValueError, RecursionError, msgspec.DecodeError):
                self._num_lost += 1
        lines = b"".join(clean)
        start_ms = int(min(row.time for row in batch) * 1000)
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
            self._trimmer.make_room(len(lines))
            storage.write_bytes(storage.join(self._uri, file.name), content, private=True)
        except (OSError, VeroicError) as error:
            self._num_lost += len(clean)
            if not self._is_failing:
                logger.warning("Cannot record to %s, so rows are dropped: %s", self._uri, error)
            self._is_failing = True
            return False
        file.content = content
        self.num_written += len(clean)
        self._is_failing = False
        return True
