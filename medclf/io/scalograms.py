"""Scalograms as PNG files whose pixels are the levels and whose palette is the colour map."""

import io
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from medclf.core.errors import InputError
from medclf.io.pixels import colour_numbers
from medclf.io.silence import decoders_silenced

_STEPS = (np.arange(256)[:, None] + 0.5) / 256


def _colours(shares: NDArray[np.float64]) -> NDArray[np.uint8]:
    return np.rint(255 * np.clip(shares, 0, 1)).astype(np.uint8)


_VIRIDIS = _colours(colormaps["viridis"](np.arange(256))[:, :3])
_VIRIDIS[[113, 130], 2] -= 1  # in 8 bits, these two would repeat the colour before them

# Each has shape (256, 3), with a different colour for every level: `COLOUR_MAPS[name][levels]`.
# matplotlib's hsv, jet and hot are up to 32 units off these formulas, and its jet repeats colours.
# Stored scalograms and networks need the exact colours.
COLOUR_MAPS: dict[str, NDArray[np.uint8]] = {
    "viridis": _VIRIDIS,
    "hsv": _colours(np.abs((6 * _STEPS + [0, 4, 2]) % 6 - 3) - 1),
    "jet": _colours(1.5 - np.abs(4 * _STEPS - [3, 2, 1])),
    "hot": _colours((8 * _STEPS - [0, 3, 6]) / [3, 3, 2]),
    "gray": _colours(colormaps["gray"](np.arange(256))[:, :3]),
}


def encode(levels: NDArray[np.uint8], colour_map: str) -> bytes:
    """The PNG file of a picture of levels."""
    image = Image.fromarray(levels)
    image.putpalette(COLOUR_MAPS[colour_map].tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_type=3)  # zlib's run-length strategy: as small, and quicker
    return file.getvalue()


def read_levels(path: Path | str) -> NDArray[np.uint8]:
    """The levels of a scalogram, exactly, even after an editor has saved it as RGB."""
    try:
        with decoders_silenced, Image.open(path) as image:
            palette = bytes(image.getpalette() or ())
            if any(palette == colours.tobytes() for colours in COLOUR_MAPS.values()):
                return np.asarray(image)
            pixels = colour_numbers(np.asarray(image.convert("RGB")))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: not a readable picture ({error}). Run `medclf scalogram` again."
        ) from error
    for colours in map(colour_numbers, COLOUR_MAPS.values()):
        order = colours.argsort()
        levels = order.take(np.searchsorted(colours[order], pixels), mode="clip")
        if (colours[levels] == pixels).all():
            return levels.astype(np.uint8)
    raise InputError(
        f"{path}: its colours are those of no scalogram, so it was edited or made elsewhere. "
        "Run `medclf scalogram` again."
    )
