"""Providers' own ways, mocked from their docs and source."""

import asyncio
import json
import ssl
import subprocess
from contextlib import suppress

import msgspec
import pytest
from aiohttp import web

from tests.engines.calls import ask, both_ways, complete, failure
from tests.engines.test_adapter import KINDS, SCHEMA, refusing
from tests.support import drafts
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import Reply, Upstream, tool_call
from veroic.engines.faults import UNREACHABLE, UPSTREAM_AUTH, upstream_error
from veroic.engines.replies import read_json


class Anthropic(Upstream):
    async def _list_models(self, request):
        if request.headers.get("x-api-key") != self.api_key:
            raise web.HTTPUnauthorized
        assert request.headers["anthropic-version"]
        return web.json_response({"data": [{"id": "mock", "type": "model"}]})


class Gemini(Upstream):
    def _check_key(self, request):
        error = {"code": 400, "message": "API key not valid. Please pass a valid API key."}
        raise web.HTTPBadRequest(text=json.dumps([{"error": error}]))


class Ollama(Upstream):
    """Like every `Upstream`, it says that it read 37 tokens."""

    async def _list_models(self, request):
        return web.json_response({"data": [{"id": "mock", "owned_by": "library"}]})


async def test_anthropic_starts_and_is_shown_the_schema(build, monkeypatch):
    monkeypatch.setenv("VEROIC_DEFAULT_API_KEY", "sk-right")
    with Anthropic(api_key="sk-right") as server:
        engine = build(server.url)
        assert await engine.ready() == "mock"
        await complete(engine, ask(response_format=SCHEMA))
        assert '{"type":"object"}' in server.calls[0].body["messages"][0]["content"]
        server.api_key = "sk-other"
        assert (await failure(build(server.url).ready())).code == UPSTREAM_AUTH


async def test_an_overloaded_server_did_no_work(build, upstream):
    upstream.reply = Reply(status=529, error="Overloaded")
    error = await failure(complete(build(upstream.url, "enhanced"), ask()))
    assert (error.status, error.worked) == (503, False)


async def test_geminis_bad_key_is_named_at_the_start(build):
    with Gemini() as server:
        error = await failure(build(server.url, model="gemini").ready())
    assert error.code == UPSTREAM_AUTH and "VEROIC_DEFAULT_API_KEY" in error.message


def test_an_error_in_a_list_gives_its_message():
    assert upstream_error(400, b'[{"error": {"code": 400, "message": "No."}}]').message == "No."


@both_ways
async def test_ollama_is_bounded_and_its_silent_cut_is_an_overflow(build, call):
    with Ollama() as server:
        engine = build(server.url)
        await engine.ready()
        await call(engine, ask(max_completion_tokens=5))
        assert server.calls[0].body["max_tokens"] == 5
        for text in ("word " * 300, "汉字" * 1000):
            assert (await failure(call(engine, ask(text)))).is_context_overflow


@pytest.mark.parametrize("send", [drafts.ask, drafts.stream])
def test_a_history_that_ollama_cut_goes_to_the_large_model(upstream, send):
    with Ollama() as small, in_process(small, upstream) as gateway:
        reply = send(gateway.client, "word " * 300)
    assert drafts.verdict(reply) == ("enhanced", "default_overflow")


def test_an_adapted_escalation_is_one_call_and_shows_in_the_status(upstream):
    request, words, when = KINDS["signature required"]
    upstream.reply = refusing(words, when)
    with Upstream(drafts.BAD) as small, in_process(small, upstream) as gateway:
        assert drafts.verdict(drafts.ask(gateway.client, **request)) == ("enhanced", "risky")
        shown = wait_until(lambda: gateway.status()["pools"]["enhanced"].get("adaptations"))
        assert shown == ["mark tool calls that have no thought signature"]
        assert "adaptations" not in gateway.status()["pools"]["default"]
    assert [when(call.body) for call in upstream.calls] == [True, False]


def test_a_streamed_calls_signature_reaches_the_client(upstream):
    signature = {"google": {"thought_signature": "abc"}}
    delta = {"tool_calls": [tool_call("f", {}) | {"extra_content": signature}]}
    event = json.dumps({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]})
    upstream.reply = Reply(raw=[f"data: {event}\n\n".encode()])
    with in_process(upstream, upstream) as gateway:
        chunks = drafts.stream(gateway.client)
    (call,) = (c for each in chunks for one in each.choices for c in one.delta.tool_calls or ())
    assert call.extra_content == signature


@pytest.mark.parametrize("is_bypassed", [False, True])
async def test_https_goes_through_the_proxy_without_the_key(
    build, upstream, monkeypatch, is_bypassed
):
    seen = []

    async def refuse(reader, writer):
        seen.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1" if is_bypassed else "other")
        monkeypatch.setenv("VEROIC_DEFAULT_API_KEY", "sk-right")
        await complete(build(upstream.url), ask())
        engine = build(upstream.url.replace("http", "https"), model="mock")
        error = await failure(complete(engine, ask()))
    assert (error.code, error.worked, len(seen)) == (UNREACHABLE, False, not is_bypassed)
    assert all(each.startswith(b"CONNECT ") and b"sk-right" not in each for each in seen)


async def test_a_call_is_answered_through_a_tunnel(build, upstream, monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -days 1"
    files = tmp_path / "cert", tmp_path / "key"
    arguments = [*command.split(), "-out", files[0], "-keyout", files[1]]
    await asyncio.to_thread(subprocess.run, arguments, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)
    trusting = ssl.create_default_context(cafile=files[0])
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", trusting)

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await writer.start_tls(context)
        replies, requests = await asyncio.open_connection("127.0.0.1", upstream.port)
        await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "other")
        engine = build(f"https://localhost:{upstream.port}/v1", "enhanced")
        assert (await complete(engine, ask())).choices[0].message.content == "The answer is 4."


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (rb'[NaN, -Infinity, Infinity, "NaN \" -Infinity"]', [*[None] * 3, 'NaN " -Infinity']),
        (rb'["\ud83d", "\ud83d\ude00", "\\ud83d", "\uDE00x"]', ["?", "😀", r"\ud83d", "?x"]),
    ],
)
def test_what_json_lacks_is_mended_and_text_is_kept(sent, read):
    assert read_json(msgspec.json.decode, sent) == read
