"""The bytes of input files, read once for their hash, their format and their decoder."""

import io
import os
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Self

from medclf.io.recipes import bytes_hash, file_hash

HELD_BYTES = 2**23  # by one worker; what is larger is streamed, for its hash and again to decode it

_held: ContextVar[dict[Path, bytes]] = ContextVar("held")


class HeldFiles:
    """Hashes files. Inside its `with` block, `content` and `opened` take those from memory."""

    def __init__(self) -> None:
        self._contents: dict[Path, bytes] = {}
        self._hashes: dict[Path, str] = {}
        self._room = HELD_BYTES

    def __enter__(self) -> Self:
        self._token = _held.set(self._contents)
        return self

    def __exit__(self, *exception: object) -> None:
        _held.reset(self._token)

    def hash(self, path: Path) -> str:
        """The `file_hash` of a file."""
        return self._hashes.get(path) or self._hashes.setdefault(path, self._read(path))

    def _read(self, path: Path) -> str:
        with io.FileIO(os.fspath(path)) as file:
            status = os.fstat(file.fileno())
            if status.st_size > self._room:
                return _streamed_hash(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            data = self._contents[path] = file.readall()
        self._room -= len(data)
        return bytes_hash(data)


@lru_cache(maxsize=16)
def _streamed_hash(path: Path, *state: int) -> str:
    """Remembered while the file's `state` lasts, since many tasks share a long recording."""
    return file_hash(path)


def content(path: Path, most: int | None = None) -> bytes:
    """A file's bytes, or the first `most` of them."""
    if (held := _held.get({}).get(path)) is not None:
        return held[:most]
    with path.open("rb", buffering=0) as file:
        return file.read(most or -1)


def opened(path: Path) -> BinaryIO:
    """A file, open for reading."""
    held = _held.get({}).get(path)
    return path.open("rb") if held is None else io.BytesIO(held)
