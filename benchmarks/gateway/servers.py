"""Starts each contender as its users would."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx2 as httpx
import yaml

from tests.support.gateway import Gateway, free_port, run_server, serve, write_config
from veroic.serving.local_ray import kill_processes

Server = AbstractContextManager[Gateway]

OTHER_PORTS = {
    "RAY_SERVE_FALLBACK_PROXY_HTTP_PORT": "8501",
    "RAY_SERVE_HAPROXY_METRICS_PORT": "9102",
    "RAY_SERVE_HAPROXY_STATS_PORT": "8405",
    "RAY_SERVE_DIRECT_INGRESS_MIN_HTTP_PORT": "30500",
    "RAY_SERVE_DIRECT_INGRESS_MIN_GRPC_PORT": "40500",
}
"""For a second Serve on this machine."""


def upstream(folder: Path, module: str = "benchmarks.gateway.upstream") -> Server:
    return _uvicorn(module, {"BENCHMARK_ROWS": str(folder / "rows.jsonl")})


def forwarder(upstream_url: str) -> Server:
    return _uvicorn("benchmarks.gateway.forwarder", {"BENCHMARK_UPSTREAM": upstream_url})


def veroic(
    folder: Path, upstream_url: str | None, *options: str, checkout: Path | None = None
) -> Server:
    """With no upstream, the models are Serve deployments that replay the same rows."""
    source = f"{upstream_url}/v1" if upstream_url else f"replay:{folder / 'rows.jsonl'}"
    engines = ["--default", source, "--enhanced", source]
    names = ["--default-model", "small", "--enhanced-model", "large"]
    config = write_config(folder, "remote", aliases={"unscored": "default"})
    env = {"PYTHONPATH": str(checkout / "platform"), **OTHER_PORTS} if checkout else {}
    return serve(config, *engines, *names, "--bundle", folder / "bundle", *options, env=env)


@contextmanager
def litellm(
    folder: Path, upstream_url: str, program: Path, options: list[str]
) -> Iterator[Gateway]:
    """No database, keys, callbacks or logging."""
    model = {"model": "hosted_vllm/small", "api_base": f"{upstream_url}/v1", "api_key": "unused"}
    config = {
        "model_list": [{"model_name": "veroic", "litellm_params": model}],
        "litellm_settings": {"callbacks": [], "telemetry": False, "num_retries": 0},
        "general_settings": {
            "disable_spend_logs": True,
            "dangerously_permit_weak_or_unset_master_key": True,
        },
    }
    (folder / "litellm.yaml").write_text(yaml.safe_dump(config))
    port = free_port()
    command = [program, "--config", folder / "litellm.yaml", "--host", "127.0.0.1"]
    env = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MODE": "PRODUCTION",
    }
    command += ["--port", str(port), *options]
    with run_server(command, port, env, is_ready=_listens) as server:
        yield server
        kill_processes(server.processes)  # On Granian it can hang after Ctrl-C.
        server.process.wait()


def _uvicorn(module: str, env: dict[str, str]) -> Server:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"{module}:app"]
    command += ["--port", str(port), "--no-access-log", "--lifespan", "off", "--backlog", "4096"]
    return run_server(command, port, env, is_ready=_listens)


def _listens(server: Gateway) -> bool:
    assert server.process and server.process.poll() is None, server.log
    with suppress(httpx.TransportError):
        return bool(server.http.get("/v1/models").status_code)
    return False
