"""A scan seen on another grid, of which only the part that is asked for is ever computed.

As the IBSI prescribes, the new grid covers the whole scan and has the same centre, so a voxel's
value does not depend on the part. Beyond the scan's edge its last voxels are repeated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.errors import InputError
from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.settings import BORDERS

Box = tuple[slice, ...]

MAX_VOXELS = 100_000_000  # in the box round one region
_SAME = 1e-4  # the relative difference of two spacings that is a header's rounding
_SPLINE_REACH = 12  # voxels, beyond which a cubic spline gives weights under 1e-6


@dataclass
class Volume:
    """`voxels` of spacing `stored`, resampled to `spacing`, then rounded or rescaled."""

    voxels: np.ndarray
    stored: Spacing
    spacing: Spacing
    cubic: bool = False
    whole: bool = False  # whether interpolated values are rounded, as Hounsfield units are
    rescale: tuple[float, float] | None = None  # subtract the first, multiply by the second
    shape: list[int] = field(init=False)

    def __post_init__(self) -> None:
        ratios = (new / old for new, old in zip(self.spacing, self.stored, strict=True))
        self._ratios = [1.0 if abs(ratio - 1) < _SAME else ratio for ratio in ratios]
        sides = zip(self.voxels.shape, self._ratios, strict=True)
        self.shape = [math.ceil(side / ratio * (1 - 1e-6)) for side, ratio in sides]
        self._moved = [axis for axis in (2, 1, 0) if self._ratios[axis] != 1]

    def region(self, box: Box, mask: np.ndarray) -> tuple[Box, np.ndarray]:
        """A mask of the stored grid on the new one, with its tight box; it may come out empty."""
        if not self._moved:
            _check_size(box)
            return box, mask
        wider = grown(box, (1, 1, 1), self.voxels.shape)
        spans = []
        for axis, part in enumerate(box):
            origin, ratio = self._origin(axis), self._ratios[axis]
            first, last = ((edge - 0.5 - origin) / ratio for edge in (part.start, part.stop))
            spans.append(slice(max(math.floor(first), 0), min(int(last) + 2, self.shape[axis])))
        _check_size(spans)
        shares = np.zeros([part.stop - part.start for part in wider], np.float32)
        shares[within(box, wider)] = mask
        for axis in self._moved:
            shares = _blended(shares, axis, *self._weights(axis, spans[axis], False), wider[axis])
        return tight(tuple(spans), shares >= 0.5 - 1e-6)

    def part(self, box: Box) -> np.ndarray:
        """The values in a box of the new grid. It may be a view of the scan."""
        _check_size(box)
        taps = {axis: self._weights(axis, box[axis], self.cubic) for axis in self._moved}
        needed = list(box)
        for axis, (index, _) in taps.items():
            stop = min(index[-1, -1] + 1, self.voxels.shape[axis])
            needed[axis] = slice(max(index[0, 0], 0), stop)
        block = self.voxels[tuple(needed)]
        for axis, (index, weights) in taps.items():
            block = _blended(block, axis, index, weights, needed[axis])
        if self.rescale:
            return (block - np.float32(self.rescale[0])) * np.float32(self.rescale[1])
        return np.rint(block, out=block) if taps and self.whole else block

    def padded(self, box: Box, margins: Sequence[int], border: str) -> np.ndarray:
        """The values in a box and its margins, which `border` fills where the scan has ended."""
        wanted = [slice(b.start - m, b.stop + m) for b, m in zip(box, margins, strict=True)]
        _check_size(wanted)
        held = list(grown(box, margins, self.shape))
        for axis in range(3):
            if border == "periodic" and held[axis] != wanted[axis]:
                held[axis] = slice(0, self.shape[axis])
        pairs = list(zip(held, wanted, strict=True))
        pads = [(max(h.start - w.start, 0), max(w.stop - h.stop, 0)) for h, w in pairs]
        block = self.part(tuple(held)).astype(np.float32, copy=False)
        if held != wanted:
            block = np.pad(block, pads, BORDERS[border])  # type: ignore[call-overload]
        return block[within(wanted, [slice(min(h.start, w.start), None) for h, w in pairs])]

    def _origin(self, axis: int) -> float:
        """Where the new grid's first voxel lies in the stored one."""
        return (self.voxels.shape[axis] - 1 - (self.shape[axis] - 1) * self._ratios[axis]) / 2

    def _weights(self, axis: int, span: slice, cubic: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each new voxel, the stored ones that it is made of and their weights."""
        at = self._origin(axis) + np.arange(span.start, span.stop)[:, None] * self._ratios[axis]
        reach = _SPLINE_REACH if cubic else 1
        index = np.floor(at).astype(np.int64) + np.arange(1 - reach, reach + 1)
        weights = _cardinal_spline(at - index) if cubic else 1 - np.abs(at - index)
        return index, weights


def grown(box: Box, margins: Sequence[int], shape: Sequence[int]) -> Box:
    """A box with margins, as far as a grid of that shape reaches."""
    sides = zip(box, margins, shape, strict=True)
    return tuple(slice(max(b.start - m, 0), min(b.stop + m, side)) for b, m, side in sides)


def within(box: Sequence[slice], outer: Sequence[slice]) -> Box:
    """A box, counted from the corner of one that holds it."""
    return tuple(
        slice(b.start - o.start, b.stop - o.start) for b, o in zip(box, outer, strict=True)
    )


def tight(box: Box, mask: np.ndarray) -> tuple[Box, np.ndarray]:
    """The smallest box that holds a mask, and the mask in it. An empty one stays as it is."""
    rows = mask.any(axis=2)
    spans = [np.flatnonzero(a) for a in (rows.any(axis=1), rows.any(axis=0), mask.any(axis=(0, 1)))]
    if not len(spans[0]):
        return box, mask
    inner = tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)
    moved = (slice(b.start + i.start, b.start + i.stop) for b, i in zip(box, inner, strict=True))
    return tuple(moved), mask[inner]


def _check_size(box: Sequence[slice]) -> None:
    if (voxels := math.prod(part.stop - part.start for part in box)) > MAX_VOXELS:
        raise InputError(
            f"the box round it has {voxels:,} voxels, and the limit is {MAX_VOXELS:,}. "
            "Give a larger --spacing."
        )


def _cardinal_spline(distance: np.ndarray) -> np.ndarray:
    """The cubic spline through 1 at 0 and 0 at all other whole numbers (Unser 1999)."""
    knots = np.floor(distance)[..., None] + np.arange(-1, 3)
    apart = np.abs(distance[..., None] - knots)
    basis = (2 - apart) ** 3 - 4 * np.maximum(1 - apart, 0) ** 3
    weights = (basis * (math.sqrt(3) - 2) ** np.abs(knots)).sum(axis=-1)
    return weights / weights.sum(axis=1, keepdims=True)


def _blended(
    block: np.ndarray, axis: int, index: np.ndarray, weights: np.ndarray, span: slice
) -> np.ndarray:
    """Resample one axis of a block that covers `span` of the stored grid."""
    shape = (*block.shape[:axis], len(index), *block.shape[axis + 1 :])
    result, before = np.zeros(shape, np.float32), math.prod(shape[:axis])
    source = np.require(block, np.float32, ("C", "W")).reshape(before, block.shape[axis], -1)
    rows = np.maximum(np.minimum(index, span.stop - 1) - span.start, 0).astype(np.uint32)
    _blend(source, rows, weights.astype(np.float32), result.reshape(before, len(index), -1))
    return result


@kernel
def _blend(source: np.ndarray, index: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    for line in range(len(source)):
        for new in range(len(index)):
            if source.shape[2] == 1:
                total = np.float32(0)
                for t in range(index.shape[1]):
                    total += weights[new, t] * source[line, index[new, t], 0]
                result[line, new, 0] = total
                continue
            for t in range(index.shape[1]):
                weight, old = weights[new, t], index[new, t]
                for k in range(source.shape[2]):
                    result[line, new, k] += weight * source[line, old, k]
