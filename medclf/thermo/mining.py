"""The best intervals of each function, found exactly.

Values are whole numbers, so a counting sort orders them in linear time. A sample has one or two
values (the sides of an exam) and falls inside an interval if either does. A sample with no value
is left out of that function's counts, P and N included, so that being missing says nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from medclf.core.compiled import kernel
from medclf.thermo.functions import MISSING, OPEN
from medclf.thermo.informativeness import Measure, log_tables, score

INFORMATIVE, CHARACTERISTIC = 0, 1


class Intervals(NamedTuple):
    """For each function, shape of interval and kind of rule: the best interval, ends included.

    Each array is (functions, shapes, 2); the last axis is INFORMATIVE, the interval of the highest
    informativeness, and CHARACTERISTIC, the one with most ill and no healthy samples. Where there
    is none, `ill` and `informativeness` are 0.
    """

    low: np.ndarray
    high: np.ndarray
    ill: np.ndarray
    healthy: np.ndarray
    informativeness: np.ndarray


def half_lines(values: np.ndarray, ill: np.ndarray, measure: Measure) -> Intervals:
    """The best intervals of the shapes [limit, ∞) and (-∞, limit], in that order.

    `values` is (functions, sides, n) int16, and `ill` n booleans. Time is O(n + k) a function,
    where its values span k hundredths of a degree.
    """
    return _search(_half_lines, 2, values, ill, measure)


def any_intervals(values: np.ndarray, ill: np.ndarray, measure: Measure) -> Intervals:
    """The best of all intervals, as one shape. Time is O(n + k²) for k distinct values."""
    return _search(_bands, 1, values, ill, measure)


def inside(values: np.ndarray, low: int, high: int) -> np.ndarray:
    """Which of a function's (sides, n) values lie in an interval. `MISSING` never does."""
    return (values >= low) & (values <= high)


@kernel
def limit_between(outer: int, inner: int) -> int:
    """A limit with `inner` at or above it and `outer` below: midway, in tenths if one fits.

    >>> limit_between(80, 90), limit_between(83, 87), limit_between(60, 140)
    (90, 85, 100)
    """
    middle = (outer + inner + 1) // 2
    tenth = (middle + 5) // 10 * 10
    return tenth if outer < tenth <= inner else middle


def _search(
    loop: Callable[..., None], shapes: int, values: np.ndarray, ill: np.ndarray, measure: Measure
) -> Intervals:
    fits = values.shape[1:] in ((1, *ill.shape), (2, *ill.shape))
    if not fits or values.dtype != np.int16 or ill.dtype != bool:
        raise ValueError("Mining takes (functions, 1 or 2 sides, n) int16 and n booleans.")
    found = np.zeros((len(values), shapes, 2, len(Intervals._fields)))
    loop(np.ascontiguousarray(values), ill.view(np.uint8), measure, log_tables(len(ill)), found)
    low, high, s, h = np.moveaxis(found[..., :4].astype(np.int64), -1, 0)
    return Intervals(low, high, s, h, found[..., 4])


@kernel
def _store(out: np.ndarray, low: int, high: int, s: int, h: int, value: float) -> None:
    out[0], out[1], out[2], out[3], out[4] = low, high, s, h, value


@kernel
def _larger_side(sides: np.ndarray, sign: int, out: np.ndarray) -> tuple[int, int]:
    """Write the larger of each sample's values times `sign`; return the least and most known."""
    first, last = sides[0], sides[-1]
    least, most = np.int16(OPEN), np.int16(MISSING)
    for i in range(len(out)):
        # In 16 bits, minus MISSING is MISSING, and MISSING less one is the largest number.
        value = max(np.int16(sign * first[i]), np.int16(sign * last[i]))
        out[i] = value
        least, most = min(least, np.int16(value - 1)), max(most, value)
    return int(least) + 1, int(most)


@kernel
def _half_lines(
    values: np.ndarray, ill: np.ndarray, measure: Measure, logs: np.ndarray, found: np.ndarray
) -> None:
    larger = np.empty(len(ill), np.int16)
    counts = np.zeros((2**16, 2), np.int32)  # healthy and ill at each value, less MISSING
    all_ill = np.count_nonzero(ill)
    for f in range(len(values)):
        for shape in range(2):
            least, most = _larger_side(values[f], 1 - 2 * shape, larger)
            for i in range(len(ill)):
                counts[np.uint16(larger[i] - MISSING), ill[i]] += 1
            P, N = all_ill - counts[0, 1], len(ill) - all_ill - counts[0, 0]
            counts[0, 0] = counts[0, 1] = 0
            s, h, best, above, grown = 0, 0, 0.0, most, False
            for value in range(most, least - 1, -1):
                more_healthy, more_ill = counts[value - MISSING, 0], counts[value - MISSING, 1]
                if more_healthy + more_ill == 0:
                    continue
                counts[value - MISSING, 0] = counts[value - MISSING, 1] = 0
                # Every measure rises with s and falls with h, so only a cut with ill samples just
                # inside and healthy ones just outside can be the best.
                if grown and more_healthy:
                    merit = score(s, h, P, N, measure, logs)
                    if merit > best or h == 0:
                        limit = limit_between(value, above)
                        low, high = (-OPEN, -limit) if shape else (limit, OPEN)
                        if merit > best:
                            best = merit
                            _store(found[f, shape, INFORMATIVE], low, high, s, h, merit)
                        if h == 0:
                            _store(found[f, shape, CHARACTERISTIC], low, high, s, h, merit)
                s, h, above, grown = s + more_ill, h + more_healthy, value, more_ill > 0


@kernel
def _bands(
    values: np.ndarray, ill: np.ndarray, measure: Measure, logs: np.ndarray, found: np.ndarray
) -> None:
    """Sweep the lower end upwards; for each s, only the least h is scored.

    Each sample is counted at its least value not below that end, so running sums give s and h for
    every upper end.
    """
    n = len(ill)
    upper, lower = np.empty(n, np.int16), np.empty(n, np.int16)  # `lower` is negated
    rank, level = np.zeros(2**16, np.int32), np.zeros(2**16, np.int64)
    following = np.empty(n, np.int32)
    for f in range(len(values)):
        most, least = _larger_side(values[f], 1, upper)[1], -_larger_side(values[f], -1, lower)[1]
        for i in range(n):
            if upper[i] != MISSING:
                rank[upper[i] - MISSING] = rank[-lower[i] - MISSING] = -1
        k = 0
        for value in range(least, most + 1):
            if rank[value - MISSING] < 0:
                rank[value - MISSING], level[k] = k, value
                k += 1
        counts = np.zeros((2, k), np.int32)
        first = np.zeros(k, np.int32)  # heads of linked lists of the samples with two values
        P = N = 0
        for i in range(n):
            if upper[i] != MISSING:
                a = rank[-lower[i] - MISSING]
                counts[ill[i], a] += 1
                P, N = P + ill[i], N + 1 - ill[i]
                if upper[i] != -lower[i]:
                    following[i], first[a] = first[a], i + 1
        front = np.zeros((3, P + 1), np.int32)  # for each s: healthy samples outside, and the ends
        for a in range(k):
            if counts[1, a]:
                s, excluded = 0, N
                for b in range(a, k):
                    s, excluded = s + counts[1, b], excluded - counts[0, b]
                    if excluded > front[0, s]:
                        front[0, s], front[1, s], front[2, s] = excluded, a, b
            while first[a]:
                i = first[a] - 1
                counts[ill[i], rank[upper[i] - MISSING]] += 1
                first[a] = following[i]
        for s in range(1, P + 1):
            h, a, b = N - front[0, s], front[1, s], front[2, s]
            if h < N:
                merit = score(s, h, P, N, measure, logs)
                low = limit_between(level[a - 1], level[a]) if a else -OPEN
                high = -limit_between(-level[b + 1], -level[b]) if b < k - 1 else OPEN
                if merit > found[f, 0, INFORMATIVE, 4]:
                    _store(found[f, 0, INFORMATIVE], low, high, s, h, merit)
                if h == 0:
                    _store(found[f, 0, CHARACTERISTIC], low, high, s, h, merit)
