"""NIfTI volumes: the checked header, the voxels, and label volumes to write."""

import gzip
import warnings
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


def open_nifti(path: Path) -> nibabel.Nifti1Image:
    """Read and check the header alone. Call it inside `reading`."""
    warnings.filterwarnings("ignore", module="nibabel")
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ValueError("it holds no volume")
    if len(image.shape) < 2 or any(extent != 1 for extent in image.shape[3:]):
        raise InputError(
            f"{path}: has shape {'x'.join(map(str, image.shape))}, but a scan has two or three "
            "axes. Save each volume as a file of its own."
        )
    shape = shape_of(image)
    check_size(path, *shape)
    room = path.stat().st_size * (_MAX_DEFLATE_RATIO if path.suffix.lower() == ".gz" else 1)
    if shape[0] * shape[1] * shape[2] * image.get_data_dtype().itemsize > room:
        raise ValueError("the file is shorter than its header says")
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise ValueError("its header gives no valid orientation")
    return image


def shape_of(image: nibabel.Nifti1Image) -> tuple[int, int, int]:
    """The extent of the file's three axes."""
    first, second, third = (*image.shape, 1)[:3]
    return int(first), int(second), int(third)


def stored_voxels(image: nibabel.Nifti1Image) -> NDArray[Any]:
    """The voxels as stored, before the header's slope and intercept."""
    proxy: Any = image.dataobj
    voxels: NDArray[Any] = proxy.get_unscaled().reshape(shape_of(image), order="A")
    return voxels.astype(voxels.dtype.newbyteorder("="), copy=False)


def scaled(image: nibabel.Nifti1Image, voxels: NDArray[Any]) -> NDArray[Any]:
    """Apply the header's slope and intercept to some of the stored voxels."""
    proxy: Any = image.dataobj
    if (proxy.slope, proxy.inter) == (1, 0):
        return voxels
    values: NDArray[Any] = voxels * float(proxy.slope) + float(proxy.inter)
    return values


def grid_of(image: nibabel.Nifti1Image) -> Grid:
    """The file's grid, in millimetres."""
    scale = _MILLIMETRES.get(int(image.header["xyzt_units"]) & 7, 1.0)
    return Grid(shape_of(image), np.diag([scale, scale, scale, 1.0]) @ image.affine)


def read_plane(path: Path) -> NDArray[Any]:
    """A file of one slice, as (rows, columns) the way DICOM would hold it."""
    image = open_nifti(path)
    if min(shape_of(image)) > 1:
        raise InputError(
            f"{path}: is a volume of {'x'.join(map(str, image.shape))} voxels, not one image. "
            "Cut it into patches with `medclf rois`."
        )
    return scaled(image, grid_of(image).to_axial(stored_voxels(image))[0])


def nifti_bytes(voxels: NDArray[Any], affine: NDArray[np.float64]) -> bytes:
    """A ``.nii.gz`` file whose header holds the grid and nothing about the patient."""
    image = nibabel.Nifti1Image(voxels, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
