"""A judge's saved votes, one for each order in which it saw a row's two answers.

They lie in `_judge/` beside the recordings, which are never rewritten. Each run appends to a file
of its own. Where that folder is read-only or remote, the file is in the user's state folder, and
a remote folder gets a copy of it.
"""

import hashlib
import os
import posixpath
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from veroic import storage
from veroic.data.recording import Preference, Probability, Recording
from veroic.data.tables import list_files
from veroic.environment import state_home
from veroic.errors import VeroicError
from veroic.text.chat import Route

NO_JUDGE = "none"
FOLDER = "_judge"
ORDERS: tuple[Route, Route] = ("default", "enhanced")
_COPY_INTERVAL_S = 30.0


class Vote(msgspec.Struct, kw_only=True):
    row: str
    """The row's `row_key`."""
    model: str
    first: Route
    """The answer that was shown first."""
    scores: tuple[Probability, Probability] | None
    """Of the draft and the enhanced answer. None where the reply named no choice."""


def row_key(row: Recording) -> str:
    """Equal for rows that put the same question to a judge, whatever their ids and formats."""
    answers = [(a.text, a.tool_calls) for a in (row.default, row.enhanced) if a]
    content = msgspec.json.encode((row.messages, row.reference, answers), order="sorted")
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def folder_of(file: str) -> str:
    path, mark, query = file.partition("?") if "://" in file else (storage.absolute(file), "", "")
    return posixpath.dirname(path) + mark + query


class Votes:
    """Those saved for some folders of recordings."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._votes: dict[str, dict[str, dict[Route, Vote]]] = {}
        places = (place for folder in set(folders) for place in _places(folder))
        files = [file for place in places for file in _journals(place)]
        decoder = msgspec.json.Decoder(Vote)
        for file in sorted(files, key=lambda file: posixpath.basename(file.partition("?")[0])):
            for line in storage.read_bytes(file).splitlines():
                with suppress(ValueError):  # A kill can cut the last line short.
                    self.add(decoder.decode(line))

    def add(self, vote: Vote) -> None:
        self._votes.setdefault(vote.row, {}).setdefault(vote.model, {})[vote.first] = vote

    def of(self, key: str, model: str) -> dict[Route, Vote]:
        return self._votes.get(key, {}).get(model, {})

    def preference(self, row: Recording, model: str | None = None) -> Preference | None:
        """The mean of both orders, by `model`, or else by the latest judge that gave both."""
        if not self._votes or row.enhanced is None:
            return None
        for name, votes in reversed(self._votes.get(row_key(row), {}).items()):
            scores = [vote.scores for vote in votes.values() if vote.scores]
            if model in (None, name) and len(scores) == len(ORDERS):
                default, enhanced = (sum(pair) / 2 for pair in zip(*scores, strict=True))
                return Preference(model=name, default=default, enhanced=enhanced)
        return None


class Journal:
    """Saves one run's votes for one folder of recordings."""

    def __init__(self, folder: str) -> None:
        """This fails, before anything is bought, if there is nowhere to write."""
        name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.jsonl"
        beside, spare = (storage.join(place, name) for place in _places(folder))
        self._copy = beside if "://" in folder else None
        self._copied_at = time.monotonic()
        for place in [spare] if self._copy else [beside, spare]:
            with suppress(OSError):
                self.path = Path(place)
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch()
                return
        raise VeroicError(
            f"cannot save a judge's verdicts in {folder} or {state_home()}: set XDG_STATE_HOME to "
            "a folder that you can write to"
        )

    def add(self, vote: Vote) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(vote) + b"\n")
        except OSError as error:
            raise VeroicError(f"cannot save a verdict in {self.path}: {error}") from error
        if time.monotonic() - self._copied_at > _COPY_INTERVAL_S:
            self._send_copy()

    def close(self) -> None:
        if self.path.stat().st_size:
            self._send_copy()
        else:
            self.path.unlink()

    def _send_copy(self) -> None:
        if self._copy:
            with suppress(OSError):  # The store may be read-only, and the votes are safe here.
                storage.write_bytes(self._copy, self.path.read_bytes())
        self._copied_at = time.monotonic()


def _journals(place: str) -> list[str]:
    try:
        return list_files(place, [".jsonl"])
    except VeroicError:  # There is none, or this user may read only the recordings.
        return []


def _places(folder: str) -> tuple[str, str]:
    """Beside the recordings, and in the user's state folder."""
    name = folder.partition("?")[0] if "://" in folder else os.path.realpath(folder)
    digest = hashlib.blake2b(os.fsencode(name), digest_size=12).hexdigest()
    return storage.join(folder, FOLDER), str(state_home() / FOLDER / digest)
