"""Mixed requests over the three APIs, with hang-ups and kills, against a real `veroic serve`.

    python -m benchmarks.soak DATA [--num-requests 1000000]

DATA is the public data folder. One of two Controller replicas and the Budget actor are killed in
turn. The other replica is never killed, nor is the actor in the second half, so that a leak shows.
Exits with 1 if memory grows, anything stays open, a cap is passed at the mock of the large model,
or a request fails that no kill explains. A run must not cross the end of a month.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
import uvloop
import yaml

from benchmarks.fault_bills import BURST, LARGE
from benchmarks.gateway import servers, workload
from benchmarks.soak import mix
from benchmarks.soak.books import Books
from benchmarks.soak.load import Load
from benchmarks.soak.processes import REPLICA, Kill, Processes
from tests.support.gateway import Gateway, serve, write_config
from veroic.text.chat import Json

NUM_REPLICAS = 2
GATEWAY_LIMIT, TENANT_LIMIT = 1e-2, 1e-5
"""For each request of the run. The first is ample, and the alias uses the second up."""
MAX_ANSWER_TOKENS = 2048
MAX_STREAMS = 256
"""So that each tenant's are full early, and do not pass for a leak."""
SAMPLE_SECONDS = 3
MIN_REQUESTS_PER_SECOND = 100
"""A slower run is stopped, and fails."""
KILL_SECONDS = 1.0
"""How long a killed replica may still be sent requests."""
SETTLE_SECONDS = 45


def start_gateway(folder: Path, upstream_url: str, num_requests: int) -> servers.Server:
    keys = folder / "keys.yaml"
    keys.write_text(yaml.safe_dump(mix.keys_file(round(TENANT_LIMIT * num_requests, 4))))
    source, price = f"{upstream_url}/v1", {"input": LARGE.input, "output": LARGE.output}
    large = {"model": "large", "price": price, "max_answer_tokens": MAX_ANSWER_TOKENS}
    config = write_config(
        folder,
        "remote",
        default={"source": source, "model": "small"},
        enhanced={"source": source, **large},
        aliases={mix.ALIAS: "enhanced"},
        bundle=str(folder / "bundle"),
        keys_file=str(keys),
        limit=f"{GATEWAY_LIMIT * num_requests:.2f}/month",
        burst=BURST,
        limits={"max_streams": MAX_STREAMS},
        replicas=NUM_REPLICAS,
    )
    return serve(config)


def whole_status(gateway: Gateway) -> Json | None:
    """Only while the Budget actor and every replica are up."""
    reply = gateway.request("GET", "/v1/status")
    is_whole = reply.is_success and reply.json()["controllers"] == NUM_REPLICAS
    return reply.json() if is_whole else None


async def soak(gateway: Gateway, load: Load, processes: Processes, kill_seconds: float) -> None:
    running = asyncio.create_task(load.run(60 + load.num_requests / MIN_REQUESTS_PER_SECOND))
    kill_at = time.monotonic() + kill_seconds
    while not (await asyncio.wait([running], timeout=SAMPLE_SECONDS))[0]:
        await asyncio.to_thread(processes.sample, load.num_sent)
        if time.monotonic() >= kill_at and await asyncio.to_thread(whole_status, gateway):
            kill_at += kill_seconds
            processes.kill_next(spares_actor=load.num_sent > load.num_requests / 2)
            print(f"{load.num_sent:,} sent; killed: {processes.kills[-1].kind}", file=sys.stderr)
    running.result()


def left_open(status: Json) -> dict[str, float]:
    return status["open"] | {"held_money": round(status["limit"]["reserved"], 6)}


def settled_status(gateway: Gateway) -> Json:
    """Once nothing is open, or as it stands after a wait."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < deadline:
        if (status := whole_status(gateway)) and not any(left_open(status).values()):
            return status
        time.sleep(1)
    return gateway.status()


def audit_caps(books: dict[str, Books], status: Json, num_kills: int) -> dict[str, Json]:
    caps = {
        f"{cap} of {tenant}": figures
        for tenant, each in books.items()
        for cap, figures in each.caps(num_kills).items()
    }
    for tenant, each in books.items():
        # The ledger can only estimate the all-large bill.
        estimate = status["tenants"][tenant]["money"]["decided_bill"]
        caps[f"spend of {tenant}"]["cap_by_ledger"] = each.spend * estimate
    limits = {
        "limited": (books["limited"].money, status["tenants"]["limited"]["limit"]),
        "the gateway": (sum(each.money for each in books.values()), status["limit"]),
    }
    for name, (billed, limit) in limits.items():
        # A ledger that has counted less than the bill would pass its limit, were that lower.
        figures = {"used": billed, "cap": limit["amount"], "counted": limit["used"], "slack": 1e-6}
        over = max(billed - min(limit["amount"], limit["used"] + limit["reserved"]), 0)
        caps[f"limit of {name}"] = figures | {"most_over": over}
    return caps


def unexcused(load: Load, kills: list[Kill]) -> Counter[str]:
    """A request may fail only with the replica that has it."""
    strikes = [kill.at for kill in kills if kill.kind == REPLICA]
    return Counter(
        f"{each.outcome}: {each.words}"
        for each in load.failures
        if each.outcome == "no reply"
        or not any(each.sent_at - KILL_SECONDS <= at <= each.ended_at for at in strikes)
    )


def main(
    data: Path,
    num_requests: Annotated[int, typer.Option(min=10_000, max=99_999_999)] = 1_000_000,
    kill_seconds: Annotated[float, typer.Option(min=10, help="Between two kills.")] = 60,
    work: Annotated[Path | None, typer.Option(help="Keep the rows and the bundle here.")] = None,
) -> None:
    with ExitStack() as stack:
        folder = (work or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        folder.mkdir(exist_ok=True)
        workload.prepare(data, folder)
        models = stack.enter_context(servers.upstream(folder, "benchmarks.soak.models"))
        gateway = stack.enter_context(start_gateway(folder, models.url, num_requests))
        load = Load(int(gateway.url.rpartition(":")[2]), mix.requests(folder), num_requests)
        processes, started = Processes(gateway), time.monotonic()
        at_start = processes.count()
        uvloop.run(soak(gateway, load, processes, kill_seconds))
        seconds = time.monotonic() - started
        status, at_end = settled_status(gateway), processes.count()
        counted = models.http.get("/books").json()

    books = {tenant: Books(**each) for tenant, each in counted["books"].items()}
    caps, memory = audit_caps(books, status, len(processes.kills)), processes.memory(load.num_sent)
    hang_ups, failed = counted["hang_ups"], unexcused(load, processes.kills)
    plans = [plan for plan in mix.Plan if plan.startswith("leave")]
    faults = [
        *(f"{name} was passed" for name, it in caps.items() if it["most_over"] > it["slack"]),
        *(f"{kind} grew" for kind, it in memory.items() if it.get("is_leak")),
        *(f"more processes of {kind}" for kind in at_end - at_start if kind != "IDLE"),
        *(f"{name} left open" for name, amount in left_open(status).items() if amount),
        *(f"no model saw a client {plan}" for plan in plans if plan not in hang_ups),
        *["calls outlived their clients"] * ("outlived" in hang_ups),
        *["requests failed with no kill"] * bool(failed),
        *["the run did not finish"] * (load.outcomes.total() < num_requests),
        *["a replica did not come back"] * (status["controllers"] != NUM_REPLICAS),
    ]
    report = {
        "requests": load.num_sent,
        "seconds": round(seconds),
        "CPU ms a request": processes.cpu_ms(load.num_sent),
        "kills": Counter(kill.kind for kill in processes.kills),
        "replies": load.outcomes,
        "failed with no kill": dict(failed.most_common(5)),
        "answers by the status": status["answers"],
        "hang-ups seen by the models": hang_ups,
        "left open": left_open(status),
        **{name: {key: round(it, 3) for key, it in cap.items()} for name, cap in caps.items()},
        "processes": {"at the start": at_start.total(), "at the end": at_end.total()},
        **{f"memory of {kind}": figures for kind, figures in memory.items()},
        "faults": faults,
    }
    for name, figures in report.items():
        print(json.dumps({name: figures}))
    sys.exit(bool(faults))


if __name__ == "__main__":
    typer.run(main)
