"""The mock of both models: replies in vLLM's shape, made ahead and sent at once.

BENCHMARK_ROWS=rows.jsonl uvicorn benchmarks.gateway.upstream:app
"""

import asyncio
import functools
import json
import os

import msgspec
from starlette.types import Receive, Scope, Send

from benchmarks.gateway import shapes
from benchmarks.gateway.workload import SLOW_PROMPT, tokens
from veroic.data.recording import Attempt
from veroic.data.recordings import read_recordings
from veroic.engines.replies import DONE, Usage
from veroic.engines.wire import ReplyWriter, token_logprob

ROWS = {row.messages[-1]["content"]: row for row in read_recordings(os.environ["BENCHMARK_ROWS"])}
ROWS[SLOW_PROMPT] = next(iter(ROWS.values()))
ONE_LINE = Attempt(model="small", text=shapes.ONE_LINE_ANSWER)
AGENT_TOKENS = 17_000
AGENT_CALL = shapes.tool_call(shapes.NUM_RESULTS)


@functools.cache
def reply(prompt: str, model: str, is_streamed: bool, with_logprobs: bool) -> list[bytes]:
    """No prompt stands for an agent's turn, which is answered with a call and never streamed."""
    attempt: Attempt = ONE_LINE
    if prompt in ROWS:
        attempt = getattr(ROWS[prompt], "default" if model == "small" else "enhanced")
    pieces = tokens(attempt.text if prompt else json.dumps(AGENT_CALL["function"]))
    logprobs = [*attempt.logprobs, *[-0.1] * len(pieces)]
    entries = [
        token_logprob(piece.encode(), logprob) | {"top_logprobs": []}
        for piece, logprob in zip(pieces, logprobs, strict=False)
    ]
    writer, usage = ReplyWriter(model), Usage(len(prompt) // 4 or AGENT_TOKENS, len(pieces))

    def choice(entries: list[dict[str, object]]) -> dict[str, object]:
        return {"index": 0, "logprobs": {"content": entries} if with_logprobs else None}

    if not is_streamed:
        whole = {"message": {"role": "assistant", "content": attempt.text}, "finish_reason": "stop"}
        if not prompt:
            message = {"role": "assistant", "content": None, "tool_calls": [AGENT_CALL]}
            whole = {"message": message, "finish_reason": "tool_calls"}
        return [writer.completion([choice(entries) | whole], usage)]
    chunks = [
        writer.chunk(choice([entry]) | {"delta": {"content": piece}})
        for piece, entry in zip(pieces, entries, strict=True)
    ]
    ending = writer.chunk({"index": 0, "finish_reason": "stop"})
    return [*chunks, ending, writer.usage_chunk(usage) + DONE]


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["method"] == "GET":
        await respond(send, [b'{"object": "list", "data": []}'], is_streamed=False)
        return
    request = msgspec.json.decode(await read_all(receive))
    prompt, is_streamed = request["messages"][-1]["content"], bool(request.get("stream"))
    if prompt == SLOW_PROMPT:
        await asyncio.sleep(2)
    elif request.get("tools"):
        prompt = ""
    elif prompt.startswith(shapes.ONE_LINE_PROMPT):
        prompt = shapes.ONE_LINE_PROMPT
    model = "large" if request["model"] == "large" else "small"
    pieces = reply(prompt, model, is_streamed, bool(request.get("logprobs")))
    await respond(send, pieces, is_streamed=is_streamed)


async def read_all(receive: Receive) -> bytes:
    pieces = [await receive()]
    while pieces[-1].get("more_body"):
        pieces.append(await receive())
    return b"".join(piece.get("body", b"") for piece in pieces)


async def respond(send: Send, pieces: list[bytes], *, is_streamed: bool) -> None:
    headers = [(b"content-type", b"text/event-stream" if is_streamed else b"application/json")]
    if not is_streamed:
        headers.append((b"content-length", b"%d" % len(pieces[0])))
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    for number, piece in enumerate(pieces, 1):
        await send({"type": "http.response.body", "body": piece, "more_body": number < len(pieces)})
