"""Several Ray nodes on this machine, and Veroic on them by `serve run` in HAProxy mode.

with local_cluster({"gateway": 2}, {"GPU": 1}) as cluster:
    cluster.serve_run(serve_config(args))
    cluster.status()
"""

import contextlib
import json
import logging
import os
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
import yaml
from ray import cluster_utils
from ray.serve.context import _get_global_client
from ray.serve.schema import ServeInstanceDetails

from tests.support.gateway import free_port
from veroic.environment import ADMIN_KEY_VARIABLE, KEY_VARIABLE
from veroic.serving.local_ray import kill_processes, private_ray_environment, process_trees

ROOT = Path(__file__).parents[2]


def wait_for(condition, what, timeout=120):
    """The first true value of `condition()`. It polls slowly, as asking Serve costs CPU."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"no {what} after {timeout} s")
        time.sleep(0.25)
    return value


def serve_config(args, env=None, **application):
    """deployments/gpu.yaml with other `args`, for nodes that share this machine's ports."""
    config = yaml.safe_load((ROOT / "deployments/gpu.yaml").read_text())
    config["proxy_location"] = "HeadOnly"
    config["http_options"] = {"host": "127.0.0.1", "port": free_port()}
    # One mapping in the file, so this reaches the application too.
    config["controller_options"]["runtime_env"]["env_vars"] |= {
        "RAY_SERVE_HAPROXY_STATS_PORT": str(free_port()),
        "RAY_SERVE_HAPROXY_METRICS_PORT": str(free_port()),
        **(env or {}),
    }
    config["applications"][0] |= {"args": args, **application}
    return config


def vllm_on_cpu(source, **engine_kwargs):
    """An engine's settings, for a CPU build of vLLM."""
    engine_kwargs |= {
        "dtype": "float32",
        "enforce_eager": True,
        "max_model_len": 2048,
        "kv_cache_memory_bytes": 1 << 29,
    }
    vllm = {"accelerator_config": {"kind": "cpu"}, "engine_kwargs": engine_kwargs}
    return {"source": source, "vllm": vllm}


def _kill_and_wait(processes):
    """Until the kernel has finished with a killed process, its sockets still take requests."""
    kill_processes(processes)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                time.sleep(0.005)


class LocalCluster:
    def __init__(self, folder):
        self.folder = folder
        self.key, self.admin_key = secrets.token_hex(16), secrets.token_hex(16)
        self.nodes = {}
        self._cluster = cluster_utils.Cluster(shutdown_at_exit=False)
        self._struck = []

    @property
    def address(self):
        return self._cluster.address

    @property
    def dashboard(self):
        return self._cluster.webui_url

    def add_node(self, resources, **options):
        """`resources` as cluster.yaml gives them. Returns the node's id."""
        others = {name: count for name, count in resources.items() if name not in ("CPU", "GPU")}
        node = self._cluster.add_node(
            num_cpus=resources.get("CPU", 0),
            num_gpus=resources.get("GPU", 0),
            resources=others,
            **options,
        )
        self.nodes[node.node_id] = node
        return node.node_id

    def serve_run(self, config, timeout=180):
        """Returns once every deployment has its replicas and the gateway answers."""
        self._serve(["run", "--non-blocking", "--address", self.address], config, timeout)

    def serve_deploy(self, config, timeout=180):
        """The same through Serve's REST API, which is how KubeRay applies `serveConfigV2`."""
        self._serve(["deploy", "--address", f"http://{self.dashboard}"], config, timeout)

    def _serve(self, arguments, config, timeout):
        self.config = config
        path = self.folder / "serve.yaml"
        path.write_text(yaml.safe_dump(config))
        command = [Path(sys.executable).with_name("serve"), *arguments, path]
        subprocess.run(command, check=True, stdout=sys.stderr)
        self.url = "http://{host}:{port}".format(**config["http_options"])

        def is_up():
            application = self.details().applications["veroic"]
            assert application.status != "DEPLOY_FAILED", application.message
            return application.status == "RUNNING" and self.get("/health") is not None

        wait_for(is_up, "running application", timeout)

    def get(self, path):
        """The JSON at a path of the gateway, or None."""
        headers = {"Authorization": f"Bearer {self.admin_key}"}
        request = urllib.request.Request(self.url + path, headers=headers)
        with contextlib.suppress(OSError), urllib.request.urlopen(request, timeout=10) as reply:
            return json.load(reply)

    def post(self, path, body):
        headers = {"Authorization": f"Bearer {self.admin_key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=30) as reply:
            return json.load(reply)

    def details(self):
        return ServeInstanceDetails(**_get_global_client().get_serve_details())

    def deployment(self, name):
        return self.details().applications["veroic"].deployments[name]

    def replicas(self, name):
        """The running ones, each with its `pid` and `node_id`."""
        return [replica for replica in self.deployment(name).replicas if replica.state == "RUNNING"]

    def processes(self, node_id=None):
        """Those of one node, or of all. No other process is ever signalled."""
        roots = []
        for node in [self.nodes[node_id]] if node_id else self.nodes.values():
            for [started] in node.all_processes.values():
                if started.process.poll() is None:
                    roots.append(psutil.Process(started.process.pid))
        return process_trees(roots)

    def kill(self, pid):
        [process] = [process for process in self.processes() if process.pid == pid]
        _kill_and_wait([process])

    def kill_node(self, node_id=None):
        """One node, or all at once."""
        _kill_and_wait(self.processes(node_id))

    def freeze_node(self, node_id):
        """Its sockets stay open and nothing answers, as on a machine that hangs."""
        for process in self.processes(node_id):
            self._struck.append(process)
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()

    def stop(self):
        processes = self.processes() + self._struck
        ray.serve.context._set_global_client(None)
        ray.shutdown()
        self._cluster.global_state.disconnect()
        kill_processes(processes)
        for node in self.nodes.values():
            node.kill_all_processes(check_alive=False, wait=True)
        ray.experimental.internal_kv._internal_kv_reset()


@contextlib.contextmanager
def local_cluster(head, *workers, dashboard=False):
    """Each node is given by its resources. The GPUs are logical: none has to exist."""
    # A short path, as Ray puts sockets in it. Logs stay there where VEROIC_KEEP_LOGS is set.
    folder = tempfile.TemporaryDirectory(prefix="veroic-")
    if os.environ.get("VEROIC_KEEP_LOGS"):
        folder = contextlib.nullcontext(tempfile.mkdtemp(prefix="veroic-"))
    with folder as name, private_ray_environment():
        cluster = LocalCluster(Path(name))
        variables = {
            KEY_VARIABLE: cluster.key,
            ADMIN_KEY_VARIABLE: cluster.admin_key,
            "PYTHONPATH": str(ROOT),
            "RAY_TMPDIR": name,
        }
        with patch.dict(os.environ, variables):
            try:
                cluster.add_node(head, include_dashboard=dashboard, dashboard_port=free_port())
                for resources in workers:
                    cluster.add_node(resources)
                ray.init(cluster.address, logging_level=logging.ERROR, log_to_driver=False)
                yield cluster
            finally:
                cluster.stop()
