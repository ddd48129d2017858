"""A scriptable OpenAI-compatible server on loopback, whose replies have the shape of vLLM's.

with Upstream(Reply(text="4")) as upstream:
    upstream.script(Reply(status=500), Reply(break_after=2))   # the next two calls
    upstream.reply = lambda body: Reply(text=body["messages"][-1]["content"])
    ...
    assert upstream.calls[0].body["temperature"] == 0
"""

import asyncio
import json
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiohttp import web

OVERFLOW = (
    "This model's maximum context length is 2048 tokens. However, you requested 48 output tokens "
    "and your prompt contains at least 2001 input tokens, for a total of at least 2049 tokens."
)
PROMPT_TOKENS = 37


@dataclass
class Reply:
    """What one call gets. A token is a word with the space before it."""

    text: str | Sequence[str | None] | None = "The answer is 4."
    """The content; or one for each choice, repeated up to the request's `n`."""
    tool_calls: Sequence[dict] = ()
    """See `tool_call`. Streamed arguments come in two pieces."""
    reasoning: str | None = None
    reasoning_field: str = "reasoning"
    logprobs: float | Sequence[float | None] | None = -0.05
    """Sent if asked for: one value for every token, a list as it stands, or null."""
    top_logprobs: dict[str, float] = field(default_factory=dict)
    finish_reason: str | None = None
    """By default `tool_calls` if there are any, else `stop`."""
    status: int = 200
    error: str = "The upstream failed."
    headers: dict[str, str] = field(default_factory=dict)
    refuse_logprobs: bool = False
    ignore_n: bool = False
    delay: float = 0
    """Seconds before the first byte."""
    chunk_delay: float = 0
    break_after: int | None = None
    """Drop the connection after this many chunks past the role's. Unstreamed: before any byte."""
    raw: Sequence[bytes] | None = None
    """The body, written piece by piece, in place of all of the above."""


@dataclass
class Call:
    body: dict
    headers: dict[str, str]
    """Names are in lower case."""
    port: int
    """The client's port, which tells connections apart."""
    cancelled: bool = False
    """The client hung up before the reply ended."""
    done: bool = False


def tool_call(name, arguments, id="call_1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


class Upstream:
    """`reply` is a Reply, or a function from a request's body to one. Set it at any time."""

    def __init__(self, reply=None, *, model="mock", api_key=None):
        self.reply = reply or Reply()
        self.models = [model]
        self.api_key = api_key
        self.calls: list[Call] = []
        self.num_listings = 0
        self.port = 0
        self._script = deque()
        self._runner = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def cancelled(self):
        return [call for call in self.calls if call.cancelled]

    def script(self, *replies):
        """Answer the next calls with these, in order, and then with `reply` again."""
        self._script.extend(replies)

    def reset(self, reply=None):
        self.reply = reply or Reply()
        self.calls = []
        self._script.clear()

    def wait_until(self, condition, timeout=10):
        """Block until `condition()` holds. From async code, use `asyncio.to_thread`."""
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "the upstream never reached that state"
            time.sleep(0.01)

    def start(self):
        """Listen; after `stop`, on the same port again."""
        self._run(self._start())

    def stop(self):
        """Go down: close the port and every connection."""
        if self._runner:
            self.drop_connections()
            self._run(self._runner.cleanup())
            self._runner = None

    def drop_connections(self):
        """Close the open connections without notice, as an idle time-out does."""

        async def drop():
            for connection in self._runner.server.connections:
                connection.force_close()
            await asyncio.sleep(0)

        self._run(drop())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_get("/v1/models", self._list_models)
        app.router.add_post("/v1/chat/completions", self._chat)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    def _check_key(self, request):
        given = request.headers.get("Authorization")
        if self.api_key and given != f"Bearer {self.api_key}":
            message = json.dumps({"error": {"message": f"Incorrect API key provided: {given}"}})
            raise web.HTTPUnauthorized(text=message, content_type="application/json")

    async def _list_models(self, request):
        self._check_key(request)
        self.num_listings += 1
        models = [{"id": name, "object": "model"} for name in self.models]
        return web.json_response({"object": "list", "data": models})

    async def _chat(self, request):
        self._check_key(request)
        port = request.transport.get_extra_info("peername")[1]
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = Call(await request.json(), headers, port)
        self.calls.append(call)
        reply = self._script.popleft() if self._script else self.reply
        try:
            return await self._answer(
                request, call.body, reply(call.body) if callable(reply) else reply
            )
        except (asyncio.CancelledError, ConnectionError):
            call.cancelled = True
            raise asyncio.CancelledError from None
        finally:
            call.done = True

    async def _answer(self, request, body, reply):
        if reply.delay:
            await asyncio.sleep(reply.delay)
        if reply.refuse_logprobs and body.get("logprobs"):
            return _error(Reply(status=400, error="logprobs is not supported by this model"))
        if reply.raw is not None:
            return await _write(request, body, reply, reply.raw)
        if reply.status != 200:
            return _error(reply)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex[:16]}", "created": 1, "model": body.get("model")}
        texts = reply.text if isinstance(reply.text, list | tuple) else [reply.text]
        num_choices = 1 if reply.ignore_n else body.get("n") or 1
        texts = [texts[index % len(texts)] for index in range(num_choices)]
        if body.get("stream"):
            return await _write(request, body, reply, _events(head, body, reply, texts))
        if reply.break_after is not None:
            request.transport.close()
            return web.Response()
        choices = [_choice(body, reply, index, text) for index, text in enumerate(texts)]
        completion = {**head, "object": "chat.completion", "choices": choices}
        return web.json_response({**completion, "usage": _usage(texts)}, headers=reply.headers)


def _error(reply):
    error = {"message": reply.error, "type": "BadRequestError", "param": None, "code": reply.status}
    return web.json_response({"error": error}, status=reply.status, headers=reply.headers)


async def _write(request, body, reply, pieces):
    kind = "text/event-stream" if body.get("stream") else "application/json"
    response = web.StreamResponse(
        status=reply.status, headers={"Content-Type": kind, **reply.headers}
    )
    await response.prepare(request)
    for position, piece in enumerate(pieces):
        if reply.chunk_delay:
            await asyncio.sleep(reply.chunk_delay)
        await response.write(piece)
        if position == reply.break_after:
            await asyncio.sleep(0.05)
            request.transport.close()
            break
    return response


def _tokens(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def _usage(texts):
    num_tokens = sum(len(_tokens(text)) for text in texts)
    return {
        "prompt_tokens": PROMPT_TOKENS,
        "total_tokens": PROMPT_TOKENS + num_tokens,
        "completion_tokens": num_tokens,
    }


def _logprob_entries(body, reply, text):
    if not body.get("logprobs") or reply.logprobs is None:
        return None
    tokens, values = _tokens(text), reply.logprobs
    if isinstance(values, int | float):
        values = [values] * len(tokens)

    def entry(token, logprob):
        return {"token": token, "logprob": logprob, "bytes": list(token.encode(errors="replace"))}

    top = [entry(*pair) for pair in reply.top_logprobs.items()]
    tokens += [""] * len(values)
    return [{**entry(*pair), "top_logprobs": top} for pair in zip(tokens, values, strict=False)]


def _finish_reason(reply):
    return reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")


def _choice(body, reply, index, text):
    message = {"role": "assistant", "content": text, "refusal": None}
    message[reply.reasoning_field] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = list(reply.tool_calls)
    entries = _logprob_entries(body, reply, text)
    return {
        "index": index,
        "message": message,
        "logprobs": None if entries is None else {"content": entries},
        "finish_reason": _finish_reason(reply),
        "stop_reason": None,
    }


def _deltas(body, reply, text):
    """One choice's (delta, log-probability entries, finish reason) for each chunk."""
    yield {"role": "assistant", "content": ""}, None, None
    for token in _tokens(reply.reasoning):
        yield {reply.reasoning_field: token}, None, None
    entries, tokens = _logprob_entries(body, reply, text), _tokens(text)
    for position, token in enumerate(tokens):
        yield {"content": token}, entries and entries[position : position + 1], None
    for index, call in enumerate(reply.tool_calls):
        function, arguments = call["function"], call["function"]["arguments"]
        opening = {**call, "index": index, "function": {**function, "arguments": ""}}
        yield {"tool_calls": [opening]}, None, None
        for piece in arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]:
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}, None, None
    yield {}, (entries and entries[len(tokens) :]) or None, _finish_reason(reply)


def _events(head, body, reply, texts):
    def event(**fields):
        chunk = {**head, "object": "chat.completion.chunk", **fields}
        return f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n".encode()

    steps = [
        (position, index, step)
        for index, text in enumerate(texts)
        for position, step in enumerate(_deltas(body, reply, text))
    ]
    for _, index, (delta, entries, finish_reason) in sorted(steps, key=lambda step: step[:2]):
        logprobs = None if entries is None else {"content": entries}
        choice = {"index": index, "delta": delta, "logprobs": logprobs}
        yield event(choices=[{**choice, "finish_reason": finish_reason}])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield event(choices=[], usage=_usage(texts))
    yield b"data: [DONE]\n\n"
