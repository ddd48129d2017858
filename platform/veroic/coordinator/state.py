"""The files in the state folder. Each is written whole, and names its format version."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from veroic import storage
from veroic.errors import VeroicError

FORMAT_VERSION = 1


class Stored(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION


S = TypeVar("S", bound=Stored)


def read_state(uri: str, shape: type[S]) -> S | None:
    """The file's content, or None where there provably is no such file."""
    if not storage.exists(uri):
        return None
    raw = storage.read_bytes(uri)
    try:
        version = msgspec.json.decode(raw, type=Stored).format_version
        if version > FORMAT_VERSION:
            raise VeroicError(
                f"{uri} has format version {version}, and this Veroic reads up to "
                f"{FORMAT_VERSION}: upgrade Veroic, or use another state folder"
            )
        return msgspec.json.decode(raw, type=shape)
    except ValueError as error:
        raise DamagedStateError(
            f"{uri} is damaged ({error}): restore it from a backup, or move it away"
        ) from None


def write_state(uri: str, content: Stored) -> None:
    storage.write_bytes(uri, msgspec.json.encode(content), private=True)


class DamagedStateError(VeroicError):
    pass
