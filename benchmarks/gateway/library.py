"""The library beside the `openai` client, which calls the same upstream and checks nothing."""

import asyncio
import itertools
import json
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from statistics import median

import openai

from benchmarks.gateway.shapes import NUMBER
from veroic import Veroic
from veroic.text.chat import Json

LOADS = ("one_line", "usual", "held", "agent_turn", "long_prompt")

Ask = Callable[[Json], Awaitable[None]]


async def compare(folder: Path, upstream_url: str, rounds: int) -> dict[str, object]:
    """For each load, the median milliseconds of one call at a time: Veroic's, then the client's."""
    url = f"{upstream_url}/v1"
    engines = {"default": {"source": url, "model": "small"}}
    engines["enhanced"] = {"source": url, "model": "large"}
    with tempfile.TemporaryDirectory() as state:
        async with (
            Veroic(**engines, bundle=str(folder / "bundle"), state=state) as veroic,
            openai.AsyncOpenAI(base_url=url, api_key="unused") as client,
        ):

            async def by_library(request: Json) -> None:
                if request.get("stream"):
                    _ = [chunk async for chunk in veroic.stream(request)]
                else:
                    await veroic.chat(request)

            async def by_client(request: Json) -> None:
                reply = await client.chat.completions.create(**request)
                if request.get("stream"):
                    _ = [chunk async for chunk in reply]

            figures: dict[str, object] = {}
            for name in LOADS:
                requests = _requests(folder / f"{name}.requests")
                turns = [
                    [await _p50_ms(ask, requests) for ask in (by_library, by_client)]
                    for _ in range(rounds)
                ]
                figures[name] = [round(median(each), 2) for each in zip(*turns, strict=True)]
            return figures


def _requests(path: Path) -> Iterator[Json]:
    for number, line in enumerate(itertools.cycle(path.read_text().splitlines())):
        yield json.loads(line.replace(NUMBER, str(number)))


async def _p50_ms(ask: Ask, requests: Iterator[Json]) -> float:
    deadline, seconds = asyncio.get_running_loop().time() + 1, []
    while asyncio.get_running_loop().time() < deadline:
        request, began = next(requests), time.perf_counter()
        await ask(request)
        seconds.append(time.perf_counter() - began)
    return 1000 * median(seconds)
