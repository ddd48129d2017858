"""Times Veroic, LiteLLM and a bare forwarder against one mock upstream, in one run.

    python -m benchmarks.gateway DATA --litellm PATH/TO/bin/litellm

DATA is the public data folder. It needs wrk, and LiteLLM in an environment of its own
(`pip install 'litellm[proxy]' granian`). The load, the upstream and the contender share the cores.
"""

import asyncio
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks.gateway import budget_actor, commands, library, limits, servers, workload
from benchmarks.gateway.load import OTHER_APIS, Load
from benchmarks.gateway.turns import Contender, take_turns

LITELLM_SETUPS = {
    "uvicorn": ["--num_workers", "2", "--timeout_worker_healthcheck", "120"],
    "granian": ["--num_workers", "2", "--run_granian"],
}
PARTS = (
    "throughput",
    "shapes",
    "latency",
    "streams",
    "apis",
    "limits",
    "commands",
    "library",
    "single",
    "record",
    "pools",
    "budget",
)
FEW_ROUNDS = 3
STREAM_SECONDS = 6
"""Long enough that the streams still open at the end are a small part of a slow peer's."""


def per_second(requests: str, load: Load, *, seconds: int = 0) -> float:
    return load(requests, 32, seconds=seconds).per_second


def p50_ms(requests: str, load: Load) -> float:
    return load(requests, 1).p50_ms


def others_p99_ms(requests: str, load: Load) -> float:
    with ThreadPoolExecutor() as pool:
        pool.submit(load, requests, 1)
        return load("usual", 1).p99_ms


def show(name: str, figures: object) -> None:
    print(json.dumps({name: figures}), flush=True)


def compare_apis(load: Load, num_rounds: int) -> None:
    """Each API's share of chat's requests a second: the median of the shares within a round."""
    for kind in ("whole", "held"):
        rounds = [
            {api: per_second(f"{api}_{kind}", load) for api in ("chat", *OTHER_APIS)}
            for _ in range(num_rounds)
        ]
        shares = {api: median(it[api] / it["chat"] for it in rounds) for api in OTHER_APIS}
        show(f"share of chat's requests/s, {kind}", {k: round(v, 2) for k, v in shares.items()})


class Benchmark:
    def __init__(
        self, stack: ExitStack, folder: Path, seconds: int, rounds: int, litellm: Path | None
    ) -> None:
        self._folder, self._seconds = folder, seconds
        self.rounds, self._few_rounds = rounds, min(rounds, FEW_ROUNDS)
        self.upstream = self._start(stack, "upstream alone", servers.upstream(folder))
        url = self.upstream.server.url
        self.peers = [self._start(stack, "forwarder", servers.forwarder(url))]
        if litellm:
            code = "import importlib.metadata as m; print(m.version('litellm'), end='')"
            version = subprocess.check_output([litellm.with_name("python"), "-c", code], text=True)
            for name, options in LITELLM_SETUPS.items():
                server = servers.litellm(folder, url, litellm, options)
                self.peers.append(self._start(stack, f"LiteLLM {version} on {name}", server))

    @contextmanager
    def veroic(self, *options: str, has_pools: bool = False) -> Iterator[Contender]:
        url = None if has_pools else self.upstream.server.url
        with ExitStack() as stack:
            yield self._start(stack, "Veroic", servers.veroic(self._folder, url, *options))

    def compare(
        self, title: str, veroic: Contender, measure: Callable[[Load], float], rounds: int = 0
    ) -> None:
        show(title, take_turns(veroic, self.peers, measure, rounds or self._few_rounds))

    def throughput(self, title: str, veroic: Contender) -> None:
        self.compare(title, veroic, partial(per_second, "usual"), self.rounds)

    def shapes(self, veroic: Contender) -> None:
        for requests in ("one_line", "agent_turn"):
            measure = partial(per_second, requests)
            self.compare(f"requests/s, {requests}", veroic, measure, self.rounds)
            self.p50(requests, veroic)

    def p50(self, requests: str, veroic: Contender) -> None:
        peers, measure = [*self.peers, self.upstream], partial(p50_ms, requests)
        show(f"p50 ms, {requests}", take_turns(veroic, peers, measure, self._few_rounds))

    def against(self, checkout: Path) -> None:
        """Beside another checkout of Veroic, which must be able to read the bundle."""
        server = servers.veroic(self._folder, self.upstream.server.url, checkout=checkout)
        with self.veroic() as veroic, ExitStack() as stack:
            other = self._start(stack, "baseline", server)
            for requests in ("usual", "held"):
                measure = partial(per_second, requests)
                figures = take_turns(veroic, [other], measure, self.rounds, is_mutual=True)
                show(f"requests/s, {requests}", figures)

    def latency(self, veroic: Contender) -> None:
        for requests in ("usual", "long_prompt", "long_reply"):
            self.p50(requests, veroic)
        for requests in ("long_prompt", "long_reply"):
            self.compare(f"others' p99 ms, {requests}", veroic, partial(others_p99_ms, requests))

    def streams(self, veroic: Contender) -> None:
        self.upstream.load("held", 32)
        for requests in ("held", "live"):
            measure = partial(per_second, requests, seconds=STREAM_SECONDS)
            self.compare(f"streams/s, {requests}", veroic, measure)

    def commands(self, veroic: Contender) -> None:
        figures = commands.seconds(veroic.server, self._folder / "bundle", self._few_rounds)
        show("commands, s", figures)

    def library(self) -> None:
        timing = library.compare(self._folder, self.upstream.server.url, self._few_rounds)
        show("p50 ms, the library and the openai client", asyncio.run(timing))

    def _start(self, stack: ExitStack, name: str, server: servers.Server) -> Contender:
        """Started, and warmed up."""
        started = time.monotonic()
        gateway = stack.enter_context(server)
        show(f"{name}: start-up s", round(time.monotonic() - started, 1))
        load = Load(name, int(gateway.url.rpartition(":")[2]), self._folder, self._seconds)
        load("usual", 32, seconds=5)
        return Contender(name, gateway, load)


def run(benchmark: Benchmark, parts: list[str]) -> None:
    if {"throughput", "shapes", "latency", "streams", "apis", "limits", "commands"} & set(parts):
        with benchmark.veroic() as veroic:
            if "shapes" in parts:
                benchmark.shapes(veroic)
            if "throughput" in parts:
                benchmark.throughput("requests/s", veroic)
                benchmark.compare("requests/s, plain", veroic, partial(per_second, "plain"))
                show("requests/s, unscored", round(per_second("unscored", veroic.load)))
                show("share of the budget used", limits.budget_used(veroic.server, veroic.load))
            if "latency" in parts:
                benchmark.latency(veroic)
            if "streams" in parts:
                benchmark.streams(veroic)
            if "apis" in parts:
                compare_apis(veroic.load, benchmark.rounds)
            if "limits" in parts:
                show("MB after new stream names", limits.memory(veroic.server, veroic.load))
                show("open requests", limits.open_requests(veroic.server, veroic.load))
            if "commands" in parts:
                benchmark.commands(veroic)
    if "library" in parts:
        benchmark.library()
    if "single" in parts:
        with benchmark.veroic("--replicas", "1") as veroic:
            benchmark.throughput("requests/s, one replica", veroic)
    if "record" in parts:
        with tempfile.TemporaryDirectory() as rows, benchmark.veroic("--record", rows) as veroic:
            benchmark.throughput("requests/s, recording", veroic)
    if "pools" in parts:
        with benchmark.veroic(has_pools=True) as veroic:
            benchmark.throughput("requests/s, models as deployments", veroic)


def main(
    data: Path,
    litellm: Annotated[Path | None, typer.Option(help="Its `litellm` command.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="Only compare with this checkout.")] = None,
    only: Annotated[str, typer.Option(help="Parts, comma-separated.")] = ",".join(PARTS),
    seconds: Annotated[int, typer.Option(min=1, max=STREAM_SECONDS, help="Of each turn.")] = 2,
    rounds: Annotated[int, typer.Option(min=1, help="For throughput; others get up to 3.")] = 9,
    work: Annotated[Path | None, typer.Option(help="Keep the rows and the bundle here.")] = None,
) -> None:
    parts = [] if baseline else only.split(",")
    if unknown := set(parts) - set(PARTS):
        raise typer.BadParameter(f"no part {', '.join(unknown)}: there are {', '.join(PARTS)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        folder = work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        workload.prepare(data, folder)
        benchmark = Benchmark(stack, folder, seconds, rounds, litellm)
        if baseline:
            benchmark.against(baseline)
        run(benchmark, parts)
    if "budget" in parts:
        show("Budget actor, requests/s", round(budget_actor.requests_per_second(seconds)))


typer.run(main)
