"""Square tiles from a slice: how the slice is prepared, and where tiles are pure enough."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.window import Grey, to_8bit
from medclf.ct.resampling import resize
from medclf.ct.settings import Tiling, alike

MAX_RESAMPLED_SIDE = 8192


def pixel_size(tiling: Tiling, spacing: tuple[float, ...] | None) -> float | None:
    """The millimetres that a scan of this spacing is resampled to; None if it stays as it is."""
    usual = tiling.usual_spacing
    if tiling.spacing or not (usual and spacing):
        return tiling.spacing
    return None if alike((usual, *spacing[-2:])) else usual


def prepared_shape(
    tiling: Tiling, own: tuple[int, ...], spacing: tuple[float, ...] | None
) -> tuple[int, int]:
    """The rows and columns of a prepared slice, from the scan's shape and spacing."""
    if (size := pixel_size(tiling, spacing)) is None:
        return own[-2], own[-1]
    if spacing is None:
        raise InputError(
            f"states no pixel spacing, so it cannot be resampled to {size:g} mm. "
            "Give the scan as DICOM or a volume, or cut all tiles with --spacing none."
        )
    rows, columns = (max(1, round(own[at] * spacing[at] / size)) for at in (-2, -1))
    if max(rows, columns) > MAX_RESAMPLED_SIDE:
        raise InputError(
            f"would have {columns}x{rows} pixels of {size:g} mm, over the limit of "
            f"{MAX_RESAMPLED_SIDE} a side. Check its pixel spacing, or raise --spacing."
        )
    return rows, columns


def prepare(tiling: Tiling, grey: Grey, shape: tuple[int, int]) -> Grey:
    """Resample a slice to `shape`, then window and equalise it if that was asked for."""
    grey = Grey(resize(grey.pixels, shape, "cubic"), grey.unit)
    if tiling.window is None and grey.unit != "unknown":
        return grey
    if tiling.window and {tiling.window_unit, grey.unit} == {"HU", "unknown"}:
        centre, width = tiling.window
        raise InputError(
            f"its unit is {grey.unit}, but that of the window {centre:g},{width:g} is "
            f"{tiling.window_unit}. Give scans in one unit, and a --window in their values."
        )
    levels = to_8bit(grey, tiling.window)
    return Grey(equalised(levels) if tiling.equalise else levels, "8-bit")


def equalised(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Histogram equalisation: each level becomes 255 times the share of pixels up to it."""
    shares = np.cumsum(np.bincount(levels.ravel(), minlength=256)) / levels.size
    return np.rint(255 * shares).astype(np.uint8)[levels]


class Tiles(NamedTuple):
    """Tiles of one slice, row by row."""

    corners: NDArray[np.intp]
    """(n, 2): top row and left column."""
    regions: NDArray[np.intp]
    """The region that holds most of each tile."""
    shares: NDArray[np.float64]
    """The share of each tile that lies in that region."""


def tile_shares(mask: NDArray[np.bool_], size: int, stride: int) -> NDArray[np.float64]:
    """The share inside `mask` of each tile whose corner is a multiple of `stride`."""
    sums: NDArray[Any] = mask
    for _ in range(2):
        running = np.zeros((len(sums) + 1, sums.shape[1]), np.int32)
        np.cumsum(sums, axis=0, out=running[1:])
        sums = (running[size::stride] - running[:-size:stride]).T
    return sums / size**2


def pure_tiles(regions: NDArray[Any], tiling: Tiling) -> Tiles:
    """The tiles that lie in one region by at least the purity. Region 0 gives none."""
    size, stride = tiling.size, tiling.stride
    best = np.zeros([len(range(0, extent - size + 1, stride)) for extent in regions.shape])
    owner = np.zeros(best.shape, np.intp)
    for region in np.unique(regions[regions > 0]) if best.size else ():
        shares = tile_shares(regions == region, size, stride)
        owner[shares > best] = region
        best = np.maximum(best, shares)
    kept = best >= tiling.purity
    return Tiles(np.argwhere(kept) * stride, owner[kept], best[kept])


def cut(pixels: NDArray[Any], corners: NDArray[np.intp], size: int) -> NDArray[Any]:
    """Copy out the (n, size, size) tiles at these corners."""
    return sliding_window_view(pixels, (size, size))[corners[:, 0], corners[:, 1]]
