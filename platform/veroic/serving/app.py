"""Builds the Serve application. A config file names it as `veroic.serving.app:build`."""

from collections.abc import Mapping
from typing import Any

from ray import serve
from ray.serve.config import BackpressureConfig, DeploymentActorConfig

from veroic.config import POOL_NAMES, GatewaySettings
from veroic.coordinator.preflight import preflight
from veroic.coordinator.sync_protocol import BUDGET_ACTOR
from veroic.engines.config import Role
from veroic.engines.url import MAX_REPLY_BYTES
from veroic.engines.vllm_config import share_gpus
from veroic.serving import vllm_pool
from veroic.serving.autoscaling import load_autoscaling, pool_autoscaling
from veroic.serving.budget_actor import BudgetActor
from veroic.serving.controller import Controller
from veroic.serving.pools import STICKY_ROUTER, EmbeddedPool, Pool
from veroic.serving.ray_private import HEAD_NODE_RESOURCE, listening_address

CONTROLLER_TARGET_REQUESTS = 128
VLLM_CONCURRENCY = 32
REPLAY_CONCURRENCY = 8
# Serve's own limit sits above Veroic's, so that a refusal comes in OpenAI's shape.
CONTROLLER_SPARE_REQUESTS = 1024
# The head's loss is the cluster's, so a ledger kept on its disk is never mistaken for a new one.
# With a heap for each of its threads, glibc keeps more and more of what a replica has freed.
CONTROLLER_ENV = {"MALLOC_ARENA_MAX": "1"}
ON_HEAD_NODE = {"num_cpus": 0, "resources": {HEAD_NODE_RESOURCE: 0.001}}


def build(args: dict[str, Any]) -> serve.Application:
    return _build(args, asks_engines=True)


def build_checked(args: dict[str, Any]) -> serve.Application:
    """For `veroic serve`, which has asked the engines already: a replay reads all its rows."""
    return _build(args, asks_engines=False)


def _build(args: dict[str, Any], *, asks_engines: bool) -> serve.Application:
    settings = GatewaySettings.parse(args, origin="args")
    host, port = listening_address()
    bundle = preflight(settings, host, asks_engines=asks_engines)
    budget = DeploymentActorConfig(
        name=BUDGET_ACTOR,
        actor_class=BudgetActor,
        init_args=(settings, settings.state_uri(port), bundle.to_files()),
        actor_options=ON_HEAD_NODE,
    )
    replicas = settings.replicas
    controller = serve.deployment(
        name="Controller",
        deployment_actors=[budget],
        autoscaling_config=load_autoscaling(replicas.min, replicas.max, CONTROLLER_TARGET_REQUESTS),
        max_ongoing_requests=settings.limits.max_open_requests + CONTROLLER_SPARE_REQUESTS,
        max_queued_requests=CONTROLLER_SPARE_REQUESTS,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        ray_actor_options=_actor_options(settings.ray_actor_options, CONTROLLER_ENV),
        **_common_options(settings),
    )
    pools = {role: _bind_pool(settings, role) for role in settings.deployed_roles}
    return controller(Controller).bind(settings, pools)


def _bind_pool(settings: GatewaySettings, role: Role) -> serve.Application:
    engine, pool = settings.engines[role], settings.pool(role)
    on_vllm = engine.kind == "model" and (engine.vllm is not None or vllm_pool.is_available())
    # A replica admits more calls than it serves at full speed. The latter sizes the pool.
    batch_size = engine.max_batch_size if engine.kind == "model" else REPLAY_CONCURRENCY
    concurrency = pool.max_concurrency or (VLLM_CONCURRENCY if on_vllm else batch_size)
    autoscaling = pool_autoscaling(pool.replicas.min, pool.replicas.max, concurrency)
    options: dict[str, Any] = _common_options(settings) | {
        "autoscaling_config": autoscaling | pool.autoscaling,
        "max_ongoing_requests": settings.max_concurrency(role),
        "max_queued_requests": settings.limits.max_open_requests,
        "ray_actor_options": _actor_options(pool.ray_actor_options),
    }
    models = [name for name, each in settings.engines.items() if each.kind == "model"]
    if on_vllm:
        if pool.replicas.max > 1:
            options["request_router_config"] = {"request_router_class": STICKY_ROUTER}
        engine = share_gpus(engine, num_gpus=vllm_pool.count_gpus(), num_models=len(models))
        return vllm_pool.bind_vllm_pool(POOL_NAMES[role], engine, options)
    if engine.kind == "model" and engine.device != "cpu" and vllm_pool.count_gpus():
        # The embedded models are small enough to share one GPU.
        options["ray_actor_options"].setdefault("num_gpus", 1 / len(POOL_NAMES) - 0.01)
    deployment = serve.deployment(name=POOL_NAMES[role], **options)
    has_own_threads = engine.num_threads or pool.ray_actor_options.get("num_cpus")
    if engine.kind == "model" and not has_own_threads:
        num_replicas = sum(settings.pool(name).replicas.max for name in models)
        return deployment(EmbeddedPool).bind(engine, role, num_replicas)
    return deployment(Pool).bind(engine, role)


def _actor_options(options: dict[str, Any], env: Mapping[str, str] = {}) -> dict[str, Any]:
    """No CPU is reserved unless asked for, so that everything fits on one small machine."""
    runtime_env = options.get("runtime_env", {})
    # A handle's messages are otherwise limited to 4 MB, less than a request or a reply can be.
    env_vars = {"RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(MAX_REPLY_BYTES)}
    env_vars |= {**env, **runtime_env.get("env_vars", {})}
    return {"num_cpus": 0} | options | {"runtime_env": runtime_env | {"env_vars": env_vars}}


def _common_options(settings: GatewaySettings) -> dict[str, Any]:
    return {
        "health_check_period_s": 2,
        "health_check_timeout_s": 10,
        "graceful_shutdown_wait_loop_s": 0.2,
        "graceful_shutdown_timeout_s": settings.timeouts.drain_seconds,
        # At INFO, Serve builds each request's log record before it drops it.
        "logging_config": {"enable_access_log": False, "log_level": "WARNING"},
    }
