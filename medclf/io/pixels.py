"""What every image format shares: size limits, colour, and one message for a damaged file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.io.silence import decoders_silenced

MAX_PIXELS = 64_000_000
MAX_VOXELS = 1_100_000_000


class Unreadable(Exception):
    """A cause and its remedy from code that knows no path. `reading` adds the file."""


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
    except Unreadable as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError as error:
        raise InputError(
            f"{path}: does not fit into the memory that is free. Lower --jobs, or crop it."
        ) from error
    except Exception as error:  # Decoders raise nearly every built-in exception on damaged data.
        text = getattr(error, "error_string", None) or getattr(error, "strerror", None)
        text = f"its header lacks {error}" if isinstance(error, KeyError) else text or str(error)
        cause = " ".join(text.split())[:160].rstrip(".") or type(error).__name__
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
