"""The conditions that a line of a scorecard may state: round cut-offs, and nominal values."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from medclf.core.dataset import Column
from medclf.core.wording import value_in_words

# A cut-off is offered between each two of these quantiles.
_QUANTILES = np.r_[0, 0.01, 0.025, np.linspace(0.05, 0.95, 19), 0.975, 0.99, 1]
_MOST_VALUES = 30  # of a nominal column, the commonest


class Condition(NamedTuple):
    """Met by a value that lies in one of `intervals`, ends included; so never by a missing one."""

    column: int
    intervals: list[tuple[float, float]]
    text: str

    def met(self, X: np.ndarray) -> np.ndarray:
        """Which rows meet it."""
        values = X[:, self.column]
        return np.logical_or.reduce(
            [(low <= values) & (values <= high) for low, high in self.intervals]
        )


class Split(NamedTuple):
    """A condition, and the one that all other known values meet."""

    condition: Condition
    opposite: Condition


def roundest(low: float, high: float) -> float:
    """The roundest number from `low` up to, but not including, `high`.

    >>> roundest(57, 63), roundest(121, 127), roundest(0.071, 0.074), roundest(-3, 2)
    (60.0, 125.0, 0.072, 0.0)
    """
    largest = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for exponent in range(largest, largest - 16, -1):
        for digit in (5, 1):
            step = digit * 10.0**exponent
            nearest = round((low + high) / 2 / step)
            for count in (nearest, nearest - 1):
                if low <= (number := float(f"{count * digit}e{exponent}")) < high:
                    return number
    return float(low)


def ladders(X: np.ndarray, columns: tuple[Column, ...]) -> tuple[list[list[Split]], np.ndarray]:
    """Lists of ever stricter conditions on one column each; and each column's typical value, which
    is its median or its commonest. Every list is followed by that of its opposites."""
    found, typical = [], np.full(len(columns), np.nan)
    for index, column in enumerate(columns):
        known = np.sort(X[~np.isnan(X[:, index]), index])
        if not len(known) or known[0] == known[-1]:
            continue
        values, counts = np.unique(known, return_counts=True)
        if column.values or np.array_equal(values, [0, 1]):
            codes = values[np.argsort(-counts, kind="stable")].astype(int).tolist()
            typical[index] = codes[0]
            offered = codes[1:] if len(codes) == 2 else codes[:_MOST_VALUES]
            rising = [[_value(index, column, code, codes)] for code in offered]
        else:
            typical[index] = known[len(known) // 2]
            marks = np.unique(known[np.rint(_QUANTILES * (len(known) - 1)).astype(int)]).tolist()
            rising = [[_cut(index, column, roundest(*gap)) for gap in pairwise(marks)]]
        for ladder in rising:
            found += [ladder, [Split(each.opposite, each.condition) for each in reversed(ladder)]]
    return found, typical


def _cut(index: int, column: Column, cut: float) -> Split:
    amount = value_in_words(column, cut)
    return Split(
        Condition(
            index, [(math.nextafter(cut, math.inf), math.inf)], f"{column.name} over {amount}"
        ),
        Condition(index, [(-math.inf, cut)], f"{column.name} {amount} or less"),
    )


def _value(index: int, column: Column, code: int, codes: list[int]) -> Split:
    """A value that training never had meets neither condition, like a missing one."""
    others, name = [other for other in codes if other != code], value_in_words(column, code)
    rest = value_in_words(column, others[0]) if len(others) == 1 else f"not {name}"
    return Split(
        Condition(index, [(code, code)], f"{column.name} is {name}"),
        Condition(index, [(other, other) for other in others], f"{column.name} is {rest}"),
    )
