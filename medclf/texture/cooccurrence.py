"""Features of the grey-level co-occurrence matrix, for both Haralick's set and the IBSI's.

The matrix is symmetric, at distance 1. Each feature follows from the cells that occur and from the
distributions of a level, of the sum and of the difference of a pair.
Levels count from 1 and logarithms are base 2.

Haralick, Shanmugam and Dinstein, IEEE Trans Syst Man Cybern 3:610 (1973).
"""

import math

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import Levels, k_log_k
from medclf.texture.maximal_correlation import maximal_correlation

# The IBSI's tags, in the order of the kernel's output, and then Haralick's 14th.
NAMES = (
    "joint_max", "joint_avg", "joint_var", "joint_entr", "diff_avg", "diff_var", "diff_entr",
    "sum_avg", "sum_var", "sum_entr", "energy", "contrast", "dissimilarity", "inv_diff",
    "inv_diff_norm", "inv_diff_mom", "inv_diff_mom_norm", "inv_var", "corr", "auto_corr",
    "clust_tend", "clust_shade", "clust_prom", "info_corr1", "info_corr2", "mcc",
)  # fmt: skip
MCC = NAMES.index("mcc")


def cooccurrence(levels: Levels, *, with_mcc: bool = False) -> np.ndarray:
    """The features in `NAMES`, shape (n, 25), each averaged over the directions that hold a pair.

    A region without a pair gives NaN. With one level, correlation and mcc are 1 and both
    information measures 0. mcc costs more than the rest together, and is added only if asked for.
    """
    layout, result = levels.layout, np.zeros((len(levels.tops), len(NAMES)))
    size = int(levels.tops.max()) + 1
    capacity = min(len(layout.places), size * size) + 1
    lows, highs = np.zeros((2, capacity), np.uint16)
    cells = lows, highs, np.zeros(capacity, np.int64)
    matrix = np.zeros((size, size), np.int32)
    regions = levels.picture, layout.places, layout.starts, layout.steps, levels.tops
    _measure(*regions, matrix, *cells, with_mcc or None, result)
    return result if with_mcc else result[:, :MCC]


@kernel(error_model="numpy")
def _count_pairs(
    here: np.ndarray,
    there: np.ndarray,
    places: np.ndarray,
    top: int,
    matrix: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """List the unordered pairs of levels that occur, and how often. `matrix` is left all zero."""
    # Cells are always written and only sometimes kept: a branch would be mispredicted constantly.
    found = np.uint64(0)
    if 2 * len(places) > top * top:  # there are fewer cells to look through than pairs
        for k in places:
            matrix[here[k], there[k]] += 1
        for low in range(1, top + 1):
            matrix[low, 0] = 0
            for high in range(low, top + 1):
                count = matrix[low, high]
                matrix[low, high] = 0
                count += matrix[high, low]
                matrix[high, low] = 0
                lows[found], highs[found], pairs[found] = low, high, count
                found += np.uint64(count > 0)
        return np.int64(found)  # type: ignore[return-value]
    for k in places:
        first, second = min(here[k], there[k]), max(here[k], there[k])
        seen = matrix[first, second]
        matrix[first, second] = seen + 1
        lows[found], highs[found] = first, second
        found += np.uint64(seen == 0)
    kept = 0
    for cell in range(np.int64(found)):
        first, second = lows[cell], highs[cell]
        lows[kept], highs[kept], pairs[kept] = first, second, matrix[first, second]
        matrix[first, second] = 0
        kept += first > 0
    return kept


@kernel(error_model="numpy")
def _add_features(
    lows: np.ndarray, highs: np.ndarray, pairs: np.ndarray, marginal: np.ndarray, out: np.ndarray
) -> None:
    """Add one direction's features but mcc to `out`, and fill the zeroed `marginal` counts."""
    top = len(marginal) - 1
    sums, differences = np.zeros(2 * top + 1, np.int64), np.zeros(top, np.int64)
    total = largest = squares = 0
    joint_entropy = 0.0
    for k in range(len(pairs)):
        low, high, count = np.int64(lows[k]), np.int64(highs[k]), pairs[k]
        total += count
        marginal[low] += count
        marginal[high] += count
        sums[low + high] += count
        differences[high - low] += count
        # A pair fills two cells of the symmetric matrix, or one cell of the diagonal twice.
        cell, cells = (2 * count, 1) if low == high else (count, 2)
        largest = max(largest, cell)
        squares += cells * cell * cell
        joint_entropy += cells * k_log_k(cell)
    share = 1.0 / total
    joint_entropy = (k_log_k(2 * total) - joint_entropy) * share / 2

    marginal_entropy, sum_mean = k_log_k(2 * total), 0.0
    for level in range(top + 1):
        marginal_entropy -= k_log_k(marginal[level])
        sum_mean += level * marginal[level]
    marginal_entropy *= share / 2
    sum_mean /= total

    sum_entropy = difference_entropy = k_log_k(total)
    sum_variance = shade = prominence = 0.0
    for k in range(len(sums)):
        deviation = k - sum_mean
        weighted = sums[k] * share * deviation * deviation
        sum_variance += weighted
        shade += weighted * deviation
        prominence += weighted * deviation * deviation
        sum_entropy -= k_log_k(sums[k])

    difference_mean = contrast = 0.0
    for k in range(top):
        if differences[k] > 0:
            p = differences[k] / total
            difference_mean += p * k
            contrast += p * k * k
            difference_entropy -= k_log_k(differences[k])
            out[13] += p / (1 + k)
            out[14] += p * top / (top + k)
            out[15] += p / (1 + k * k)
            out[16] += p * top * top / (top * top + k * k)
            out[17] += p / (k * k) if k > 0 else 0.0

    variance, covariance = (sum_variance + contrast) / 4, (sum_variance - contrast) / 4
    mutual = max(2 * marginal_entropy - joint_entropy, 0.0)  # since HXY1 = HXY2 = 2 HX
    out[0] += largest * share / 2
    out[1] += sum_mean / 2
    out[2] += variance
    out[3] += joint_entropy
    out[4] += difference_mean
    out[5] += max(contrast - difference_mean * difference_mean, 0.0)
    out[6] += difference_entropy * share
    out[7] += sum_mean
    out[8] += sum_variance
    out[9] += sum_entropy * share
    out[10] += squares * share * share / 4
    out[11] += contrast
    out[12] += difference_mean
    out[18] += covariance / variance if variance > 0 else 1.0
    out[19] += covariance + sum_mean * sum_mean / 4
    out[20] += sum_variance
    out[21] += shade
    out[22] += prominence
    out[23] -= mutual / marginal_entropy if variance > 0 else 0.0
    out[24] += math.sqrt(1 - math.exp(-2 * mutual))


@kernel(error_model="numpy")
def _measure(
    picture: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    tops: np.ndarray,
    matrix: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    pairs: np.ndarray,
    with_mcc: bool | None,
    result: np.ndarray,
) -> None:
    for n in range(len(result)):
        own, out, used = places[starts[n] : starts[n + 1]], result[n], 0
        for step in steps:
            cells = _count_pairs(picture, picture[step:], own, tops[n], matrix, lows, highs, pairs)
            if cells > 0:
                used += 1
                marginal = np.zeros(tops[n] + 1, np.int64)
                _add_features(lows, highs, pairs[:cells], marginal, out)
                if with_mcc is not None:  # given None, numba does not compile this
                    out[MCC] += maximal_correlation(lows, highs, pairs[:cells], marginal)
        for k in range(len(out)):
            out[k] /= used
