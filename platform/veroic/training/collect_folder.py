"""The folder of a collection: whole Parquet parts, and a note of the models that filled it.

The parts are the only record of progress, so there is nothing that a kill could leave out of step
with them.
"""

import fcntl
import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec
from pyarrow import fs

from veroic import storage
from veroic.data.question import Question
from veroic.data.recording import Recording
from veroic.data.recordings import SUFFIXES, read_recordings, write_parquet
from veroic.data.tables import list_files
from veroic.errors import VeroicError
from veroic.text.chat import Json

MANIFEST = "_collection.json"


class _Manifest(msgspec.Struct):
    models: dict[str, str]
    options: Json = {}


def key(row: Question | Recording) -> bytes:
    """Two question sets may both number their rows from 1, so the messages count too."""
    return _digest(row.id, row.messages)


def _grading(row: Question | Recording) -> bytes:
    return _digest(row.task, row.reference or None, row.visible_tests)


def _digest(*parts: object) -> bytes:
    content = msgspec.json.encode(parts, order="deterministic")
    return hashlib.blake2b(content, digest_size=16).digest()


class Folder:
    def __init__(self, uri: str, models: dict[str, str], options: Json | None = None) -> None:
        """Refuses a folder that holds other models' answers, or answers asked for otherwise."""
        self._options = options or {}
        self._uri = uri
        self._models = models
        self._manifest = storage.join(uri, MANIFEST)
        self._is_claimed = storage.exists(self._manifest)
        self.done: dict[bytes, bytes] = {}
        if not (storage.exists(uri) and list_files(uri, SUFFIXES)):
            self._is_claimed = False
            return
        if not self._is_claimed:
            raise VeroicError(f"{uri} holds files that are not a collection's: give a new --out")
        self._check_models()
        self.done = {key(row): _grading(row) for row in read_recordings(uri)}

    def lacks(self, question: Question) -> bool:
        stored = self.done.get(key(question))
        if stored not in (None, _grading(question)):
            raise VeroicError(
                f"{self._uri} holds question {question.id!r} with another task, reference or "
                "tests: give a new --out. With replay: engines on the old one, no model runs again"
            )
        return stored is None

    def add(self, rows: list[Recording]) -> None:
        name = f"part-{time.time_ns() // 1_000_000}-{uuid.uuid4().hex[:8]}.parquet"
        try:
            if not self._is_claimed:
                storage.write_bytes(
                    self._manifest, msgspec.json.encode(_Manifest(self._models, self._options))
                )
                self._is_claimed = True
            write_parquet(rows, storage.join(self._uri, name))
        except OSError as error:
            raise VeroicError(f"cannot write to {self._uri}: {error}") from error

    def _check_models(self) -> None:
        try:
            manifest = msgspec.json.decode(storage.read_bytes(self._manifest), type=_Manifest)
        except msgspec.DecodeError:
            raise VeroicError(f"{self._manifest} is damaged: give a new --out") from None
        for name, value in manifest.options.items():
            if value != self._options.get(name):
                raise VeroicError(
                    f"{self._uri} was collected with {name} {value}, not "
                    f"{self._options.get(name)}: use the same, or give a new --out"
                )
        stored = manifest.models
        # Logged answers need no enhanced model, so a run with none fits a folder with one.
        if ("enhanced" in stored) != ("enhanced" in self._models):
            enhanced = {"enhanced": (stored | self._models)["enhanced"]}
            self._is_claimed = "enhanced" in stored
            stored, self._models = stored | enhanced, self._models | enhanced
        for role in stored | self._models:
            if stored.get(role) != self._models.get(role):
                raise VeroicError(
                    f"{self._uri} was collected with {role} model {stored.get(role, 'none')}, not "
                    f"{self._models.get(role, 'none')}: use the same models, or give a new --out"
                )


@contextmanager
def sole_writer(uri: str) -> Iterator[None]:
    """Keep a second run out of a local folder. An object store has no locks."""
    if storage.is_file(uri):
        raise VeroicError(f"{uri} is a file: --out names a folder")
    filesystem, path = storage.resolve(uri)
    with ExitStack() as stack:
        if isinstance(filesystem, fs.LocalFileSystem):
            try:
                filesystem.create_dir(path)
                stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise VeroicError(f"another run is collecting into {uri}: let it end") from None
            except OSError as error:
                raise VeroicError(f"cannot write to {uri}: {error}") from error
        yield
