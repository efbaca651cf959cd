"""The model file: a zip of `manifest.json`, arrays in NumPy's format, and their checksum."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from medclf.core.errors import InputError
from medclf.core.settings import Json
from medclf.io.cells import existing

FORMAT = 2
SUFFIX = ".medclf"
MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_MANIFEST_BYTES = 256 * 1024**2
MANIFEST, CHECKSUM = "manifest.json", "sha256"
_UNREADABLE = (
    zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, OSError,
    RuntimeError, SyntaxError,
)  # fmt: skip


def is_model(path: Path) -> bool:
    """Whether a file is meant as a model, by its extension or else by its first member."""
    if path.suffix.lower() == SUFFIX:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(30 + len(MANIFEST))[30:] == MANIFEST.encode()


def write_model(path: Path, manifest: Json, arrays: dict[str, np.ndarray]) -> None:
    """Write a model; the same content gives the same bytes."""

    def members() -> Iterator[tuple[str, bytes]]:
        yield MANIFEST, json.dumps({"format": FORMAT, **manifest}, indent=1).encode()
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            yield f"arrays/{name}.npy", buffer.getvalue()

    checksum = hashlib.sha256()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members():
            archive.writestr(zipfile.ZipInfo(name), content)
            checksum.update(content)
        archive.writestr(zipfile.ZipInfo(CHECKSUM), checksum.hexdigest())


def read_model(path: Path) -> tuple[Json, dict[str, np.ndarray]]:
    """The manifest and the arrays. Nothing in the file is run."""
    try:
        with zipfile.ZipFile(existing(path)) as archive:
            return _read(archive, path)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise damaged(path, "it is cut off, or no medclf model") from error


def damaged(path: Path, cause: str) -> InputError:
    """The error for a model that cannot be trusted."""
    return InputError(f"{path} cannot be opened: {cause}. Get a new copy, or train it again.")


def _read(archive: zipfile.ZipFile, path: Path) -> tuple[Json, dict[str, np.ndarray]]:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes. The limit is {MAX_UNPACKED_BYTES:,}, of which "
            f"{MAX_MANIFEST_BYTES:,} for the manifest."
        )
    content = archive.read(MANIFEST)
    manifest, checksum, arrays = json.loads(content), hashlib.sha256(content), {}
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path} has format {manifest['format']}, from a newer medclf; this one reads up to "
            f"{FORMAT}. Upgrade medclf."
        )
    members = {name: archive.read(name) for name in archive.namelist() if name != MANIFEST}
    stated = members.pop(CHECKSUM)
    for content in members.values():
        checksum.update(content)
    if stated != checksum.hexdigest().encode():
        raise damaged(path, "it was altered after it was written")
    for name in list(members):
        arrays[Path(name).stem] = _array(members.pop(name))
    return manifest, arrays


def _array(content: bytes) -> np.ndarray:
    """An array, unless its header claims more than follows it."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * max(dtype.itemsize, 1) > len(content):
        raise ValueError(shape)
    return np.load(io.BytesIO(content), allow_pickle=False)
