"""Gaussian smoothing that sees only the inside of a region."""

import numpy as np

from medclf.core.compiled import kernel

REACH = 3  # the filter ends this many standard deviations from its centre


def smooth(values: np.ndarray, masks: np.ndarray, sigma: int) -> np.ndarray:
    """The Gaussian-weighted mean of the region's pixels round each pixel, shape (n, h, w).

    Weights that fall outside the mask or the picture are dropped and the rest rescaled to sum to 1
    (normalised convolution). `masks` is (n, h, w), or (1, h, w) for all. 0 outside the mask.
    """
    weight = blur(masks, sigma)
    scale = np.divide(1, weight, out=np.zeros_like(weight), where=masks)
    result = blur(values * masks, sigma)
    result *= scale
    return result


def blur(values: np.ndarray, sigma: int) -> np.ndarray:
    """Convolve (n, h, w) with a Gaussian of `sigma` pixels, taking 0 beyond the edges."""
    taps = np.exp(-0.5 * (np.arange(REACH * sigma + 1) / sigma) ** 2)
    taps /= 2 * taps.sum() - taps[0]
    result = np.array(values, np.float64, order="C")
    _blur(result, taps)
    return result


@kernel(fastmath={"contract"})
def _convolve(source: np.ndarray, taps: np.ndarray, step: int, target: np.ndarray) -> None:
    """One symmetric pass over a line whose taps are `step` apart, where it fits."""
    middle = (len(taps) - 1) * step
    for start in range(0, len(target), 1024):  # in pieces that stay in the nearest cache
        piece, centre = target[start : start + 1024], source[start + middle :]
        weight = taps[0]
        for k in range(len(piece)):
            piece[k] = weight * centre[k]
        for tap in range(1, len(taps)):
            before = source[start + middle - tap * step :]
            after = source[start + middle + tap * step :]
            weight = taps[tap]
            for k in range(len(piece)):
                piece[k] += weight * (before[k] + after[k])


@kernel
def _blur(pictures: np.ndarray, taps: np.ndarray) -> None:
    # Rows are laid end to end with zeros between them, so that each pass is one long loop.
    count, height, width = pictures.shape
    reach = len(taps) - 1
    stride = width + reach
    padded = np.zeros((height + 2 * reach + 1) * stride + 2 * reach)
    across, both = np.zeros(height * stride + 2 * reach), np.zeros(height * stride)
    for n in range(count):
        for row in range(height):
            line, source = padded[(row + reach) * stride + reach :], pictures[n, row]
            for k in range(width):
                line[k] = source[k]
        _convolve(padded, taps, stride, across)
        _convolve(across, taps, 1, both)
        for row in range(height):
            line, target = both[row * stride :], pictures[n, row]
            for k in range(width):
                target[k] = line[k]
