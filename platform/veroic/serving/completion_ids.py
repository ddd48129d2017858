"""Completion ids that prove whose they are, so that feedback needs no shared table."""

import hashlib
import hmac
import secrets

_PREFIX = "chatcmpl-"
_TAG_CHARS = 16


def new_id(secret: bytes, tenant: str) -> str:
    return _sign(secret, tenant, _PREFIX + secrets.token_hex(12))


def is_owner(secret: bytes, tenant: str, completion_id: str) -> bool:
    expected = _sign(secret, tenant, completion_id[:-_TAG_CHARS])
    return hmac.compare_digest(expected.encode(), completion_id.encode())


def _sign(secret: bytes, tenant: str, stem: str) -> str:
    tag = hashlib.blake2b(f"{tenant}/{stem}".encode(), key=secret, digest_size=_TAG_CHARS // 2)
    return stem + tag.hexdigest()
