"""NIfTI volumes: the checked header, the voxels, and label volumes to write."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.io.grid import Grid
from medclf.io.pixels import check_size

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the header's code: metres, micrometres
_MAX_DEFLATE_RATIO = 1032


def open_nifti(path: Path) -> tuple[Grid, Iterator[NDArray[Any]]]:
    """The grid in millimetres, from the checked header, and the axial slices, read when asked for.

    Call it, and take the slices, inside `reading`.
    """
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ValueError("it holds no volume")
    if len(image.shape) < 2 or any(extent != 1 for extent in image.shape[3:]):
        raise InputError(
            f"{path}: has shape {'x'.join(map(str, image.shape))}, but a scan has two or three "
            "axes. Save each volume as a file of its own."
        )
    first, second, third = map(int, (*image.shape, 1)[:3])
    check_size(path, first, second, third)
    room = path.stat().st_size * (_MAX_DEFLATE_RATIO if path.suffix.lower() == ".gz" else 1)
    if first * second * third * image.get_data_dtype().itemsize > room:
        raise ValueError("the file is shorter than its header says")
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise ValueError("its header gives no valid orientation")
    scale = _MILLIMETRES.get(int(image.header["xyzt_units"]) & 7, 1.0)
    grid = Grid((first, second, third), np.diag([scale, scale, scale, 1.0]) @ image.affine)
    return grid, _slices(image.dataobj, grid)


def _slices(proxy: Any, grid: Grid) -> Iterator[NDArray[Any]]:
    """The header's slope and intercept are applied slice by slice, to spare memory."""
    voxels = proxy.get_unscaled().reshape(grid.extent, order="A")
    slope, intercept = float(proxy.slope), float(proxy.inter)
    for plane in grid.to_axial(voxels.astype(voxels.dtype.newbyteorder("="), copy=False)):
        yield plane if (slope, intercept) == (1, 0) else plane * slope + intercept


def nifti_bytes(voxels: NDArray[Any], affine: NDArray[np.float64]) -> bytes:
    """A ``.nii.gz`` file whose header holds the grid and nothing about the patient."""
    image = nibabel.Nifti1Image(voxels, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
