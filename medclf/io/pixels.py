"""What every image format shares: size limits, units, and one message for a damaged file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.window import AIR, Grey
from medclf.io.silence import decoders_silenced

MAX_PIXELS = 64_000_000
MAX_VOXELS = 1_100_000_000
PADDING_BELOW = -1500
"""Noise takes air a little under -1024 HU; only padding (-2000, -2048, -3024) lies this low."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong while decoding ``path`` into an InputError that names it."""
    try:
        with decoders_silenced:
            yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"{path}: cannot be opened ({error.strerror or 'no such file'}). "
            "Check the path and its permissions."
        ) from error
    except Exception as error:  # Decoders raise nearly every built-in exception on damaged data.
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{path}: not a readable {kind} ({cause}). Copy or export the file again."
        ) from error


def check_size(path: Path, height: int, width: int, slices: int = 1) -> None:
    """Refuse, from its header, an image that is empty or too large to decode."""
    if min(height, width, slices) < 1:
        raise InputError(f"{path}: holds no pixels. Export the file again.")
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path}: {width}x{height} pixels is over the limit of {MAX_PIXELS:,}. "
            "Crop the image or scale it down."
        )
    if height * width * slices > MAX_VOXELS:
        raise InputError(
            f"{path}: {slices} slices of {width}x{height} are over the limit of "
            f"{MAX_VOXELS:,} voxels. Split the scan."
        )


def luma(pixels: NDArray[Any]) -> NDArray[Any]:
    """Grey from (height, width, channels): ITU-R BT.601 weights; alpha is dropped.

    The weights sum to one, so grey that was saved as colour comes back exactly.
    """
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[:, :, 0]
    grey: NDArray[Any] = pixels[:, :, :3] @ np.array([299.0, 587.0, 114.0]) / 1000
    return (grey if pixels.dtype.kind == "f" else np.rint(grey)).astype(pixels.dtype)


def colour_numbers(rgb: NDArray[Any]) -> NDArray[np.int64]:
    """Each colour of (..., 3) as the number 0xRRGGBB."""
    return rgb @ np.array([1 << 16, 1 << 8, 1])


def hounsfield(path: Path, values: NDArray[Any]) -> Grey:
    """Hounsfield units in one type whatever the format, with padding set to air."""
    values = values.astype(np.int16 if values.dtype == np.int16 else np.float32, order="C")
    if values.dtype == np.float32 and not np.isfinite(values).all():
        raise InputError(
            f"{path}: holds NaN or infinite pixels. Save the measured values, and mark the "
            "region of interest with --mask."
        )
    values[values < PADDING_BELOW] = AIR
    if values.dtype == np.float32 and values.max() < 2**15:
        whole = values.astype(np.int16)
        if np.array_equal(whole, values):
            values = whole
    return Grey(values, "HU")


def by_type(path: Path, pixels: NDArray[Any]) -> Grey:
    """The unit of a file that states none: signed and float pixels are Hounsfield units."""
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind == "b":
        return Grey(pixels * np.uint8(255), "8-bit")
    if kind == "u":
        stored = {1: np.uint8, 2: np.uint16}.get(size, np.float32)
        return Grey(np.ascontiguousarray(pixels, stored), "8-bit" if size == 1 else "unknown")
    if kind not in "if":
        raise InputError(f"{path}: pixels of type {pixels.dtype} are not grey values.")
    grey = hounsfield(path, pixels)
    if grey.pixels.dtype == np.float32 and np.abs(grey.pixels).max() <= 1:
        return Grey(grey.pixels, "unknown")  # scaled to 0..1 or -1..1 by another program
    return grey
