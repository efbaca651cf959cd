"""Features of the grey-level co-occurrence matrix, for both Haralick's set and the IBSI's.

The matrix is symmetric, at distance 1, and never walked in full: each feature follows from the
cells that occur and from the distributions of a level, of the sum and of the difference of a pair.
Levels count from 1 and logarithms are base 2.

Haralick, Shanmugam and Dinstein, IEEE Trans Syst Man Cybern 3:610 (1973).
"""

import math

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import DIRECTIONS
from medclf.texture.maximal_correlation import maximal_correlation

# The IBSI's tags, in the order of the kernel's output, and then Haralick's 14th.
NAMES = (
    "joint_max", "joint_avg", "joint_var", "joint_entr", "diff_avg", "diff_var", "diff_entr",
    "sum_avg", "sum_var", "sum_entr", "energy", "contrast", "dissimilarity", "inv_diff",
    "inv_diff_norm", "inv_diff_mom", "inv_diff_mom_norm", "inv_var", "corr", "auto_corr",
    "clust_tend", "clust_shade", "clust_prom", "info_corr1", "info_corr2", "mcc",
)  # fmt: skip
MCC = NAMES.index("mcc")

# k log2 k for small counts, which are nearly all counts.
_K_LOG_K = np.arange(512) * np.log2(np.arange(512).clip(1))


def cooccurrence(pictures: np.ndarray, tops: np.ndarray, *, with_mcc: bool) -> np.ndarray:
    """The features in `NAMES`, shape (n, 26), each averaged over the directions that hold a pair.

    `pictures` come from `framed`, and `tops` (n,) is the highest level of each one's scale. A
    picture without a pair gives NaN. With one level, correlation and mcc are 1 and both information
    measures 0. mcc costs more than the rest together, and is 0 unless asked for.
    """
    result = np.zeros((len(pictures), len(NAMES)))
    size = int(tops.max()) + 1
    _measure(pictures, tops.astype(np.int64), size, with_mcc, result)
    return result


@kernel(error_model="numpy")
def _k_log_k(count: int) -> float:
    return _K_LOG_K[count] if count < len(_K_LOG_K) else count * math.log2(count)


@kernel(error_model="numpy")
def _count_pairs(
    here: np.ndarray,
    there: np.ndarray,
    matrix: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """List the unordered pairs of levels that occur, and how often. `matrix` is left all zero."""
    found = np.uint64(0)
    for k in range(len(there)):
        low, high = min(here[k], there[k]), max(here[k], there[k])
        seen = matrix[low, high]
        matrix[low, high] = seen + 1
        # Always written and only sometimes kept: a branch here would be mispredicted constantly.
        lows[found], highs[found] = low, high
        found += np.uint64(seen == 0)
    kept = 0
    for k in range(np.int64(found)):
        low, high = lows[k], highs[k]
        lows[kept], highs[kept], pairs[kept] = low, high, matrix[low, high]
        matrix[low, high] = 0
        kept += low > 0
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
        joint_entropy += cells * _k_log_k(cell)
    share = 1.0 / total
    joint_entropy = (_k_log_k(2 * total) - joint_entropy) * share / 2

    marginal_entropy, sum_mean = _k_log_k(2 * total), 0.0
    for level in range(top + 1):
        marginal_entropy -= _k_log_k(marginal[level])
        sum_mean += level * marginal[level]
    marginal_entropy *= share / 2
    sum_mean /= total

    sum_entropy = difference_entropy = _k_log_k(total)
    sum_variance = shade = prominence = 0.0
    for k in range(len(sums)):
        deviation = k - sum_mean
        weighted = sums[k] * share * deviation * deviation
        sum_variance += weighted
        shade += weighted * deviation
        prominence += weighted * deviation * deviation
        sum_entropy -= _k_log_k(sums[k])

    difference_mean = contrast = 0.0
    for k in range(top):
        if differences[k] > 0:
            p = differences[k] / total
            difference_mean += p * k
            contrast += p * k * k
            difference_entropy -= _k_log_k(differences[k])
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
    pictures: np.ndarray, tops: np.ndarray, size: int, with_mcc: bool, result: np.ndarray
) -> None:
    count, height, width = pictures.shape
    matrix = np.zeros((size, size), np.int32)
    capacity = min(height * width, size * size) + 1
    lows, highs = np.zeros(capacity, np.uint16), np.zeros(capacity, np.uint16)
    pairs = np.zeros(capacity, np.int64)
    for n in range(count):
        picture, out = pictures[n].reshape(height * width), result[n]
        used = 0
        for down, right in DIRECTIONS:
            cells = _count_pairs(
                picture, picture[down * width + right :], matrix, lows, highs, pairs
            )
            if cells > 0:
                used += 1
                marginal = np.zeros(tops[n] + 1, np.int64)
                _add_features(lows, highs, pairs[:cells], marginal, out)
                if with_mcc:
                    out[MCC] += maximal_correlation(lows, highs, pairs[:cells], marginal)
        for k in range(len(out)):
            out[k] /= used
