"""How many turns of a conversation stay on its endpoint, and how evenly the endpoints are loaded.

Each turn goes through a URL engine picked at random from several that share nothing, as Controller
replicas do, to one of four servers on loopback.
"""

import argparse
import asyncio
import random
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise

from tests.support.upstream import Reply, Upstream
from veroic.engines.config import EngineSettings
from veroic.engines.replies import parse_completion
from veroic.engines.url import UrlEngine
from veroic.text.chat import Json

NUM_ENDPOINTS, NUM_TURNS, NUM_REPLICAS = 4, 20, 2
SYSTEM = [{"role": "system", "content": "You are the support agent of a shop. " * 100}]
EXAMPLES = [
    {"role": role, "content": f"Example {index} of the {role}."}
    for index in range(3)
    for role in ("user", "assistant")
]
OPENINGS = {"One system prompt": SYSTEM, "The same three worked examples too": SYSTEM + EXAMPLES}


async def converse(engines: list[UrlEngine], opening: list[Json], seed: int) -> list[str]:
    """The endpoint of each turn."""
    chance, messages, places = random.Random(seed), list(opening), []
    for _ in range(NUM_TURNS):
        await asyncio.sleep(chance.uniform(0, 0.05))
        messages.append({"role": "user", "content": f"About order {chance.random()}."})
        reply = await chance.choice(engines).complete({"messages": messages}, {})
        places.append(parse_completion(reply).drafts[0].text)
        messages.append({"role": "assistant", "content": f"It ships in {chance.random()} days."})
    return places


async def measure(urls: list[str], opening: list[Json], count: int, at_once: int) -> str:
    settings = EngineSettings(source=",".join(urls), model="mock")
    engines = [UrlEngine(settings, "default") for _ in range(NUM_REPLICAS)]
    room = asyncio.Semaphore(at_once)

    async def in_turn(seed: int) -> list[str]:
        async with room:
            return await converse(engines, opening, seed)

    conversations = await asyncio.gather(*map(in_turn, range(count)))
    for engine in engines:
        await engine.close()
    stays = [first == second for places in conversations for first, second in pairwise(places)]
    loads = Counter(place for places in conversations for place in places)
    busiest = max(loads.values()) * NUM_ENDPOINTS / loads.total()
    return f"{sum(stays) / len(stays):.1%} | {busiest:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=64)
    options = parser.parse_args()
    print("| Conversations share | Turns that stay | Busiest endpoint / mean |\n|---|---:|---:|")
    with ExitStack() as stack:
        replies = (Reply(text=str(index), delay=0.1) for index in range(NUM_ENDPOINTS))
        urls = [stack.enter_context(Upstream(reply)).url for reply in replies]
        for name, opening in OPENINGS.items():
            figures = asyncio.run(measure(urls, opening, options.conversations, options.at_once))
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
