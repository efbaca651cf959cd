"""Bringing the photos of any camera to one frame: no black surround, and no distortion."""

import numpy as np
from PIL import Image

GRID = 96  # the surround is looked for on so many rows and columns
DARK = 0.25  # of the brightness of the photo's bright parts
LEAST_LIT = 0.1  # a row or column with a smaller share that is not dark belongs to the surround

Box = tuple[float, float, float, float]  # left, top, right, bottom


def framed(photo: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The middle of an RGB photo's lit field, as large as fits, at (height, width) pixels."""
    left, top, right, bottom = lit_field(photo)
    scale = min((bottom - top) / size[0], (right - left) / size[1])
    spare_y, spare_x = (bottom - top - scale * size[0]) / 2, (right - left - scale * size[1]) / 2
    spare_y, spare_x = max(spare_y, 0), max(spare_x, 0)
    box = left + spare_x, top + spare_y, right - spare_x, bottom - spare_y
    return photo.resize(size[::-1], Image.Resampling.BICUBIC, box)


def lit_field(photo: Image.Image) -> Box:
    """The box that is left when dark rows and columns are cut from the edges.

    >>> photo = Image.new("RGB", (192, 96))
    >>> photo.paste("tan", (40, 0, 192, 96))
    >>> lit_field(photo)
    (42.0, 0.0, 192.0, 96.0)
    """
    brightness = np.asarray(photo.resize((GRID, GRID), Image.Resampling.BOX)).max(axis=2)
    lit = brightness >= DARK * np.percentile(brightness, 95)
    (left, right), (top, bottom) = (
        _span(lit.mean(axis) >= LEAST_LIT, length) for axis, length in enumerate(photo.size)
    )
    return left, top, right, bottom


def _span(lit: np.ndarray, length: int) -> tuple[float, float]:
    """From the first lit cell to the last, in pixels, without those that border on the surround."""
    start, stop = int(lit.argmax()), GRID - int(lit[::-1].argmax())
    if stop - start < GRID // 8:  # a speck of light is no field
        return 0.0, float(length)
    return (start + (start > 0)) * length / GRID, (stop - (stop < GRID)) * length / GRID
