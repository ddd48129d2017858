"""Runs the real `veroic serve` for a test."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2 as httpx
import openai
import psutil
import yaml

from veroic.presets import DEPLOYMENTS
from veroic.serving.local_ray import kill_processes, process_trees

ADMIN_KEY = "admin-key"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


def write_config(folder, preset="local", **args):
    """A copy of a shipped config file, with these `args`."""
    document = yaml.safe_load((DEPLOYMENTS / f"{preset}.yaml").read_text())
    document["applications"][0]["args"] |= args
    path = Path(folder) / f"{preset}.yaml"
    path.write_text(yaml.safe_dump(document))
    return str(path)


@dataclass
class Gateway:
    url: str
    process: subprocess.Popen | None = None
    log_path: Path | None = None

    def __post_init__(self):
        self.http = httpx.Client(base_url=self.url, timeout=120)
        self.client = self.client_for("unused")

    def client_for(self, key):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, timeout=120)

    def request(self, method, path, key=ADMIN_KEY, **options):
        headers = {"authorization": f"Bearer {key}"} | options.pop("headers", {})
        return self.http.request(method, path, headers=headers, **options)

    def status(self, key=ADMIN_KEY):
        return self.request("GET", "/v1/status", key).raise_for_status().json()

    def accepts(self, key):
        return self.request("GET", "/v1/models", key).status_code == 200

    def is_healthy(self):
        assert self.process is None or self.process.poll() is None, self.log
        try:
            return self.http.get("/health").status_code == 200
        except httpx.TransportError:
            return False

    def command(self, *arguments, key=ADMIN_KEY):
        """Run a `veroic` command against this gateway."""
        return subprocess.run(
            [sys.executable, "-m", "veroic", *map(str, arguments), "--url", self.url],
            env=os.environ | {"VEROIC_ADMIN_KEY": key},
            capture_output=True,
            text=True,
        )

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def processes(self):
        return process_trees([psutil.Process(self.process.pid)])

    @property
    def ray_logs(self):
        paths = (Path(file.path) for file in self.named("gcs_server")[0].open_files())
        folder = next(path.parent for path in paths if path.parent.name == "logs")
        return [path for path in folder.rglob("*") if path.is_file()]

    def named(self, name):
        """Those of its processes whose command holds `name`."""
        found = []
        for process in self.processes:
            with suppress(psutil.Error):
                found += [process] if name in " ".join(process.cmdline()[:1]) else []
        return found

    def stop(self):
        """Ctrl-C, as a terminal sends it."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(90)


def _heed_signals():
    """A background job inherits SIGINT as ignored, and one under `nohup` SIGHUP."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def run_server(command, port, env=None, *, is_ready=Gateway.is_healthy, cwd=None):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(
            command,
            env=os.environ
            | {"VEROIC_ADMIN_KEY": ADMIN_KEY, "XDG_STATE_HOME": folder}
            | (env or {}),
            stdout=log,
            stderr=log,
            cwd=cwd,
            start_new_session=True,
            preexec_fn=_heed_signals,
        )
        gateway = Gateway(f"http://127.0.0.1:{port}", process, Path(log.name))
        try:
            wait_until(lambda: is_ready(gateway), 300)
            yield gateway
        finally:
            gateway.http.close()
            if process.poll() is None:
                processes = gateway.processes
                try:
                    gateway.stop()
                finally:
                    kill_processes(processes)


def serve(*arguments, env=None, program=(sys.executable, "-m", "veroic"), cwd=None):
    """`with serve(*cli_arguments) as gateway`. Its state is new unless `--state` is given."""
    port = free_port()
    return run_server(
        [*program, "serve", *map(str, arguments), "--port", str(port)],
        port,
        env,
        is_ready=lambda gateway: gateway.is_healthy() and "is ready" in gateway.log,
        cwd=cwd,
    )
