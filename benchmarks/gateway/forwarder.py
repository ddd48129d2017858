"""The floor: FastAPI and aiohttp pass the bytes on and look at nothing.

BENCHMARK_UPSTREAM=http://127.0.0.1:8001 uvicorn benchmarks.gateway.forwarder:app
"""

import functools
import os
from collections.abc import AsyncIterator

import aiohttp
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

URL = os.environ["BENCHMARK_UPSTREAM"] + "/v1/chat/completions"
app = FastAPI()


@functools.cache
def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


@app.post("/v1/chat/completions")
async def forward(request: Request) -> Response:
    reply = await session().post(URL, data=await request.body())
    if reply.content_type != "text/event-stream":
        return Response(await reply.read(), reply.status, media_type=reply.content_type)

    async def relay() -> AsyncIterator[bytes]:
        async with reply:
            async for data in reply.content.iter_any():
                yield data

    return StreamingResponse(relay(), media_type=reply.content_type)
