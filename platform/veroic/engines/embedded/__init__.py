"""A transformers model in this process, on a CPU or one CUDA device."""
