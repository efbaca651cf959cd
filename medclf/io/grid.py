"""Where a scan's voxels lie in the patient, and how file order maps to axial order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Box = tuple[slice, ...]

TOLERANCE = 0.25  # of a voxel: more than rounding in a header, less than any real shift
_MOST_SLICES_ADDED = 8  # for each that there is, when gaps are filled


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxels of a file or series in its own order: (column, row, slice) for DICOM."""

    extent: tuple[int, int, int]
    affine: Floats | None = None
    """From voxel index to millimetres right, anterior and superior; None for a picture."""
    placed: bool = True
    """False when the affine holds a pixel spacing but no position in the patient."""
    places: tuple[float, ...] = ()
    """Where slices are not equally far apart: the place of each, in the affine's mean steps."""

    def record(self) -> list[Any]:
        """The grid as plain data."""
        affine = None if self.affine is None else self.affine.tolist()
        return [self.extent, affine, self.placed, self.places]

    @classmethod
    def of(cls, record: Sequence[Any]) -> Grid:
        """The inverse of `record`."""
        extent, affine, placed, places = record
        return cls(extent, affine and np.array(affine), placed, places)

    def checked(self) -> Grid:
        """The grid, unless its affine is one that no scanner gives."""
        assert self.affine is not None
        if np.abs(self.affine).max() < 1e9 and (
            abs(np.linalg.det(self.affine)) > 1e-3 * math.prod(self.steps) > 0
        ):
            return self
        raise ValueError("its header gives no valid orientation")

    @property
    def uneven(self) -> bool:
        """Whether the slices are not equally far apart, as when some are missing."""
        return bool(self.places)

    @cached_property
    def steps(self) -> list[float]:
        """Millimetres between voxels along the file's axes."""
        assert self.affine is not None
        return [math.hypot(*step) for step in self.affine[:3, :3].T.tolist()]

    @cached_property
    def _orientation(self) -> tuple[list[int], list[int]]:
        """For slice, row and column: the file's axis, and whether it runs up (1) or down (-1)."""
        if self.affine is None:
            return [2, 1, 0], [1, 1, 1]
        # Slice, row and column numbers grow to the head, the back and the patient's left.
        cosines = (self.affine[2::-1, :3] / self.steps * [[1], [-1], [-1]]).tolist()
        up, back, left = ([abs(cosine) for cosine in row] for row in cosines)
        axes = list(max(permutations((2, 1, 0)), key=lambda o: up[o[0]] + back[o[1]] + left[o[2]]))
        signs = [1 if cosines[at][axis] >= 0 else -1 for at, axis in enumerate(axes)]
        for at in (1, 2):  # a single slice in another plane stays a slice
            if self.extent[axes[at]] == 1 < self.extent[axes[0]]:
                axes.insert(0, axes.pop(at))
                signs.insert(0, signs.pop(at))
        return axes, signs

    def to_axial(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """A view of voxels in file order as (slices, rows, columns)."""
        axes, signs = self._orientation
        return voxels.transpose(axes)[:: signs[0], :: signs[1], :: signs[2]]

    def from_axial(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `to_axial`."""
        axes, signs = self._orientation
        return voxels[:: signs[0], :: signs[1], :: signs[2]].transpose(np.argsort(axes))

    def index_to_axial(self, index: NDArray[Any]) -> Floats:
        """(n, 3) voxel indices in file order as slice, row and column."""
        axes, signs = self._orientation
        return np.where(
            np.array(signs) > 0, index[:, axes], np.array(self.shape) - 1 - index[:, axes]
        )

    def box_to_axial(self, box: Box) -> Box:
        """A box in file order as slices, rows and columns."""
        spans = (
            (box[axis], self.extent[axis], sign)
            for axis, sign in zip(*self._orientation, strict=True)
        )
        return tuple(s if sign > 0 else slice(n - s.stop, n - s.start) for s, n, sign in spans)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Slices, rows and columns."""
        slices, rows, columns = (self.extent[axis] for axis in self._orientation[0])
        return slices, rows, columns

    @property
    def spacing(self) -> tuple[float, float, float] | None:
        """Millimetres between slices, rows and columns, free of the header's rounding."""
        if self.affine is None:
            return None
        slices, rows, columns = (round(self.steps[axis], 4) for axis in self._orientation[0])
        return slices, rows, columns

    @property
    def exact_spacing(self) -> tuple[float, float, float] | None:
        """`spacing` to the seven digits that a header holds, for measuring volumes."""
        if self.affine is None:
            return None
        slices, rows, columns = (float(f"{self.steps[axis]:.7g}") for axis in self._orientation[0])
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
        axes, signs = self._orientation
        index = np.where(np.array(signs) > 0, axial, np.array(self.shape) - 1 - axial)
        index = index[:, np.argsort(axes)].astype(float)
        if self.places:
            index[:, 2] = np.interp(index[:, 2], range(len(self.places)), self.places)
        return (index @ self.affine[:3, :3].T + self.affine[:3, 3]) * [-1, -1, 1]

    def file_index(self, millimetres: Floats) -> Floats:
        """(n, 3) of DICOM's patient coordinates in steps along the file's axes."""
        assert self.affine is not None
        return (millimetres * [-1, -1, 1] - self.affine[:3, 3]) @ self._inverse[:3, :3].T

    @cached_property
    def _inverse(self) -> Floats:
        assert self.affine is not None
        return np.linalg.inv(self.affine).astype(float)

    def nearest(self, axis: int, steps: Floats) -> Floats:
        """The voxel at so many steps along a file's axis: NaN between two; any past the ends."""
        if axis == 2 and self.places:
            places = np.array(self.places)
            index = np.rint(np.interp(steps, places, range(len(places)))).astype(np.intp)
            near = np.abs(places[index] - steps) <= TOLERANCE * np.diff(places).min()
            beyond = np.where(steps < 0, -1, np.where(steps > places[-1], len(places), np.nan))
            return np.where(near, index, beyond)
        return np.where(np.abs(np.rint(steps) - steps) <= TOLERANCE, np.rint(steps), np.nan)

    def lattice(self, other: Grid) -> Lattice | None:
        """Where the voxels of `other` lie in this grid, if they are all or part of its lattice."""
        if self.matches(other):
            (ours, our_signs), (theirs, their_signs) = self._orientation, other._orientation
            at = [theirs.index(axis) for axis in range(3)]
            ways = (our_signs[i] * their_signs[i] for i in at)
            indices = (np.arange(n)[::way] for n, way in zip(other.extent, ways, strict=True))
            return Lattice(self, tuple(ours[i] for i in at), tuple(indices))
        if self.affine is None or other.affine is None or not (self.placed and other.placed):
            return None
        turn = self._inverse @ other.affine
        weights = np.abs(turn[:3, :3]) * np.where(np.array(other.extent) > 1, 1, 1e-6)
        axes = max(permutations(range(3)), key=lambda order: weights[order, (0, 1, 2)].sum())
        drift = np.abs(turn[:3, :3]) * np.subtract(other.extent, 1)
        drift[axes, (0, 1, 2)] = 0
        if drift.sum(axis=1).max() > TOLERANCE:
            return None
        found = []
        for theirs_axis, (axis, count) in enumerate(zip(axes, other.extent, strict=True)):
            index = self.nearest(axis, turn[axis, 3] + turn[axis, theirs_axis] * np.arange(count))
            if axis == 2 and self.places:  # the mask may have the slices that the scan lacks
                kept = index[(index >= 0) & (index < self.extent[2])]
            else:
                kept = index
            # A mask of the scan's own size that is shifted has a wrong header, and is no crop.
            shifted = count == self.extent[axis] > 1 and kept.min(initial=count) != 0
            if shifted or np.isnan(kept).any() or (np.abs(np.diff(kept)) != 1).any():
                return None
            found.append(index)
        return Lattice(self, axes, tuple(found))

    def evenly(self) -> tuple[Grid, NDArray[np.intp]]:
        """The grid with its gaps filled by slices, and the place in it of each of its own."""
        if self.affine is None or not self.places:
            return self, np.arange(self.extent[2])
        gap = max(np.diff(self.places).min(), 1 / _MOST_SLICES_ADDED)
        steps = round(self.places[-1] / gap)
        affine = self.affine * [1, 1, self.places[-1] / steps, 1]
        index = np.rint(np.multiply(self.places, steps / self.places[-1])).astype(np.intp)
        return Grid((*self.extent[:2], steps + 1), affine), index

    def matches(self, other: Grid) -> bool:
        """Whether both cover the same voxels, in whichever order their files hold them."""
        if self is other:
            return True
        if self.shape != other.shape:
            return False
        if not (self.spacing and other.spacing and self.placed and other.placed):
            return True
        if self.extent == other.extent and np.array_equal(self.affine, other.affine):  # type: ignore[arg-type]
            return True
        corners = np.array(list(product(*((0, extent - 1) for extent in self.shape))), float)
        apart = np.abs(self.millimetres(corners) - other.millimetres(corners))
        return bool((apart <= TOLERANCE * np.array(self.spacing[::-1])).all())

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


class Lattice(NamedTuple):
    """How the voxels of a mask's file lie in the file of its scan."""

    grid: Grid
    axes: tuple[int, ...]
    """The scan's axis for each of the mask's."""
    indices: tuple[NDArray[Any], ...]
    """For each of the mask's axes, the scan's index of each voxel; NaN between two slices."""

    def place(self, box: Box, values: NDArray[Any]) -> tuple[Box, NDArray[Any]] | None:
        """A box of the mask and its values in the scan's axial order; None if it lies beyond."""
        spans = {}
        for own, (axis, index) in enumerate(zip(self.axes, self.indices, strict=True)):
            index = index[box[own]]
            if self.grid.places:
                there = ~np.isnan(index)
                values, index = values.compress(there, own), index[there]
                if not len(index):
                    return box, values
            first, last = int(index[0]), int(index[-1])
            if first > last:
                first, last, values = last, first, np.flip(values, own)
            if first < 0 or last >= self.grid.extent[axis]:
                return None
            spans[axis] = slice(first, last + 1)
        values = values.transpose([self.axes.index(axis) for axis in range(3)])
        return self.grid.box_to_axial((spans[0], spans[1], spans[2])), self.grid.to_axial(values)


def plane_affine(directions: Any, spacing: Any, position: Any, step: float) -> Floats:
    """The affine of a DICOM slice from its orientation, pixel spacing and position."""
    along, down = np.array(directions, float).reshape(2, 3)
    normal, affine = np.cross(along, down), np.eye(4)
    across = normal * (-step if normal[2] < 0 else step)
    affine[:3] = np.c_[along * float(spacing[1]), down * float(spacing[0]), across, list(position)]
    affine[:2] *= -1  # DICOM counts to the left and the back
    return affine
