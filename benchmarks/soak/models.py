"""The gateway benchmark's mock, with the books of the large model and waits for hang-ups.

BENCHMARK_ROWS=rows.jsonl uvicorn benchmarks.soak.models:app
"""

import asyncio
import functools
from collections import Counter

import msgspec
from starlette.types import Receive, Scope, Send

from benchmarks.gateway import upstream
from benchmarks.soak.books import Books
from benchmarks.soak.mix import MID_STREAM, TENANTS, Plan
from veroic.control.tariff import Tokens
from veroic.engines.replies import DONE, Usage
from veroic.engines.wire import ReplyWriter
from veroic.text.chat import Json

LARGE_SECONDS = 0.2
HANG_UP_SECONDS = 15
"""A call that is still open then has outlived its client."""
LEFT_MODELS = {
    Plan.LEAVE_DRAFT: "small",
    Plan.LEAVE_DRAFT_STREAM: "small",
    Plan.LEAVE_ESCALATION: "large",
    Plan.LEAVE_LARGE_STREAM: "large",
}
EMPTY = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}

books = {name: Books(caps["budget"], caps["spend"]) for name, caps in TENANTS.items()}
hang_ups: Counter[str] = Counter()


@functools.cache
def whole(prompt: str, model: str, with_logprobs: bool) -> Json:
    return msgspec.json.decode(upstream.reply(prompt, model, False, with_logprobs)[0])


def answer_tokens(prompt: str, model: str) -> int:
    return whole(prompt, model, False)["usage"]["completion_tokens"]


@functools.cache
def reply(
    prompt: str | None, model: str, is_streamed: bool, with_logprobs: bool, *counts: int
) -> list[bytes]:
    """A stream is in two halves, which is cheap. "" stands for tools, and None for no answer."""
    writer, usage = ReplyWriter(model), Usage(*counts)
    choices = [EMPTY] if prompt is None else whole(prompt, model, with_logprobs)["choices"]
    if not is_streamed:
        return [writer.completion(choices, usage)]
    if not prompt:
        return [writer.events(choices, usage), DONE]
    *chunks, _ = upstream.reply(prompt, model, True, with_logprobs)
    half = len(chunks) // 2 or 1
    return [b"".join(chunks[:half]), b"".join([*chunks[half:], writer.usage_chunk(usage), DONE])]


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"] == "/books":
        body = msgspec.json.encode({"books": books, "hang_ups": hang_ups})
        return await upstream.respond(send, [body], is_streamed=False)
    if scope["method"] == "GET":
        return await upstream.app(scope, receive, send)
    try:
        request = msgspec.json.decode(await upstream.read_all(receive))
    except msgspec.DecodeError:
        return None  # Its sender was killed, or hung up.
    tenant, plan, _ = dict(scope["headers"])[b"x-request-id"].decode().split(".")
    model, is_streamed = request["model"], bool(request.get("stream"))
    prompt = "" if request.get("tools") else request["messages"][-1]["content"]
    num_read = round(Tokens.of(request, None).prompt)
    num_written = min(answer_tokens(prompt, model), request.get("max_tokens") or 10**9)
    left = LEFT_MODELS.get(plan)
    if model == "small" and left != "small":
        books[tenant].count_draft(Tokens(num_read, answer_tokens(prompt, "large")))
    elif model == "large":
        with books[tenant].call(Tokens(num_read, num_written), is_alias=plan == Plan.ALIAS):
            await asyncio.sleep(LARGE_SECONDS)
    if (model, left) == ("small", "large"):
        prompt = None
    pieces = reply(prompt, model, is_streamed, bool(request.get("logprobs")), num_read, num_written)
    if model != left:
        return await upstream.respond(send, pieces, is_streamed=is_streamed)
    if plan in MID_STREAM:
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": pieces[0], "more_body": True})
    try:
        await asyncio.wait_for(receive(), HANG_UP_SECONDS)
        hang_ups[plan] += 1
    except TimeoutError:
        hang_ups["outlived"] += 1
