"""A command's output folder. It replaces only what Veroic wrote there, and never an input."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from veroic import storage
from veroic.errors import VeroicError

MAX_INSPECTED_BYTES = 16 << 20
"""No output is larger, so the rest of a model's weights need not be read."""


@dataclass(slots=True, frozen=True)
class Output:
    """One kind of output, such as a bundle."""

    noun: str
    files: Mapping[str, Callable[[bytes], bool]]
    """For each file's name, whether Veroic wrote a given content."""

    def check(self, folder: str, inputs: Iterable[str] = ()) -> None:
        """Fail before the work, not after it. A local folder is not created yet."""
        if "://" not in folder:
            path = Path(storage.absolute(folder))
            with self._writing(folder):
                TemporaryFile(dir=next(p for p in (path, *path.parents) if p.exists())).close()
        read = set(map(_identity, inputs))
        for name, place in self.existing(folder).items():
            if _identity(place) in read:
                fault = "is an input of this command"
            elif not (
                storage.is_file(place)
                and self.files[name](storage.read_bytes(place, MAX_INSPECTED_BYTES))
            ):
                fault = f"is not part of a {self.noun} that Veroic wrote"
            else:
                continue
            raise VeroicError(
                f"{place} {fault}, and the {self.noun} would replace it; give --out another folder"
            )

    def existing(self, folder: str) -> dict[str, str]:
        """The places of the files that writing would replace, by name."""
        places = {name: storage.join(folder, name) for name in self.files}
        return {name: place for name, place in places.items() if storage.exists(place)}

    def write(self, folder: str, contents: Mapping[str, bytes]) -> None:
        with self._writing(folder):
            for name, content in contents.items():
                storage.write_bytes(storage.join(folder, name), content)

    @contextmanager
    def _writing(self, folder: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise VeroicError(
                f"cannot write the {self.noun} to the folder {folder}: {reason}"
            ) from error


def json_with(*keys: str) -> Callable[[bytes], bool]:
    """A test for a JSON object that has these keys."""

    def matches(content: bytes) -> bool:
        try:
            return msgspec.json.decode(content, type=dict[str, msgspec.Raw]).keys() >= set(keys)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return False

    return matches


def _identity(uri: str) -> tuple[str, str]:
    """Equal for two names of one file."""
    filesystem, path = storage.resolve(uri)
    kind = filesystem.type_name
    return kind, os.path.realpath(path) if kind == "local" else path
