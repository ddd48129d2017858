"""Whether a model fits the GPUs that it asks for, known before a node is paid for.

The estimate errs on the side of a fit: what it refuses, vLLM would refuse minutes later.
"""

import logging
from dataclasses import dataclass
from typing import Any

from veroic.errors import VeroicError

logger = logging.getLogger("ray.serve")

GIB = 1 << 30
GPU_MEMORY_GIB = {
    "T4": 15.0,
    "L4": 22.5,
    "A10G": 22.5,
    "L40S": 45.0,
    "A100-40G": 40.0,
    "A100-80G": 80.0,
    "H100": 79.6,
    "H200": 140.4,
}
"""By Ray's accelerator type. Other types are not checked."""
RESERVED_GIB = 1.0  # The least that activations and the CUDA context take on each GPU.
VLLM_MEMORY_UTILIZATION = 0.92

# With one of these the weights' size does not follow from the model's shape.
_UNSIZED = ("quantization", "cpu_offload_gb", "enable_expert_parallel", "hf_overrides")


@dataclass(frozen=True)
class Fit:
    """One replica, summed over its GPUs."""

    weights_gib: float
    usable_gib: float
    cache_bytes_per_token: int
    """0 for a model whose cache does not grow with every token in every layer."""

    @property
    def num_cache_tokens(self) -> float:
        spare = (self.usable_gib - self.weights_gib) * GIB
        return spare / self.cache_bytes_per_token if self.cache_bytes_per_token else float("inf")


def estimate_fit(config: Any, accelerator_type: str, engine_kwargs: dict[str, Any]) -> Fit:
    """`config` is the model's `transformers` configuration."""
    import torch
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    width = 4 if engine_kwargs.get("dtype") in ("float32", "float") else 2
    cache_width = 1 if str(engine_kwargs.get("kv_cache_dtype")).startswith("fp8") else width

    num_shards = engine_kwargs.get("tensor_parallel_size", 1)
    num_gpus = num_shards * engine_kwargs.get("pipeline_parallel_size", 1)
    share = engine_kwargs.get("gpu_memory_utilization", VLLM_MEMORY_UTILIZATION)
    return Fit(
        weights_gib=model.num_parameters() * width / GIB,
        usable_gib=num_gpus * (GPU_MEMORY_GIB[accelerator_type] * share - RESERVED_GIB),
        cache_bytes_per_token=_cache_values_per_token(config.get_text_config(), num_shards)
        * cache_width,
    )


def _cache_values_per_token(config: Any, num_shards: int) -> int:
    layer_types = set(getattr(config, "layer_types", None) or ["full_attention"])
    is_compact = getattr(config, "sliding_window", None) or getattr(config, "kv_lora_rank", None)
    num_heads = getattr(config, "num_key_value_heads", None)
    if is_compact or layer_types != {"full_attention"} or not num_heads:
        return 0
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    # A key and a value. Every shard holds at least one head.
    return int(2 * config.num_hidden_layers * max(num_heads, num_shards) * size)


def check_fit(fields: dict[str, Any], config: Any = None) -> Fit | None:
    """Refuse `LLMConfig` fields whose model is too large. None where that cannot be known."""
    from transformers import AutoConfig

    engine_kwargs, gpu = fields["engine_kwargs"], fields.get("accelerator_type")
    source = fields["model_loading_config"]["model_source"]
    if gpu not in GPU_MEMORY_GIB or any(engine_kwargs.get(key) for key in _UNSIZED):
        return None
    try:
        config = config or AutoConfig.from_pretrained(
            source, revision=engine_kwargs.get("revision"), trust_remote_code=False
        )
        if getattr(config, "quantization_config", None):
            return None
        fit = estimate_fit(config, gpu, engine_kwargs)
    except (OSError, ValueError, TypeError) as error:
        # The GPU nodes may reach files, or know architectures, that this node does not.
        logger.warning("Cannot tell whether %s fits its GPUs: %s", source, error)
        return None

    num_shards = engine_kwargs.get("tensor_parallel_size", 1)
    asked = f"{num_shards * engine_kwargs.get('pipeline_parallel_size', 1)} x {gpu}"
    if fit.weights_gib >= fit.usable_gib:
        raise VeroicError(
            f"{source} has {fit.weights_gib:.0f} GiB of weights, and {asked} can hold "
            f"{fit.usable_gib:.0f} GiB: raise tensor_parallel_size, name a larger "
            "accelerator_type, or use a quantized checkpoint"
        )
    text = config.get_text_config()
    length = engine_kwargs.get("max_model_len") or getattr(text, "max_position_embeddings", 0)
    if isinstance(length, int) and length > fit.num_cache_tokens:
        raise VeroicError(
            f"{source} leaves room for {fit.num_cache_tokens:,.0f} tokens on {asked}, and one "
            f"request may take {length:,}: lower max_model_len, or raise tensor_parallel_size"
        )
    if (num_heads := getattr(text, "num_attention_heads", num_shards)) % num_shards:
        raise VeroicError(
            f"{source} has {num_heads} attention heads: set tensor_parallel_size to a divisor of "
            f"that, not {num_shards}"
        )
    return fit
