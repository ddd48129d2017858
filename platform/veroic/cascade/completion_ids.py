"""Completion ids that prove whose they are, so that feedback needs no shared table."""

import hashlib
import hmac
import secrets

_PREFIX = "chatcmpl-"
_UNRECORDED_PREFIX = _PREFIX + "u"
_TAG_CHARS = 16


def new_id(secret: bytes, tenant: str, *, is_recorded: bool = True) -> str:
    prefix = _PREFIX if is_recorded else _UNRECORDED_PREFIX
    return _sign(secret, tenant, prefix + secrets.token_hex(12)[len(prefix) - len(_PREFIX) :])


def new_request_id() -> str:
    return secrets.token_hex(16)


def is_recorded(completion_id: str) -> bool:
    """Whether a recording was to have a row for this completion, which feedback can label."""
    return not completion_id.startswith(_UNRECORDED_PREFIX)


def is_owner(secret: bytes, tenant: str, completion_id: str) -> bool:
    expected = _sign(secret, tenant, completion_id[:-_TAG_CHARS])
    return hmac.compare_digest(expected.encode(), completion_id.encode())


def _sign(secret: bytes, tenant: str, stem: str) -> str:
    tag = hashlib.blake2b(f"{tenant}/{stem}".encode(), key=secret, digest_size=_TAG_CHARS // 2)
    return stem + tag.hexdigest()
