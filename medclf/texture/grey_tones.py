"""The neighbourhood grey-tone difference family: each voxel against the mean of its neighbours.

Amadasun and King, IEEE Trans Syst Man Cybern 19:1264 (1989), as the IBSI defines it.
"""

import math

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import Levels

NAMES = ("coarseness", "contrast", "busyness", "complexity", "strength")
FLAT_COARSENESS = 1e6  # where the formula divides by 0
_COUNT_BIT = 20  # a sum of 27 levels stays below it, so one addition both sums and counts


def grey_tones(levels: Levels) -> np.ndarray:
    """The features in `NAMES`, shape (n, 5).

    A voxel counts if one of its 8 or 26 neighbours lies in the region; NaN if none does. A flat
    region has coarseness 1e6 and 0 for the rest.
    """
    layout, result = levels.layout, np.zeros((len(levels.tops), len(NAMES)))
    sums = np.empty(len(levels.picture), np.uint32)
    regions = levels.picture, layout.places, layout.starts, layout.strides, levels.tops
    _measure(*regions, sums, result)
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
def _measure(
    picture: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    strides: np.ndarray,
    tops: np.ndarray,
    sums: np.ndarray,
    result: np.ndarray,
) -> None:
    # First the sum of the 3x3 square that starts at each voxel; a volume's block is three of them.
    row, plane = strides[-2], strides[0] if len(strides) == 3 else 0
    top, middle, bottom = picture, picture[row:], picture[2 * row :]
    for k in range(len(bottom) - 2):
        total = count = np.uint16(0)
        for at in range(k, k + 3):
            total = np.uint16(total + top[at] + middle[at] + bottom[at])
            count = np.uint16(count + (top[at] > 0) + (middle[at] > 0) + (bottom[at] > 0))
        sums[k] = total | np.uint32(count) << _COUNT_BIT
    corner, apart = np.uint64(row + 1), np.uint64(plane)
    for n in range(len(result)):
        # Differences stay whole numbers until the end, kept apart by the voxels in the block.
        counts, gaps = np.zeros(tops[n] + 1, np.int64), np.zeros((28, tops[n] + 1), np.int64)
        for place in places[starts[n] : starts[n + 1]]:
            level, square = picture[place], place - corner
            block = np.int64(sums[square])
            if plane:
                block += np.int64(sums[square - apart]) + np.int64(sums[square + apart])
            voxels = block >> _COUNT_BIT
            counts[level] += voxels > 1
            gaps[np.uint64(voxels), level] += abs(level * voxels - (block & (1 << _COUNT_BIT) - 1))
        differences = np.zeros(len(counts))
        for size in range(2, 28 if plane else 10):
            for column in range(len(counts)):
                differences[column] += gaps[size, column] / (size - 1)
        _features(counts, differences, result[n])
