"""Every use of a private Ray name, and every patch. Each says when it can go.

Ray reads much of its set-up from the environment as it is imported, so this module imports it late.
"""

import contextlib
import os
import site
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from unittest.mock import patch

import msgspec

from veroic.api.errors import error_body
from veroic.engines.protocol import ApiError

if TYPE_CHECKING:
    from ray.serve.handle import DeploymentHandle
    from ray.serve.schema import ServeDeploySchema

HEAD_NODE_RESOURCE = "node:__internal_head__"
"""It can go when Ray has a public label for the head."""
SETUP_HOOK = f"{__name__}.mend_serve"

_STARTING = msgspec.json.encode(error_body(ApiError(503, "Veroic is starting: retry shortly")))
_NO_APPLICATION = (
    "    http-request return status 503 content-type application/json "
    f"string '{_STARTING.decode()}' hdr retry-after 1"
)
_TEMPLATE_CHANGES = {
    "mode 666 level admin": "mode 600 level admin",
    "bind :{{ config.metrics_port }}": "bind 127.0.0.1:{{ config.metrics_port }}",
    "bind *:{{ config.stats_port }}": "bind 127.0.0.1:{{ config.stats_port }}",
    # An application with no replica yet would be a 500.
    "    errorfile 503 {{ config.error_file_path }}\n": "",
    "\nbackend default_backend\n": (
        f"\nbackend default_backend\n{{% if not backends %}}{_NO_APPLICATION}{{% endif %}}\n"
    ),
}


def deploy(config: "ServeDeploySchema") -> None:
    """What `serve run CONFIG` does once Serve has started. It replaces every application.

    This can go once `serve.run` can set an application's autoscaling policy.
    """
    from ray.serve.context import _get_global_client

    client = _get_global_client()
    assert client is not None
    client.deploy_apps(config, _blocking=False)


def listening_address() -> tuple[str, int]:
    """Serve's host and port, or its defaults. This can go once Serve tells an application."""
    import ray
    from ray.serve.context import _get_global_client

    client = ray.is_initialized() and _get_global_client(raise_if_no_controller_running=False)
    return (client.http_config.host, client.http_config.port) if client else ("127.0.0.1", 8000)


def by_grpc(handle: "DeploymentHandle[Any]", **options: Any) -> "DeploymentHandle[Any]":
    """Its replies do not pass through the object store. This can go once the option is public."""
    return handle.options(_by_reference=False, **options)


def waits_for_replica(response: Any) -> bool:
    """Whether a handle's call is still unassigned. This can go once a response says so."""
    return not response._replica_result_future.done()


def raw_request_info(headers: Mapping[str, str]) -> Any:
    """This can go once `ray.serve.llm` exports the class."""
    from ray.llm._internal.serve.core.protocol import RawRequestInfo

    return RawRequestInfo(headers=dict(headers))


def rllib_logs_in(folder: str) -> AbstractContextManager[object]:
    """Instead of ~/ray_results. This can go once an Algorithm takes a folder for its logs."""
    return patch("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", folder)


def environment(variables: Mapping[str, str]) -> AbstractContextManager[object]:
    """For the settings that Ray reads only from the environment."""
    return patch.dict(os.environ, variables)


@contextlib.contextmanager
def on_loopback(variables: Mapping[str, str]) -> Iterator[None]:
    """The variables hold even if Ray is imported. This can go once `ray.init` takes them."""
    try:
        with environment(variables):
            from ray._private import ray_constants

            _reload_authentication()
            with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False), _no_cloud_probe():
                yield
    finally:
        _reload_authentication()


def _reload_authentication() -> None:
    """Ray caches its mode and token, and may have been imported before they were set.

    This can go once `ray.init` reads them afresh.
    """
    from ray import _raylet

    _raylet.Config.initialize("")  # type: ignore[attr-defined]
    _raylet.AuthenticationTokenLoader.instance().reset_cache()  # type: ignore[attr-defined]


@contextlib.contextmanager
def _no_cloud_probe() -> Iterator[None]:
    """Give Ray's API server, and no other process, a home folder that says "not on a cloud".

    Without `~/ray_bootstrap_config.yaml` that server asks the clouds' metadata addresses where it
    is, and under `ray start` it reports that reports are off. This can go once Ray's
    `UsageStatsHead.run` does neither with RAY_USAGE_STATS_ENABLED=0.
    """
    from ray._private import services

    start_api_server = services.start_api_server
    with tempfile.TemporaryDirectory(prefix="veroic-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

        def start_at_home(*args: Any, **kwargs: Any) -> Any:
            with patch.dict(
                os.environ,
                HOME=home,
                PYTHONUSERBASE=site.getuserbase(),
                RAY_USAGE_STATS_REPORT_URL="file:///dev/null",  # `requests` opens no such URL.
            ):
                return start_api_server(*args, **kwargs)

        with patch.object(services, "start_api_server", start_at_home):
            yield


def mend_serve() -> None:
    """Close Serve to other users and machines, and make it say 503 while it starts.

    Each worker of a private Ray runs this first. Each change can go when Serve makes it, or has a
    setting for it.
    """
    # Untyped, as Serve's own definitions are replaced.
    haproxy, proxy, replica = (
        cast(Any, import_module(f"ray.serve._private.{name}"))
        for name in ("haproxy", "proxy", "replica")
    )
    not_found, add_port = proxy.HTTPProxy.not_found_response, replica.add_port_to_grpc_server

    def not_found_or_starting(self: Any, request: Any) -> Any:
        return not_found(self, request) if self.proxy_router.endpoints else _starting()

    def add_loopback_port(server: Any, address: str) -> Any:
        return add_port(server, address.replace("[::]", "127.0.0.1"))

    haproxy.HAPROXY_CONFIG_TEMPLATE = _mend_template(haproxy.HAPROXY_CONFIG_TEMPLATE)
    proxy.HTTPProxy.not_found_response = not_found_or_starting
    replica.add_port_to_grpc_server = add_loopback_port


def _mend_template(template: str) -> str:
    for old, new in _TEMPLATE_CHANGES.items():
        if old not in template:
            raise RuntimeError(f"this Ray's HAProxy template lacks {old!r}: install Veroic's Ray")
        template = template.replace(old, new)
    return template


async def _starting() -> AsyncIterator[object]:
    from ray.serve._private.proxy_request_response import ResponseStatus

    headers = [(b"content-type", b"application/json"), (b"retry-after", b"1")]
    yield {"type": "http.response.start", "status": 503, "headers": headers}
    yield {"type": "http.response.body", "body": _STARTING}
    yield ResponseStatus(code=503, is_error=True)  # type: ignore[arg-type]  # As Serve does.
