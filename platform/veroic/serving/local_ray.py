"""A connection to Ray: the cluster that this process is on, or a private one of its own.

Ray reads much of its set-up from the environment as it is imported, so this module imports it late.
"""

import contextlib
import logging
import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import psutil

from veroic.errors import VeroicError
from veroic.serving import ray_private

# Requests and rows are small. Ray's default maps 30% of memory, and warns where /dev/shm is less.
OBJECT_STORE_SHARE = 0.1
MAX_OBJECT_STORE_BYTES = 2 << 30

MARK_VARIABLE = "VEROIC_RAY_SESSION"
"""Every process of a private Ray inherits it, so that `reaper` can find them."""

_PRIVATE_ENV = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, binds to loopback on Linux too.
    "SPT_NOENV": "1",  # Or Ray's agents write their titles over their environment, and the mark.
}
# The environment overrides these.
_DEFAULT_ENV = {
    "RAY_worker_niceness": "0",  # Ray's 15 starves the replicas on a busy machine.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "20",  # Serve kills a proxy after three of these.
    "RAY_SERVE_DEPLOYMENT_ACTOR_HEALTH_CHECK_PERIOD_S": "2",  # How soon a dead Budget is noticed.
}


def joins_cluster() -> bool:
    """Whether `ray_session` would join a running cluster. Ray sets the address for every Job."""
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextlib.contextmanager
def ray_session(
    *,
    num_cpus: int | None = None,
    dashboard: bool = False,
    env: Mapping[str, str] | None = None,
    setup_hook: str | None = None,
) -> Iterator[None]:
    """Connect to Ray for the length of the block. Inside another session it does nothing.

    `env` is set in this process, and reaches every process of a private Ray. The other arguments
    apply to a private Ray only; `setup_hook` names a function that each of its workers runs first.
    SIGTERM and SIGHUP leave the block by `SystemExit`.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with contextlib.ExitStack() as stack:
        stack.enter_context(ray_private.environment(env or {}))
        joining = joins_cluster()
        if not joining:
            stack.enter_context(private_ray_environment())
        import ray

        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        with contextlib.redirect_stdout(sys.stderr):
            if joining:
                stack.callback(ray.shutdown)
                try:
                    ray.init(address="auto", **quiet)
                except (ConnectionError, ray.exceptions.AuthenticationError) as error:
                    raise VeroicError(
                        f"cannot join the Ray cluster at RAY_ADDRESS: {error}. Check the address "
                        "and RAY_AUTH_TOKEN, or unset RAY_ADDRESS to run on this machine"
                    ) from error
            else:
                mark = stack.enter_context(_reaper())
                stack.callback(ray.shutdown)
                hook = {"worker_process_setup_hook": setup_hook} if setup_hook else None
                with _inherited_by_ray(mark):
                    ray.init(
                        address="local",
                        num_cpus=num_cpus,
                        include_dashboard=dashboard,
                        object_store_memory=_object_store_bytes(),
                        runtime_env=hook,
                        **quiet,
                    )
        if threading.current_thread() is threading.main_thread():
            # Ray's native handler of SIGTERM prints a stack trace first.
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
                    previous = signal.signal(number, _exit)
                    stack.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


def _exit(number: int, _: object) -> None:
    if number == signal.SIGHUP:  # A closing terminal and its shell each send one.
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


@contextlib.contextmanager
def _reaper() -> Iterator[str]:
    """Processes with the yielded mark end with the block, even if this one is killed."""
    mark = secrets.token_hex(16)
    command = [sys.executable, "-P", "-m", "veroic.serving.reaper", mark]
    env = {name: value for name, value in os.environ.items() if name != MARK_VARIABLE}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env, start_new_session=True):
        yield mark


@contextlib.contextmanager
def _inherited_by_ray(mark: str) -> Iterator[None]:
    """The mark, and deafness to SIGHUP, so that a closing terminal lets open requests finish."""
    os.environ[MARK_VARIABLE] = mark
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        yield
    finally:
        del os.environ[MARK_VARIABLE]
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def private_ray_environment() -> Iterator[None]:
    """Make any Ray started in the block need a token, stay on loopback and contact nobody."""
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    variables = _DEFAULT_ENV | dict(os.environ) | _PRIVATE_ENV
    with ray_private.on_loopback(variables | {"RAY_AUTH_TOKEN": token}):
        yield


def _object_store_bytes() -> int:
    return min(int(psutil.virtual_memory().total * OBJECT_STORE_SHARE), MAX_OBJECT_STORE_BYTES)


def process_trees(roots: list[psutil.Process]) -> list[psutil.Process]:
    """The processes, and all that descend from them."""
    found = list(roots)
    for root in roots:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += root.children(recursive=True)
    return found


def kill_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
