"""The two things that Veroic needs of Serve and that have no public Python call.

`serve.run` cannot set an application's autoscaling policy, and nothing tells an application where
Serve listens. This module can go when both are public.
"""

import ray
from ray.serve.context import _get_global_client
from ray.serve.schema import ServeDeploySchema


def deploy(config: ServeDeploySchema) -> None:
    """What `serve run CONFIG` does once Serve has started. It replaces every application."""
    client = _get_global_client()
    assert client is not None
    client.deploy_apps(config, _blocking=False)


def listening_address() -> tuple[str, int]:
    """Serve's host and port; its defaults where it has not started."""
    client = ray.is_initialized() and _get_global_client(raise_if_no_controller_running=False)
    return (client.http_config.host, client.http_config.port) if client else ("127.0.0.1", 8000)
