import asyncio
import errno
import random
import subprocess
import sys
import threading

import pytest

from tests.support.gateway import wait_until
from tests.support.rows import row
from veroic import storage
from veroic.data.recorder import Recorder
from veroic.data.recording import Decision, Feedback
from veroic.data.recordings import read_recordings
from veroic.errors import VeroicError


def served(number, returned="default", tenant="a", text="4"):
    decision = Decision(route=returned, returned=returned, reason="risk")
    return row(text, "5", id=str(number), time=1e9 + number, tenant=tenant, decision=decision)


def numbers(folder):
    return [int(row.id) for row in read_recordings(str(folder))]


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


async def test_replicas_merge_in_time_order_and_a_clean_stop_loses_nothing(tmp_path):
    recorders = [Recorder(tmp_path.as_uri(), flush_interval_s=0.002) for _ in range(3)]
    rng = random.Random(0)
    for number in sorted(range(600), key=lambda number: number + rng.uniform(0, 100)):
        rng.choice(recorders).add(served(number))
        if number % 20 == 0:
            await asyncio.sleep(0.003)
    await asyncio.gather(*(recorder.close() for recorder in recorders))
    assert numbers(tmp_path) == list(range(600))
    assert sum(recorder.num_written for recorder in recorders) == 600


async def test_feedback_from_any_replica_scores_the_answer_that_was_returned(tmp_path):
    first, second = Recorder(str(tmp_path)), Recorder(str(tmp_path))
    for live in (served(0), served(1, "enhanced"), served(2, tenant="b")):
        first.add(live)
    second.add(Feedback(id="0", score=0.75, tenant="a", time=2e9 + 1))
    first.add(Feedback(id="0", score=0.25, tenant="a", time=2e9))
    for other in ("1", "2", "unknown"):
        second.add(Feedback(id=other, score=0, tenant="a", time=2e9))
    await asyncio.gather(first.close(), second.close())
    scores = [(row.default.score, row.enhanced.score) for row in read_recordings(str(tmp_path))]
    assert scores == [(0.75, None), (None, 0), (None, None)]


async def test_slow_traffic_shares_one_private_file(tmp_path):
    recorder = Recorder(str(tmp_path / "new"), flush_interval_s=0.01)
    for number in range(3):
        recorder.add(served(number))
        wait_until(lambda number=number: recorder.num_written > number)
    await recorder.close()
    (file,) = (tmp_path / "new").iterdir()
    assert numbers(file) == [0, 1, 2]
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_the_disk_bound_holds_across_replicas_and_restarts(tmp_path):
    (tmp_path / "_mine.jsonl").write_text("x" * 100)
    for start in range(0, 900, 300):
        recorders = [Recorder(str(tmp_path), max_bytes=200_000) for _ in range(2)]
        for number in range(start, start + 300):
            recorders[number % 2].add(served(number, text="4" * 200))
        await asyncio.gather(*(recorder.close() for recorder in recorders))
        assert size(tmp_path) <= 200_000 * (1 + 1 / 128)
    assert set(range(600, 900)) <= set(numbers(tmp_path)) < set(range(300, 900))
    assert (tmp_path / "_mine.jsonl").exists()


async def record(folder, rows, **options):
    recorder = Recorder(str(folder), **options)
    for each in rows:
        recorder.add(each)
    await recorder.close()
    return recorder


async def test_only_its_own_files_go_and_only_past_the_bound(tmp_path, caplog):
    others = [".thesis.docx.partial", "notes.txt", f"requests-v1-{0:013}-{'a' * 12}.jsonl.gz"]
    for name in others:
        (tmp_path / name).write_bytes(b"")
    rows = [served(number, text="4" * 200) for number in range(700)]
    verdict = Feedback(id="400", score=0.5, tenant="a", time=2e9)
    await record(tmp_path, [verdict, *rows[:490]], max_bytes=256_000)
    bound = size(tmp_path) + 1000
    before = set(tmp_path.iterdir())
    assert (await record(tmp_path, rows[490:491], max_bytes=bound)).num_trimmed == 0
    assert before < set(tmp_path.iterdir()) and not caplog.records

    before = set(tmp_path.iterdir())
    recorder = await record(tmp_path, rows[491:], max_bytes=bound)
    assert recorder.num_trimmed == len(before - set(tmp_path.iterdir())) > 0
    assert 0.97 * bound < size(tmp_path) <= bound
    assert len(caplog.records) == 1
    for name in others:
        (tmp_path / name).unlink()
    assert [row.id for row in read_recordings(str(tmp_path)) if row.default.score] == ["400"]


async def test_a_stalled_disk_drops_rows_and_never_blocks(tmp_path, monkeypatch):
    release, write = threading.Event(), storage.write_bytes
    monkeypatch.setattr(storage, "write_bytes", lambda *a, **k: release.wait() and write(*a, **k))
    recorder = Recorder(str(tmp_path), max_buffer_bytes=10_000)
    for number in range(1000):
        recorder.add(served(number))
    release.set()
    await recorder.close()
    assert 0 < size(tmp_path) <= 10_100
    assert recorder.num_dropped == 1000 - len(numbers(tmp_path))


async def test_a_full_disk_warns_once_and_recording_resumes(tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    recorder = Recorder(str(tmp_path), flush_interval_s=0.01)
    recorder.add(served(0))
    wait_until(lambda: recorder.num_written)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        for number in (1, 2):
            recorder.add(served(number, text="a secret"))
            wait_until(lambda number=number: recorder.num_dropped == number)
    recorder.add(served(3))
    await recorder.close()
    assert numbers(tmp_path) == [0, 3]
    assert len(caplog.records) == 1 and "secret" not in caplog.text


async def test_a_row_that_cannot_be_encoded_is_dropped(tmp_path):
    recorder = Recorder(str(tmp_path))
    recorder.add(served(0, text="\ud800"))
    await recorder.close()
    assert recorder.num_dropped == 1


def test_a_file_is_no_place_to_record(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(VeroicError, match="cannot record"):
        Recorder(str(tmp_path / "file"))


BUSY_WRITER = """
import itertools, sys, time
from tests.support.rows import row
from veroic.data.recorder import Recorder
recorder = Recorder(sys.argv[1])
for number in itertools.count():
    recorder.add(row("4" * 1000, id=str(number), time=time.time()))
    time.sleep(0.001)
    if recorder.num_written:
        print(recorder.num_written, flush=True)
"""


def test_a_kill_leaves_what_was_written_readable(tmp_path, pytestconfig):
    command = [sys.executable, "-c", BUSY_WRITER, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as writer:
        num_written = int(writer.stdout.readline())
        writer.kill()
    kept = numbers(tmp_path)
    assert kept == list(range(len(kept))) and len(kept) >= num_written > 0
