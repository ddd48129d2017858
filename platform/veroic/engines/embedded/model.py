"""Loads a model, and runs it one step at a time."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import llguidance.hf
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from veroic.engines.config import EngineSettings
from veroic.engines.download import ENGINE_FORMS
from veroic.engines.embedded.attention import RAGGED_ATTENTION, KeyValueCache, Span
from veroic.engines.embedded.packing import has_native_bfloat16, pack_linear_layers
from veroic.errors import VeroicError

_PLAIN_LAYERS = {"full_attention", "sliding_attention"}


class Model:
    def __init__(self, settings: EngineSettings) -> None:
        self.device = choose_device(settings)
        self.dtype = choose_dtype(settings, self.device)
        self.tokenizer, self._network = _load(settings.source, self.dtype)
        self._network.to(self.device)
        if self.device.type == "cpu":
            pack_linear_layers(self._network, self.dtype)

        self.defaults = self._network.generation_config
        ends = self.defaults.eos_token_id
        ends = [self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_tokens = [token for token in dict.fromkeys(ends) if token is not None]

        # One step both warms the model up and measures it.
        cache = KeyValueCache(capacity=2)
        try:
            self.vocabulary_size = self.step([Span(cache, [0, 0])]).shape[1]
        except NotImplementedError as error:
            raise _unsupported(settings.source, str(error)) from None
        bytes_per_token = sum(layer.nbytes for layer in cache.layers.values()) // 2
        self.max_cached_tokens = int(settings.max_cache_gib * 2**30 // bytes_per_token)
        limits = (_context_length(self._network.config), settings.max_model_len)
        self.context_length = min(self.max_cached_tokens, *filter(None, limits))
        self.vocabulary = llguidance.hf.from_tokenizer(
            self.tokenizer, self.vocabulary_size, self.end_tokens
        )

    @torch.inference_mode()
    def step(self, spans: Sequence[Span]) -> Tensor:
        """Add each span to its cache. Row i of the result holds the logits that follow span i."""
        tokens = [token for span in spans for token in span.tokens]
        positions = [len(s.cache.tokens) + at for s in spans for at in range(len(s.tokens))]
        lasts = [end - 1 for end in accumulate(len(span.tokens) for span in spans)]
        logits: Tensor = self._network(
            input_ids=torch.tensor([tokens], device=self.device),
            position_ids=torch.tensor([positions], device=self.device),
            logits_to_keep=torch.tensor(lasts, device=self.device),
            use_cache=False,
            spans=spans,
        ).logits
        for span in spans:
            span.cache.tokens += span.tokens
        return logits[0].float()


def choose_device(settings: EngineSettings) -> torch.device:
    if settings.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(settings.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VeroicError(f"there is no device {settings.device} here: use `device: auto`")
    return device


def choose_dtype(settings: EngineSettings, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware computes in it."""
    if settings.dtype != "auto":
        dtype: torch.dtype = getattr(torch, settings.dtype)
        return dtype
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if has_native_bfloat16() else torch.float32


def _load(source: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """The tokenizer and the network."""
    place = str(Path(source).expanduser()) if source.startswith("~") else source
    try:
        tokenizer: Any = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise VeroicError(f"{source} has no chat template: name its instruction-tuned version")
        network: Any = AutoModelForCausalLM.from_pretrained(
            place, dtype=dtype, trust_remote_code=False, use_safetensors=True
        )
    except (OSError, ValueError) as error:
        raise VeroicError(
            f"cannot load {source}: {str(error).strip().splitlines()[0]} {ENGINE_FORMS}"
        ) from None
    layers = getattr(network.config.get_text_config(), "layer_types", None) or ()
    if others := set(layers) - _PLAIN_LAYERS:
        raise _unsupported(source, f"layers of type {', '.join(sorted(others))}")
    if not network.is_backend_compatible():
        raise _unsupported(source, f"the {network.config.model_type} architecture")
    network.set_attn_implementation(RAGGED_ATTENTION)
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    return tokenizer, network


def _context_length(config: Any) -> int:
    config = config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the model rescales its positions, for the whole batch at once.
        return int(rope["original_max_position_embeddings"])
    return int(config.max_position_embeddings)


def _unsupported(source: str, what: str) -> VeroicError:
    return VeroicError(
        f"{source}: the embedded engine does not run {what}; use vLLM, or a server by its URL"
    )
