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


@kernel(error_model="numpy", fastmath={"contract"})
def maximal_correlation(
    lows: np.ndarray, highs: np.ndarray, pairs: np.ndarray, marginal: np.ndarray
) -> float:
    """The square root of the second largest eigenvalue of Q; 1 when there is one level.

    `pairs[k]` unordered pairs join levels `lows[k]` and `highs[k]`. `marginal[level]` counts the
    ends of pairs on each level.
    """
    size = len(marginal)
    top, scale = np.zeros(size), np.zeros(size)
    vector, last, product = np.zeros(size), np.zeros(size), np.zeros(size)
    weights = np.zeros(len(pairs))
    diagonal, off_diagonal = np.zeros(MAX_STEPS + 1), np.zeros(MAX_STEPS + 1)

    ends = present = 0
    for level in range(size):
        ends += marginal[level]
    for level in range(size):
        if marginal[level] > 0:
            present += 1
            scale[level] = 1.0 / math.sqrt(marginal[level])
            top[level] = math.sqrt(marginal[level] / ends)
            # A fixed, irregular start, so that no symmetry of the image hides an eigenvector.
            product[level] = (present**3 * 0.6180339887498949 + present * 0.4142135623730951) % 1.0
    if present == 1:
        return 1.0
    for k in range(len(pairs)):
        weights[k] = pairs[k] * scale[lows[k]] * scale[highs[k]]

    result = 0.0
    for step in range(MAX_STEPS + 1):
        overlap = _dot(product, top)
        for level in range(size):
            product[level] -= overlap * top[level]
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
        for level in range(size):
            last[level] = vector[level]
        for level in range(size):
            vector[level] = product[level] * inverse
            product[level] = -length * last[level]
        for k in range(len(weights)):
            i, j, weight = lows[k], highs[k], weights[k]
            product[i] += weight * vector[j]
            product[j] += weight * vector[i]
        alpha = _dot(product, vector)
        diagonal[step] = alpha
        for level in range(size):
            product[level] -= alpha * vector[level]
    return min(max(result, 0.0), 1.0)
