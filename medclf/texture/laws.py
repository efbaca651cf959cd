"""Laws' texture energies: mean absolute responses to separable 5x5 masks.

Laws, Textured Image Segmentation, thesis, University of Southern California (1980).
"""

import numpy as np

from medclf.core.compiled import kernel

NAMES = ("laws_wave", "laws_wave_ri", "laws_ripple", "laws_ripple_ri", "laws_level")


def laws(pictures: np.ndarray) -> np.ndarray:
    """The energies in `NAMES`, shape (n, 5), in grey values, over the places where 5x5 fits.

    `pictures` are framed as in `Levels`, with level = grey value + 1. Wave and ripple take L5 down
    the columns and W5 or R5 along the rows; `_ri` is the mean of that and its transpose. NaN where
    no 5x5 square lies inside the region.
    """
    result = np.zeros((len(pictures), len(NAMES)))
    _measure(pictures.reshape(len(pictures), -1), pictures.shape[2], result)
    return result


@kernel(inline="always")
def _taps(line: np.ndarray, step: int) -> tuple[np.ndarray, ...]:
    """Five views of a line, each `step` further on. Loops over these can be vectorised."""
    return line, line[step:], line[2 * step :], line[3 * step :], line[4 * step :]


@kernel(error_model="numpy")
def _measure(pictures: np.ndarray, width: int, result: np.ndarray) -> None:
    # Rows are laid end to end. A square that wraps round covers the frame, so it does not count.
    size = max(pictures.shape[1] - 4 * width, 0)
    level, wave = np.zeros(size, np.int16), np.zeros(size, np.int16)
    ripple, lowest = np.zeros(size, np.int16), np.zeros(size, np.int16)
    l0, l1, l2, l3, l4 = _taps(level, 1)
    w0, w1, w2, w3, w4 = _taps(wave, 1)
    r0, r1, r2, r3, r4 = _taps(ripple, 1)
    m0, m1, m2, m3, m4 = _taps(lowest, 1)
    for n in range(len(pictures)):
        a, b, c, d, e = _taps(pictures[n], width)
        for k in range(size):
            level[k] = a[k] + e[k] + 4 * (b[k] + d[k]) + 6 * c[k]
        for k in range(size):
            wave[k] = np.int16(e[k]) - np.int16(a[k]) + 2 * (np.int16(b[k]) - np.int16(d[k]))
        for k in range(size):
            ripple[k] = level[k] - 8 * (np.int16(b[k]) + np.int16(d[k]))
        for k in range(size):
            lowest[k] = min(a[k], b[k], c[k], d[k], e[k])

        places = levels = waves = waves_down = ripples = ripples_down = 0
        for k in range(size - 4):
            fits = min(m0[k], m1[k], m2[k], m3[k], m4[k]) > 0
            even, odd = l0[k] + l4[k] + 6 * l2[k], 4 * (l1[k] + l3[k])
            wave_along = abs(l4[k] - l0[k] + 2 * (l1[k] - l3[k]))
            wave_down = abs(w0[k] + w4[k] + 4 * (w1[k] + w3[k]) + 6 * w2[k])
            ripple_down = abs(r0[k] + r4[k] + 4 * (r1[k] + r3[k]) + 6 * r2[k])
            places += fits
            levels += fits * (even + odd - 256)
            waves += fits * wave_along
            waves_down += fits * wave_down
            ripples += fits * abs(even - odd)
            ripples_down += fits * ripple_down
        out = result[n]
        out[0], out[1] = waves / places, (waves + waves_down) / (2 * places)
        out[2], out[3] = ripples / places, (ripples + ripples_down) / (2 * places)
        out[4] = levels / places
