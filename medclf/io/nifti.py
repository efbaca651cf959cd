"""NIfTI: the header of a volume, and label volumes to write."""

import gzip
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from medclf.io.grid import Grid
from medclf.io.volumes import Volume, three_axes

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the header's code: metres, micrometres
_MAX_HEADER_BYTES = 2**26  # with its extensions
_SHEAR = 1e-3  # the cosine between two axes from which they are not at right angles


def open_nifti(path: Path, files: ExitStack) -> Volume:
    """Read the header, with the grid in millimetres, and leave the file at its first voxel."""
    file = files.enter_context(path.open("rb"))
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = files.enter_context(igzip.IGzipFile(fileobj=file))
    block = file.read(nibabel.Nifti1Header.sizeof_hdr)
    if block[4:7] == b"n+2":
        block += file.read(nibabel.Nifti2Header.sizeof_hdr - len(block))
        header: Any = nibabel.Nifti2Header(block, check=False)
    elif block[344:347] == b"n+1":
        header = nibabel.Nifti1Header(block, check=False)
    else:
        raise ValueError("its header is damaged")
    if not 0 < header["sform_code"] < 6:
        header.check_fix()  # mends what the other ways to state the grid rest on
    affine = header.get_best_affine()
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    start = header.get_data_offset() or len(block) + 4
    if not len(block) <= start <= _MAX_HEADER_BYTES:
        raise ValueError("its header is damaged")
    file.read(start - len(block))
    slope, intercept = header.get_slope_inter()
    grid = Grid(three_axes(path, header.get_data_shape()), affine)
    return Volume(grid, header.get_data_dtype(), file.read, (slope or 1.0, intercept or 0.0))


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
