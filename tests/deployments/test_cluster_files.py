"""The cluster's files against their schemas, and against each other."""

import json
import re
import subprocess
import tomllib
from importlib.metadata import requires, version
from itertools import chain
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import prepare_config, validate_config, with_head_node_ip
from ray.autoscaler.sdk import get_docker_host_mount_location
from ray.serve.schema import ServeDeploySchema

from tests.support.model_shapes import SHAPES
from veroic.config import GatewaySettings
from veroic.engines.vllm_config import llm_config_fields
from veroic.engines.vllm_fit import check_fit
from veroic.environment import URL_VARIABLE
from veroic.serving.autoscaling import POLICY

ROOT = Path(__file__).parents[2]
LAUNCHER = yaml.safe_load((ROOT / "cluster.yaml").read_text())
CLAIM, SERVICE = yaml.safe_load_all((ROOT / "deployments/rayservice.yaml").read_text())
CLUSTER = SERVICE["spec"]["rayClusterConfig"]
GROUPS = [CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"]]
KUBERNETES_VERSION = "1.33"
PINS = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())


def read_preset(name):
    return yaml.safe_load((ROOT / "deployments" / name).read_text())


@pytest.fixture(params=["gpu.yaml", "gpu-llama.yaml"])
def preset(request):
    return ServeDeploySchema.model_validate(read_preset(request.param))


@pytest.fixture
def settings(preset):
    return GatewaySettings.parse(preset.applications[0].args, origin="the preset")


@pytest.fixture(params=["launcher", "kuberay"])
def node_types(request):
    """As Ray's autoscaler reads them from either file."""
    if request.param == "launcher":
        return LAUNCHER["available_node_types"].values()
    resource = {"metadata": {"name": "veroic", "namespace": "default"}, "spec": CLUSTER}
    return _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"].values()


def test_a_preset_runs_in_haproxy_mode_with_the_policy_and_a_time_out(preset, settings):
    [application] = preset.applications
    variables = application.runtime_env["env_vars"]
    assert preset.controller_options.runtime_env["env_vars"] == variables
    assert variables["RAY_SERVE_ENABLE_HA_PROXY"] == "1"
    assert application.autoscaling_policy == POLICY
    timeouts = settings.timeouts
    longest = timeouts.default_seconds + timeouts.paid_seconds + timeouts.enhanced_seconds
    assert int(variables["RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S"]) > longest


@pytest.mark.parametrize("role", ["default", "enhanced"])
def test_each_model_fits_its_gpus_with_a_thousand_tokens_for_each_request(settings, role):
    engine = settings.engines[role]
    fit = check_fit(llm_config_fields(engine), SHAPES[engine.source])
    assert fit.num_cache_tokens >= 1000 * settings.pool(role).autoscaling["target_ongoing_requests"]


def test_the_nodes_hold_every_deployment_at_its_largest(settings, node_types):
    def num_places(resource, amount, marker):
        return sum(
            node["resources"][resource] // amount * max(node.get("max_workers", 0), 1)
            for node in node_types
            if marker in node["resources"]
        )

    assert num_places("gateway", 1, "gateway") >= settings.replicas.max
    for role, engine in settings.engines.items():
        gpu = f"accelerator_type:{engine.vllm['accelerator_type']}"
        num_gpus = engine.vllm["engine_kwargs"]["tensor_parallel_size"]
        assert num_places("GPU", num_gpus, gpu) >= settings.pool(role).replicas.max


def test_jobs_and_serving_share_no_node(settings, node_types):
    [jobs] = [node["resources"] for node in node_types if node["resources"]["CPU"]]
    assert not jobs.get("GPU") and "gateway" not in jobs
    for deployment in (settings, settings.pools.default, settings.pools.enhanced):
        assert not deployment.ray_actor_options.get("num_cpus")


def test_a_job_is_told_where_veroic_is(preset):
    port = preset.http_options.port
    start = with_head_node_ip(LAUNCHER["worker_start_ray_commands"], "127.0.0.2")[-1]
    script = f"ray() {{ printenv {URL_VARIABLE}; }}; {start}"
    told = subprocess.check_output(["bash", "-c", script], text=True)
    assert told.strip() == f"http://127.0.0.2:{port}"

    [jobs] = [group for group in GROUPS if group.get("groupName") == "jobs"]
    url = f"http://{SERVICE['metadata']['name']}-serve-svc:{port}"
    assert {"name": URL_VARIABLE, "value": url} in jobs["template"]["spec"]["containers"][0]["env"]


def test_a_pod_declares_only_the_gpus_that_it_asks_for():
    for group in GROUPS:
        [container] = group["template"]["spec"]["containers"]
        if "nvidia.com/gpu" not in container["resources"]["limits"]:
            assert group["rayStartParams"]["num-gpus"] == "0"


def test_the_launcher_file_passes_rays_schema():
    config = prepare_config(LAUNCHER)
    validate_config(config)
    assert not config["head_setup_commands"] + config["worker_setup_commands"]


def test_the_launcher_opens_nothing_and_needs_a_token():
    assert LAUNCHER["provider"]["use_internal_ips"]
    assert "--dashboard-host=127.0.0.1" in LAUNCHER["head_start_ray_commands"][-1]
    for node in LAUNCHER["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]
    [secrets] = LAUNCHER["file_mounts"]
    on_host = get_docker_host_mount_location(LAUNCHER["cluster_name"]) + secrets
    expected = {f"--env-file {on_host}", "--env RAY_AUTH_MODE=token"}
    assert expected <= set(LAUNCHER["docker"]["run_options"])


def test_every_worker_has_a_role_and_it_is_not_the_heads():
    profiles = {
        name: node["node_config"]["IamInstanceProfile"]
        for name, node in LAUNCHER["available_node_types"].items()
    }
    assert profiles.pop(LAUNCHER["head_node_type"]) not in profiles.values()


@pytest.mark.parametrize(
    ("has_gpu", "runtime", "starts"),
    [("true", "nvidia-container-runtime", True), ("true", "runc", False), ("false", "runc", True)],
)
def test_a_gpu_node_does_not_start_without_nvidias_runtime(has_gpu, runtime, starts):
    programs = f"nvidia-smi() {{ {has_gpu}; }}; docker() {{ echo {runtime}; }}; "
    script = programs + LAUNCHER["initialization_commands"][0]
    ran = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (ran.returncode == 0) is starts
    assert ("Container Toolkit" not in ran.stderr) is starts


def test_the_service_opens_nothing_and_needs_a_token():
    assert CLUSTER["authOptions"] == {"mode": "token"}
    assert CLUSTER["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert not {"enableIngress", "headService"} & CLUSTER["headGroupSpec"].keys()
    assert "serveService" not in SERVICE["spec"]


def test_the_service_runs_the_gpu_preset():
    assert yaml.safe_load(SERVICE["spec"]["serveConfigV2"]) == read_preset("gpu.yaml")


def test_the_image_and_the_service_have_this_ray_and_this_veroic():
    assert PINS["ray"] == version("ray")
    assert CLUSTER["rayVersion"] == version("ray")
    images = {group["template"]["spec"]["containers"][0]["image"] for group in GROUPS}
    assert images == {LAUNCHER["docker"]["image"]} == {f"YOUR_REGISTRY/veroic:{version('veroic')}"}


def test_the_image_has_the_oldest_python_and_pins_all_that_it_installs():
    dockerfile = (ROOT / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"--python {project['requires-python'].removeprefix('>=')} " in dockerfile
    for command in re.findall("pip install.*", dockerfile):
        assert "--constraint constraints.txt" in command or "--no-deps" in command
    assert "!constraints.txt" in (ROOT / ".dockerignore").read_text().split()

    extras = [
        project["optional-dependencies"][it] for it in re.findall(r"--extra (\w+)", dockerfile)
    ]
    wanted = [*chain(project["dependencies"], *extras), *requires("ray")]
    for requirement in map(Requirement, wanted):
        if not requirement.marker or requirement.marker.evaluate({"extra": "llm"}):
            assert PINS[canonicalize_name(requirement.name)] in requirement.specifier


def test_the_pods_and_the_claim_pass_the_kubernetes_schema():
    pods = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in GROUPS]
    for resource in (CLAIM, *pods):
        assert kubernetes_validate.validate(resource, KUBERNETES_VERSION, strict=True)


def test_the_service_passes_kuberays_schema(shared_data):
    def refuse_unknown_fields(schema):
        return schema | {"additionalProperties": False} if "properties" in schema else schema

    definition = (shared_data / "kuberay/ray.io_rayservices.yaml").read_text()
    versions = yaml.load(definition, yaml.CSafeLoader)["spec"]["versions"]
    [schema] = [each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == "v1"]
    strict = json.loads(json.dumps(schema), object_hook=refuse_unknown_fields)
    validator = jsonschema.Draft4Validator(strict)
    validator.validate(SERVICE)
    assert not validator.is_valid(SERVICE | {"spec": SERVICE["spec"] | {"upgradeStrategi": {}}})
