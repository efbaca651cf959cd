"""The table of texture sets, and the one way from arrays of pixels to their features."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from medclf.core.errors import InputError
from medclf.core.settings import one_of
from medclf.core.window import DEFAULT_WINDOW, Grey, Unit, to_8bit
from medclf.texture import classic, ibsi, lung
from medclf.texture.settings import Settings

__all__ = ["SETS", "Settings", "columns", "discretisation", "measure", "measure_volume"]

MAX_PIXELS = 4096 * 4096  # in the box round one region
MAX_VOXELS = 4 * MAX_PIXELS
CHUNK_PIXELS = 2**16  # measured at a time, so that the intermediate arrays stay in the cache
CHUNK_PICTURES = 256

# A fixed width keeps levels comparable between regions, but means nothing without a unit.
DEFAULT_DISCRETISATION: dict[Unit, tuple[int | None, float | None]] = {
    "HU": (None, 25.0),
    "8-bit": (None, 4.0),
    "unknown": (32, None),
}
_UNITS: dict[Unit, str] = {
    "HU": "Hounsfield units",
    "8-bit": "8-bit grey values",
    "unknown": "values of unknown unit",
}


def discretisation(settings: Settings, unit: Unit) -> tuple[int | None, float | None]:
    """The number of bins and the bin width of `ibsi`, of which one is None."""
    given = settings.bins, settings.bin_width
    return given if any(given) else DEFAULT_DISCRETISATION[unit]


def _check_window(grey: Grey, settings: Settings) -> None:
    if grey.unit in ("8-bit", settings.window_unit):
        return
    if settings.window == DEFAULT_WINDOW:
        to_8bit(grey)  # says how to give a window for an unknown unit
    centre, width = settings.window
    raise InputError(
        f"holds {_UNITS[grey.unit]}, but the window {centre:g},{width:g} is for "
        f"{_UNITS[settings.window_unit]}. Save all the images in one unit."
    )


def _eight_bits(grey: Grey, settings: Settings) -> np.ndarray:
    _check_window(grey, settings)
    return to_8bit(grey, settings.window)


def _in_frozen_unit(grey: Grey, settings: Settings) -> Grey:
    if settings.unit in (None, grey.unit):
        return grey
    if settings.unit == "8-bit":
        return Grey(_eight_bits(grey, settings), "8-bit")
    raise InputError(
        f"holds {_UNITS[grey.unit]}, but these features are measured in "
        f"{_UNITS.get(settings.unit)}. Save all the images in one unit."
    )


def _classic(grey: Grey, masks: np.ndarray, settings: Settings) -> np.ndarray:
    return classic.classic(_eight_bits(grey, settings), masks, levels=settings.levels)


def _lung(grey: Grey, masks: np.ndarray, settings: Settings) -> np.ndarray:
    grey = _in_frozen_unit(grey, settings)
    _check_window(grey, settings)
    if grey.unit == "HU":
        return lung.lung(grey.pixels, masks)
    # Other units return to HU by their place in the window.
    centre, width = (127.5, 255.0) if grey.unit == "8-bit" else settings.window
    hu_centre, hu_width = settings.window if settings.window_unit == "HU" else DEFAULT_WINDOW
    return lung.lung((grey.pixels - np.float64(centre)) * (hu_width / width) + hu_centre, masks)


def _ibsi(grey: Grey, masks: np.ndarray, settings: Settings) -> np.ndarray:
    values, unit = _in_frozen_unit(grey, settings)
    bins, bin_width = discretisation(settings, unit)
    if values.ndim == 3:
        values, masks = values[:, None], masks[:, None]
    return ibsi.ibsi(values, masks, bins=bins, bin_width=bin_width, resegment=settings.resegment)


class TextureSet(NamedTuple):
    names: tuple[str, ...]
    measure: Callable[[Grey, np.ndarray, Settings], np.ndarray]
    square: int  # every feature is defined for a region that holds a square of this side
    needs_unit: bool  # whether it measures in the pixels' own unit, and not after the window


SETS = {
    "classic": TextureSet(classic.NAMES, _classic, 5, False),
    "lung": TextureSet(lung.NAMES, _lung, 12, True),
    "ibsi": TextureSet(ibsi.NAMES, _ibsi, 2, True),
}


def columns(settings: Settings) -> tuple[str, ...]:
    """The names of the features, in the order that `measure` gives them."""
    return tuple(name for key in settings.sets for name in SETS[one_of("--set", key, SETS)].names)


def measure(
    patches: np.ndarray, unit: Unit, settings: Settings, masks: np.ndarray | None = None
) -> np.ndarray:
    """The features of patches of one size (n, h, w): float64, shape (n, len(columns(settings))).

    With `masks` (n, h, w), only pixels where they are true count, and a rectangular mask gives what
    that crop would. A feature is NaN where the region is too small for it. A row does not depend on
    the other patches.

    >>> measure(np.full((1, 8, 8), 7, np.uint8), "8-bit", Settings())[0, :3].tolist()
    [7.0, 7.0, 0.0]
    """
    _check_pixels(patches, unit, masks)
    result = np.full((len(patches), len(columns(settings))), np.nan)
    if masks is None:
        _fill(result, np.arange(len(patches)), Grey(patches, unit), None, settings)
        return result
    masks = masks.astype(bool, copy=False)
    alike = defaultdict(list)
    for row in np.flatnonzero(masks.any(axis=(1, 2))):
        box = _box(masks[row])
        alike[masks[row][box].shape].append((row, patches[row][box], masks[row][box]))
    for group in alike.values():
        rows, crops, insides = map(np.array, zip(*group, strict=True))
        _fill(result, rows, Grey(crops, unit), insides, settings)
    return result


def measure_volume(
    volume: np.ndarray, unit: Unit, settings: Settings, mask: np.ndarray | None = None
) -> np.ndarray:
    """The `ibsi` features of one region that spans slices (slices, h, w): shape (103,)."""
    if settings.sets != ("ibsi",):
        raise InputError(
            f"holds {len(volume)} slices, and only --set ibsi measures a volume. "
            "Cut it into patches with `medclf rois`."
        )
    mask = np.broadcast_to(True, volume.shape) if mask is None else mask.astype(bool, copy=False)
    _check_pixels(volume, unit, mask)
    if not mask.any():
        return np.full(len(ibsi.NAMES), np.nan)
    box = _box(mask)
    _check_size(mask[box].size, MAX_VOXELS)
    return _ibsi(Grey(volume[box][None], unit), mask[box][None], settings)[0]


def _fill(
    result: np.ndarray, rows: np.ndarray, grey: Grey, masks: np.ndarray | None, settings: Settings
) -> None:
    """Write the features of `grey` into those rows of `result`."""
    _, height, width = grey.pixels.shape
    _check_size(height * width, MAX_PIXELS)
    step = min(max(CHUNK_PIXELS // (height * width), 1), CHUNK_PICTURES)
    whole = np.ones((1, height, width), bool)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        chunk, insides = Grey(grey.pixels[part], grey.unit), whole if masks is None else masks[part]
        values = [SETS[key].measure(chunk, insides, settings) for key in settings.sets]
        result[rows[part]] = np.hstack(values)


def _box(mask: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds a mask's true pixels."""
    axes = set(range(mask.ndim))
    spans = (np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in sorted(axes))
    return tuple(slice(span[0], span[-1] + 1) for span in spans)


def _check_pixels(pixels: np.ndarray, unit: Unit, masks: np.ndarray | None) -> None:
    if pixels.ndim != 3 or 0 in pixels.shape[1:]:
        raise InputError(f"pixels have shape {pixels.shape}; give (pictures, rows, columns).")
    if masks is not None and masks.shape != pixels.shape:
        raise InputError(f"masks have shape {masks.shape} and pixels {pixels.shape}; match them.")
    if unit == "8-bit" and pixels.dtype != np.uint8:
        raise InputError(f"8-bit pixels have type {pixels.dtype}; give uint8.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("holds NaN or infinite pixels. Replace them with a number.")


def _check_size(pixels: int, most: int) -> None:
    if pixels > most:
        raise InputError(
            f"the box round its region has {pixels:,} pixels, and the limit is {most:,}. "
            "Crop it, or mark a smaller region with --mask."
        )
