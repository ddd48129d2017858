"""Whether two mathematical answers are equal, in bounded time.

math-verify's own time-out is a signal, which needs the main thread and cannot free the memory that
`9^{9^{9^9}}` takes. So it runs in a process that can be killed.
"""

import atexit
import json
import select
import subprocess
import sys
import threading

from veroic.errors import VeroicError

TIMEOUT_S = 5.0
MAX_ANSWER_CHARS = 1000


class MathVerifier:
    """Starts its process on first use, and again after a time-out."""

    def __init__(self, *, timeout_s: float = TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def is_equal(self, reference: str, answer: str) -> bool:
        """An answer that is too long, or too slow to compare, is not equal."""
        if len(answer) > MAX_ANSWER_CHARS:
            return False
        with self._lock:
            process = self._process or self._start()
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps([reference, answer]).encode() + b"\n")
            process.stdin.flush()
            has_answered = select.select([process.stdout], [], [], self._timeout_s)[0]
            verdict = process.stdout.readline().strip() if has_answered else b""
            if not verdict:
                self.close()
            return verdict == b"1"

    def close(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
            self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        process = self._process = subprocess.Popen(
            [sys.executable, "-m", "veroic.data.math_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        if not process.stdout or not process.stdout.readline():
            self.close()
            raise VeroicError("math-verify does not start; see `python -c 'import math_verify'`")
        return process


_verifier = MathVerifier()
atexit.register(_verifier.close)
is_equal = _verifier.is_equal
