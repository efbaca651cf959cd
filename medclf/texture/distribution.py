"""Statistics of the values in a region, whatever their arrangement."""

import math

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import k_log_k

# The IBSI's tags, in the order of the kernel's output.
NAMES = (
    "mean", "var", "skew", "kurt", "median", "min", "p10", "p90", "max", "iqr", "range", "mad",
    "rmad", "medad", "cov", "qcod", "energy", "rms",
)  # fmt: skip
_SHARED = NAMES.index("energy")
HISTOGRAM_NAMES = (
    *NAMES[:_SHARED],
    "mode", "entropy", "uniformity", "max_grad", "max_grad_g", "min_grad", "min_grad_g",
)  # fmt: skip


def distribution(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The statistics in `NAMES`, shape (n, 18), of ascending `values` (n, k) seen `counts` times.

    Moments are those of the population, kurtosis is the excess, and percentiles interpolate
    linearly. Skewness and kurtosis are 0 for a constant, as is a ratio whose divisor is 0.
    """
    result = np.zeros((len(counts), len(NAMES)))
    _describe(
        np.require(values, np.float64, ("C", "W")), np.require(counts, np.int64, ("C", "W")), result
    )
    return result


def histograms(pictures: np.ndarray, top: int) -> np.ndarray:
    """How often each number from 1 to `top` occurs in each picture: shape (n, top)."""
    counts = np.zeros((len(pictures), top + 1), np.int64)
    _count_levels(pictures.reshape(len(pictures), -1), counts)
    return counts[:, 1:]


@kernel
def _count_levels(pictures: np.ndarray, counts: np.ndarray) -> None:
    for n in range(len(pictures)):
        for k in range(pictures.shape[1]):
            counts[n, pictures[n, k]] += 1


def histogram_family(counts: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """`HISTOGRAM_NAMES`, shape (n, 23), of the `counts` of the levels from 1 to each of `tops`."""
    result, levels = np.empty((len(counts), len(HISTOGRAM_NAMES))), np.empty(counts.shape)
    levels[:] = np.arange(1, counts.shape[1] + 1)
    result[:, :_SHARED] = distribution(levels, counts)[:, :_SHARED]
    _add_shape(counts, tops, result)
    return result


@kernel(error_model="numpy")
def _add_shape(all_counts: np.ndarray, tops: np.ndarray, result: np.ndarray) -> None:
    for n in range(len(result)):
        counts, mean, out = all_counts[n], result[n, 0] - 1, result[n, _SHARED:]
        total = mode = 0
        information = squares = 0.0
        out[3], out[5] = -math.inf, math.inf
        for k in range(tops[n]):
            total += counts[k]
            information += k_log_k(counts[k])
            squares += counts[k] * counts[k]
            # Of several modes the one nearest the mean counts, and of two such the lower.
            is_nearer = abs(k - mean) < abs(mode - mean)
            if counts[k] + is_nearer > counts[mode]:
                mode = k
            # Central differences, one-sided at both ends.
            above, below = min(k + 1, tops[n] - 1), max(k - 1, 0)
            gradient = (counts[above] - counts[below]) / max(above - below, 1)
            if gradient > out[3]:
                out[3], out[4] = gradient, k + 1
            if gradient < out[5]:
                out[5], out[6] = gradient, k + 1
        out[0], out[1] = mode + 1, (k_log_k(total) - information) / total
        out[2] = squares / total / total


@kernel(error_model="numpy")
def _quantile(values: np.ndarray, counts: np.ndarray, rank: float) -> float:
    """The value at a fractional rank, counted from 0."""
    whole = int(rank)
    k, seen = 0, counts[0]
    while seen <= whole:
        k += 1
        seen += counts[k]
    below = values[k]
    while rank > whole and seen <= whole + 1:
        k += 1
        seen += counts[k]
    return below + (values[k] - below) * (rank - whole)


@kernel(error_model="numpy")
def _describe(all_values: np.ndarray, all_counts: np.ndarray, result: np.ndarray) -> None:
    for n in range(len(result)):
        values, counts, out = all_values[n], all_counts[n], result[n]
        total, mean, energy = 0, 0.0, 0.0
        for k in range(len(counts)):
            total += counts[k]
            mean += counts[k] * values[k]
            energy += counts[k] * values[k] * values[k]
        if total == 0:
            for k in range(len(out)):
                out[k] = math.nan
            continue
        last = total - 1.0
        low, high = _quantile(values, counts, 0.0), _quantile(values, counts, last)
        p10, p90 = _quantile(values, counts, last / 10), _quantile(values, counts, last * 9 / 10)
        p25, p75 = _quantile(values, counts, last / 4), _quantile(values, counts, last * 3 / 4)
        median = _quantile(values, counts, last / 2)
        mean = mean / total if high > low else low

        second = third = fourth = from_mean = from_median = robust_mean = 0.0
        robust_count = 0
        for k in range(len(counts)):
            deviation = values[k] - mean
            weighted = counts[k] * deviation * deviation
            second += weighted
            third += weighted * deviation
            fourth += weighted * deviation * deviation
            from_mean += counts[k] * abs(deviation)
            from_median += counts[k] * abs(values[k] - median)
            if p10 <= values[k] <= p90:
                robust_count += counts[k]
                robust_mean += counts[k] * values[k]
        robust_mean /= max(robust_count, 1)
        from_robust = 0.0
        for k in range(len(counts)):
            if p10 <= values[k] <= p90:
                from_robust += counts[k] * abs(values[k] - robust_mean)

        variance = second / total
        std = math.sqrt(variance)
        out[0], out[1] = mean, variance
        out[2] = third / total / (variance * std) if variance > 0 else 0.0
        out[3] = fourth / total / (variance * variance) - 3 if variance > 0 else 0.0
        out[4], out[5], out[6], out[7], out[8] = median, low, p10, p90, high
        out[9], out[10] = p75 - p25, high - low
        out[11], out[12], out[13] = (
            from_mean / total,
            from_robust / max(robust_count, 1),
            from_median / total,
        )
        out[14] = std / mean if mean != 0 else 0.0
        out[15] = (p75 - p25) / (p75 + p25) if p75 + p25 != 0 else 0.0
        out[16], out[17] = energy, math.sqrt(energy / total)
