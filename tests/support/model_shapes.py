"""The shapes of the presets' models, so that tests need no download and no licence."""

from transformers import LlamaConfig, Qwen2Config


def _shape(family, vocabulary, context, width, inner, layers, heads, cache_heads):
    return family(
        vocab_size=vocabulary,
        max_position_embeddings=context,
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=cache_heads,
    )


_QWEN, _LLAMA = (Qwen2Config, 152064, 32768), (LlamaConfig, 128256, 131072)
SHAPES = {
    "Qwen/Qwen2.5-7B-Instruct": _shape(*_QWEN, 3584, 18944, 28, 28, 4),
    "Qwen/Qwen2.5-32B-Instruct": _shape(*_QWEN, 5120, 27648, 64, 40, 8),
    "meta-llama/Llama-3.1-8B-Instruct": _shape(*_LLAMA, 4096, 14336, 32, 32, 8),
    "meta-llama/Llama-3.1-70B-Instruct": _shape(*_LLAMA, 8192, 28672, 80, 64, 8),
}
