"""`veroic serve`: deploys a Serve config file, and stays with it until it is stopped."""

import logging
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from veroic.api.client import Client
from veroic.coordinator.preflight import preflight, unmeasured_signals
from veroic.engines.download import download_model
from veroic.errors import VeroicError
from veroic.serving.haproxy_paths import private_haproxy_paths
from veroic.serving.local_ray import joins_cluster, ray_session
from veroic.serving.ray_private import SETUP_HOOK, deploy
from veroic.serving.serve_file import ServeFile

POLL_SECONDS = 0.25


def run_gateway(
    file: ServeFile, *, on_progress: Callable[[str | None], None], on_ready: Callable[[str], None]
) -> None:
    """Returns only by an exception, such as KeyboardInterrupt, with the application stopped."""
    on_progress("Checking the set-up")
    if warning := unmeasured_signals(preflight(file.settings, file.host), file.settings):
        logging.warning(warning)
    if joins_cluster():
        # Passing this shell's keys on would put them in Ray's logs, with the runtime environment.
        logging.warning("On a running cluster, keys come from its nodes' environment, not this one")
    else:
        _check_port(file.host, file.port)
        on_progress(None)
        for engine in file.settings.engines.values():
            if engine.kind == "model" and engine.vllm is None:
                download_model(engine.source)
    on_progress("Starting Ray")
    with private_haproxy_paths() as paths, ray_session(env=paths, setup_hook=SETUP_HOOK):
        from ray import serve

        logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
        config = file.to_schema(is_checked=not joins_cluster())
        serve.start(
            proxy_location=config.proxy_location,
            http_options=config.http_options.model_dump(),
            controller_options=config.controller_options,
        )
        if others := serve.status().applications.keys() - {app.name for app in config.applications}:
            raise VeroicError(
                f"this cluster serves {sorted(others)}, which deploying would remove: "
                "add them to the config file"
            )
        try:
            deploy(config)
            _wait_until_ready(file, on_progress)
            try:
                on_ready(file.url)
                while True:
                    time.sleep(3600)
            finally:
                with suppress(OSError):  # The terminal may have closed.
                    on_progress("Finishing open requests")
                if file.settings.deployed_roles:
                    _finish_requests(file.application_name, file.settings.timeouts.drain_seconds)
        finally:
            serve.delete(file.application_name)


def _finish_requests(application: str, seconds: float) -> None:
    """Serve deletes an application's deployments all at once, but open requests need the pools."""
    import ray
    from ray import serve

    # In a task, as a handle's threads would outlive this process's Ray and start another.
    @ray.remote(num_cpus=0)
    def finish() -> None:
        serve.get_app_handle(application).broadcast("finish_requests").results()

    ray.wait([finish.remote()], timeout=seconds)  # Whether or not it succeeds.


def _wait_until_ready(file: ServeFile, on_progress: Callable[[str | None], None]) -> None:
    from ray import serve

    client = Client(file.url)
    while True:
        application = serve.status().applications[file.application_name]
        deployments = application.deployments
        if application.status == "DEPLOY_FAILED":
            messages = [each.message for each in deployments.values() if each.status != "HEALTHY"]
            raise VeroicError(_cause("\n".join([application.message, *messages])))
        waiting = [name for name, each in deployments.items() if each.status == "UPDATING"]
        if application.status != "RUNNING":
            on_progress(f"Starting {', '.join(waiting) or 'the application'}")
        elif client.is_healthy():
            return
        else:
            on_progress("Waiting for the default model to answer")
        time.sleep(POLL_SECONDS)


def _cause(report: str) -> str:
    """Veroic's own error from within Serve's traceback, or else all of it."""
    errors = re.findall(r"^veroic\.[\w.]+Error: (.+)", report, re.MULTILINE)
    return errors[-1] if errors else f"the application did not start:\n{report}"


def _check_port(host: str, port: int) -> None:
    """Serve shares a port that is in use, so two gateways would split the traffic unseen."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise VeroicError(f"cannot listen on {host}:{port} ({error}): try another --port") from None
