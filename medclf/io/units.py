"""The unit of pixels. They are Hounsfield units only where a header, the user or the values say so.

Of the formats, only DICOM states a unit. MR, PET and CT stored as HU + 1024 come in the same files
and types as CT does.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.window import AIR, PADDING_BELOW, Grey, Unit

PATCH_SIDE = 128  # a patch up to this size may well show neither air nor fat

_SAMPLED = 2048
_LUNG, _FAT, _SOFT_TISSUE, _DENSEST = -500, -30, 500, 3500  # HU


class Told(NamedTuple):
    """What is known of the unit from outside a file."""

    unit: Unit | None = None  # --pixel-unit
    among_hu: bool = False  # the other files of the study, or those of the model, are in HU


UNTOLD = Told()


def narrowed(path: Path, values: NDArray[Any]) -> NDArray[Any]:
    """The values as uint8, uint16, int16 or float32: one type for one scan, whatever its format."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "b":
        return values * np.uint8(255)
    if kind not in "uif":
        raise InputError(f"{path}: pixels of type {values.dtype} are not grey values.")
    if kind != "f" and size <= 2:
        return values.astype(np.int16 if kind == "i" else f"u{size}", copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        values = values.astype(np.float32, copy=False)
        whole = values.astype(np.int16)
    if np.array_equal(whole, values):
        return whole
    if not np.isfinite(values).all():
        raise InputError(
            f"{path}: holds NaN or infinite pixels. Save the measured values, and mark the "
            "region of interest with --mask."
        )
    return values


def with_unit(
    path: Path, pixels: NDArray[Any], stated: Unit | None = None, told: Told = UNTOLD
) -> Grey:
    """`narrowed` pixels with their unit. Under Hounsfield units, padding becomes air, in place."""
    if told.unit == "HU" and (stated == "unknown" or pixels.dtype == np.uint8):
        raise InputError(
            f"{path}: has only 8 bits, or its header says that it is not in Hounsfield units. "
            "Leave out --pixel-unit, or this file."
        )
    if pixels.dtype == np.uint8:
        return Grey(pixels, "8-bit")
    if (told.unit or stated or ("HU" if shows_hounsfield(pixels) else "unknown")) != "HU":
        return Grey(pixels, "unknown")
    if pixels.dtype == np.uint16:
        pixels = pixels.view(np.int16) if pixels.max() < 2**15 else pixels.astype(np.float32)
    if pixels.min() < PADDING_BELOW:
        pixels = pixels if pixels.flags.writeable else pixels.copy()
        for plane in pixels if pixels.ndim == 3 else [pixels]:
            plane[plane < PADDING_BELOW] = AIR
    return Grey(pixels, "HU")


def shows_hounsfield(pixels: NDArray[Any]) -> bool:
    """Whether the values show lung or air, or fat beside soft tissue, and no more than bone.

    >>> shows_hounsfield(np.array([-1000, -850, 40])), shows_hounsfield(np.array([24, 174, 1064]))
    (True, False)
    """
    if pixels.dtype.kind == "u":
        return False
    step = max(pixels.size // _SAMPLED, 1)
    while math.gcd(step, pixels.size) > 1:  # or the sample would keep to a few columns
        step += 1
    values = np.sort(pixels.reshape(-1)[::step])
    values = values[values >= PADDING_BELOW]
    if np.count_nonzero(values[1:] != values[:-1]) > 16:
        values = values[values > values[0]]  # the lowest may be what a program filled in
    if not len(values):
        return False
    low, bulk, high = (values[len(values) * percent // 100] for percent in (1, 90, 99))
    return bool(high <= _DENSEST and (low <= _LUNG or (low <= _FAT and bulk <= _SOFT_TISSUE)))
