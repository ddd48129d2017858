"""The Budget actor's ceiling: reports a second, in the shape that a 5% budget gives them."""

import math
import random
import tempfile
import time

from veroic.serving.local_ray import ray_session

REQUESTS_PER_REPORT = 20
NUM_REPLICAS = 16


def requests_per_second(seconds: int) -> float:
    """Each report earns for 20 requests and reserves one credit; 16 are in flight at a time."""
    with ray_session(), tempfile.TemporaryDirectory() as state:
        import ray

        from veroic.config import GatewaySettings
        from veroic.control.bundle import Bundle
        from veroic.coordinator.coordinator import Coordinator
        from veroic.coordinator.sync_protocol import Entry, Report

        actor = ray.remote(Coordinator).remote(GatewaySettings(), state, Bundle.prior().to_files())
        version = ray.get(actor.sync.remote(Report("first", None))).directives.version

        def report() -> ray.ObjectRef:
            worths = [random.random() for _ in range(REQUESTS_PER_REPORT)]
            entries = [
                ("default", Entry.EARN.value, worths, [1e-3] * len(worths)),
                ("default", Entry.RESERVE.value, [math.inf], [1e-3]),
            ]
            return actor.sync.remote(Report("replica", version, entries))

        pending, num_reports, started = [report() for _ in range(NUM_REPLICAS)], 0, time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            ray.get(pending.pop(0))
            pending.append(report())
            num_reports += 1
        return num_reports * REQUESTS_PER_REPORT / elapsed
