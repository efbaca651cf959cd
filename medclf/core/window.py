"""Grey values with their unit, and the one window that takes them to 8 bits."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError, UsageError

Unit = Literal["8-bit", "HU", "unknown"]
Window = tuple[float, float]
"""Centre and width."""

DEFAULT_WINDOW: Window = (-400.0, 1400.0)
AIR = -1024
"""The bottom of the Hounsfield scale, which also stands in for a scanner's padding."""
PADDING_BELOW = -1500
"""Noise takes air a little under -1024 HU; only padding (-2000, -2048, -3024) lies this low."""


class Grey(NamedTuple):
    """Pixels and their unit.

    8-bit pixels are uint8. Hounsfield units are int16, or float32 where a value has a
    fraction or does not fit. Pixels of unknown unit are uint16, int16 or float32.
    """

    pixels: NDArray[Any]
    unit: Unit


def parse_window(window: str | Sequence[float]) -> Window:
    """Check a window given as two numbers or as the text ``CENTRE,WIDTH``."""
    try:
        centre, width = map(float, window.split(",") if isinstance(window, str) else window)
    except ValueError:
        centre = width = math.nan
    if not (math.isfinite(centre) and 0 < width < math.inf):
        raise UsageError(
            f"--window {window} is not CENTRE,WIDTH with a width above 0. "
            "For example: --window=-400,1400"
        )
    return centre, width


def apply_window(pixels: NDArray[Any], window: Window = DEFAULT_WINDOW) -> NDArray[np.uint8]:
    """Map values to 0..255: ``round(255 * (v - centre + width / 2) / width)``, clipped.

    >>> apply_window(np.array([-2000, -1100, -400, 300])).tolist()
    [0, 0, 128, 255]
    """
    centre, width = window
    levels = np.subtract(pixels, centre - width / 2, dtype=np.float64)
    levels *= 255
    levels /= width
    np.clip(levels, 0, 255, out=levels)
    return np.rint(levels, out=levels).astype(np.uint8)


def to_8bit(grey: Grey, window: Window | None = None) -> NDArray[np.uint8]:
    """Give 8-bit pixels as they are, and put any others through the window.

    Hounsfield units have a default window. For other units there is none to assume.
    """
    if grey.unit == "8-bit":
        return grey.pixels
    if window is None and grey.unit == "unknown":
        raise InputError(
            f"its pixels ({grey.pixels.min():g} to {grey.pixels.max():g}) have no known unit. "
            "Give --window CENTRE,WIDTH in these values; CT stored as HU + 1024 takes "
            "--window 624,1400. If they are Hounsfield units, give --pixel-unit HU."
        )
    return apply_window(grey.pixels, window or DEFAULT_WINDOW)
