"""Steady traffic for replay engines, with a share of bad drafts that can change as it runs."""

import asyncio
import itertools
import random
import threading
import time
from dataclasses import dataclass

import aiohttp
import msgspec

from veroic.data.recording import Attempt, Recording

NUM_ROWS = 400


def question(number):
    return [{"role": "user", "content": f"What is {number} plus {number}?"}]


def write_recordings(path, rows=None):
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows or recordings()))
    return path


def recordings():
    """Drafts of even numbers are right and sure. Those of odd numbers are cut off and unsure."""
    chance = random.Random(0)
    rows = []
    for number in range(NUM_ROWS):
        answer = f"The answer is {2 * number}."
        draft = Attempt(model="small", text=answer, logprobs=[-0.02 * chance.random()] * 5)
        if number % 2:
            logprobs = [-3 * chance.random() for _ in range(5)]
            draft = Attempt(model="small", text="It may", finish_reason="length", logprobs=logprobs)
        rows.append(
            Recording(
                id=str(number),
                messages=question(number),
                reference=str(2 * number),
                default=msgspec.structs.replace(draft, correct=not number % 2),
                enhanced=Attempt(model="large", text=answer, correct=True),
            )
        )
    return rows


@dataclass
class Outcome:
    sent_at: float
    number: int
    ended_at: float | None = None
    route: str | None = None
    reason: str | None = None
    failure: str | None = None


class Traffic:
    """Sends `rate` requests a second, however slow the answers, and never retries one."""

    def __init__(
        self,
        cluster,
        rate,
        *,
        bad_share=0.0,
        streamed_share=0.25,
        timeout=120,
        rows=None,
        model="veroic",
    ):
        self._rows, self._model = rows or recordings(), model
        self.bad_share = bad_share
        self.outcomes = []
        self._url = f"{cluster.url}/v1/chat/completions"
        self._headers = {"Authorization": f"Bearer {cluster.key}"}
        self._rate, self._streamed_share, self._timeout = rate, streamed_share, timeout
        self._chance = random.Random(0)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        """Waits for the open requests."""
        self._stopping.set()
        self._thread.join()

    @property
    def failures(self):
        return [outcome for outcome in self.outcomes if outcome.failure]

    async def _run(self):
        session = aiohttp.ClientSession(
            headers=self._headers,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=self._timeout),
        )
        async with session, asyncio.TaskGroup() as requests:
            for due in itertools.count(time.monotonic(), 1 / self._rate):
                await asyncio.sleep(due - time.monotonic())
                if self._stopping.is_set():
                    break
                requests.create_task(self._ask(session))

    async def _ask(self, session):
        number = self._chance.randrange(0, NUM_ROWS, 2) + (self._chance.random() < self.bad_share)
        stream = self._chance.random() < self._streamed_share
        body = {"model": self._model, "messages": self._rows[number].messages, "stream": stream}
        self.outcomes.append(outcome := Outcome(time.time(), number))
        try:
            async with session.post(self._url, json=body) as reply:
                content = await reply.read()
            outcome.route = reply.headers.get("x-veroic-route")
            outcome.reason = reply.headers.get("x-veroic-reason")
            if reply.status != 200:
                outcome.failure = f"HTTP {reply.status}"
            elif stream and (b'{"error"' in content or not content.endswith(b"[DONE]\n\n")):
                outcome.failure = "broken stream"
        except TimeoutError:
            outcome.failure = "hung"
        except aiohttp.ClientError as error:
            outcome.failure = type(error).__name__
        outcome.ended_at = time.time()
