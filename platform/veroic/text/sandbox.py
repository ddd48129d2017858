"""Run model-written Python under bubblewrap. Where that cannot be done, nothing runs.

A run is one process in new namespaces. It sees the interpreter, the standard library and the shared
libraries that they load, all read-only, and a small empty /tmp. It passes only by reaching the end
of its source, where it writes back a random receipt, so an early exit with status 0 fails.
"""

import asyncio
import functools
import math
import os
import platform
import re
import secrets
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from veroic.errors import VeroicError
from veroic.text import seccomp

MAX_MEMORY_BYTES = 1 << 30
MAX_DISK_BYTES = 16 << 20
MAX_FILE_BYTES = 4 << 20
"""The cap on each file, and on the output."""
MAX_OPEN_FILES = 64
MAX_CONCURRENT_RUNS = min(os.cpu_count() or 1, 8)
KEPT_OUTPUT_BYTES = 4096

_POLL_S = 0.004
_TRIAL_TIMEOUT_S = 30.0
_STARTED = b"started "
_RUNNER = f"""
import os, resource, sys

def main():
    for limit, value in (
        (resource.RLIMIT_AS, {MAX_MEMORY_BYTES}),
        (resource.RLIMIT_FSIZE, {MAX_FILE_BYTES}),
        (resource.RLIMIT_NOFILE, {MAX_OPEN_FILES}),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, int(sys.argv.pop())),
    ):
        resource.setrlimit(limit, (value, value))
    receipt, source = sys.stdin.buffer.read().split(b"\\n", 1)
    receipt_fd = os.dup(1)
    os.dup2(2, 1)
    os.write(receipt_fd, {_STARTED!r})
    module = sys.modules["draft"] = type(sys)("draft")
    exec(compile(source, "<draft>", "exec"), vars(module))
    os.write(receipt_fd, receipt)
    os._exit(0)

main()
"""

_runners = ThreadPoolExecutor(MAX_CONCURRENT_RUNS, thread_name_prefix="veroic-sandbox")
_trial_lock = threading.Lock()


class SandboxUnavailableError(VeroicError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"cannot run code in a sandbox: {cause}. It needs Linux with bubblewrap "
            "(`apt install bubblewrap`) and permission to create user namespaces"
        )


@dataclass(slots=True, frozen=True)
class SandboxResult:
    passed: bool
    """Whether the source ran to its end without an exception."""
    timed_out: bool
    output: str
    """The end of what it wrote to standard output and standard error."""


def is_available() -> bool:
    try:
        require()
    except SandboxUnavailableError:
        return False
    return True


def require() -> None:
    """Raise `SandboxUnavailableError`, with the cause, unless a trial run has worked."""
    with _trial_lock:
        _trial_run()


async def run_python(source: str, *, timeout_s: float) -> SandboxResult:
    """Run `source` as a module. Cancelling kills it. Time spent queued is not in `timeout_s`."""
    cancelled = threading.Event()

    def run() -> SandboxResult:
        require()
        return _run(source, timeout_s, cancelled)

    try:
        return await asyncio.wrap_future(_runners.submit(run))
    finally:
        cancelled.set()


def _run(source: str, timeout_s: float, cancelled: threading.Event) -> SandboxResult:
    receipt = secrets.token_hex(16).encode()
    with ExitStack() as stack:
        stdin, rules, stdout, output = (
            stack.enter_context(_memory_file(content))
            for content in (
                receipt + b"\n" + source.encode(errors="replace"),
                seccomp.build_filter(platform.machine()),
                b"",
                b"",
            )
        )
        python = (_interpreter(), "-s", "-S", "-u", "-X", "utf8", "-c", _RUNNER)
        process = subprocess.Popen(
            [*_bwrap(), "--seccomp", str(rules.fileno()), *python, str(math.ceil(timeout_s) + 1)],
            stdin=stdin,
            stdout=stdout,
            stderr=output,
            pass_fds=[rules.fileno()],
            env={},
            start_new_session=True,
        )
        deadline = time.monotonic() + timeout_s
        while process.poll() is None and time.monotonic() < deadline:
            if cancelled.wait(_POLL_S):
                break
        if timed_out := process.poll() is None:
            # The group, because a child that is still being set up does not die with its parent.
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        size = os.fstat(output.fileno()).st_size
        tail = os.pread(output.fileno(), KEPT_OUTPUT_BYTES, max(size - KEPT_OUTPUT_BYTES, 0))
        report = os.pread(stdout.fileno(), len(_STARTED + receipt), 0)
    text = tail.decode(errors="replace")
    if not timed_out and not report:
        raise SandboxUnavailableError(f"it did not start ({text.strip()[-300:]})")
    return SandboxResult(report == _STARTED + receipt, timed_out, text)


def _memory_file(content: bytes) -> IO[bytes]:
    file = os.fdopen(os.memfd_create("veroic-sandbox"), "w+b")
    file.write(content)
    file.seek(0)
    return file


@functools.cache
def _trial_run() -> None:
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        raise SandboxUnavailableError(f"{sys.platform} on {platform.machine()} is not supported")
    for program in ("bwrap", "ldd"):
        if not shutil.which(program):
            raise SandboxUnavailableError(f"{program} is not on PATH")
    try:
        result = _run("import json, math, random", _TRIAL_TIMEOUT_S, threading.Event())
    except OSError as error:
        raise SandboxUnavailableError(str(error)) from None
    if not result.passed:
        raise SandboxUnavailableError(f"a trial run failed ({result.output.strip()[-300:]})")


def _interpreter() -> str:
    """The real interpreter behind any virtual environment, so that none of that is in view."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@functools.cache
def _bwrap() -> tuple[str, ...]:
    stdlib = Path(sysconfig.get_path("stdlib"))
    libraries = _shared_libraries([_interpreter(), *map(str, stdlib.glob("lib-dynload/*.so"))])
    command = [str(shutil.which("bwrap")), "--unshare-all", "--unshare-user", "--die-with-parent"]
    command += ["--uid", "65534", "--gid", "65534", "--cap-drop", "ALL", "--hostname", "sandbox"]
    command += ["--size", str(MAX_DISK_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for path in (_interpreter(), str(stdlib), *libraries):
        command += ["--ro-bind", path, path]
    for packages in stdlib.glob("*-packages"):
        command += ["--tmpfs", str(packages), "--remount-ro", str(packages)]
    environment = {
        "LD_LIBRARY_PATH": ":".join(sorted({str(Path(path).parent) for path in libraries})),
        "PYTHONHOME": sys.base_prefix,
        "PYTHONHASHSEED": "0",
    }
    for name, value in environment.items():
        command += ["--setenv", name, value]
    return (*command, "--remount-ro", "/")


def _shared_libraries(binaries: list[str]) -> list[str]:
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False).stdout
    paths = re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE)
    return sorted({os.path.normpath(path) for path in paths})
