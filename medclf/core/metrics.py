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


class Pairing(NamedTuple):
    """Limits the AUC to pairs of samples that are in one block and of different patients.

    A pair's own noise enters the sums of both its samples. That matters in small blocks, and
    `own_variance` is the share of the resampled variance that is left when it is counted once.
    """

    blocks: Ints  # (n,) from 0
    cells: Ints | None = None  # (n,) from 0, for each patient in each block
    own_variance: float = 1.0
    weights: Floats | float = 1.0  # of each sample; a pair has their product


class Tally(NamedTuple):
    """Sums over samples, each of shape (..., classes).

    `pairs` counts the pairs of a sample in a class and one outside it, each pair once for either
    sample. `ordered` over `pairs` is the AUC; on reweighted samples it is so to first order, as in
    DeLong, DeLong and Clarke-Pearson (1988).
    """

    actual: Floats
    called: Floats
    hits: Floats
    ordered: Floats
    pairs: Floats
    squared_error: Floats

    @property
    def others(self) -> Floats:
        """The number of samples that are not of each class."""
        return np.asarray(self.actual.sum(axis=-1, keepdims=True) - self.actual)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, giving NaN where the denominator is not positive."""
    denominator = np.asarray(denominator, dtype=float)
    return np.asarray(np.asarray(numerator) / np.where(denominator > 0, denominator, np.nan))


def _pairs(member: NDArray[np.bool_], rank: Ints, blocks: Ints, weights: ArrayLike) -> Floats:
    """For each sample: with how many of its block's other side it is rightly ordered, and how
    many there are; shape (2, n). Ties count half.
    """
    place = np.unique(blocks * len(rank) + rank, return_inverse=True)[1] if blocks.any() else rank
    sides = np.multiply([member, ~member], weights)
    members, rest = (np.bincount(place, weights=side) for side in sides)
    members_in, rest_in = (np.bincount(blocks, weights=side) for side in sides)
    rest_below = (rest.cumsum() - rest / 2)[place] - (rest_in.cumsum() - rest_in)[blocks]
    members_above = members_in.cumsum()[blocks] - (members.cumsum() - members / 2)[place]
    return np.where(member, [rest_below, rest_in[blocks]], [members_above, members_in[blocks]])


def _ordered_pairs(member: NDArray[np.bool_], score: Floats, pairing: Pairing) -> Floats:
    """Each sample's terms of `Tally.ordered` and `Tally.pairs`."""
    rank = np.unique(score, return_inverse=True)[1]
    counts = _pairs(member, rank, pairing.blocks, pairing.weights)
    if pairing.cells is not None:
        counts -= _pairs(member, rank, pairing.cells, pairing.weights)
    ordered, pairs = counts.round(9) * pairing.weights
    expected = pairs * ordered.sum() / (pairs.sum() or 1)
    # A sample holds only half of each of its pairs, but leaving it out removes them whole.
    return np.array([expected + 2 * pairing.own_variance**0.5 * (ordered - expected), pairs])


def tally(
    truth: Ints,
    predicted: Ints,
    probabilities: Floats,
    units: Ints,
    count: int,
    pairing: Pairing | None = None,
) -> Floats:
    """Sum the fields of `Tally` within each of `count` units: shape (6, count, classes).

    `truth` and `predicted` (n,) index the columns of `probabilities` (n, classes), and `units`
    (n,) says which unit each sample belongs to. `Tally(*result.sum(axis=1))` is the total.
    """
    pairing = pairing or Pairing(np.zeros_like(truth))
    sums = np.empty((len(Tally._fields), count, probabilities.shape[1]))
    for index, score in enumerate(probabilities.T):
        member, called = truth == index, predicted == index
        terms = member, called, member & called, *_ordered_pairs(member, score, pairing)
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


def macro(values: Floats, t: Tally, among: NDArray[np.bool_] | bool = True) -> Floats:
    """The mean of a score over the classes (last axis) that have samples, `among` those given.

    Where it is undefined for some, as precision is for a class that is never predicted, those
    count as 0: leaving them out would reward ignoring a class. Samples of one class have no mean.
    """
    present = (t.actual > 0) & among
    counted = np.isfinite(values) & present
    classes = present.sum(axis=-1) * counted.any(axis=-1) * ((t.actual > 0).sum(axis=-1) > 1)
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
    "auc": lambda t: ratio(t.ordered, t.pairs),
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
