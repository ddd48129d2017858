"""What each processor-specific part of the embedded engine saves on this processor.

    python benchmarks/embedded_parts.py [--model NAME] [--repeats 3]

The model's steps run on one thread, with and without each part in turn, and CPU time is counted.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import torch
import typer

from veroic.engines.config import DEFAULT_PAIR, EngineSettings
from veroic.engines.embedded import attention
from veroic.engines.embedded.attention import KeyValueCache, Span
from veroic.engines.embedded.model import Model
from veroic.engines.embedded.scheduler import _PROMPT_TOKENS_A_STEP

NUM_DECODING_STEPS = 3


def read(model: Model, num_tokens: int) -> None:
    cache, step = KeyValueCache(num_tokens), _PROMPT_TOKENS_A_STEP["cpu"]
    for start in range(0, num_tokens, step):
        model.step([Span(cache, list(range(start, min(start + step, num_tokens))))])


def decode(model: Model, num_requests: int) -> None:
    caches = [KeyValueCache(NUM_DECODING_STEPS) for _ in range(num_requests)]
    for token in range(NUM_DECODING_STEPS):
        model.step([Span(cache, [token]) for cache in caches])


def read_without_blocks(model: Model, num_tokens: int) -> None:
    with patch.object(attention, "_HAS_SLOW_KERNEL", False):
        read(model, num_tokens)


def cpu_seconds(run: Callable[[], None]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def main(model: str = DEFAULT_PAIR[0], repeats: int = 3) -> None:
    def load(dtype: str) -> Model:
        fields = {"source": model, "dtype": dtype, "device": "cpu"}
        return Model(EngineSettings.parse(fields, origin="options"))

    def compare(part: str, job: str, run: Callable[[], None], without: Callable[[], None]) -> None:
        saved = [1 - cpu_seconds(run) / cpu_seconds(without) for _ in range(repeats)]
        cell = f"{statistics.median(saved):.0%} ({min(saved):.0%} to {max(saved):.0%})"
        print(f"| {part} | {job} | {cell} |", flush=True)

    torch.set_num_threads(1)
    whole = load("auto")
    with patch("veroic.engines.embedded.model.pack_linear_layers"):
        unpacked = load("auto")
    others = {"Packed layers": unpacked, "bfloat16": load("float32")}

    print(f"{model}, {whole.dtype}\n\n| Part | Job | CPU time saved |\n|---|---|---|")
    for job, run, size in (("Read", read, 59), ("Decode", decode, 1), ("Decode", decode, 8)):
        for each in (whole, *others.values()):  # Kernels are made for each new shape.
            run(each, size)
        for part, other in others.items():
            compare(part, f"{job} {size}", partial(run, whole, size), partial(run, other, size))
    for size in (588, 2048):  # Decoding and short prompts never use the blocks.
        read(whole, size)
        runs = (partial(run, whole, size) for run in (read, read_without_blocks))
        compare("Attention in blocks", f"Read {size}", *runs)


if __name__ == "__main__":
    typer.run(main)
