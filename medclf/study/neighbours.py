"""Rows as points, their nearest neighbours, and whether those agree more often than by chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import rel_entr

from medclf.core.dataset import Column

QUERIES = 1000  # rows whose neighbour is sought, among all rows
MOST_DIMENSIONS = 128  # more columns are projected at random, which keeps distances roughly
FEW_VALUES = 10  # a nominal column with this many may be a key, and stays out of the distances
LEAST_SURPRISE = 10.0  # minus the logarithm of the chance of so many agreements
_BLOCK_CELLS = 4_000_000
_STRETCH = 512


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each predictor."""

    mean: list[float]
    deviation: list[float]

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        """Of the known values, in at most some thousands of rows."""
        sample = np.ma.masked_invalid(X[:: len(X) // 5000 + 1])
        deviation = sample.std(axis=0).filled(0)
        return cls(
            sample.mean(axis=0).filled(0).tolist(), np.where(deviation, deviation, 1).tolist()
        )

    def points(
        self, X: np.ndarray, columns: Sequence[Column], without: Sequence[int] = ()
    ) -> np.ndarray:
        """Standardised rows in single precision; a missing value lies at the mean."""
        sizes = [len(column.values or ()) for column in columns] or [0] * X.shape[1]
        numeric = [j for j, size in enumerate(sizes) if size <= 2 and j not in without]
        nominal = [j for j, size in enumerate(sizes) if 2 < size < FEW_VALUES and j not in without]
        mean, deviation = (np.array(part)[numeric] for part in (self.mean, self.deviation))
        width = len(numeric) + sum(sizes[j] for j in nominal)
        projection = random_directions(width, MOST_DIMENSIONS) if width > MOST_DIMENSIONS else None
        points = np.empty((len(X), min(width, MOST_DIMENSIONS)), np.float32)
        step = _BLOCK_CELLS // (4 * width + 1) + 1
        for start in range(0, len(X), step):
            rows = X[start : start + step]
            scores = np.nan_to_num((rows[:, numeric] - mean) / deviation).clip(-6, 6)
            flags = [rows[:, [j]] == np.arange(sizes[j]) for j in nominal]
            block = np.hstack([scores, *flags], dtype=np.float32)
            points[start : start + step] = block if projection is None else block @ projection
        return points


def random_directions(width: int, count: int) -> np.ndarray:
    """The same (width, count) normal numbers in every run and every release of NumPy."""
    return np.random.RandomState(0).normal(size=(width, count)).astype(np.float32)


class Pairs(NamedTuple):
    """Some rows, and for each its nearest rows outside its own group: (m,) and (m, k)."""

    rows: np.ndarray
    nearest: np.ndarray


def nearest_outside(points: np.ndarray, groups: np.ndarray, count: int = 1) -> Pairs:
    """The `count` nearest rows of other groups, for a sample of at most `QUERIES` rows."""
    order = np.random.default_rng(0).permutation(len(points))  # so that ties fall at random
    points, groups = points[order], groups[order].astype(np.int32)
    by_group = np.argsort(groups, kind="stable")
    queries, step = min(QUERIES, len(points)), _BLOCK_CELLS // len(points) + 1
    firsts, ends = (groups[by_group].searchsorted(groups[:queries], s) for s in ("left", "right"))
    halved_norms = np.vecdot(points, points) / 2
    width = len(points) + -len(points) % _STRETCH
    room = np.full((min(step, queries), width), -np.inf, points.dtype)
    nearest = np.empty((queries, count), np.int64)
    for start in range(0, queries, step):
        block = slice(start, min(start + step, queries))
        padded = room[: block.stop - start]
        closeness = np.matmul(points[block], points.T, out=padded[:, : len(points)])
        closeness -= halved_norms
        for row, first, end in zip(closeness, firsts[block], ends[block], strict=True):
            row[by_group[first:end]] = -np.inf
        nearest[block] = _largest(padded, count)
    outside = (groups[nearest] != groups[:queries, None]).all(axis=1)
    return Pairs(order[:queries][outside], order[nearest[outside]])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest values; of equal ones, the first.

    They lie in the `count` stretches with the largest maxima, so only those are searched again.
    """
    if count == 1:
        return values.argmax(axis=1)[:, None]
    rows, stretches = np.arange(len(values)), values.reshape(len(values), -1, _STRETCH)
    best = np.sort(np.argsort(-stretches.max(axis=2), axis=1, kind="stable")[:, :count], axis=1)
    left = stretches[rows[:, None], best].reshape(len(values), -1)
    places = np.empty((len(values), count), np.int64)
    for rank in range(count):
        places[:, rank] = found = left.argmax(axis=1)
        left[rows, found] = -np.inf
    chosen = np.take_along_axis(best, places // _STRETCH, axis=1)
    return chosen * _STRETCH + places % _STRETCH


class Agreement(NamedTuple):
    """How often nearest rows agree on something, against how often rows at random would."""

    share: float
    chance: float
    excess: float  # agreements beyond chance, as a count
    surprise: float

    @classmethod
    def of(cls, agree: np.ndarray, chances: np.ndarray, pairs: Pairs, groups: np.ndarray) -> Self:
        """Over the pairs that could agree. Pairs between the same two groups count as one."""
        could = (chances > 0) | agree
        if not agree.any():
            return cls(0.0, 1.0, 0.0, 0.0)
        share, chance = agree[could].mean(), min(chances[could].mean(), 1 - 1e-9)
        ends = np.sort([groups[pairs.rows[agree]], groups[pairs.nearest[agree, 0]]], axis=0)
        independent = len(np.unique(ends[0] * len(groups) + ends[1])) / share
        divergence = rel_entr(share, max(chance, 1e-9)) + rel_entr(1 - share, 1 - chance)
        surprise = independent * divergence * (share > chance)
        return cls(share, chance, (share - chance) * could.sum(), surprise)

    def is_strong(self, least_share: float = 0.2) -> bool:
        """Whether they agree for that share of the rows, and five times as often as by chance.

        In a small class chance is too high for that, and half the way from it to all is enough.
        """
        beyond_chance = min(5 * self.chance, (1 + self.chance) / 2)
        return self.surprise > LEAST_SURPRISE and self.share >= max(least_share, beyond_chance)

    def __str__(self) -> str:
        return f"{self.share:.0%} of rows, against {self.chance:.0%} by chance"


def occurrences(values: np.ndarray, low: np.ndarray, high: np.ndarray | None = None) -> np.ndarray:
    """How many of the values equal each `low`, or lie from it to `high`."""
    ordered = np.sort(values)
    return ordered.searchsorted(low if high is None else high, "right") - ordered.searchsorted(low)
