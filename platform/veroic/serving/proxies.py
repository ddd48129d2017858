"""Serve under `veroic serve`: closed to other users and machines, and honest while it starts.

Serve has settings for HAProxy's paths, but none for the rest, so each worker of the private Ray
runs `mend` first. Each change there can go when Serve makes it, or has a setting for it.
"""

import contextlib
import tempfile
from collections.abc import AsyncIterator, Iterator
from importlib import import_module
from typing import Any, cast

import msgspec

from veroic.engines.protocol import ApiError
from veroic.serving.api_errors import error_body

SETUP_HOOK = f"{__name__}.mend"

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


@contextlib.contextmanager
def private_haproxy_paths() -> Iterator[dict[str, str]]:
    """The variables that put all of HAProxy's files in a new folder, which only its user opens."""
    # Not TMPDIR: Serve adds a node's id of 56 characters, and a socket's path may have about 100.
    with tempfile.TemporaryDirectory(prefix="veroic-", dir="/tmp") as folder:
        yield {
            "RAY_SERVE_HAPROXY_SOCKET_PATH": f"{folder}/admin.sock",
            "RAY_SERVE_HAPROXY_METRICS_SOCKET_PATH": f"{folder}/metrics.sock",
            "RAY_SERVE_HAPROXY_CONFIG_FILE_LOC": f"{folder}/haproxy.cfg",
            "RAY_SERVE_HAPROXY_SERVER_STATE_BASE": folder,
            "RAY_SERVE_HAPROXY_SERVER_STATE_FILE": f"{folder}/server-state",
        }


def mend() -> None:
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
