"""Files by path or `pyarrow.fs` URI, so that nothing assumes a shared disk."""

import os
import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from pyarrow import ArrowInvalid, fs

from veroic.errors import VeroicError

_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)


def absolute(uri: str) -> str:
    """The same place, named so that another working directory finds it."""
    # `Path.expanduser` would raise on a name such as `~rows.csv`.
    return uri if "://" in uri else str(Path(os.path.expanduser(uri)).absolute())  # noqa: PTH111


def resolve(uri: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    if "://" not in uri:
        return fs.LocalFileSystem(), absolute(uri)
    place, mark, query = uri.partition("?")
    folder, _, name = place.rpartition("/")
    try:
        if folder.endswith("/") or not _PLAIN_NAME.fullmatch(name):
            return _open_uri(uri)
        filesystem, path = _open_uri(folder + mark + query)
    except (ArrowInvalid, OSError) as error:
        raise VeroicError(f"cannot open {uri}: {error}") from error
    return filesystem, posixpath.join(path, name)


@lru_cache(maxsize=64)
def _open_uri(uri: str) -> tuple[fs.FileSystem, str]:
    """A folder's files share one, since each new file system looks up credentials."""
    filesystem, path = fs.FileSystem.from_uri(uri)
    return filesystem, path


def is_local(uri: str) -> bool:
    return "://" not in uri or uri.startswith("file://")


def list_files(uri: str) -> list[fs.FileInfo]:
    """Those directly in a folder, which need not exist."""
    with reading(uri) as (filesystem, path):
        infos = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    return [info for info in infos if info.is_file]


def delete(uri: str) -> None:
    filesystem, path = resolve(uri)
    filesystem.delete_file(path)


def join(uri: str, *names: str) -> str:
    """A name inside a folder. A URI's query, such as `?region=`, stays at the end."""
    folder, mark, query = uri.partition("?") if "://" in uri else (uri, "", "")
    return posixpath.join(folder, *names) + mark + query


def exists(uri: str) -> bool:
    return bool(_file_type(uri) != fs.FileType.NotFound)


def is_file(uri: str) -> bool:
    return _file_type(uri) not in (fs.FileType.NotFound, fs.FileType.Directory)


def _file_type(uri: str) -> fs.FileType:
    with reading(uri) as (filesystem, path):
        return filesystem.get_file_info(path).type


def read_bytes(uri: str, limit: int | None = None) -> bytes:
    """The whole file, or its first `limit` bytes."""
    with (
        reading(uri) as (filesystem, path),
        filesystem.open_input_stream(path, compression=None) as stream,
    ):
        return bytes(stream.read(limit))


@contextmanager
def reading(uri: str) -> Iterator[tuple[fs.FileSystem, str]]:
    """`resolve`, for a block whose `OSError` becomes a message that names `uri`."""
    try:
        yield resolve(uri)
    except FileNotFoundError:
        raise VeroicError(f"{uri} does not exist") from None
    except OSError as error:
        raise VeroicError(f"cannot read {uri}: {error}") from error


def write_bytes(uri: str, content: bytes, *, private: bool = False) -> None:
    """Write a whole file or none of it. `private` keeps a local file from other users."""
    filesystem, path = resolve(uri)
    if not isinstance(filesystem, fs.LocalFileSystem):
        # An object store shows an object only once it is complete.
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)
        return
    target = Path(path)
    target.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(mode=0o600 if private else 0o666)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # Or a power cut could bring the old file back.
        finally:
            os.close(folder)
    finally:
        partial.unlink(missing_ok=True)
