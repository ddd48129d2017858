"""Short ways to call an engine."""

import asyncio
import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from veroic.engines.protocol import EngineError


def ask(content="What is 2 + 2?", **fields):
    return {"messages": [{"role": "user", "content": content}], **fields}


async def complete(engine, request):
    """The reply, checked against the `openai` package's schema."""
    return ChatCompletion.model_validate_json(await engine.complete(request, {}))


async def chunks(engine, request):
    events = b"".join([item async for item in engine.stream(request, {})])
    return [json.loads(event.removeprefix(b"data: ")) for event in events.split(b"\n\n")[:-1]]


async def streamed(engine, request):
    """The reply, as the `openai` package puts a stream together."""
    state = ChatCompletionStreamState()
    for chunk in await chunks(engine, request):
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    return state.current_completion_snapshot


both_ways = pytest.mark.parametrize("call", [complete, streamed])


async def failure(awaitable):
    with pytest.raises(EngineError) as caught:
        await awaitable
    return caught.value


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
