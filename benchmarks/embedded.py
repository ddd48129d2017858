"""Times the embedded engine beside plain `generate` and llama.cpp's server, on the same prompts.

    python benchmarks/embedded.py [--model NAME] [--gguf FILE] [--dtype auto] [--cpu-time]

`generate` gets its requests as one padded batch, which is its best case. Every prompt starts with
a number of its own, so a prefix cache saves only the chat template's opening. The engines
take turns, so that a change in the machine's speed falls on all. Each has a process of its own, as
two sets of OpenMP workers in one process slow each other.
"""

import asyncio
import itertools
import shutil
import socket
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

import aiohttp
import psutil
import torch
import typer
from transformers import AutoModelForCausalLM, AutoTokenizer

from veroic.engines.config import DEFAULT_PAIR, EngineSettings
from veroic.engines.embedded.engine import EmbeddedEngine
from veroic.engines.embedded.model import choose_device, choose_dtype
from veroic.engines.replies import parse_completion
from veroic.text.chat import Json

QUESTION = "A farmer has 17 sheep, buys 25 more and sells 9. How many are left? "
# With the chat template, the second is about ten times as long as the first.
PROMPTS = (QUESTION, QUESTION * 24)
NUM_AT_ONCE = 8

Conversations = list[list[Json]]


def _encode(tokenizer: Any, conversations: Conversations) -> Any:
    return tokenizer.apply_chat_template(
        conversations, add_generation_prompt=True, padding=True, return_tensors="pt"
    )


class Plain:
    def __init__(self, settings: EngineSettings) -> None:
        device = choose_device(settings)
        dtype = choose_dtype(settings, device)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(settings.source, padding_side="left")
        self.network: Any = AutoModelForCausalLM.from_pretrained(settings.source, dtype=dtype)
        self.network.to(device)

    def run(self, conversations: Conversations, num_tokens: int) -> int:
        batch = _encode(self.tokenizer, conversations).to(self.network.device)
        output = self.network.generate(
            **batch, do_sample=False, min_new_tokens=num_tokens, max_new_tokens=num_tokens
        )
        return len(self.tokenizer.batch_decode(output)) * num_tokens


def _request(messages: list[Json], num_tokens: int) -> Json:
    """With log-probabilities, as the gateway asks for them."""
    options = {"max_tokens": num_tokens, "temperature": 0, "ignore_eos": True, "logprobs": True}
    return {"messages": messages, **options}


def _count_tokens(replies: list[bytes]) -> int:
    return sum(parse_completion(raw).usage.completion_tokens for raw in replies)


class Embedded:
    def __init__(self, settings: EngineSettings) -> None:
        self.engine = EmbeddedEngine(settings)

    def run(self, conversations: Conversations, num_tokens: int) -> int:
        async def run() -> list[bytes]:
            calls = (self.engine.complete(_request(it, num_tokens), {}) for it in conversations)
            return await asyncio.gather(*calls)

        return _count_tokens(asyncio.run(run()))


@dataclass(frozen=True)
class LlamaServer:
    url: str
    pid: int

    def run(self, conversations: Conversations, num_tokens: int) -> int:
        async def post(session: aiohttp.ClientSession, body: Json) -> bytes:
            async with session.post("/v1/chat/completions", json=body) as reply:
                return await reply.read()

        async def run() -> list[bytes]:
            async with aiohttp.ClientSession(self.url, raise_for_status=True) as session:
                calls = (post(session, _request(it, num_tokens)) for it in conversations)
                return await asyncio.gather(*calls)

        return _count_tokens(asyncio.run(run()))

    def cpu_time(self) -> float:
        return sum(psutil.Process(self.pid).cpu_times()[:2])


@contextmanager
def _llama_server(gguf: Path) -> Iterator[LlamaServer]:
    """With as many threads as torch has."""
    if not (program := shutil.which("llama-server")):
        raise typer.BadParameter("--gguf needs llama.cpp's llama-server on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = (
        f"--host 127.0.0.1 --port {port} --threads {torch.get_num_threads()} "
        f"--parallel {NUM_AT_ONCE} --ctx-size {NUM_AT_ONCE * 1024} --log-disable"
    )
    with subprocess.Popen([program, "--model", gguf, *options.split()]) as process:
        try:
            server = LlamaServer(f"http://127.0.0.1:{port}", process.pid)
            while process.poll() is None:
                try:
                    server.run(_conversations(QUESTION, 2), 2)
                    break
                except aiohttp.ClientConnectionError:
                    time.sleep(0.5)
                except aiohttp.ClientResponseError as error:
                    if error.status != 503:  # It is still loading.
                        raise
                    time.sleep(0.5)
            else:
                raise typer.BadParameter(f"llama-server could not load {gguf}")
            yield server
        finally:
            process.terminate()


RUNNERS = {"embedded": Embedded, "generate": Plain}
_numbers = itertools.count(1000, 37)


def _conversations(prompt: str, count: int) -> Conversations:
    return [[{"role": "user", "content": f"{next(_numbers)}. {prompt}"}] for _ in range(count)]


@cache
def _runner(name: str, model: str, dtype: str) -> Plain | Embedded:
    settings = EngineSettings.parse({"source": model, "dtype": dtype}, origin="options")
    runner: Plain | Embedded = RUNNERS[name](settings)
    runner.run(_conversations(QUESTION, 2), 2)
    return runner


def _measure(
    runner: Plain | Embedded | LlamaServer, prompt: str, tokens: int, is_cpu_time: bool
) -> tuple[float, ...]:
    """The first token's milliseconds, and tokens a second at 1 and 8 requests."""
    cpu_time = runner.cpu_time if isinstance(runner, LlamaServer) else time.process_time
    clock = cpu_time if is_cpu_time else time.perf_counter

    def tokens_per_s(count: int, length: int) -> float:
        start = clock()
        num_tokens = runner.run(_conversations(prompt, count), length)
        return num_tokens / (clock() - start)

    return 1000 / tokens_per_s(1, 1), tokens_per_s(1, tokens), tokens_per_s(NUM_AT_ONCE, tokens)


def _load_and_measure(name: str, model: str, dtype: str, *how: Any) -> tuple[float, ...]:
    return _measure(_runner(name, model, dtype), *how)


def _with_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def main(
    model: str = DEFAULT_PAIR[0],
    gguf: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The same model, for llama-server."),
    ] = None,
    dtype: str = "auto",
    tokens: Annotated[int, typer.Option(help="Tokens in each reply.")] = 32,
    repeats: Annotated[int, typer.Option(help="Each figure is the median of these.")] = 3,
    cpu_time: Annotated[
        bool, typer.Option(help="Count each engine's CPU time. Use it with OMP_NUM_THREADS=1.")
    ] = False,
) -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(model)
    with ExitStack() as stack:
        server = stack.enter_context(_llama_server(gguf)) if gguf else None
        processes = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for name in RUNNERS
        }
        print(
            f"{model}, dtype {dtype}, {torch.get_num_threads()} threads, {tokens} tokens a reply, "
            f"{'CPU' if cpu_time else 'wall'} time\n\n"
            "| Prompt tokens | Engine | First token, ms | Tokens/s, 1 request "
            f"| Tokens/s, {NUM_AT_ONCE} requests |\n|---|---|---|---|---|"
        )
        for prompt in PROMPTS:
            length = _encode(tokenizer, _conversations(prompt, 1))["input_ids"].shape[1]
            samples: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
            how = prompt, tokens, cpu_time
            for _ in range(repeats):
                for name, process in processes.items():
                    turn = process.submit(_load_and_measure, name, model, dtype, *how)
                    samples[name].append(turn.result())
                if server:
                    samples["llama.cpp"].append(_measure(server, *how))
            for name, rows in samples.items():
                cells = " | ".join(map(_with_range, zip(*rows, strict=True)))
                print(f"| {length} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
