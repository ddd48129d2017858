"""Serve's autoscaling policy for the application, and the settings that its deployments need.

The enhanced pool adds the demand that the Controllers turned away to its own load: a cold or full
pool is sent nothing, so its queue would never ask for more. The other deployments follow load.
"""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from ray.serve.autoscaling_policy import replica_queue_length_autoscaling_policy
from ray.serve.config import AutoscalingContext

from veroic.serving.sizing import MIN_ESCALATIONS_PER_S, PoolReading, SizingState, size_pool

POLICY = {"policy_function": "veroic.serving.autoscaling:policy"}
TARGET_UTILIZATION = 0.75  # The rest of a replica is headroom for bursts.

# Serve's own timings take most of a minute to react.
_TIMINGS = {
    "metrics_interval_s": 2.0,
    "look_back_period_s": 10.0,
    "upscale_delay_s": 4.0,
    "downscale_delay_s": 60.0,
    "downscale_to_zero_delay_s": 120.0,
}


def load_autoscaling(
    min_replicas: int, max_replicas: int, target_ongoing_requests: float
) -> dict[str, Any]:
    """An `autoscaling_config`. The Controller needs one even at a fixed size, to report demand."""
    return {
        "min_replicas": min_replicas,
        "max_replicas": max_replicas,
        "target_ongoing_requests": target_ongoing_requests,
        **_TIMINGS,
    }


def pool_autoscaling(min_replicas: int, max_replicas: int, concurrency: int) -> dict[str, Any]:
    """A pool's `autoscaling_config`, where a replica serves `concurrency` calls at once."""
    return load_autoscaling(min_replicas, max_replicas, concurrency * TARGET_UTILIZATION)


def policy(
    contexts: Mapping[Any, AutoscalingContext],
) -> tuple[dict[Any, float], dict[Any, dict[str, Any]]]:
    """Replicas and policy state by deployment. Serve then applies its delays and bounds."""
    controller = next((c for c in contexts.values() if c.deployment_name == "Controller"), None)
    decisions: dict[Any, float] = {}
    states: dict[Any, dict[str, Any]] = {}
    for deployment, context in contexts.items():
        if context.deployment_name == "EnhancedPool" and controller is not None:
            decisions[deployment], states[deployment] = _size_enhanced(context, controller)
        else:
            decisions[deployment], _ = replica_queue_length_autoscaling_policy(context)
    return decisions, states


def _size_enhanced(
    pool: AutoscalingContext, controller: AutoscalingContext
) -> tuple[int, dict[str, Any]]:
    assert pool.current_time is not None and pool.config is not None
    stats = controller.aggregated_metrics or {}
    rates, times = stats.get("escalations_per_s", {}), stats.get("service_time_s", {})
    weights = [max(rates.get(replica, 0.0), MIN_ESCALATIONS_PER_S) for replica in times]
    reading = PoolReading(
        now_s=pool.current_time,
        escalations_per_s=sum(rates.values()),
        unmet_per_s=sum(stats.get("unmet_per_s", {}).values()),
        service_time_s=fmean(times.values(), weights) if times else None,
        num_ongoing=pool.total_num_requests,
        num_running=pool.current_num_replicas,
        num_target=pool.target_num_replicas,
    )
    num_replicas, state = size_pool(
        reading,
        pool.policy_state.get("sizing", SizingState()),
        target_per_replica=pool.config.get_target_ongoing_requests(),
    )
    if not rates and controller.current_num_replicas:
        # No report has come yet, as after a restart. Silence is not a lack of demand.
        num_replicas = max(num_replicas, pool.target_num_replicas)
    return num_replicas, {"sizing": state}
