"""What is kept of a picture so that its copies can be found, and so that it can be compared."""

import base64
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

SIDE = 22  # a fingerprint is a square of this many signs
FAINT = 0.3  # an edge under this share of the picture's median edge has no sign
_BYTES = 2 * SIDE**2 // 8


@lru_cache(maxsize=64)
def _shrinking(length: int, count: int) -> np.ndarray:
    """The (count, length) matrix that resamples a line of pixels with a triangular filter."""
    step = length / count
    distances = np.abs((np.arange(count)[:, None] + 0.5) * step - np.arange(length) - 0.5)
    weights = np.maximum(1 - distances / max(step, 1), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _thumbnails(pictures: np.ndarray, side: int) -> np.ndarray:
    rows, columns = (_shrinking(length, side) for length in pictures.shape[1:])
    return rows @ pictures.astype(np.float32) @ columns.T


def fingerprints(pictures: np.ndarray) -> list[str]:
    """For each grey picture of (n, rows, columns), the signs of its thumbnail's Laplacian, as text.

    Resizing, compression and a change of brightness or contrast leave most signs as they are.
    """
    grey = _thumbnails(pictures, SIDE + 2)
    edges = 4 * grey[:, 1:-1, 1:-1] - grey[:, :-2, 1:-1] - grey[:, 2:, 1:-1]
    edges = (edges - grey[:, 1:-1, :-2] - grey[:, 1:-1, 2:]).reshape(len(grey), -1)
    rounding = 1e-5 * np.abs(grey).max(axis=(1, 2))
    least = (FAINT * np.sort(np.abs(edges), axis=1)[:, SIDE**2 // 2] + rounding)[:, None]
    packed = np.packbits(np.hstack([edges > least, edges < -least]), axis=1)
    return [base64.b64encode(row, b"_.").decode().rstrip("=") for row in packed]


def signs_of(texts: Sequence[str | None]) -> np.ndarray:
    """Fingerprints as (n, SIDE, SIDE) of -1, 0 and 1; all 0 for one that is missing or damaged."""
    packed = np.zeros((len(texts), _BYTES), np.uint8)
    for row, text in zip(packed, texts, strict=True):
        try:
            row[:] = np.frombuffer(base64.b64decode(f"{text}==", b"_."), np.uint8)
        except ValueError:
            continue
    bits = np.unpackbits(packed, axis=1).view(np.int8).reshape(-1, 2, SIDE, SIDE)
    return bits[:, 0] - bits[:, 1]


def appearance(picture: np.ndarray) -> np.ndarray:
    """42 numbers on the colour, texture and layout of an RGB picture (rows, columns, 3).

    They stand in for features where a network reads the pixels, so that alike pictures are known.
    """
    pixels = picture.astype(np.float32)
    grey = pixels.mean(axis=2)
    colours = pixels.reshape(-1, 3)
    tints = colours[:, ::2] - colours[:, 1:2]
    texture = [
        np.log1p(np.abs(difference).mean())
        for lag in (1, 2, 4, 8)
        for difference in (grey[lag:] - grey[:-lag], grey[:, lag:] - grey[:, :-lag])
    ]
    grain = np.subtract(texture[:6], np.repeat(texture[6:], 3))
    levels = np.sort(grey, axis=None)[grey.size // 10 :: grey.size // 5 + 1]
    rows = (_shrinking(len(grey), 8) @ grey).mean(axis=1)
    layout = _thumbnails(grey[None], 3).ravel()
    parts = (tints.mean(0), tints.std(0), [grey.mean(), grey.std()], levels, texture, grain)
    return np.concatenate([*parts, rows, layout], dtype=np.float32)
