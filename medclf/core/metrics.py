"""Scores of a classifier, computed from sums that can be taken over any set of patients.

Every score is a function of a `Tally`. Tallies add up, so resampling patients is one matrix
product, and all functions here work on any number of leading axes. A score whose denominator is
zero is NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Tally(NamedTuple):
    """Sums over samples, each of shape (..., classes).

    The two `placements` sum DeLong's placement values over the samples in and out of a class,
    each less half the AUC, so that their two means add up to the AUC (DeLong, DeLong and
    Clarke-Pearson, 1988). On reweighted samples that is the AUC to first order.
    """

    actual: Floats
    called: Floats
    hits: Floats
    positive_placements: Floats
    negative_placements: Floats
    squared_error: Floats

    @property
    def others(self) -> Floats:
        """The number of samples that are not of each class."""
        return np.asarray(self.actual.sum(axis=-1, keepdims=True) - self.actual)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, giving NaN where the denominator is not positive."""
    denominator = np.asarray(denominator, dtype=float)
    return np.asarray(np.asarray(numerator) / np.where(denominator > 0, denominator, np.nan))


def placements(member: NDArray[np.bool_], score: Floats) -> Floats:
    """For each sample, the share of the other side that it is rightly ordered against.

    Ties count half. The mean over either side is the AUC.
    """
    _, rank = np.unique(score, return_inverse=True)
    members, rest = (np.bincount(rank, weights=side) for side in (member, ~member))
    rest_below = ratio(rest.cumsum() - rest / 2, rest.sum())
    members_above = 1 - ratio(members.cumsum() - members / 2, members.sum())
    return np.where(member, rest_below[rank], members_above[rank])


def tally(truth: Ints, predicted: Ints, probabilities: Floats, units: Ints, count: int) -> Floats:
    """Sum the fields of `Tally` within each of `count` units: shape (6, count, classes).

    `truth` and `predicted` (n,) index the columns of `probabilities` (n, classes), and `units`
    (n,) says which unit each sample belongs to. `Tally(*result.sum(axis=1))` is the total.
    """
    sums = np.empty((len(Tally._fields), count, probabilities.shape[1]))
    for index, score in enumerate(probabilities.T):
        member, called = truth == index, predicted == index
        placed = np.nan_to_num(placements(member, score))
        placed -= placed.mean() / 2
        terms = member, called, member & called, placed * member, placed * ~member
        for field, term in enumerate((*terms, (score - member) ** 2)):
            sums[field, :, index] = np.bincount(units, weights=term, minlength=count)
    return sums


def confusion_matrix(truth: Ints, predicted: Ints, classes: int) -> Ints:
    """Count samples by true class (rows) and predicted class (columns)."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def harmonic_mean(first: ArrayLike, second: ArrayLike) -> Floats:
    """2ab / (a + b), and 0 when both are 0. Of sensitivity and specificity, this is D."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    return np.asarray(2 * a * b / np.where(a + b == 0, 1, a + b))


def _sensitivity(t: Tally) -> Floats:
    return ratio(t.hits, t.actual)


def _fall_out(t: Tally) -> Floats:
    return ratio(t.called - t.hits, t.others)


def _class_mcc(t: Tally) -> Floats:
    total = t.actual + t.others
    spread = np.sqrt(t.actual * t.others * t.called * (total - t.called))
    return ratio(t.hits * total - t.actual * t.called, spread)


def _mcc(t: Tally) -> Floats:
    """Matthews correlation for any number of classes (Gorodkin, 2004)."""
    total = t.actual.sum(axis=-1)
    covariance = t.hits.sum(axis=-1) * total - (t.actual * t.called).sum(axis=-1)
    actual, called = (total**2 - (counts**2).sum(axis=-1) for counts in (t.actual, t.called))
    return ratio(covariance, np.sqrt(actual * called))


def macro(values: Floats, t: Tally) -> Floats:
    """The mean of a score over the classes (last axis) that have samples.

    Where it is undefined for some, as precision is for a class that is never predicted, those
    count as 0: leaving them out would reward ignoring a class.
    """
    counted = np.isfinite(values) & (t.actual > 0)
    classes = (t.actual > 0).sum(axis=-1) * counted.any(axis=-1)
    return ratio(np.where(counted, values, 0).sum(axis=-1), classes)


def brier_score(t: Tally) -> Floats:
    """Half the squared error summed over classes: in [0, 1], and the usual score for two."""
    return ratio(t.squared_error.sum(axis=-1), 2 * t.actual.sum(axis=-1))


# One class against the rest: shape (..., classes).
PER_CLASS: dict[str, Callable[[Tally], Floats]] = {
    "sensitivity": _sensitivity,
    "specificity": lambda t: 1 - _fall_out(t),
    "fall_out": _fall_out,
    "precision": lambda t: ratio(t.hits, t.called),
    "f1": lambda t: ratio(2 * t.hits, t.actual + t.called),
    "d": lambda t: harmonic_mean(_sensitivity(t), 1 - _fall_out(t)),
    "mcc": _class_mcc,
    "auc": lambda t: (
        ratio(t.positive_placements, t.actual) + ratio(t.negative_placements, t.others)
    ),
    "accuracy": lambda t: ratio(t.others - t.called + 2 * t.hits, t.actual + t.others),
    "balanced_accuracy": lambda t: (_sensitivity(t) + 1 - _fall_out(t)) / 2,
}

# Of the whole confusion matrix: shape (...).
OVERALL: dict[str, Callable[[Tally], Floats]] = {
    "accuracy": lambda t: ratio(t.hits.sum(axis=-1), t.actual.sum(axis=-1)),
    "balanced_accuracy": lambda t: macro(_sensitivity(t), t),
    "mcc": _mcc,
    "brier": brier_score,
}

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "fall_out": "fall-out",
    "precision": "precision",
    "f1": "F1",
    "d": "D",
    "mcc": "MCC",
    "auc": "AUC",
    "brier": "Brier score",
}


def headline(name: str, t: Tally, *, positive: int | None) -> Floats:
    """One of `TITLES` as a single number.

    A score of one class against the rest is that of `positive`, or without one the macro mean.
    """
    if name in OVERALL:
        return OVERALL[name](t)
    values = PER_CLASS[name](t)
    return macro(values, t) if positive is None else values[..., positive]


def score(
    name: str, truth: Ints, predicted: Ints, probabilities: Floats, *, positive: int | None = None
) -> float:
    """One of `TITLES` on plain arrays, as `tally` takes them.

    >>> p = np.array([[0.9, 0.1], [0.4, 0.6], [0.3, 0.7]])
    >>> score("balanced_accuracy", np.array([0, 0, 1]), p.argmax(axis=1), p)
    0.75
    """
    total = Tally(*tally(truth, predicted, probabilities, np.zeros_like(truth), 1)[:, 0])
    return float(headline(name, total, positive=positive))
