"""Keeps credentials out of recordings: fields that hold one are left out, and known keys masked."""

import re
from typing import Any

import msgspec

from veroic.signals.patterns import compile_pattern
from veroic.signals.safety import SECRET_HINT, mask_secrets

_CREDENTIAL = (
    r"(?i:(?:api|access|secret|private|subscription|account|auth)[_-]?keys?(?:[_-]?id)?"
    r"|(?:api|access|auth|bearer|session|refresh|security|identity|ad|hf)[_-]?token|\btoken"
    r"|secret|passw(?:or)?d|credentials?|authorization|cookie)"
)
_names_credential = re.compile(_CREDENTIAL + r"\Z").search
_HINT = compile_pattern(f'{_CREDENTIAL}":|{SECRET_HINT}')
# Within these a name declares a field, such as a tool's `password`, and holds nobody's.
_SCHEMA_FIELDS = {"parameters", "input_schema", "json_schema", "schema", "guided_json", "json"}


def redact(line: bytes) -> bytes:
    """A row's JSON without credentials. Most rows cost one scan, and are returned as they are."""
    if not _HINT.search(line):
        return line
    return msgspec.json.encode(_redact(msgspec.json.decode(line), in_schema=False))


def _redact(value: Any, *, in_schema: bool) -> Any:
    if isinstance(value, str):
        return mask_secrets(value)
    if isinstance(value, list):
        return [_redact(item, in_schema=in_schema) for item in value]
    if isinstance(value, dict):
        return {
            mask_secrets(name): _redact(item, in_schema=in_schema or name in _SCHEMA_FIELDS)
            for name, item in value.items()
            if in_schema or not _names_credential(name)
        }
    return value
