import os
import subprocess
import sys

import psutil
import pytest

from tests.support.gateway import wait_until
from tests.support.rows import row, write_lines
from tests.support.upstream import OVERFLOW, Reply, Upstream
from veroic.data.question import Question, user_says
from veroic.data.recordings import read_recordings
from veroic.errors import VeroicError
from veroic.serving.local_ray import kill_processes, process_trees
from veroic.training import collect as collection
from veroic.training.collect_folder import Folder, sole_writer
from veroic.training.collect_settings import CollectSettings
from veroic.training.collect_worker import Failure, Outcome

MODELS = {"default": "mock", "enhanced": "mock"}
QUESTIONS = [Question(id="1", messages=row().messages)]


@pytest.fixture
def upstream():
    with Upstream() as upstream:
        yield upstream


def collect(upstream, out, questions=QUESTIONS):
    settings = CollectSettings(default=upstream.url, enhanced=upstream.url, retries=0)
    return collection.collect(questions, str(out), settings)


def test_a_finished_folder_needs_no_calls(upstream, tmp_path):
    Folder(str(tmp_path), MODELS).add([row()])
    assert collect(upstream, tmp_path).num_earlier == 1 and upstream.calls == []


def test_models_are_never_mixed(upstream, tmp_path):
    Folder(str(tmp_path), MODELS | {"enhanced": "older"}).add([row()])
    with pytest.raises(VeroicError, match="enhanced model older, not mock"):
        collect(upstream, tmp_path)


def test_other_places_are_refused(upstream, tmp_path):
    with sole_writer(str(tmp_path)), pytest.raises(VeroicError, match="another run"):
        collect(upstream, tmp_path)
    file = write_lines(tmp_path / "mine.jsonl", [{}])
    with pytest.raises(VeroicError, match="not a collection's"):
        collect(upstream, tmp_path)
    with pytest.raises(VeroicError, match="is a file"):
        collect(upstream, file)


def test_a_server_that_is_down_fails_at_once(upstream, tmp_path):
    upstream.stop()
    with pytest.raises(VeroicError, match="cannot reach"):
        collect(upstream, tmp_path)


def test_a_run_of_faults_stops_the_collection_and_keeps_its_rows(tmp_path):
    def failed(is_refusal):
        return [Outcome(failures=[Failure("x", "no answer", is_refusal)])] * 40

    outcomes = [Outcome([row(id="1")]), *failed(True), Outcome([row(id="2")]), *failed(False)]
    folder, tally = Folder(str(tmp_path), MODELS), collection.Tally(82, 0)
    with pytest.raises(VeroicError, match="32 failures in a row: no answer"):
        collection._save(outcomes, folder, tally, lambda _: None)
    assert [saved.id for saved in read_recordings(str(tmp_path))] == ["1", "2"]


@pytest.mark.ray
def test_a_killed_run_resumes_and_failed_rows_are_retried(tmp_path):
    def reply(body):
        number = int(body["messages"][0]["content"])
        return Reply(text=str(number), delay=60 if number >= 40 else 0)

    def refuse_three_enhanced(body):
        is_refused = int(body["messages"][0]["content"]) >= 77 and not body.get("logprobs")
        return Reply(status=400, error="Too long.") if is_refused else Reply(text="4")

    questions = [{"id": number, "messages": user_says(str(number))} for number in range(80)]
    out = tmp_path / "out"
    with Upstream(reply, api_key="key") as upstream:
        command = [
            sys.executable,
            "-m",
            "veroic",
            "collect",
            write_lines(tmp_path / "q", questions),
        ]
        command += ["--out", out, "--default", upstream.url, "--enhanced", upstream.url]
        env = os.environ | {"VEROIC_DEFAULT_API_KEY": "key", "VEROIC_ENHANCED_API_KEY": "key"}
        with subprocess.Popen(command, env=env) as run:
            try:
                wait_until(lambda: run.poll() is not None or any(out.glob("*.parquet")), 120)
            finally:
                kill_processes(process_trees([psutil.Process(run.pid)]))
        saved = {int(row.id) for row in read_recordings(str(out))}
        assert 0 < len(saved) <= 40

        upstream.reset()
        upstream.reply = refuse_three_enhanced
        second = subprocess.run(command, env=env, capture_output=True, text=True)
        assert f"{77 - len(saved)} collected, {len(saved)} already there, 3 failed" in second.stdout
        assert second.returncode == 1 and "Too long." in second.stderr
        assert saved.isdisjoint(int(call.body["messages"][0]["content"]) for call in upstream.calls)

        upstream.reply = Reply(text="4")
        subprocess.run(command, env=env, check=True)
    assert sorted(int(row.id) for row in read_recordings(str(out))) == list(range(80))


@pytest.mark.ray
def test_a_log_needs_only_the_default_model(tmp_path):
    def call(text, answer, model="large"):
        fields = {"call_type": "acompletion", "model": model}
        return fields | {"messages": user_says(text), "response": answer}

    def reply(body):
        is_long = body["messages"][0]["content"] == "long"
        return Reply(status=400, error=OVERFLOW) if is_long else Reply(text="5")

    calls = [call("short", "4"), call("long", "6"), call("lost", None), call("x", "y", "mini")]
    with Upstream(reply) as small:
        log = write_lines(tmp_path / "log.jsonl", calls)
        command = [sys.executable, "-m", "veroic", "collect", log, "--out", tmp_path / "out"]
        command += ["--default", small.url]
        mixed = subprocess.run(command, capture_output=True, text=True)
        assert mixed.returncode and "large (2), mini (1)" in mixed.stderr and not small.calls
        run = subprocess.run([*command, "--logged-model", "large"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "calls to mini: 1" in run.stderr and "--enhanced would buy: 1" in run.stderr
    rows = read_recordings(str(tmp_path / "out"))
    assert {row.enhanced.text: (row.default.error, row.reference) for row in rows} == {
        "4": (None, None),
        "6": ("overflow", None),
    }
