"""Builds a pool on `ray.serve.llm`. Importing this module loads neither torch nor vLLM."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import ray
from ray.serve import Application

from veroic.engines.config import EngineSettings
from veroic.engines.vllm_config import llm_config_fields
from veroic.engines.vllm_fit import check_fit
from veroic.errors import VeroicError


def count_gpus() -> float:
    """Those that the Ray cluster has now."""
    return float(ray.cluster_resources().get("GPU", 0)) if ray.is_initialized() else 0.0


def is_available() -> bool:
    """Whether vLLM is installed here, and the Ray cluster has a GPU now."""
    return bool(find_spec("vllm") and count_gpus())


def bind_vllm_pool(
    name: str, engine_settings: EngineSettings, deployment_options: Mapping[str, Any]
) -> Application:
    """The deployment `name`. Its workers take the GPUs, so `ray_actor_options` asks for none."""
    if not find_spec("vllm"):
        raise VeroicError(
            f"{engine_settings.source} has vllm settings, but vLLM is not installed: "
            "pip install 'veroic[vllm]', or remove them"
        )
    actor_options = deployment_options.get("ray_actor_options", {})
    if actor_options.get("num_gpus"):
        raise VeroicError(
            f"{name} runs on vLLM, which takes its own GPUs: remove num_gpus, and set "
            "vllm.engine_kwargs.tensor_parallel_size or vllm.placement_group_config"
        )
    fields = llm_config_fields(engine_settings)
    check_fit(fields)
    if runtime_env := fields.get("runtime_env"):
        # Ray would let its variables replace the deployment's, not join them.
        inherited = actor_options.get("runtime_env", {}).get("env_vars", {})
        variables = inherited | runtime_env.get("env_vars", {})
        fields["runtime_env"] = runtime_env | {"env_vars": variables}

    from ray.serve.llm import LLMConfig, build_llm_deployment

    from veroic.serving.vllm_server import VllmPool

    try:
        config = LLMConfig(**fields, deployment_config=dict(deployment_options))
        return build_llm_deployment(
            config, deployment_cls=VllmPool, override_serve_options={"name": name}
        )
    except ValueError as error:
        raise VeroicError(f"the vllm settings of {engine_settings.source}: {error}") from None
