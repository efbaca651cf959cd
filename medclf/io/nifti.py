"""NIfTI: the header of a volume, and label volumes to write."""

import gzip
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from medclf.io.grid import Grid
from medclf.io.volumes import GZIP, Volume, inflating, three_axes

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the header's code: metres, micrometres
_MAX_HEADER_BYTES = 2**26  # with its extensions
_SHEAR = 1e-3  # the cosine between two axes from which they are not at right angles


def open_nifti(path: Path, files: ExitStack) -> Volume:
    """Read the header, with the grid in millimetres, and leave the file at its first voxel."""
    file = files.enter_context(path.open("rb"))
    read = inflating(file) if file.peek(2).startswith(GZIP) else file.read
    block = read(nibabel.Nifti1Header.sizeof_hdr)
    if block[4:7] == b"n+2":
        block += read(nibabel.Nifti2Header.sizeof_hdr - len(block))
    elif block[344:347] != b"n+1":
        raise ValueError("its header is damaged")
    grid, dtype, scale, start = _parsed(block)
    if not len(block) <= start <= _MAX_HEADER_BYTES:
        raise ValueError("its header is damaged")
    read(start - len(block))
    return Volume(grid, dtype, read, scale)


@lru_cache(maxsize=2)  # a mask often has the very header of its scan
def _parsed(block: bytes) -> tuple[Grid, np.dtype[Any], tuple[float, float], int]:
    """The grid, the type, the slope and intercept, and where the voxels start."""
    kind = nibabel.Nifti2Header if block[4:7] == b"n+2" else nibabel.Nifti1Header
    header: Any = kind(block, check=False)
    sizes = header["pixdim"]
    if abs(sizes[0]) != 1 or not sizes[1:4].min() > 0:
        header.check_fix()
    affine = header.get_best_affine()
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    grid = Grid(three_axes(header.get_data_shape()), affine).checked()
    slope, intercept = header.get_slope_inter()
    scale = slope or 1.0, intercept or 0.0
    return grid, header.get_data_dtype(), scale, header.get_data_offset() or len(block) + 4


def nifti_bytes(voxels: NDArray[Any], affine: NDArray[np.float64]) -> bytes:
    """A ``.nii.gz`` file whose header holds the grid and nothing about the patient."""
    image = nibabel.Nifti1Image(voxels, affine)
    image.set_sform(affine, "scanner")
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    # A qform is a rotation, and cannot hold the shear of a tilted gantry.
    sheared = np.abs(directions.T @ directions - np.eye(3)).max() > _SHEAR
    image.set_qform(affine, "unknown" if sheared else "scanner")
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
