"""Square tiles from a slice: how the slice is prepared, and where tiles are pure enough."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from medclf.core.errors import InputError, UsageError
from medclf.core.options import one_of
from medclf.core.window import Grey, Window, parse_window, to_8bit
from medclf.ct.resampling import resize

STUDY_WINDOWS: dict[str, Window] = {"high": (-400.0, 1400.0), "low": (-800.0, 1000.0)}
LUNG_METHODS = ("whole", "study", "none")
SIZES = range(8, 1025)
SPACINGS_MM = (0.1, 10.0)
MAX_RESAMPLED_SIDE = 8192


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """What decides a tile's pixels and place. A model repeats it on a new scan."""

    size: int = 64
    stride: int = 64
    purity: float = 0.8
    lungs: str = "whole"
    spacing: float | None = None  # millimetres a pixel; None keeps the scan's
    window: Window | None = None  # None keeps Hounsfield units
    equalise: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From options or a recipe's settings; None stands for the default."""
        given = {f.name: settings[f.name] for f in fields(cls) if settings.get(f.name) is not None}
        given.setdefault("stride", given.get("size", cls.size))
        if window := given.get("window", "high" if given.get("equalise") else None):
            given["window"] = STUDY_WINDOWS.get(str(window)) or parse_window(window)
        return cls(**given)

    def __post_init__(self) -> None:
        one_of("--lungs", self.lungs, LUNG_METHODS)
        if self.size not in SIZES:
            raise UsageError(f"--size is {self.size}; give {SIZES[0]} to {SIZES[-1]} pixels.")
        if self.stride < 1:
            raise UsageError(f"--stride is {self.stride}; give 1 pixel or more.")
        if not 0 < self.purity <= 1:
            raise UsageError(f"--purity is {self.purity}; give a share above 0 and up to 1.")
        low, high = SPACINGS_MM
        if self.spacing is not None and not low <= self.spacing <= high:
            raise UsageError(f"--spacing is {self.spacing}; give {low:g} to {high:g} millimetres.")

    def shape(self, own: tuple[int, ...], spacing: tuple[float, ...] | None) -> tuple[int, int]:
        """The rows and columns of a prepared slice, from the scan's shape and spacing."""
        if self.spacing is None:
            return own[-2], own[-1]
        if spacing is None:
            raise InputError(
                f"states no pixel spacing, so it cannot be resampled to {self.spacing:g} mm. "
                "Give the scan as DICOM or NIfTI, or cut all tiles without --spacing."
            )
        rows, columns = (max(1, round(own[at] * spacing[at] / self.spacing)) for at in (-2, -1))
        if max(rows, columns) > MAX_RESAMPLED_SIDE:
            raise InputError(
                f"would have {columns}x{rows} pixels of {self.spacing:g} mm, over the limit of "
                f"{MAX_RESAMPLED_SIDE} a side. Check its pixel spacing, or raise --spacing."
            )
        return rows, columns

    def prepare(self, grey: Grey, shape: tuple[int, int]) -> Grey:
        """Resample a slice to `shape`, then window and equalise it if that was asked for."""
        grey = Grey(resize(grey.pixels, shape, "cubic"), grey.unit)
        if self.window is None and grey.unit != "unknown":
            return grey
        levels = to_8bit(grey, self.window)
        return Grey(equalised(levels) if self.equalise else levels, "8-bit")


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
