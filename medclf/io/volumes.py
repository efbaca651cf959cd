"""Volume files: NIfTI, NRRD and MetaImage. Each is a header and one run of voxels.

The voxels of all three are read here, a slab at a time. That holds memory to one copy of a scan,
and reads on to a compressed file's checksum, which nibabel and ITK pass over.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.lazy import load
from medclf.core.window import Unit
from medclf.io.grid import Grid
from medclf.io.pixels import Unreadable, check_size, reading

FORMATS = {
    ".nii": "NIfTI",
    ".nii.gz": "NIfTI",
    ".nrrd": "NRRD",
    ".nhdr": "NRRD",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
}
SUFFIXES = tuple(FORMATS)
MAX_SLICES = 100_000
MAX_LAYERS = 200
SLAB_VOXELS = 2**21
GZIP = b"\x1f\x8b"

_OPENERS = {
    "NIfTI": "medclf.io.nifti:open_nifti",
    "NRRD": "medclf.io.text_headers:open_nrrd",
    "MetaImage": "medclf.io.text_headers:open_metaimage",
}
_COMPRESSED_BYTES = 2**17  # read at a time
_SPARE_BYTES = 16  # a closing newline or the like may follow the voxels


@dataclass(frozen=True)
class Volume:
    """An open file whose header has been read."""

    grid: Grid
    dtype: np.dtype[Any]
    read: Callable[[int], bytes]
    """So many further bytes of voxels, or fewer at the end."""
    scale: tuple[float, float] = (1.0, 0.0)  # slope and intercept
    layers: int = 1
    """Values for each voxel: 3D Slicer keeps segments that overlap in layers."""
    segments: Mapping[tuple[int, int], tuple[int, str]] = field(default_factory=dict)
    """The number and name of a region, by its layer and value."""
    modality: str | None = None
    data: Path | None = None
    """The file of voxels, where the header is a file of its own."""

    @property
    def unit(self) -> Unit | None:
        """Unknown where the header names a modality other than CT; else the values must tell."""
        return None if self.modality in (None, "CT") else "unknown"

    def slabs(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """The first slice and the values of each slab, as (slices, rows, columns, layers)."""
        columns, rows, slices = self.grid.extent
        plane = (rows, columns, self.layers)
        step = max(SLAB_VOXELS // math.prod(plane), 1)
        for start in range(0, slices, step):
            size = min(step, slices - start) * math.prod(plane) * self.dtype.itemsize
            if len(data := self.read(size)) < size:
                raise ValueError("the file is shorter than its header says")
            if start + step >= slices and len(self.read(_SPARE_BYTES)) == _SPARE_BYTES:
                raise ValueError("the file is longer than its header says")
            values = np.frombuffer(data, self.dtype).reshape(-1, *plane)
            slope, intercept = self.scale
            yield start, values if self.scale == (1, 0) else values * np.float64(slope) + intercept


def volume_format(path: Path) -> str | None:
    """NIfTI, NRRD or MetaImage by the extension; None for any other file."""
    name = path.name.lower()
    return FORMATS.get(".nii.gz" if name.endswith(".nii.gz") else name[name.rfind(".") :])


@contextmanager
def open_volume(path: Path) -> Iterator[Volume]:
    """A volume within the limits. A decoding error inside the block names the file."""
    kind = volume_format(path)
    assert kind is not None
    with reading(path, f"{kind} file"), ExitStack() as files:
        volume: Volume = load(_OPENERS[kind])(path, files)
        columns, rows, slices = volume.grid.extent
        check_size(path, rows, columns * volume.layers, slices)
        if slices > MAX_SLICES or not 0 < volume.layers <= MAX_LAYERS:
            raise Unreadable(
                f"is over the limit of {MAX_SLICES:,} slices, or of {MAX_LAYERS} values a voxel. "
                "Split the scan."
            )
        yield volume


def inflating(file: BinaryIO) -> Callable[[int], bytes]:
    """Read a gzip or zlib stream, inflating no more than is asked for. Its end is checked."""
    pending = file.read(_COMPRESSED_BYTES)
    flag = igzip_lib.DECOMP_GZIP if pending.startswith(GZIP) else igzip_lib.DECOMP_ZLIB
    stream = igzip_lib.IgzipDecompressor(flag)

    def read(size: int) -> bytes:
        nonlocal stream, pending
        parts = []
        while size:
            if stream.eof:  # gzip may go on with a further member
                if not (pending := stream.unused_data + file.read(2)).startswith(GZIP):
                    break
                stream = igzip_lib.IgzipDecompressor(flag)
            if stream.needs_input and not (pending := pending or file.read(_COMPRESSED_BYTES)):
                raise ValueError("it is cut off")
            parts.append(stream.decompress(pending, size))
            pending, size = b"", size - len(parts[-1])
        return b"".join(parts)

    return read


def three_axes(sizes: Any) -> tuple[int, int, int]:
    """The extent of a scan from a header's sizes, of which those past the third must be 1."""
    if len(sizes) < 2 or any(size != 1 for size in sizes[3:]):
        raise Unreadable(
            f"has shape {'x'.join(map(str, sizes))}, but a scan has two or three axes. Save each "
            "volume as a file of its own."
        )
    first, second, third = map(int, (*sizes, 1)[:3])
    return first, second, third


def volume_grid(path: Path) -> Grid | None:
    """The grid of a volume file, from its header; None for any other file."""
    if not volume_format(path):
        return None
    with open_volume(path) as volume:
        return volume.grid


def with_data(path: Path) -> tuple[Path, ...]:
    """A file, after the file of voxels that it is the header of, if any."""
    if not path.name.lower().endswith((".nhdr", ".mhd")):
        return (path,)
    try:
        with open_volume(path) as volume:
            return (volume.data, path) if volume.data else (path,)
    except InputError:  # listed with the other bad files when it is read
        return (path,)
