"""Who is calling, and how much they may send."""

import asyncio
import zlib
from collections.abc import Mapping

from starlette.types import Receive

from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.keys import DEFAULT_TENANT, digest
from veroic.coordinator.tenant import Tenant
from veroic.engines.protocol import ApiError
from veroic.environment import ADMIN_KEY_VARIABLE

RawHeaders = Mapping[bytes, bytes]

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def authenticate(coordinator: CoordinatorClient, headers: RawHeaders) -> tuple[Tenant, bool]:
    """The caller's tenant, and whether the key is the admin's."""
    keyring = coordinator.directives.keyring
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    key_digest = digest(key.strip()) if keyring.owners and scheme.lower() == b"bearer" else b""
    if key_digest not in keyring.owners and (other := headers.get(b"x-api-key")):
        key, key_digest = other, digest(other.strip())
    name = keyring.owners.get(key_digest, DEFAULT_TENANT if keyring.is_open else None)
    if name is None:
        problem = "this API key is not valid" if key else "no API key was given"
        message = f"{problem}; send yours as `Authorization: Bearer KEY` or `x-api-key: KEY`"
        raise ApiError(401, message, code="invalid_api_key")
    return coordinator.tenants[name], key_digest == keyring.admin_digest


def authenticate_admin(coordinator: CoordinatorClient, headers: RawHeaders) -> Tenant:
    tenant, is_admin = authenticate(coordinator, headers)
    if coordinator.directives.keyring.admin_digest is None:
        raise ApiError(403, f"admin calls are off: start Veroic with {ADMIN_KEY_VARIABLE} set")
    if not is_admin:
        raise ApiError(403, f"this call needs the admin key ({ADMIN_KEY_VARIABLE})")
    return tenant


async def read_body(
    headers: RawHeaders, receive: Receive, max_bytes: int, max_seconds: float
) -> bytes:
    pieces, size = [], 0
    declared = int(headers.get(b"content-length", 0))
    try:
        async with asyncio.timeout(max_seconds):
            while max(size, declared) <= max_bytes:
                message = await receive()
                pieces.append(message.get("body", b""))
                size += len(pieces[-1])
                if not message.get("more_body") and size <= max_bytes:
                    return _decompress(b"".join(pieces), headers, max_bytes)
    except TimeoutError:
        raise ApiError(408, "the request's body did not arrive in time") from None
    raise _too_large(max_bytes)


def _decompress(body: bytes, headers: RawHeaders, max_bytes: int) -> bytes:
    encoding = headers.get(b"content-encoding", b"").lower()
    if encoding in (b"br", b"zstd", b"compress"):
        raise ApiError(415, f"a {encoding.decode()} body cannot be read: send it plain or as gzip")
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        return body
    reader = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = reader.decompress(body, max_bytes + 1)
    except zlib.error as error:
        raise ApiError(400, f"the body is not valid {encoding.decode()}: {error}") from None
    if len(body) > max_bytes:
        raise _too_large(max_bytes)
    if not reader.eof or reader.unused_data:
        raise ApiError(400, f"the body is not one whole {encoding.decode()} stream")
    return body


def _too_large(max_bytes: int) -> ApiError:
    return ApiError(413, f"the body is larger than {max_bytes} bytes", code="request_too_large")
