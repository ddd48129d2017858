"""Turns any server's event stream into the plain form that the Engine protocol promises."""

import codecs
import json
import re

from veroic.engines.replies import DONE, unfinished_stream
from veroic.text.chat import Json

_FINISH = re.compile(rb'"finish_reason":\s*"[^"]')


class EventReader:
    """Takes bytes as they arrive, and gives back whole `data: {...}\\n\\n` events.

    Events that already have that form, as vLLM's and OpenAI's do, pass through unparsed.
    """

    def __init__(self) -> None:
        self.done = False
        """`[DONE]` or an error has come. Nothing after it counts."""
        self.error: bytes | None = None
        """The data of the error event."""
        self._buffer = bytearray()
        self._after_cr = False
        self._num_finished = 0

    def feed(self, data: bytes) -> bytes:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        start = max(len(self._buffer) - 1, 0)
        self._buffer += data
        end = self._buffer.rfind(b"\n\n", start)
        if end < 0 or self.done:
            return b""
        block = bytes(self._buffer[: end + 2])
        del self._buffer[: end + 2]
        events = block.removesuffix(DONE)
        if _is_plain(events):
            self.done = len(events) < len(block)
        else:
            events = self._rewrite(block)
        self._num_finished += len(_FINISH.findall(events))
        return events

    def flush(self) -> bytes:
        """At the end of the body: a last event that lacks only its blank line."""
        if not self._buffer:
            return b""
        last_line = bytes(self._buffer).strip().rpartition(b"\n")[2].removeprefix(b"data:").strip()
        return self.feed(b"\n\n") if last_line == b"[DONE]" or _parse(last_line) else b""

    def check_complete(self, num_choices: int) -> None:
        """After `[DONE]`, or a finish reason for each choice, a stream is whole."""
        if self._num_finished < (1 if self.done else num_choices):
            raise unfinished_stream()

    def _rewrite(self, block: bytes) -> bytes:
        events = []
        for event in block.removeprefix(codecs.BOM_UTF8).split(b"\n\n"):
            lines = event.split(b"\n")
            data = b" ".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
            named_error = b"event: error" in lines or b"event:error" in lines
            if named_error or (b'"error"' in data and _reports_error(data)):
                self.error = data
            if self.error is not None or data == b"[DONE]":
                self.done = True
                break
            if data.startswith(b"{"):
                events.append(b"data: " + data + b"\n\n")
        return b"".join(events)


def _is_plain(events: bytes) -> bool:
    return (
        events.startswith(b"data: {")
        and events.endswith(b"\n\n")
        and events.count(b"\n") == 2 * (events.count(b"\n\ndata: {") + 1)
        and b'"error"' not in events
    )


def _reports_error(data: bytes) -> bool:
    chunk = _parse(data)
    return bool(chunk.get("error")) or chunk.get("object") == "error"


def _parse(data: bytes) -> Json:
    try:
        chunk = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return chunk if isinstance(chunk, dict) else {}
