"""Rows that lie in the order of their patients, with no key: counted slices, or visits in a row."""

from bisect import bisect

import numpy as np

from medclf.study.neighbours import Agreement, Pairs, occurrences

REACHES = (3, 10, 30, 100)  # places in the order within which a neighbour counts as close
MOST_RUNS = 40
FEWEST_RUNS = 5
_CUT_REACH = 3


def close_in_order(
    places: np.ndarray, pairs: Pairs, groups: np.ndarray, strata: np.ndarray, reach: int
) -> Agreement:
    """Whether nearest rows lie within `reach` places more often than others of their class do.

    The rows of a group share their place.
    """
    rows, nearest = pairs.rows, pairs.nearest[:, 0]
    stride = len(places) + 2 * reach + 1
    everyone, own = strata * stride + places, strata[nearest] * stride + places[rows]
    in_group = occurrences(everyone, own)
    close = occurrences(everyone, own - reach, own + reach) - in_group
    chances = close / (np.bincount(strata)[strata[nearest]] - in_group)
    return Agreement.of(np.abs(places[rows] - places[nearest]) <= reach, chances, pairs, groups)


def cut_runs(points: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Number unbroken runs of ordered points, cut at `breaks` and where the likeness ends.

    A cut inside a patient's rows would leak, so the widest gaps are cut first, and runs stay long.
    """
    count = len(points)
    gaps = np.full(count, np.inf)  # before each point: the least distance between its two sides
    for lag in range(1, min(_CUT_REACH + 1, count)):
        distances = np.linalg.norm(points[lag:] - points[:-lag], axis=1)
        for first in range(1, lag + 1):
            spanned = gaps[first : first + len(distances)]
            np.minimum(spanned, distances, out=spanned)
    strangers = points[np.random.default_rng(0).permutation(count)]
    between = np.quantile(np.linalg.norm(points - strangers, axis=1), 0.25)
    within = np.quantile(gaps[1:], 0.25)
    cuts = sorted({0, count, *breaks.tolist()})
    for place in (1 + np.argsort(-gaps[1:], kind="stable")).tolist():
        after = bisect(cuts, place)
        lengths = place - cuts[after - 1], cuts[after] - place
        wanted = 2 * gaps[place] > within + between or sum(lengths) > count / FEWEST_RUNS * 2
        if wanted and min(lengths) >= count / MOST_RUNS:
            cuts.insert(after, place)
    return np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
