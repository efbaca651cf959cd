"""Local binary patterns of 8 points, in their rotation-invariant uniform form.

Ojala, Pietikäinen and Mäenpää, IEEE Trans Pattern Anal Mach Intell 24:971 (2002).
"""

import math

import numpy as np

from medclf.core.compiled import kernel

CODES = 10
TIE = 1e-6  # a point this close to the centre equals it, whatever interpolation has rounded


def _code(pattern: int) -> int:
    rotated = (pattern >> 1) | (pattern & 1) << 7
    return pattern.bit_count() if (pattern ^ rotated).bit_count() <= 2 else CODES - 1


_CODE_OF_PATTERN = np.array([_code(pattern) for pattern in range(256)], np.uint8)


def binary_patterns(values: np.ndarray, radius: int) -> np.ndarray:
    """The code of each pixel of (n, h, w); meaningless within `radius` of the edge.

    Eight points on a circle are interpolated bilinearly. Where those that are at least as bright as
    the centre form one arc, the code is their number: 0 a peak, 4 an edge, 8 a pit or flat.
    Any other pattern is 9.
    """
    count, _, width = values.shape
    offsets, weights = np.zeros((8, 4), np.int64), np.zeros((8, 4))
    for point in range(8):
        angle = point * math.pi / 4
        y, x = (round(radius * part(angle), 12) for part in (math.sin, math.cos))
        rows, columns = np.array([math.floor(y), math.ceil(y)]), [math.floor(x), math.ceil(x)]
        offsets[point] = np.add.outer(rows * width, columns).ravel()
        weights[point] = np.outer([1 - y % 1, y % 1], [1 - x % 1, x % 1]).ravel()
    codes = np.zeros(values.shape, np.uint8)
    flat = np.ascontiguousarray(values, np.float64).reshape(count, -1)
    _encode(flat, radius * width + radius, offsets, weights, codes.reshape(count, -1))
    return codes


@kernel(fastmath={"contract"})
def _encode(
    pictures: np.ndarray, margin: int, offsets: np.ndarray, weights: np.ndarray, codes: np.ndarray
) -> None:
    size = pictures.shape[1] - 2 * margin
    for n in range(len(pictures)):
        picture = pictures[n]
        centre, out = picture[margin:], codes[n, margin:]
        for point in range(8):
            at, weight, bit = offsets[point], weights[point], np.uint8(1 << point)
            a, b = picture[margin + at[0] :], picture[margin + at[1] :]
            c, d = picture[margin + at[2] :], picture[margin + at[3] :]
            wa, wb, wc, wd = weight[0], weight[1], weight[2], weight[3]
            for k in range(size):
                value = wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
                out[k] |= bit * (value >= centre[k] - TIE)
        for k in range(size):
            out[k] = _CODE_OF_PATTERN[out[k]]
