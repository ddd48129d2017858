"""A bundle on disk: its fields as JSON, where an array is a key into a safetensors file."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from veroic.errors import VeroicError
from veroic.outputs import Output, json_with

FORMAT_VERSION = 1
MANIFEST = "bundle.json"
WEIGHTS = "weights.safetensors"
MAX_BYTES = 16 << 20
MAX_MAGNITUDE = 1e30
"""Keeps every product in the forward pass finite."""

T = TypeVar("T")


class _Header(msgspec.Struct):
    format_version: int


def _are_our_weights(content: bytes) -> bool:
    try:
        return all(re.fullmatch(r"array_\d+", key) for key in safetensors.numpy.load(content))
    except (SafetensorError, KeyError):  # NumPy lacks some of a model's types, such as bfloat16.
        return False


BUNDLE = Output(
    "bundle",
    {MANIFEST: json_with("format_version", "pricing", "memory"), WEIGHTS: _are_our_weights},
)


def _require_moderate(number: str) -> None:
    if abs(float(number)) >= MAX_MAGNITUDE:
        raise ValueError(f"{MANIFEST} holds the number {number:.40}")


def encode(bundle: object) -> dict[str, bytes]:
    arrays: dict[str, np.ndarray] = {}

    def store(array: np.ndarray) -> str:
        key = f"array_{len(arrays):02}"
        arrays[key] = np.ascontiguousarray(array)
        return key

    fields = msgspec.to_builtins(bundle, enc_hook=store, order="deterministic")
    manifest = msgspec.json.encode({"format_version": FORMAT_VERSION, **fields})
    return {
        MANIFEST: msgspec.json.format(manifest) + b"\n",
        WEIGHTS: safetensors.numpy.save(arrays),
    }


def decode(files: Mapping[str, bytes], kind: type[T]) -> T:
    """The files may be anybody's upload: every fault is a `VeroicError`."""
    for name in (MANIFEST, WEIGHTS):
        if name not in files:
            raise VeroicError(f"the bundle has no {name}; give a folder that `veroic train` wrote")
        if len(files[name]) > MAX_BYTES:
            raise VeroicError(f"the bundle's {name} is over the limit of {MAX_BYTES >> 20} MiB")
    try:
        version = msgspec.json.decode(files[MANIFEST], type=_Header).format_version
        if version != FORMAT_VERSION:
            raise VeroicError(
                f"the bundle has format version {version} and this Veroic reads version "
                f"{FORMAT_VERSION}; upgrade Veroic, or train the bundle again with this one"
            )
        json.loads(files[MANIFEST], parse_float=_require_moderate, parse_int=_require_moderate)
        arrays = safetensors.numpy.load(files[WEIGHTS])

        def fetch(_: type, key: Any) -> np.ndarray:
            array = arrays.get(key)
            if array is None or array.dtype.kind not in "if":
                raise ValueError(f"{WEIGHTS} has no numeric array {key!r:.40}")
            if not (np.abs(array.astype(float)) < MAX_MAGNITUDE).all():
                raise ValueError(f"{key} in {WEIGHTS} is not finite")
            return array

        return msgspec.json.decode(files[MANIFEST], type=kind, dec_hook=fetch)
    except (ValueError, msgspec.DecodeError, KeyError, RecursionError, SafetensorError) as error:
        raise VeroicError(f"the bundle is damaged ({error}); copy or train it again") from None
