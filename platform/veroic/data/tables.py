"""Rows from a JSON Lines, JSON or Parquet file, each with the place that it came from."""

import functools
import io
import itertools
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from veroic import storage
from veroic.errors import VeroicError
from veroic.text.chat import Json

MAX_ROW_CHARS = 64 << 20
MAX_JSON_CHARS = 2 << 30

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")
_SURROGATE_ESCAPE = re.compile(
    r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F]\w\w))"
)
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Row(NamedTuple):
    place: str
    """The file and line, for an error message."""
    fields: Json


def suffix(uri: str) -> str:
    """The format's suffix in lower case, looking through `.gz`."""
    name = storage.resolve(uri)[1].lower().removesuffix(".gz").rpartition("/")[2]
    return name[name.rfind(".") :] if "." in name else ""


def list_files(uri: str, suffixes: Collection[str]) -> list[str]:
    """The file itself, or a folder's data files in name order, without hidden ones."""
    if storage.is_file(uri):
        return [uri]
    with storage.reading(uri) as (filesystem, path):
        entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    names = (entry.path.removeprefix(path.rstrip("/") + "/") for entry in entries if entry.is_file)
    return [
        storage.join(uri, quote(name) if "://" in uri else name)
        for name in sorted(names)
        if name.lower().removesuffix(".gz").endswith(tuple(suffixes))
        and not any(part.startswith((".", "_", "~$")) for part in name.split("/"))
    ]


@functools.lru_cache(maxsize=1024)
def field_name(name: str) -> str:
    """One spelling for `Possible Answers`, `possible-answers` and `possible_answers`."""
    return "_".join(name.lower().replace("-", " ").split())


def present(fields: Json) -> Json:
    """A row's fields by `field_name`, without the nulls that other tools write for absent ones."""
    return {field_name(name): value for name, value in fields.items() if value is not None}


def read_table(uri: str) -> Iterator[Row]:
    """Stream a file's rows."""
    return _parquet_rows(uri) if suffix(uri) in PARQUET_SUFFIXES else _json_rows(uri)


def read_lines(uri: str) -> Iterator[str]:
    with _open_text(uri) as text:
        yield from _lines(text, uri, MAX_ROW_CHARS)


def decode_json(text: str) -> Any:
    """Python's NaN becomes null. Half an emoji, which no model can take, becomes `?`."""
    if "\\ud" in text or "\\uD" in text:
        text = _SURROGATE_ESCAPE.sub(lambda match: "?" if match["half"] else match[0], text)
    return _DECODER.decode(text)


@contextmanager
def open_parquet(uri: str) -> Iterator[pq.ParquetFile]:
    filesystem, path = storage.resolve(uri)
    try:
        with filesystem.open_input_file(path) as file:
            yield pq.ParquetFile(file)
    except (OSError, pa.ArrowException) as error:
        raise VeroicError(f"cannot read {uri} as Parquet: {error}") from error


def _parquet_rows(uri: str) -> Iterator[Row]:
    with open_parquet(uri) as file:
        batches = (b.to_pylist(maps_as_pydicts="strict") for b in file.iter_batches(batch_size=256))
        for number, fields in enumerate(itertools.chain.from_iterable(batches), 1):
            yield Row(f"{uri}, row {number}", fields)


@contextmanager
def _open_text(uri: str) -> Iterator[io.TextIOWrapper]:
    """UTF-8, UTF-16 or UTF-32, which their first bytes tell apart. A code page has no such sign."""
    with storage.reading(uri) as (filesystem, path):
        compression = "gzip" if path.lower().endswith(".gz") else None
        with io.BufferedReader(filesystem.open_input_stream(path, compression)) as stream:
            try:
                yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)))
            except UnicodeError:
                raise VeroicError(f"{uri} is not Unicode text: save it as UTF-8") from None


def _lines(text: io.TextIOWrapper, uri: str, limit: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limit), ""), 1):
        if len(line) == limit:
            raise VeroicError(f"{uri}, line {number}: over {limit >> 20} MiB; write one row a line")
        # Joining files that Windows saved leaves a byte-order mark inside.
        yield line.lstrip("\ufeff")


def _json_rows(uri: str) -> Iterator[Row]:
    """One object a line, or one document that is an array of them."""
    with _open_text(uri) as text:
        limit = MAX_JSON_CHARS if suffix(uri) == ".json" else MAX_ROW_CHARS
        lines = _lines(text, uri, limit)
        is_first = True
        for number, line in enumerate(lines, 1):
            if line.isspace() or not line:
                continue
            if is_first and (line.lstrip().startswith("[") or line.strip() == "{"):
                yield from _document_rows(line + text.read(MAX_JSON_CHARS), uri, number)
                return
            is_first = False
            yield _object(_decode(line, uri, number), f"{uri}, line {number}")


def _document_rows(document: str, uri: str, first_line: int) -> Iterator[Row]:
    value = _decode(document, uri, first_line)
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield _object(item, f"{uri}, item {number}")


def _decode(text: str, uri: str, first_line: int) -> Any:
    try:
        return decode_json(text.rstrip())
    except json.JSONDecodeError as error:
        raise VeroicError(
            f"{uri}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}); write one object a line, or one array of objects"
        ) from None
    except (RecursionError, ValueError):
        raise VeroicError(
            f"{uri}, line {first_line}: the JSON is nested too deeply, or holds a huge number"
        ) from None


def _object(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise VeroicError(f"{place}: a row must be a JSON object, not {type(value).__name__}")
    return Row(place, value)
