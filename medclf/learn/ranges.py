"""What the training rows were like, to caution against rows that are not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from medclf.core.dataset import Column, numbered_columns
from medclf.core.verdicts import Cautions, unseen_value

MOST_CELLS = 200_000  # a larger table is summarised from a sample of its rows
FEWEST_ROWS = 1_000  # in that sample
TRIMMED = 0.002  # the share of a column's values at each end that may be typing errors
ODD, FAR = 0.5, 3.0  # how many widths of its usual range a value lies outside that
ODD_RATIO, FAR_RATIO = 2.0, 5.0  # or by what factor it falls short of it
WIDE = 50  # a row may have one far value for so many columns
COVERED = 0.99  # the share of new rows of the training kind that the counts allow for
_NAMED = 2  # values in one reason


@dataclass(repr=False, eq=False)
class Ranges(BaseEstimator):
    """Limits for each column, and for how many of a row's values may pass them.

    `usual_` (2, p) is the range of each numeric column, rounded outwards. A value outside `low_`
    to `high_` is odd, and one outside `floor_` to `ceiling_` is far as well. Nominal and constant
    columns have infinite limits, and 0 passes none where `zeros_` says that training had it.
    `unseen_` lists the nominal values that no training row had.

    A row is unfit for a verdict with fewer than `least_known_` values, more than `most_far_` far
    ones, or more than `many_odd_` odd ones. It keeps its verdict, with a caution, if it has fewer
    than `usual_known_` values, any far one, more than `most_odd_` odd ones, or an unseen one.

    Among hundreds of columns some value is often odd. So the counts are those that half of the
    training patients reach against the limits of the other half.
    """

    def fit(
        self,
        X: np.ndarray,
        columns: tuple[Column, ...] | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        self.columns_ = columns or numbered_columns(X.shape[1])
        self.unseen_ = {
            str(index): np.setdiff1d(np.arange(len(column.values)), X[:, index])
            for index, column in enumerate(self.columns_)
            if column.values
        }
        self.zeros_ = (X == 0).any(axis=0)
        rows = np.arange(len(X))
        if len(X) > (most := max(MOST_CELLS // X.shape[1], FEWEST_ROWS)):
            rows = np.random.default_rng(0).choice(len(X), most, replace=False)
        X, groups = X[rows], rows if groups is None else groups[rows]
        numeric = np.array([column.values is None for column in self.columns_])
        self.usual_, (self.low_, self.high_), (self.floor_, self.ceiling_) = _limits(X, numeric)
        half = np.unique(groups, return_inverse=True)[1] % 2 == 0
        counts = np.zeros((2, len(X)), int)
        for side in (half, ~half) if not half.all() else ():
            limits = _limits(X[~side], numeric)[1:]
            counts[:, side] = [_outside(X[side], a, b, self.zeros_).sum(axis=1) for a, b in limits]
        self.most_odd_, self.most_far_ = np.quantile(counts, COVERED, 1, method="lower").tolist()
        self.most_far_ += int(numeric.sum()) // WIDE
        self.many_odd_ = max(2 * self.most_odd_, int(numeric.sum()) // 3, 3)
        known = np.count_nonzero(~np.isnan(X), axis=1)
        self.usual_known_ = int(np.quantile(known, TRIMMED, method="lower"))
        self.least_known_ = max(int(np.quantile(known, 1 - COVERED, method="lower") + 1) // 2, 1)
        return self

    def grades(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row gets a caution, and whether it is unfit for a verdict."""
        odd = _outside(X, self.low_, self.high_, self.zeros_).sum(axis=1)
        far = _outside(X, self.floor_, self.ceiling_, self.zeros_).sum(axis=1)
        known = np.count_nonzero(~np.isnan(X), axis=1)
        unfit = (known < self.least_known_) | (far > self.most_far_) | (odd > self.many_odd_)
        doubtful = unfit | (far > 0) | (odd > self.most_odd_) | (known < self.usual_known_)
        for key, codes in self.unseen_.items():
            doubtful |= np.isin(X[:, int(key)], codes)
        return doubtful, unfit

    def cautions(self, X: np.ndarray) -> Cautions:
        """The reason for each row that gets a caution."""
        doubtful, unfit = self.grades(X)
        reasons = np.full(len(X), "", object)
        reasons[doubtful] = [self.reason(row) for row in X[doubtful]]
        return Cautions(reasons, unfit)

    def reason(self, row: np.ndarray) -> str:
        """What is unusual in a row, the farthest value first."""
        missing = np.isnan(row)
        if missing.all():
            return "every value is missing"
        odd = np.flatnonzero(_outside(row, self.low_, self.high_, self.zeros_))
        (least, most), values = self.usual_[:, odd], row[odd]
        near = ~_outside(values, self.floor_[odd], self.ceiling_[odd], self.zeros_[odd])
        order = np.lexsort((np.minimum(values - least, most - values) / (most - least), near))
        parts = [
            f"{self.columns_[odd[at]].name} is {values[at]:.6g}, but was {least[at]:.6g} to "
            f"{most[at]:.6g} in training"
            for at in order[:_NAMED]
        ]
        if len(odd) > _NAMED:
            parts.append(f"{len(odd)} of {len(row)} values are out of range")
        for key, codes in self.unseen_.items():
            if (code := row[int(key)]) in codes and (column := self.columns_[int(key)]).values:
                parts.append(unseen_value(column.name, column.values[int(code)]))
        if len(row) - missing.sum() < max(self.usual_known_, self.least_known_):
            names = [self.columns_[at].name for at in np.flatnonzero(missing)[: _NAMED + 1]]
            more = f" and {missing.sum() - len(names)} more" * int(missing.sum() > len(names))
            parts.append(f"more is missing than in training: {', '.join(names)}{more}")
        return "; ".join(parts)


def _outside(X: np.ndarray, low: np.ndarray, high: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    return ((low > X) | (high < X)) & ~(zeros & (X == 0))


def _limits(X: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """The (3, 2, p) lower and upper ends of what is usual, what is not odd, and what is not far."""
    ordered, every = np.sort(X.T, axis=1), np.arange(X.shape[1])
    last = np.count_nonzero(~np.isnan(ordered), axis=1) - 1
    cut = (TRIMMED * last).astype(int)
    least, most = ordered[every, cut], ordered[every, last - cut]
    varies = numeric & (most - least > 1e-9 * np.abs(most))
    least, most = np.where(varies, least, 0), np.where(varies, most, 1)
    gaps = np.diff(ordered, axis=1)
    distinct = 1 + np.count_nonzero(gaps > 0, axis=1)
    # Age in years lies less than a width under age in days, but in training none came near zero.
    # Zero itself, where training had it, often stands for a gap.
    first = np.minimum(np.count_nonzero(ordered <= 0, axis=1) + cut, last)
    smallest, finest = ordered[every, first], gaps.min(axis=1, where=gaps > 0, initial=np.inf)
    scaled = varies & (least >= 0) & (smallest > 10 * finest) & (most < 50 * smallest)
    smallest = np.where(scaled, smallest, 1)
    least = np.where(scaled & (smallest < most), smallest, least)
    # Rounded to two digits of the width, the ends are no patient's own values.
    step = 10.0 ** np.floor(np.log10(most - least) - 1)
    low_step = np.where(scaled, np.minimum(step, 10.0 ** np.floor(np.log10(smallest))), step)
    least, most = np.floor(least / low_step + 1e-6) * low_step, np.ceil(most / step - 1e-6) * step
    # Few distinct values say little of how far a measurement reaches, unless they are codes.
    width = (most - least) * (1 + 10 / distinct)
    codes = (distinct <= 10) & (last >= 20 * distinct)
    limits = [(least, most)]
    for widths, ratio in ((np.where(codes, 1e-9, ODD), ODD_RATIO), (FAR, FAR_RATIO)):
        lower = np.maximum(least - widths * width, np.where(scaled, least / ratio, -np.inf))
        limits.append((lower, most + widths * width))
    return np.where(varies, limits, [[-np.inf], [np.inf]])
