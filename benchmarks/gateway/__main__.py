"""Times Veroic, LiteLLM and a bare forwarder against one mock upstream, in one run.

    python -m benchmarks.gateway DATA --litellm PATH/TO/bin/litellm

DATA is the public data folder. It needs wrk, and LiteLLM in an environment of its own
(`pip install 'litellm[proxy]' granian`). The load, the upstream and the contender share the cores.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.gateway import budget_actor, servers, workload
from benchmarks.gateway.load import Load, Result
from tests.support.gateway import Gateway

LITELLM_SETUPS = {
    "uvicorn": ["--num_workers", "2", "--timeout_worker_healthcheck", "120"],
    "granian": ["--num_workers", "2", "--run_granian"],
}
PARTS = ("upstream", "forwarder", "litellm", "veroic", "record", "pools", "limits", "budget")

Figures = dict[str, float]


def checked(result: Result) -> Result:
    if result.failed or result.refused or not result.answered:
        print(f"A run of the next contender had failures: {result}", flush=True)
    return result


def throughput(load: Load) -> Figures:
    """The median of five runs after a warm-up, as a shared machine's speed wanders."""
    load("usual", 32, seconds=5)
    runs = [checked(load("usual", 32)).per_second for _ in range(5)]
    return {"requests/s": statistics.median(runs), "least": min(runs), "most": max(runs)}


def compare(load: Load) -> Figures:
    figures = throughput(load)
    figures["requests/s, no logprobs for the client"] = checked(load("plain", 32)).per_second
    time.sleep(1)
    figures["p50 ms"] = checked(load("usual", 1)).p50_ms
    figures["p50 ms, no logprobs for the client"] = checked(load("plain", 1)).p50_ms
    for name in ("long_prompt", "long_reply"):
        figures[f"{name} p50 ms"] = checked(load(name, 1)).p50_ms
        with ThreadPoolExecutor() as pool:
            pool.submit(load, name, 1)
            figures[f"others' p99 ms beside {name}"] = checked(load("usual", 1)).p99_ms
    load("held", 32, seconds=2)
    for name in ("held", "live"):
        figures[f"{name} streams/s"] = checked(load(name, 32)).per_second
    return figures


def budget_used(gateway: Gateway, load: Load) -> Figures:
    before = gateway.status()
    load("usual", 32)
    after = gateway.status()
    escalations, decisions = (after[key] - before[key] for key in ("escalations", "decisions"))
    return {"share of the budget used": escalations / (after["budget"] * decisions)}


def limits(gateway: Gateway, load: Load) -> Figures:
    within = load("slow", 1000, seconds=9)
    time.sleep(3)
    beyond = load("slow", 1100, seconds=5)
    figures = {
        "1,000 open: answered": within.answered,
        "1,000 open: failed or refused": within.failed + within.refused,
        "1,000 open: p99 ms": within.p99_ms,
        "1,100 open: 429s": beyond.refused,
        "1,100 open: p50 ms, mostly of 429s": beyond.p50_ms,
    }
    (controller,) = gateway.named("veroic:Controller")
    num_requests = 0
    for mark in (10_000, 50_000, 100_000, 150_000, 200_000):
        while num_requests < mark:
            result = checked(load("plain", 32, seconds=3, stream_prefix=f"{num_requests}-"))
            num_requests += result.answered
        figures[f"MB after {mark:,} stream names"] = controller.memory_info().rss / 1e6
    return figures


def main(
    data: Path,
    litellm: Annotated[Path | None, typer.Option(help="Its `litellm` command.")] = None,
    only: Annotated[str, typer.Option(help="Parts, comma-separated.")] = ",".join(PARTS),
    seconds: Annotated[int, typer.Option(min=1, max=60, help="Of each run.")] = 2,
    work: Annotated[Path | None, typer.Option(help="Keep the rows and the bundle here.")] = None,
) -> None:
    parts = only.split(",")
    folder = work or Path(tempfile.mkdtemp(prefix="veroic-benchmark-"))
    folder.mkdir(exist_ok=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    workload.prepare(data, folder)

    def load(server: Gateway) -> Load:
        return Load(int(server.url.rpartition(":")[2]), folder, seconds)

    def show(name: str, figures: Figures) -> None:
        print(json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}))
        sys.stdout.flush()

    with servers.upstream(folder) as upstream:
        if "upstream" in parts:
            show("upstream alone", compare(load(upstream)))
        if "forwarder" in parts:
            with servers.forwarder(upstream.url) as server:
                show("forwarder", compare(load(server)))
        if "litellm" in parts and litellm:
            code = "import importlib.metadata as m; print(m.version('litellm'), end='')"
            version = subprocess.check_output([litellm.with_name("python"), "-c", code], text=True)
            for name, options in LITELLM_SETUPS.items():
                with servers.litellm(folder, upstream.url, litellm, options) as server:
                    show(f"LiteLLM {version}, {name}", compare(load(server)))
        if "veroic" in parts or "limits" in parts:
            started = time.monotonic()
            with servers.veroic(folder, upstream.url) as server:
                start_up = {"start-up s": time.monotonic() - started}
                if "veroic" in parts:
                    figures = compare(load(server)) | budget_used(server, load(server))
                    figures["requests/s, unscored"] = load(server)("unscored", 32).per_second
                    show("Veroic", figures | start_up)
                if "limits" in parts:
                    show("Veroic's limits", limits(server, load(server)))
        if "record" in parts:
            for is_recording in (False, True, False, True):  # In turns, to even out the noise.
                with tempfile.TemporaryDirectory() as record:
                    options = ["--record", record] * is_recording
                    with servers.veroic(folder, upstream.url, *options) as server:
                        show(f"Veroic, recording: {is_recording}", throughput(load(server)))
    if "pools" in parts:
        with servers.veroic(folder, None) as server:
            show("Veroic, models as deployments", throughput(load(server)))
    if "budget" in parts:
        show("Budget actor", {"requests/s": budget_actor.requests_per_second(seconds)})


typer.run(main)
