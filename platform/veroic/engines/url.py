"""An engine in front of OpenAI-compatible servers.

This is the gateway's hot path: a good reply passes through as bytes, unparsed.

A server may close an idle connection just as a call is written to it, and from here that looks
the same as a server that died with the call in hand. A draft is simply sent again. The enhanced
model's calls are counted against a hard cap, so each has a connection of its own and is sent once.
"""

import asyncio
import time
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache, cached_property

import aiohttp
import msgspec
from yarl import URL

from veroic.batching import fall_in
from veroic.engines.config import EngineSettings, Role
from veroic.engines.endpoints import Endpoint, Endpoints
from veroic.engines.events import EventReader
from veroic.engines.faults import (
    TIMED_OUT,
    UNREACHABLE,
    UPSTREAM_AUTH,
    read_retry_after,
    upstream_error,
)
from veroic.engines.makers import Maker
from veroic.engines.protocol import EngineError, Headers
from veroic.engines.replies import MALFORMED, parse_completion
from veroic.engines.wire import NEEDS_LOGPROBS, ReplyWriter, num_choices
from veroic.text.chat import Json

MAX_REPLY_BYTES = 256 << 20

_CONNECT_TIMEOUT_S = 5.0
_PROBE_TIMEOUT = aiohttp.ClientTimeout(total=5.0)
# Under the 5 s after which uvicorn, and so vLLM, closes an idle connection.
_KEEP_ALIVE_S = 4.0
# A stale connection fails within a round trip. One that lasted longer had a server at work.
_STALE_WITHIN_S = 1.0
_NOT_IN_HEAD = {"choices", "usage"}
_ANTHROPIC_VERSION = "2023-06-01"

_UNSENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)
_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class _Model(msgspec.Struct):
    id: str


class _Models(msgspec.Struct):
    data: list[_Model]


class UrlEngine:
    def __init__(self, settings: EngineSettings, role: Role, *, api_key: str | None = None) -> None:
        self._role = role
        self._model = settings.model
        self._model_is_given = settings.model is not None
        self._api_key = api_key
        self._endpoints = Endpoints(settings.urls, self._probe)
        # Not among a session's headers, which aiohttp would send to a proxy too.
        self._bearer = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._proxy_for = cache(_proxy_for)
        self.maker = Maker(settings.model)
        self._sessions: list[aiohttp.ClientSession] = []

    async def ready(self) -> str:
        await self._endpoints.require_healthy()
        assert self._model is not None
        return self._model

    async def complete(self, request: Json, headers: Headers) -> bytes:
        async with self._call(request, headers, {}) as response:
            return await _read(response)

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        expected = num_choices(request)
        async with self._call(request, headers, {"stream": True}) as response:
            if response.content_type == "application/json":
                whole = parse_completion(await _read(response))
                writer = ReplyWriter(str(self._model))
                writer.head |= {key: whole.body[key] for key in whole.body.keys() - _NOT_IN_HEAD}
                yield writer.events(whole.body["choices"], whole.usage)
                return
            reader, num_bytes = EventReader(), 0
            while not reader.done and (data := await response.content.readany()):
                _check_size(num_bytes := num_bytes + len(data))
                if events := reader.feed(data):
                    yield events
            if events := reader.flush():
                yield events
            if reader.error is not None:
                raise upstream_error(None, reader.error, secret=self._api_key)
            reader.check_complete(expected)
            if not response.content.is_eof():
                # The connection can be used again only once the end of the body is in.
                with suppress(*_BROKEN):
                    async with asyncio.timeout(0.05):
                        await response.content.wait_eof()

    async def close(self) -> None:
        await self._endpoints.close()
        for session in self._sessions:
            await session.close()

    @asynccontextmanager
    async def _call(
        self, request: Json, headers: Headers, extra: Json
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A 200 response. Leaving early closes the connection, which stops the server's work."""
        body = {**request, **extra, "model": self._model or await self.ready()}
        body.pop(NEEDS_LOGPROBS, None)
        failure: EngineError | None = None
        for endpoint in self._endpoints.ranked(request):
            endpoint.num_in_flight += 1
            try:
                async with await self._post(endpoint, body, headers) as response:
                    if response.status != 200:
                        raise await self._read_error(endpoint, response)
                    yield response
                    return
            except _UNSENT as error:
                reason = f"cannot reach the {self._role} model's server ({type(error).__name__})"
                failure = EngineError(reason, 503, code=UNREACHABLE)
                self._endpoints.mark(endpoint, failure)
            except _BROKEN as error:
                reason = f"the {self._role} model's connection broke ({type(error).__name__})"
                raise EngineError(reason, worked=True) from None
            finally:
                endpoint.num_in_flight -= 1
        assert failure is not None
        raise failure

    async def _read_error(
        self, endpoint: Endpoint, response: aiohttp.ClientResponse
    ) -> EngineError:
        error = upstream_error(response.status, await _read(response), secret=self._api_key)
        error.retry_after = read_retry_after(response.headers.get("retry-after"))
        if response.status in (502, 503, 504):
            self._endpoints.mark(endpoint, error)
        return error

    async def _post(
        self, endpoint: Endpoint, body: Json, headers: Headers
    ) -> aiohttp.ClientResponse:
        try:
            data = msgspec.json.encode(body)
        except (ValueError, RecursionError) as error:
            raise EngineError(f"the request cannot be sent as JSON: {error}", 400) from None
        await fall_in()
        url, headers = endpoint.chat_url, {**headers, **self._bearer}
        proxy = self._proxy_for(url)
        if self._role != "enhanced":
            sent_at = time.monotonic()
            try:
                return await self._pooled.post(
                    url, data=data, headers=headers, allow_redirects=False, proxy=proxy
                )
            except _DROPPED as error:
                if isinstance(error, _UNSENT) or time.monotonic() - sent_at > _STALE_WITHIN_S:
                    raise
        return await self._single_use.post(
            url, data=data, headers=headers, allow_redirects=False, proxy=proxy
        )

    async def _probe(self, endpoint: Endpoint) -> None:
        where = f"the {self._role} model's server at {endpoint.address}"
        try:
            status, reply = await self._list_models(endpoint)
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "it cannot be verified")
            raise EngineError(
                f"the certificate of {where} is not trusted ({cause}): use the name that it was "
                "issued for, and set SSL_CERT_FILE to a file with its authority's certificate"
            ) from None
        except aiohttp.ClientSSLError:
            raise EngineError(f"{where} does not speak TLS: try http:// in its URL") from None
        except TimeoutError:
            raise EngineError(f"{where} does not respond", 503, code=TIMED_OUT) from None
        except _BROKEN as error:
            way = " through HTTPS_PROXY" if self._proxy_for(endpoint.models_url) else ""
            reason = f"cannot reach {where}{way} ({type(error).__name__})"
            raise EngineError(reason, 503, code=UNREACHABLE) from None
        if status == 401 or (status == 400 and upstream_error(400, reply).code == UPSTREAM_AUTH):
            raise EngineError(
                f"{where} refused the API key: set VEROIC_{self._role.upper()}_API_KEY, or name "
                "the key's variable in api_key_env",
                code=UPSTREAM_AUTH,
            )
        if status >= 500 and status != 501:
            raise EngineError(f"{where} is not ready (HTTP {status})", 503)
        self.maker.see_listing(reply)
        # A server need not list its models if the settings name one.
        if not self._model_is_given:
            self._adopt_model(where, status, reply)

    async def _list_models(self, endpoint: Endpoint) -> tuple[int, bytes]:
        """Anthropic's list is part of its own API, which takes the key in another header."""

        async def get(headers: Headers) -> tuple[int, bytes]:
            url = endpoint.models_url
            async with self._single_use.get(
                url,
                headers=headers,
                allow_redirects=False,
                timeout=_PROBE_TIMEOUT,
                proxy=self._proxy_for(url),
            ) as response:
                return response.status, await _read(response)

        listing = await get(self._bearer)
        if self._api_key and (listing[0] == 401 or b"anthropic-version" in listing[1]):
            other = await get({"x-api-key": self._api_key, "anthropic-version": _ANTHROPIC_VERSION})
            if other[0] == 200:
                self.maker.name = "anthropic"
                return other
        return listing

    def _adopt_model(self, where: str, status: int, reply: bytes) -> None:
        fix = f"name one with --{self._role}-model, or `model` in the engine's settings"
        try:
            names = [model.id for model in msgspec.json.decode(reply, type=_Models).data]
        except MALFORMED:
            message = f"{where} gave no list of models (HTTP {status}): end its URL with /v1, or"
            raise EngineError(f"{message} {fix}", code="model_not_found") from None
        if self._model is None and len(names) != 1:
            listed = f"{len(names)} models ({', '.join(names[:10])})"
            raise EngineError(f"{where} lists {listed}: {fix}", code="model_not_found")
        self._model = self._model or names[0]
        if self._model not in names:
            raise EngineError(f"{where} does not serve {self._model}", code="model_not_found")

    @cached_property
    def _pooled(self) -> aiohttp.ClientSession:
        return self._open(aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S))

    @cached_property
    def _single_use(self) -> aiohttp.ClientSession:
        return self._open(aiohttp.TCPConnector(limit=0, force_close=True))

    def _open(self, connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        headers = {"Content-Type": "application/json", "User-Agent": "veroic"}
        session = aiohttp.ClientSession(
            connector=connector,
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_S),
        )
        self._sessions.append(session)
        return session


def _proxy_for(url: URL) -> str | None:
    """Only TLS goes through a proxy, which then sees neither keys nor prompts.

    aiohttp's `trust_env` would look this up in a thread for each call.
    """
    proxy = urllib.request.getproxies().get("https")
    if url.scheme != "https" or not proxy or urllib.request.proxy_bypass(url.raw_authority):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _read(response: aiohttp.ClientResponse) -> bytes:
    pieces, num_bytes = [], 0
    while data := await response.content.readany():
        _check_size(num_bytes := num_bytes + len(data))
        pieces.append(data)
    return b"".join(pieces)


def _check_size(num_bytes: int) -> None:
    if num_bytes > MAX_REPLY_BYTES:
        raise EngineError(f"the model's reply is over {MAX_REPLY_BYTES >> 20} MiB", worked=True)
