"""The whole application as a user starts it: real models, Serve's default proxy and handles."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import openai
import psutil
import pytest
import yaml

from tests.support.bundles import sums, write_rows
from tests.support.drafts import BAD, ask, stream, text_of, verdict
from tests.support.gateway import free_port, run_server, serve, wait_until, write_config
from tests.support.upstream import Upstream, tool_call
from veroic.data.recordings import read_recordings

pytestmark = pytest.mark.ray

SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
CAPITAL = "What is the capital of France? Answer in one sentence."
ROOT = Path(__file__).parents[2]


@pytest.mark.models
class TestRealModels:
    @pytest.fixture(scope="class")
    @staticmethod
    def gateway():
        with serve("--default", SMALL, "--enhanced", LARGE, "--budget", 1) as gateway:
            yield gateway

    def test_a_sure_draft_is_returned_and_a_cut_off_one_escalates(self, gateway):
        sure = ask(gateway.client, CAPITAL, temperature=0)
        assert "Paris" in sure.choices[0].message.content
        assert (*verdict(sure), sure.veroic["model"]) == ("default", "accepted", SMALL)
        cut_off = stream(gateway.client, "Tell a long story.", temperature=0, max_tokens=8)
        assert text_of(cut_off)
        assert (*verdict(cut_off), cut_off[-1].veroic["model"]) == ("enhanced", "risky", LARGE)

    def test_ask_shows_the_answer_and_why(self, gateway):
        shown = gateway.command("ask", CAPITAL).stdout
        assert all(word in shown for word in ("Paris", "risk", "default", "accepted"))

    def test_tools_and_structured_output_cross_the_handle(self, gateway):
        schema = {
            "type": "object",
            "properties": {"city": {"enum": ["Paris", "Rome"]}},
            "required": ["city"],
            "additionalProperties": False,
        }
        tools = [{"type": "function", "function": {"name": "weather", "parameters": schema}}]
        call = ask(gateway.client, "Weather in Paris?", tools=tools, tool_choice="required")
        assert call.choices[0].message.tool_calls[0].function.name == "weather"
        messages = [
            {"role": "user", "content": "Which city is sunny?"},
            {"role": "assistant", "content": None, "tool_calls": [tool_call("weather", {})]},
            {"role": "tool", "tool_call_id": "call_1", "content": "Paris is sunny."},
        ]
        shape = {"type": "json_schema", "json_schema": {"name": "city", "schema": schema}}
        reply = ask(gateway.client, messages=messages, response_format=shape, temperature=0)
        assert json.loads(reply.choices[0].message.content) == {"city": "Paris"}

    def test_an_engine_says_what_it_cannot_honour(self, gateway):
        with pytest.raises(openai.BadRequestError, match="no_such_field"):
            ask(gateway.client, extra_body={"no_such_field": 1})

    @pytest.mark.parametrize("streamed", [False, True])
    def test_a_hang_up_stops_generation(self, gateway, streamed):
        (pool,) = gateway.named("DefaultPool")
        endless = {"max_tokens": 2000, "logit_bias": {"2": -100}}
        with pytest.raises(openai.APITimeoutError):
            ask(gateway.client, "Count.", stream=streamed, timeout=1, **endless)
        wait_until(lambda: pool.cpu_percent(0.5) < 15, 5)

    def test_the_controller_has_no_torch(self, gateway):
        def has_torch(name):
            return any("libtorch" in each.path for each in gateway.named(name)[0].memory_maps())

        assert has_torch("DefaultPool")
        assert not has_torch("veroic:Controller")

    def test_ctrl_c_leaves_no_process(self, gateway):
        processes = gateway.processes
        assert gateway.stop() == 0
        _, alive = psutil.wait_procs(processes, timeout=5)
        assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def test_serve_run_starts_the_same_application_and_outlives_the_budget_actor(tmp_path):
    rows = sums(60)
    for row in rows:
        row.default.finish_reason = "length"
    replay = "replay:" + write_rows(tmp_path / "rows.jsonl", rows)
    port = free_port()
    path = Path(write_config(tmp_path, default=replay, enhanced=replay, budget=0.1, burst=3))
    path.write_text(
        yaml.safe_dump(yaml.safe_load(path.read_text()) | {"http_options": local(port)})
    )

    def routes():
        return [verdict(ask(gateway.client, messages=row.messages))[0] for row in rows[:20]]

    with run_server([Path(sys.executable).with_name("serve"), "run", path], port) as gateway:
        taken = routes()
        (actor,) = gateway.named("BudgetActor")
        actor.kill()
        taken += routes()
        wait_until(lambda: gateway.request("GET", "/v1/status").status_code == 200, 60)
        later = []
        wait_until(lambda: later.extend(routes()) or "enhanced" in later)
        assert (taken + later).count("enhanced") <= 0.1 * len(taken + later) + 3
        assert gateway.status()["pools"]["enhanced"] == {
            "model": "large",
            "replicas": 1,
            "failure": None,
        }

        questions = write_rows(tmp_path / "questions.jsonl", [{"messages": rows[0].messages}])
        collected = gateway.command("collect", questions, "--out", tmp_path / "collected")
        assert collected.returncode == 0, collected.stderr
        (row,) = read_recordings(str(tmp_path / "collected"))
        assert (row.default.text, row.enhanced.model) == (rows[0].default.text, "large")


def local(port):
    return {"host": "127.0.0.1", "port": port}


def test_an_installed_wheel_serves_and_a_stop_loses_nothing(tmp_path):
    def run(*command):
        subprocess.run([sys.executable, "-m", *map(str, command)], check=True, capture_output=True)

    run("build", "--no-isolation", "--outdir", tmp_path, ROOT)
    run("pip", "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    rows = sums(4)
    pool = f"replay:{write_rows(tmp_path / 'rows.jsonl', rows)}"
    with (
        Upstream(replace(BAD, delay=4)) as small,
        serve(
            *("--default", small.url, "--enhanced", pool, "--budget", 1, "--record", "recorded"),
            program=[tmp_path / "site" / "bin" / "veroic"],
            env={"PYTHONPATH": str(tmp_path / "site")},
            cwd=tmp_path,
        ) as gateway,
        ThreadPoolExecutor(len(rows)) as clients,
    ):
        replies = clients.map(lambda row: ask(gateway.client, messages=row.messages), rows)
        small.wait_until(lambda: len(small.calls) == len(rows), 60)
        assert gateway.stop() == 0
        replies = list(replies)
    # The drafts end after the stop began, and the large model's pool is still there for them.
    assert {verdict(reply) for reply in replies} == {("enhanced", "risky")}
    recorded = read_recordings(str(tmp_path / "recorded"))
    assert {row.id for row in recorded} == {reply.id for reply in replies}
    assert (tmp_path / "site" / "veroic" / "presets" / "rllib_configs" / "paper.yaml").is_file()
