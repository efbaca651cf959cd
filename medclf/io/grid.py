"""Where a scan's voxels lie in the patient, and how file order maps to axial order."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Slice, row and column numbers grow to the head, the back and the patient's left.
_AXIAL = np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]])
_TOLERANCE = 0.25  # of a voxel: more than rounding in a header, less than any real shift


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxels of a file or series in its own order: (column, row, slice) for DICOM."""

    extent: tuple[int, int, int]
    affine: Floats | None = None
    """From voxel index to millimetres right, anterior and superior; None for a picture."""
    placed: bool = True
    """False when the affine holds a pixel spacing but no position in the patient."""
    uneven: bool = False
    """True when the slices are not equally far apart; the affine then holds the mean step."""

    def _orientation(self) -> tuple[list[int], list[int]]:
        """For slice, row and column: the file's axis, and whether it runs up (1) or down (-1)."""
        if self.affine is None:
            return [2, 1, 0], [1, 1, 1]
        steps = self.affine[:3, :3]
        cosines = _AXIAL @ (steps / np.linalg.norm(steps, axis=0))
        orders = permutations((2, 1, 0))
        axes = list(max(orders, key=lambda order: np.abs(cosines[(0, 1, 2), order]).sum()))
        signs = [1 if cosines[at, axis] >= 0 else -1 for at, axis in enumerate(axes)]
        for at in (1, 2):  # a single slice in another plane stays a slice
            if self.extent[axes[at]] == 1 < self.extent[axes[0]]:
                axes.insert(0, axes.pop(at))
                signs.insert(0, signs.pop(at))
        return axes, signs

    def to_axial(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """A view of voxels in file order as (slices, rows, columns)."""
        axes, signs = self._orientation()
        return voxels.transpose(axes)[:: signs[0], :: signs[1], :: signs[2]]

    def from_axial(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `to_axial`."""
        axes, signs = self._orientation()
        return voxels[:: signs[0], :: signs[1], :: signs[2]].transpose(np.argsort(axes))

    def index_to_axial(self, index: Floats) -> Floats:
        """(n, 3) voxel indices in file order as slice, row and column."""
        axes, signs = self._orientation()
        return np.where(
            np.array(signs) > 0, index[:, axes], np.array(self.shape) - 1 - index[:, axes]
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """Slices, rows and columns."""
        slices, rows, columns = (self.extent[axis] for axis in self._orientation()[0])
        return slices, rows, columns

    @property
    def spacing(self) -> tuple[float, float, float] | None:
        """Millimetres between slices, rows and columns, free of the header's rounding."""
        if self.affine is None:
            return None
        steps = np.linalg.norm(self.affine[:3, self._orientation()[0]], axis=0)
        slices, rows, columns = (round(float(step), 4) for step in steps)
        return slices, rows, columns

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return self.spacing[1] / self.spacing[2] if self.spacing else 1.0

    @property
    def voxel_ml(self) -> float:
        """The volume of a voxel in millilitres."""
        assert self.affine is not None
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def millimetres(self, axial: Floats) -> Floats:
        """(n, 3) slice, row and column as DICOM's patient coordinates: left, back, head."""
        assert self.affine is not None
        axes, signs = self._orientation()
        index = np.where(np.array(signs) > 0, axial, np.array(self.shape) - 1 - axial)
        return (index @ self.affine[:3, axes].T + self.affine[:3, 3]) * [-1, -1, 1]

    def matches(self, other: "Grid") -> bool:
        """Whether both cover the same voxels, in whichever order their files hold them."""
        if self.shape != other.shape:
            return False
        if not (self.spacing and other.spacing and self.placed and other.placed):
            return True
        corners = np.array(list(product(*((0, extent - 1) for extent in self.shape))), float)
        apart = np.abs(self.millimetres(corners) - other.millimetres(corners))
        return bool((apart <= _TOLERANCE * np.array(self.spacing[::-1])).all())

    def __str__(self) -> str:
        size = "x".join(map(str, self.shape[::-1]))
        if self.spacing is None:
            return f"{size.removesuffix('x1')} pixels"
        steps = "x".join(f"{step:g}" for step in self.spacing[::-1])
        first, last = (
            ", ".join(f"{value + 0.0:.1f}" for value in corner)
            for corner in self.millimetres(np.array([(1, 1, 1), self.shape], float) - 1)
        )
        return f"{size} voxels of {steps} mm from ({first}) to ({last})"
