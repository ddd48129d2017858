import asyncio
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.signals import needs_sandbox
from veroic.text import sandbox


async def run(source, timeout_s=20):
    return await sandbox.run_python(source, timeout_s=timeout_s)


def sandboxed_processes():
    return [p for p in psutil.Process().children(recursive=True) if p.name() == "bwrap"]


def test_without_bubblewrap_nothing_runs(tmp_path):
    marker = tmp_path / "ran"
    script = (
        "import asyncio; from veroic.text import sandbox; assert not sandbox.is_available(); "
        f"asyncio.run(sandbox.run_python({f'open({str(marker)!r}, chr(119))'!r}, timeout_s=5))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert "cannot run code in a sandbox" in result.stderr
    assert "apt install bubblewrap" in result.stderr
    assert not marker.exists()


@needs_sandbox
class TestSandbox:
    async def test_the_standard_library_and_a_scratch_folder_work(self):
        result = await run(
            "import asyncio, dataclasses, decimal, hashlib, pathlib, zlib\n"
            "@dataclasses.dataclass\nclass Point:\n    x: 'int'\n"
            "asyncio.run(asyncio.sleep(0))\n"
            "pathlib.Path('note').write_text('é')\nprint(open('note').read())"
        )
        assert (result.passed, result.output) == (True, "é\n")

    @pytest.mark.parametrize(
        "source", ["assert False", "import sys; sys.exit(0)", "import os; os._exit(0)", "def ("]
    )
    async def test_only_reaching_the_end_passes(self, source):
        result = await run(source)
        assert not result.passed
        assert not result.timed_out

    async def test_host_files_and_environment_are_out_of_view(self, tmp_path, monkeypatch):
        monkeypatch.setenv("VEROIC_TEST_MARKER", "1")
        (note := tmp_path / "note").write_text("kept")
        result = await run(
            "import importlib.util, os, sysconfig\n"
            f"assert not os.path.exists({str(note)!r}) and not os.path.exists({__file__!r})\n"
            "assert 'VEROIC_TEST_MARKER' not in os.environ\n"
            "assert not importlib.util.find_spec('pytest')\n"
            "packages = sysconfig.get_path('purelib')\n"
            "assert not os.path.exists(packages) or not os.listdir(packages)\n"
            "assert os.statvfs(os.__file__).f_flag & os.statvfs('/').f_flag & os.ST_RDONLY\n"
            f"os.makedirs({str(tmp_path)!r})\nopen({str(note)!r}, 'w').write('changed')"
        )
        assert result.passed, result.output
        assert note.read_text() == "kept"

    async def test_a_server_on_loopback_is_out_of_reach(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            result = await run(f"import socket; socket.socket().connect({server.getsockname()})")
            assert "PermissionError" in result.output
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()

    @pytest.mark.parametrize(
        ("source", "error"),
        [
            (f"bytes({sandbox.MAX_MEMORY_BYTES})", "MemoryError"),
            ("import os; os.memfd_create('outside the cap')", "PermissionError"),
            ("import os; os.fork()", "PermissionError"),
            ("import threading; threading.Thread().start()", "can't start new thread"),
            (f"open('big', 'wb').write(bytes({2 * sandbox.MAX_FILE_BYTES}))", "File too large"),
            ("for n in range(40): open(str(n), 'wb').write(bytes(1 << 20))", "No space left"),
        ],
    )
    async def test_resources_are_capped(self, source, error):
        result = await run(source)
        assert not result.passed
        assert error in result.output

    async def test_output_is_capped(self):
        result = await run(f"for _ in range({sandbox.MAX_FILE_BYTES // 500}): print('x' * 1000)")
        assert not result.passed
        assert len(result.output) == sandbox.KEPT_OUTPUT_BYTES

    async def test_time_is_capped(self):
        result = await run("import time; time.sleep(60)", timeout_s=0.2)
        assert (result.passed, result.timed_out) == (False, True)

    async def test_runs_are_bounded_and_killed_on_cancellation(self):
        limit = sandbox.MAX_CONCURRENT_RUNS
        runs = asyncio.gather(*(run("import time; time.sleep(60)", 60) for _ in range(limit + 3)))
        for _ in range(500):
            await asyncio.sleep(0.02)
            pythons = [
                p for b in sandboxed_processes() for p in b.children() if p.name() != "bwrap"
            ]
            if len(pythons) >= limit:
                break
        await asyncio.sleep(0.1)
        processes = sandboxed_processes()
        assert len(processes) == 2 * limit  # One outside each sandbox, and its init inside.
        runs.cancel()
        with pytest.raises(asyncio.CancelledError):
            await runs
        assert (await run("pass")).passed
        _, alive = psutil.wait_procs(pythons, timeout=10)
        assert not alive
