"""NRRD and MetaImage: a header of text, and voxels after it or in a file beside it."""

import bz2
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from medclf.core.errors import InputError
from medclf.io.grid import Grid
from medclf.io.pixels import Unreadable
from medclf.io.volumes import Volume, inflating, three_axes

MAX_HEADER_BYTES = 2**20

_LPS = (-1.0, -1.0, 1.0)  # as right, anterior and superior
_SPACES = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1.0, 1.0, 1.0)),
}
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}
# Words of C's types, which both formats use. MetaImage's long has 32 bits, and NRRD has none.
_TYPES = {
    "char": "i1", "int8": "i1", "short": "i2", "shortint": "i2", "int16": "i2", "int": "i4",
    "int32": "i4", "long": "i4", "longlong": "i8", "longlongint": "i8", "int64": "i8",
    "float": "f4", "double": "f8",
}  # fmt: skip
_AS_TEXT = (
    "its voxels are written as text, or after other data. Save it raw or compressed, as ITK and "
    "3D Slicer do."
)
_MODALITIES = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR", "MET_MOD_NM": "NM", "MET_MOD_US": "US"}


def open_nrrd(path: Path, files: ExitStack) -> Volume:
    """Read the header, and leave the file at its first voxel."""
    import nrrd

    file = files.enter_context(path.open("rb"))
    if not file.peek(4).removeprefix(b"\xef\xbb\xbf").startswith(b"NRRD"):
        raise ValueError("its header is damaged")
    header: dict[str, Any] = nrrd.read_header(_lines(file))
    sizes, directions = list(header["sizes"]), header.get("space directions")
    spacings, layers = header.get("spacings"), 1
    if header.get("kinds", ["domain"])[0].lower() not in ("domain", "space", "???", "none"):
        layers, sizes = int(sizes[0]), sizes[1:]
        directions, spacings = (None if one is None else one[1:] for one in (directions, spacings))
    extent = three_axes(sizes)
    if directions is None and spacings is not None:
        directions = np.diag(spacings)
    signs = _SPACES.get(header.get("space", "").lower(), _LPS)
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0], 1.0)
    grid = _grid(extent, directions, header.get("space origin"), np.multiply(signs, unit))
    dtype = _dtype(header["type"], header.get("endian") == "big")

    name = header.get("data file") or header.get("datafile")
    data = _beside(path, name) if name else None
    file = files.enter_context(data.open("rb")) if data else file
    skip = header.get("byte skip") or header.get("byteskip") or 0
    encoding = "text" if header.get("line skip") or header.get("lineskip") else header["encoding"]
    read: Callable[[int], bytes] = file.read
    if encoding == "raw":
        _skip(file, skip, dtype.itemsize * layers * int(np.prod(extent)))
    elif encoding in ("gzip", "gz") and not skip:
        read = inflating(file)
    elif encoding in ("bzip2", "bz2") and not skip:
        read = files.enter_context(bz2.BZ2File(file)).read
    else:
        raise Unreadable(_AS_TEXT)
    return Volume(grid, dtype, read, layers=layers, segments=_segments(header), data=data)


def _segments(header: Mapping[str, Any]) -> dict[tuple[int, int], tuple[int, str]]:
    """3D Slicer's segments. In one layer each keeps its value; in several they count from 1."""
    found: list[tuple[int, int, str]] = []
    while (name := header.get(f"Segment{(at := len(found))}_Name")) is not None:
        layer, value = (header.get(f"Segment{at}_{key}") for key in ("Layer", "LabelValue"))
        found.append((at if layer is None else int(layer), int(value or 1), name))
    layered = any(layer for layer, _, _ in found)
    return {
        (layer, value): (at if layered else value, name or str(at))
        for at, (layer, value, name) in enumerate(found, start=1)
    }


def open_metaimage(path: Path, files: ExitStack) -> Volume:
    """Read the header, and leave the file at its first voxel."""
    file, header = files.enter_context(path.open("rb")), {}
    for line in _lines(file):
        key, _, value = (part.strip() for part in line.partition("="))
        header[key] = value
        if key == "ElementDataFile":  # by the format, the last
            break
    else:
        raise ValueError("its header is cut short")

    def numbers(*synonyms: str) -> Any:
        return next((np.array(header[k].split(), float) for k in synonyms if k in header), None)

    def is_true(*synonyms: str) -> bool:
        return any(header.get(key, "").lower() in ("true", "1") for key in synonyms)

    sizes = [int(size) for size in header["DimSize"].split()]
    extent, layers = three_axes(sizes), int(header.get("ElementNumberOfChannels", 1))
    turn = numbers("TransformMatrix", "Orientation", "Rotation")
    directions = np.eye(len(sizes)) if turn is None else turn.reshape(len(sizes), -1)
    spacing = numbers("ElementSpacing", "ElementSize")
    directions = None if spacing is None else directions * spacing[:, None]
    grid = _grid(extent, directions, numbers("Offset", "Position", "Origin"), _LPS)
    big = is_true("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    dtype = _dtype(header["ElementType"].removeprefix("MET_"), big)

    name = header["ElementDataFile"]
    data = None if name.upper() == "LOCAL" else _beside(path, name)
    file = files.enter_context(data.open("rb")) if data else file
    if "BinaryData" in header and not is_true("BinaryData"):
        raise Unreadable(_AS_TEXT)
    _skip(file, int(header.get("HeaderSize", 0)), dtype.itemsize * layers * int(np.prod(extent)))
    read = inflating(file) if is_true("CompressedData") else file.read
    modality = _MODALITIES.get(header.get("Modality", ""))
    return Volume(grid, dtype, read, layers=layers, modality=modality, data=data)


def _lines(file: BinaryIO) -> Iterator[str]:
    while line := file.readline(MAX_HEADER_BYTES):
        if file.tell() >= MAX_HEADER_BYTES:
            raise ValueError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")
        yield line.decode("utf-8-sig", "replace")


def _grid(extent: tuple[int, int, int], directions: Any, origin: Any, signs: Any) -> Grid:
    """From each axis's step and the first voxel's place, in a space of two or three axes."""
    if directions is None:
        return Grid(extent)
    affine, steps = np.eye(4), np.array(directions, float)[:3, :3].T
    affine[: steps.shape[0], : steps.shape[1]] = steps
    if steps.shape == (3, 2):
        normal = np.cross(*steps.T)
        affine[:3, 2] = normal / np.linalg.norm(normal)
    if origin is not None:
        affine[: len(steps), 3] = origin[:3]
    affine[:3] *= np.array(signs)[:, None]
    return Grid(extent, affine, placed=origin is not None).checked()


def _dtype(name: str, big_endian: bool) -> np.dtype[Any]:
    word = name.lower().removesuffix("_t").replace(" ", "").replace("_", "")
    bare = word.removeprefix("un").removeprefix("signed").removeprefix("u")
    if bare not in _TYPES:
        raise ValueError(f"its voxels are of the unknown type '{name}'")
    code = _TYPES[bare].replace("i", "u") if word.startswith("u") else _TYPES[bare]
    return np.dtype((">" if big_endian else "<") + code)


def _beside(header: Path, name: str) -> Path:
    """The one file of voxels. A header may not point at any file on the machine."""
    relative = Path(name.replace("\\", "/"))
    data = header.parent / relative
    if relative.is_absolute() or ".." in relative.parts or not data.is_file():
        raise InputError(
            f"{header}: its voxels are in '{name}', which is not one file in its folder. Put that "
            "file beside it and name it so in the header, or save the scan as one file."
        )
    return data


def _skip(file: BinaryIO, count: int, voxel_bytes: int) -> None:
    """Both formats say with -1 that the voxels are the last bytes of the file."""
    if count == -1:
        count = os.fstat(file.fileno()).st_size - file.tell() - voxel_bytes
    if count < 0:
        raise ValueError("the file is shorter than its header says")
    file.seek(count, os.SEEK_CUR)
