"""An engine's settings as the fields of Ray's `LLMConfig`. Imports neither torch nor vLLM."""

import math
from typing import Any

from veroic.engines.config import EngineSettings
from veroic.errors import VeroicError

SHARED_MEMORY_UTILIZATION = 0.85  # Each process also has a CUDA context outside its share.


def share_gpus(settings: EngineSettings, *, num_gpus: float, num_models: int) -> EngineSettings:
    """With fewer GPUs than models, one without a `vllm` section takes an equal part of a GPU.

    Asking for a whole one, it would wait for ever.
    """
    if settings.vllm is not None or num_gpus >= num_models:
        return settings
    share = math.floor(100 / math.ceil(num_models / num_gpus)) / 100
    vllm = {
        "placement_group_config": {"bundle_per_worker": {"GPU": share}},
        "engine_kwargs": {"gpu_memory_utilization": share * SHARED_MEMORY_UTILIZATION},
    }
    return settings.model_copy(update={"vllm": vllm})


def llm_config_fields(settings: EngineSettings) -> dict[str, Any]:
    """The `vllm` section over the defaults that the other settings imply."""
    fields = dict(settings.vllm or {})
    if "deployment_config" in fields or "server_cls" in fields:
        raise VeroicError(
            "vllm takes neither deployment_config nor server_cls: set replicas, concurrency and "
            "ray_actor_options under pools"
        )
    for key in ("engine_kwargs", "model_loading_config"):
        if not isinstance(fields.setdefault(key, {}), dict):
            raise VeroicError(f"vllm.{key} must be a mapping of names to values")

    implied: dict[str, Any] = {"enable_prefix_caching": True, "dtype": settings.dtype}
    if settings.max_model_len:
        implied["max_model_len"] = settings.max_model_len
    fields["engine_kwargs"] = implied | fields["engine_kwargs"]
    names = {"model_id": settings.model or settings.source, "model_source": settings.source}
    fields["model_loading_config"] = names | fields["model_loading_config"]
    return fields
