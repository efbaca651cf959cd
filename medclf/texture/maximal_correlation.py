"""Haralick's maximal correlation coefficient, by sparse Lanczos iteration.

The eigenvalues of Haralick's Q are the squares of those of M = D^-1/2 P D^-1/2, where P is the
symmetric co-occurrence matrix and D holds its row sums. The top eigenvector of M is the root of
the row sums, with eigenvalue 1. The coefficient is the largest magnitude left once that vector is
projected out, and it may lie at either end of the spectrum.
"""

import math

import numpy as np

from medclf.core.compiled import kernel

RESIDUAL = 5e-7  # an eigenvalue lies within this distance of the result
STEPS_PER_CHECK = 4
MAX_STEPS = 1024  # four times what exact arithmetic needs for 256 levels


@kernel(error_model="numpy")
def _top_eigenvalue(
    diagonal: np.ndarray, off_diagonal: np.ndarray, size: int, sign: float
) -> tuple[float, float]:
    """The largest eigenvalue of `sign` times a tridiagonal matrix, and its Lanczos residual.

    `off_diagonal[k]` joins rows k - 1 and k. Laguerre's method on the characteristic polynomial,
    taken as a product of pivots, descends to the largest root from above.
    """
    root = 1.0 + 1e-9
    for _ in range(60):
        first = second = slope = curvature = inverse = 0.0
        above = True
        for k in range(size):
            ratio = off_diagonal[k] * off_diagonal[k] * inverse
            pivot = root - sign * diagonal[k] - ratio
            if pivot <= 0.0:
                above = False
                break
            inverse = 1.0 / pivot
            curvature = ratio * (curvature - 2.0 * slope * slope) * inverse
            slope = (1.0 + ratio * slope) * inverse
            first += slope
            second += slope * slope - curvature
        if not above:
            break
        step = size / (first + math.sqrt(abs((size - 1) * (size * second - first * first))))
        root -= step
        if step < 1e-11:
            break

    # The eigenvector grows from its last entry upwards, so that is the stable direction.
    entry, below, norm = 1.0, 0.0, 1.0
    for k in range(size - 1, 0, -1):
        upper = ((root - sign * diagonal[k]) * entry - off_diagonal[k + 1] * below) / off_diagonal[
            k
        ]
        entry, below = upper, entry
        norm += entry * entry
    return root, off_diagonal[size] / math.sqrt(norm)


@kernel(error_model="numpy", fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@kernel(error_model="numpy")
def _start(levels: np.ndarray, top: np.ndarray) -> np.ndarray:
    """A vector to start from: a ramp over the levels, plus an irregular part of about its size.

    In most images the ramp is near the answer. The rest keeps any symmetry of the image from
    hiding an eigenvector.
    """
    start, mean = np.zeros(len(top)), 0.0
    for k in range(len(top)):
        mean += top[k] * top[k] * levels[k]
    for k in range(len(top)):
        start[k] = top[k] * (levels[k] - mean)
    scale = math.sqrt(len(top) / _dot(start, start))
    for k in range(len(top)):
        irregular = ((k + 1) ** 3 * 0.6180339887498949 + (k + 1) * 0.4142135623730951) % 1.0
        start[k] = scale * start[k] + irregular
    return start


@kernel(error_model="numpy", fastmath={"contract"})
def maximal_correlation(
    lows: np.ndarray, highs: np.ndarray, pairs: np.ndarray, marginal: np.ndarray
) -> float:
    """The square root of the second largest eigenvalue of Q; 1 when there is one level.

    `pairs[k]` unordered pairs join levels `lows[k]` and `highs[k]`. `marginal[level]` counts the
    ends of pairs on each level.
    """
    # M gets a row for each level that occurs.
    rows, levels = np.zeros(len(marginal), np.uint16), np.zeros(len(marginal), np.uint16)
    size = ends = 0
    for level in range(len(marginal)):
        rows[level], levels[size] = size, level
        size += marginal[level] > 0
        ends += marginal[level]
    if size == 1:
        return 1.0
    top, scale = np.zeros(size), np.zeros(size)
    for row in range(size):
        scale[row] = 1.0 / math.sqrt(marginal[levels[row]])
        top[row] = math.sqrt(marginal[levels[row]] / ends)

    # Its upper triangle, row by row. Each of `stops` moves from its row's start to its end.
    stops = np.zeros(size + 1, np.uint32)
    columns, weights = np.zeros(len(pairs), np.uint16), np.zeros(len(pairs))
    for k in range(len(pairs)):
        stops[rows[lows[k]] + 1] += 1
    for row in range(size):
        stops[row + 1] += stops[row]
    for k in range(len(pairs)):
        i, j = rows[lows[k]], rows[highs[k]]
        columns[stops[i]], weights[stops[i]] = j, pairs[k] * scale[i] * scale[j]
        stops[i] += 1

    vector, last, product = np.zeros(size), np.zeros(size), _start(levels, top)
    diagonal, off_diagonal = np.zeros(MAX_STEPS + 1), np.zeros(MAX_STEPS + 1)
    result = 0.0
    for step in range(MAX_STEPS + 1):
        overlap = _dot(product, top)
        for row in range(size):
            product[row] -= overlap * top[row]
        length = math.sqrt(_dot(product, product))
        if step > 0:
            off_diagonal[step] = length
            if length < RESIDUAL or step % STEPS_PER_CHECK == 0:
                high, high_error = _top_eigenvalue(diagonal, off_diagonal, step, 1.0)
                if high_error < RESIDUAL or result > high:
                    low, low_error = _top_eigenvalue(diagonal, off_diagonal, step, -1.0)
                    result = max(high, low)
                    settled_high = high_error < RESIDUAL or high + 10.0 * high_error < low
                    settled_low = low_error < RESIDUAL or low + 10.0 * low_error < high
                    if settled_high and settled_low:
                        break
                if max(high, result) > 1.0 - RESIDUAL:
                    return 1.0
        inverse = 1.0 / length
        for row in range(size):
            last[row] = vector[row]
        for row in range(size):
            vector[row] = product[row] * inverse
            product[row] = -length * last[row]
        cell = np.uint64(0)  # unsigned, so that numba need not test for a negative index
        for row in range(size):
            own, total, stop = vector[row], 0.0, stops[row]
            while cell < stop:
                column, weight = columns[cell], weights[cell]
                total += weight * vector[column]
                product[column] += weight * own
                cell += np.uint64(1)
            product[row] += total
        alpha = _dot(product, vector)
        diagonal[step] = alpha
        for row in range(size):
            product[row] -= alpha * vector[row]
    return min(max(result, 0.0), 1.0)
