"""The neighbourhood grey-tone difference family: each pixel against the mean of its neighbours.

Amadasun and King, IEEE Trans Syst Man Cybern 19:1264 (1989), as the IBSI defines it.
"""

import math

import numpy as np

from medclf.core.compiled import kernel

NAMES = ("coarseness", "contrast", "busyness", "complexity", "strength")
FLAT_COARSENESS = 1e6  # where the formula divides by 0


def grey_tones(pictures: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """The features in `NAMES`, shape (n, 5), of `framed` pictures with levels up to `tops`.

    A pixel counts if one of its 8 neighbours lies in the region; NaN if none does. A flat region
    has coarseness 1e6 and 0 for the rest.
    """
    result = np.zeros((len(pictures), len(NAMES)))
    _measure(pictures.reshape(len(pictures), -1), pictures.shape[2], tops.astype(np.int64), result)
    return result


@kernel(error_model="numpy")
def _features(counts: np.ndarray, differences: np.ndarray, out: np.ndarray) -> None:
    total = present = 0
    difference = weighted = 0.0
    for level in range(1, len(counts)):
        total += counts[level]
        present += counts[level] > 0
        difference += differences[level]
        weighted += counts[level] * differences[level]
    weighted /= total

    contrast = imbalance = complexity = strength = 0.0
    for i in range(1, len(counts)):
        if counts[i] > 0:
            for j in range(1, i):
                if counts[j] > 0:
                    gap, both = i - j, counts[i] + counts[j]
                    contrast += 2.0 * counts[i] * counts[j] * gap * gap
                    imbalance += 2.0 * abs(i * counts[i] - j * counts[j])
                    tones = counts[i] * differences[i] + counts[j] * differences[j]
                    complexity += 2.0 * gap * tones / both
                    strength += 2.0 * both * gap * gap
    out[0] = 1 / weighted if weighted > 0 else FLAT_COARSENESS
    out[1] = contrast * difference / (max(present * (present - 1), 1) * float(total) ** 3)
    out[2] = weighted * total / imbalance if imbalance > 0 else 0.0
    out[3] = complexity / total
    out[4] = strength / total / difference if difference > 0 else 0.0
    if total == 0:
        for k in range(len(out)):
            out[k] = math.nan


@kernel(error_model="numpy")
def _measure(pictures: np.ndarray, width: int, tops: np.ndarray, result: np.ndarray) -> None:
    size = pictures.shape[1] - 2 * width - 2
    sums, neighbours = np.zeros(size, np.uint16), np.zeros(size, np.uint16)
    for n in range(len(pictures)):
        for k in range(size):
            sums[k] = neighbours[k] = 0
        for start in (0, 1, 2, width, width + 2, 2 * width, 2 * width + 1, 2 * width + 2):
            beside = pictures[n, start:]
            for k in range(size):
                sums[k] += beside[k]
                neighbours[k] += beside[k] > 0
        centre = pictures[n, width + 1 :]
        counts, differences = np.zeros(tops[n] + 1, np.int64), np.zeros(tops[n] + 1)
        for k in range(size):
            if centre[k] > 0 and neighbours[k] > 0:
                counts[centre[k]] += 1
                differences[centre[k]] += abs(centre[k] - sums[k] / neighbours[k])
        _features(counts, differences, result[n])
