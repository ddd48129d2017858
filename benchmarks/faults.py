"""Kills each part of a three-node cluster in turn under steady traffic, then freezes a node.

    python -m benchmarks.faults [--only FAULT]...

Two replicas of each deployment, replay engines, HAProxy mode. Half the drafts are bad, so the
budget is always short. The client never retries. Last, the `limit` is lowered, and an alias of the
large model uses it up. Exits with 1 if a target is missed. It takes about five minutes.
"""

import bisect
import contextlib
import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from benchmarks.fault_bills import BUDGET, BURST, LARGE, SPEND, audit, sized_recordings
from tests.support import call_log
from tests.support.cluster import LocalCluster, local_cluster, serve_config, wait_for
from tests.support.traffic import Outcome, Traffic, write_recordings
from veroic.data.recording import Recording

DEPLOYMENTS = ("Controller", "DefaultPool", "EnhancedPool")
WORKER = {"gateway": 1, "small": 1, "large": 1}
MODEL_TIMEOUT_S, PROXY_TIMEOUT_S = 8, 25
ALIAS_RATE, ALIAS_SECONDS = 10, 40
AMPLE_LIMIT, LAST_MONEY = 1000, 3
"""A limit that does not pace the escalations, and what is left of it for the alias."""


class Victim(StrEnum):
    CONTROLLER = "controller"
    BUDGET = "budget"
    DEFAULT = "default"
    ENHANCED = "enhanced"
    SERVE = "serve"
    NODE = "node"
    FROZEN = "frozen"


@dataclass
class Fault:
    name: str
    may_fail: bool
    """Whether the requests in flight are excused."""
    struck_at: float
    dead_at: float
    """A request sent before this may have reached the victim."""
    replaced_at: float
    """When every deployment had two new or unharmed replicas."""
    escalated_at: float
    """Of the next escalation, which also waits for any debt under `spend` to be repaid."""


def budget_actor(cluster: LocalCluster) -> Any:
    [process] = [each for each in cluster.processes() if "ray::Budget" in each.name()]
    return process


def deploy(cluster: LocalCluster, rows: list[Recording]) -> None:
    def pinned(resource: str) -> dict[str, Any]:
        return {"replicas": 2, "ray_actor_options": {"num_cpus": 0, "resources": {resource: 1}}}

    path = write_recordings(cluster.folder / "rows.jsonl", rows)
    price = {"input": LARGE.input, "output": LARGE.output}
    args = pinned("gateway") | {
        "default": f"replay:{path}?delay=0.2",
        "enhanced": {"source": f"replay:{path}?delay=1", "price": price},
        "pools": {"default": pinned("small"), "enhanced": pinned("large")},
        "budget": BUDGET,
        "burst": BURST,
        "spend": SPEND,
        "limit": f"{AMPLE_LIMIT}/month",
        "aliases": {"large": "enhanced"},
        "timeouts": {"default_seconds": MODEL_TIMEOUT_S, "enhanced_seconds": MODEL_TIMEOUT_S},
        "state": str(cluster.folder / "state"),
    }
    env = call_log.environment(cluster.folder / "calls")
    env["RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S"] = str(PROXY_TIMEOUT_S)
    cluster.serve_run(serve_config(args, env))


def inflict(
    cluster: LocalCluster, traffic: Traffic, victims: list[Victim], pause_s: float
) -> list[Fault]:
    faults = []

    def strike(name: str, act: Callable[[Any], None], victim: Any, may_fail: bool = False) -> None:
        def is_whole() -> bool:
            for deployment in DEPLOYMENTS:
                replicas = cluster.replicas(deployment)
                if sum(victim not in (each.pid, each.node_id) for each in replicas) < 2:
                    return False
            return True

        def first_escalation() -> Outcome | None:
            later = (each for each in traffic.outcomes if each.sent_at > dead_at)
            return next((each for each in later if each.route == "enhanced"), None)

        struck_at = time.time()
        act(victim)
        dead_at = time.time()
        if victim in cluster.nodes:
            cluster.add_node(WORKER)  # As a cloud would, though in seconds.
        wait_for(is_whole, f"replacement after: {name}", 180)
        whole_at = time.time()
        escalated_at = wait_for(first_escalation, f"escalation after: {name}").sent_at
        faults.append(Fault(name, may_fail, struck_at, dead_at, whole_at, escalated_at))
        time.sleep(pause_s)
        failures = [each for each in traffic.failures if each.ended_at > struck_at]
        print(f"{name}: {describe(faults[-1], failures)}", file=sys.stderr)

    def replica(deployment: str) -> Any:
        return cluster.replicas(deployment)[0]

    time.sleep(pause_s)
    assert call_log.read(cluster.folder / "calls"), "the large model counts no calls"
    for victim in victims:
        match victim:
            case Victim.CONTROLLER:
                strike("Controller replica", cluster.kill, replica("Controller").pid, may_fail=True)
            case Victim.BUDGET:
                strike("Budget actor", cluster.kill, budget_actor(cluster).pid)
            case Victim.DEFAULT:
                strike("default replica", cluster.kill, replica("DefaultPool").pid)
            case Victim.ENHANCED:
                strike("enhanced replica", cluster.kill, replica("EnhancedPool").pid)
            case Victim.SERVE:
                [process] = [it for it in cluster.processes() if "ServeController" in it.name()]
                strike("Serve's controller", cluster.kill, process.pid)
            case Victim.NODE:
                strike("worker node", cluster.kill_node, replica("Controller").node_id, True)
            case Victim.FROZEN:
                strike("frozen node", cluster.freeze_node, replica("Controller").node_id, True)
    return faults


def lower_limit(cluster: LocalCluster) -> float:
    status = wait_for(lambda: cluster.get("/v1/status"), "status")
    limit = round(status["limit"]["amount"] - status["limit"]["left"] + LAST_MONEY, 2)
    cluster.post("/v1/admin/set", {"limit": f"{limit}/month"})
    return float(limit)


def exhaust_limit(cluster: LocalCluster, rows: list[Recording]) -> Counter[str | None]:
    """Ask the large model for far more than the limit leaves. Two kills fall on the way."""
    with Traffic(cluster, ALIAS_RATE, rows=rows, model="large", bad_share=0.5) as traffic:
        for victim in (budget_actor(cluster), cluster.replicas("Controller")[0]):
            time.sleep(3)
            cluster.kill(victim.pid)
        time.sleep(ALIAS_SECONDS)
    return Counter(each.failure or "answered" for each in traffic.outcomes)


def describe(fault: Fault, failures: list[Outcome]) -> dict[str, Any]:
    late = [each for each in failures if each.sent_at > fault.dead_at]
    unexcused = late if fault.may_fail else failures
    return {
        "seconds_to_replace": round(fault.replaced_at - fault.struck_at, 1),
        "seconds_to_escalate": round(fault.escalated_at - fault.struck_at, 1),
        "failed": Counter(each.failure for each in failures),
        "last_failure_sent_after_seconds": round(
            max((each.sent_at - fault.struck_at for each in late), default=0), 1
        ),
        # Nothing tells a frozen node from a slow one, so it is sent requests until it is found out.
        "unexcused": 0 if fault.name == "frozen node" else len(unexcused),
    }


def main(
    only: Annotated[list[Victim] | None, typer.Option(help="Strike only these.")] = None,
    num_requests: int = 2000,
    rate: float = 15,
    pause_s: float = 4,
) -> None:
    rows = sized_recordings()
    # Ray prints its notice of a dead node to standard output, which is for the report.
    with contextlib.redirect_stdout(sys.stderr), local_cluster({}, WORKER, WORKER) as cluster:
        deploy(cluster, rows)
        with Traffic(
            cluster, rate, rows=rows, bad_share=0.5, timeout=4 * PROXY_TIMEOUT_S
        ) as traffic:
            faults = inflict(cluster, traffic, only or list(Victim), pause_s)
            wait_for(lambda: len(traffic.outcomes) >= num_requests, "end", num_requests / rate)
        escalations = call_log.read(cluster.folder / "calls")
        limit = lower_limit(cluster)
        by_alias = exhaust_limit(cluster, rows)
        calls = call_log.read(cluster.folder / "calls")

    # A failure belongs to the last fault before its end, or else to the first.
    starts = [fault.struck_at for fault in faults[1:]]
    failures: list[list[Outcome]] = [[] for _ in faults]
    for outcome in traffic.failures:
        failures[bisect.bisect(starts, outcome.ended_at)].append(outcome)
    by_fault = {f.name: describe(f, failed) for f, failed in zip(faults, failures, strict=True)}
    longest_s = max(each.ended_at - each.sent_at for each in traffic.outcomes)
    strikes = [fault.struck_at for fault in faults]
    bills = audit(rows, traffic.outcomes, escalations, calls, strikes, limit)
    report = {
        "requests": len(traffic.outcomes),
        **bills,
        "requests_by_alias": by_alias,
        "longest_request_seconds": round(longest_s, 1),
        "reasons": Counter(each.reason for each in traffic.outcomes if each.reason),
        "faults": by_fault,
    }
    print(json.dumps(report, indent=2))
    is_unexcused = any(each["unexcused"] for each in by_fault.values())
    sys.exit(is_unexcused or bool(bills["caps_passed"]) or longest_s > PROXY_TIMEOUT_S + 5)


if __name__ == "__main__":
    typer.run(main)
