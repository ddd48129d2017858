"""Where HAProxy keeps its files under `veroic serve`."""

import contextlib
import tempfile
from collections.abc import Iterator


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
