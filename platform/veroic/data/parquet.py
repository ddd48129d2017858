"""Recordings as Parquet. Fields of no fixed shape are JSON text; the rest are typed columns."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from veroic.data.recording import FORMAT_VERSION, Recording
from veroic.data.tables import open_parquet
from veroic.text.chat import Json

_VERSION_KEY = b"veroic.recording.version"
_JSON_FIELDS = ("messages", "options", "reference", "decision", "preference")
_JSON_ATTEMPT_FIELDS = ("tool_calls", "paid_tokens")

_ATTEMPT = pa.struct(
    {
        "model": pa.string(),
        "text": pa.string(),
        "tool_calls": pa.string(),
        "finish_reason": pa.string(),
        "is_refusal": pa.bool_(),
        "logprobs": pa.list_(pa.float64()),
        "samples": pa.list_(pa.string()),
        "verifier": pa.float64(),
        "correct": pa.bool_(),
        "score": pa.float64(),
        "prompt_tokens": pa.int64(),
        "completion_tokens": pa.int64(),
        "paid_tokens": pa.string(),
        "error": pa.string(),
    }
)
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "task": pa.string(),
        "messages": pa.string(),
        "options": pa.string(),
        "visible_tests": pa.list_(pa.string()),
        "reference": pa.string(),
        "default": _ATTEMPT,
        "enhanced": _ATTEMPT,
        "time": pa.float64(),
        "stream": pa.string(),
        "tenant": pa.string(),
        "propensity": pa.float64(),
        "decision": pa.string(),
        "preference": pa.string(),
    },
    metadata={_VERSION_KEY: str(FORMAT_VERSION)},
)


def encode(batches: Iterable[Iterable[Recording]]) -> bytes:
    """A Parquet file with one row group a batch."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, SCHEMA, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(pa.Table.from_pylist(list(map(_to_columns, batch)), SCHEMA))
    return bytes(sink.getvalue())


def stored_version(uri: str) -> int:
    """A file that another tool wrote has no version, and is read as the first."""
    with open_parquet(uri) as file:
        return int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 1))


def from_columns(fields: Json) -> Json:
    """Undo the JSON text. A file whose `messages` is a nested column has none."""
    if isinstance(fields.get("messages"), str):
        for holder, name in _json_cells(fields):
            if isinstance(holder[name], str):
                # Another tool's `reference` may be the plain answer.
                with suppress(msgspec.DecodeError) if name == "reference" else nullcontext():
                    holder[name] = msgspec.json.decode(holder[name])
    return fields


def _to_columns(row: Recording) -> Json:
    fields: Json = msgspec.to_builtins(row)
    for holder, name in _json_cells(fields):
        holder[name] = msgspec.json.encode(holder[name]).decode()
    return fields


def _json_cells(fields: Json) -> list[tuple[Json, str]]:
    cells = [(fields, name) for name in _JSON_FIELDS if name in fields]
    for attempt in (fields.get("default"), fields.get("enhanced")):
        if isinstance(attempt, dict):
            cells += [(attempt, name) for name in _JSON_ATTEMPT_FIELDS if name in attempt]
    return cells
