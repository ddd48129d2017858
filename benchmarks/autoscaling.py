"""The enhanced pool's size as escalations rise and fall under a steady request rate.

    python -m benchmarks.autoscaling [--min-replicas 0]
    python -m benchmarks.autoscaling --rate 2 --delay 20 --downscale-delay 10

Replay engines, HAProxy mode and the shipped autoscaling settings. Exits with 1 if a target is
missed. It takes about three minutes. The second command has the same load in few, long calls.
"""

import json
import sys
import time

import typer

from tests.support.cluster import local_cluster, serve_config, wait_for
from tests.support.traffic import Traffic, write_recordings


def main(
    min_replicas: int = 1, rate: float = 20, delay: float = 2, downscale_delay: float | None = None
) -> None:
    timings = {} if downscale_delay is None else {"downscale_delay_s": downscale_delay}
    with local_cluster({"CPU": 8}) as cluster:
        rows = write_recordings(cluster.folder / "rows.jsonl")
        args = {
            "default": f"replay:{rows}",
            "enhanced": f"replay:{rows}?delay={delay}",
            "pools": {"enhanced": {"replicas": f"{min_replicas}:4", "autoscaling": timings}},
            "budget": 0.6,
            "state": str(cluster.folder / "state"),
        }
        cluster.serve_run(serve_config(args))

        def target() -> int:
            return int(cluster.deployment("EnhancedPool").target_num_replicas)

        def running() -> int:
            return len(cluster.replicas("EnhancedPool"))

        quiet_share = 0.02 if min_replicas else 0
        with Traffic(cluster, rate, bad_share=quiet_share) as traffic:
            time.sleep(15)
            sizes = [running()]
            traffic.bad_share, rose_at = 0.55, time.monotonic()
            wait_for(lambda: target() > min_replicas, "growth")
            seconds = {"to_start_growing": time.monotonic() - rose_at}
            wait_for(lambda: running() >= 3, "third replica")
            seconds["to_three_replicas"] = time.monotonic() - rose_at
            time.sleep(15)
            sizes.append(running())
            traffic.bad_share, fell_at = quiet_share, time.monotonic()
            wait_for(lambda: running() == min_replicas, "shrinking", 400)
            seconds["to_shrink_back"] = time.monotonic() - fell_at
            time.sleep(5)
            sizes.append(running())

    report = {
        "replicas": sizes,
        "seconds": {name: round(value, 1) for name, value in seconds.items()},
        "requests": len(traffic.outcomes),
        "escalated": sum(outcome.route == "enhanced" for outcome in traffic.outcomes),
        "failed": len(traffic.failures),
    }
    print(json.dumps(report, indent=2))
    sys.exit(bool(traffic.failures) or seconds["to_start_growing"] > 30 or sizes[0] > min_replicas)


if __name__ == "__main__":
    typer.run(main)
