"""The gateway and the coordinator on a thread of this process, in front of URL engines.

It starts in milliseconds, for tests that each need their own settings.
"""

import asyncio
import os
import pickle
import socket
import tempfile
import threading
from contextlib import contextmanager
from unittest.mock import patch

import uvicorn

from tests.support.gateway import ADMIN_KEY, Gateway, wait_until
from veroic.api.app import build_http_app
from veroic.cascade import runtime as runtime_module
from veroic.config import GatewaySettings
from veroic.coordinator.client import CoordinatorAwayError
from veroic.coordinator.coordinator import Coordinator
from veroic.coordinator.preflight import preflight


class LocalCoordinator:
    """Copies what crosses it, as Ray does. A test can take it away, or slow it."""

    def __init__(self, budget):
        self.budget = budget
        self.is_away = False
        self.delay = 0
        self.lines = []

    async def __call__(self, method, *arguments, timeout=None):
        if self.is_away:
            raise CoordinatorAwayError
        if method == "sync":
            self.lines += arguments[0].entries
        reply = await getattr(self.budget, method)(*pickle.loads(pickle.dumps(arguments)))
        await asyncio.sleep(self.delay)
        return pickle.loads(pickle.dumps(reply))


@contextmanager
def in_process(default, enhanced, *, env=None, **args):
    """`default` and `enhanced` are upstreams or ENGINE strings; `args` are the other settings."""
    engines = {"default": default, "enhanced": enhanced}
    args |= {role: getattr(engine, "url", engine) for role, engine in engines.items()}
    with (
        tempfile.TemporaryDirectory() as state,
        socket.create_server(("127.0.0.1", 0)) as listener,
        patch.dict(os.environ, {"VEROIC_ADMIN_KEY": ADMIN_KEY} | (env or {})),
        patch.object(runtime_module, "WATCH_SECONDS", 0.01),
    ):
        settings = GatewaySettings.parse({"state": state} | args, origin="args")
        files = preflight(settings, "127.0.0.1").to_files()
        handle = Gateway(f"http://127.0.0.1:{listener.getsockname()[1]}")
        handle.budget = LocalCoordinator(Coordinator(settings, settings.state, files))
        gateway = runtime_module.Runtime(settings, handle.budget)
        config = uvicorn.Config(build_http_app(gateway), log_level="warning", ws="none")
        server = uvicorn.Server(config)

        async def run():
            loop = asyncio.get_running_loop()
            handle.begin_stop = lambda: asyncio.run_coroutine_threadsafe(
                gateway.finish_requests(), loop
            )
            background = asyncio.create_task(handle.budget.budget.run())
            await gateway.start()
            await server.serve([listener])
            await gateway.close()
            background.cancel()

        thread = threading.Thread(target=asyncio.run, args=(run(),))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield handle
        finally:
            handle.http.close()
            server.should_exit = True
            thread.join()
