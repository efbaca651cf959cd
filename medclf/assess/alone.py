"""What columns score without the model: the test for confounders, and for a leak of the label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from medclf.core.folds import Split
from medclf.core.metrics import Floats, Ints, ratio

_BINS = 512
_MIN_WEIGHT = 0.1  # of an interval, where each class weighs 1 in all
_SCREENED_ROWS = 3000
_DOUBT = 0.1  # added to a probability, so that no one column rules a class out
_TREE_ROWS = 5000


def predict_alone(
    values: Floats, truth: Ints, classes: int, splits: Sequence[Split], *, nominal: bool
) -> Floats:
    """Class probabilities from one column for the test rows of `splits`, one split after another.

    A nominal value predicts the classes that it had in training, and a numeric column is cut into
    at most two intervals a class. Being missing is a value. All classes weigh the same.
    """
    known = ~np.isnan(values)
    levels = np.unique(values[known])
    bins = np.searchsorted(levels, values)
    if not nominal and len(levels) > _BINS:
        bins = bins * _BINS // len(levels)
    count = int(bins[known].max(initial=0)) + 2
    bins[~known] = count - 1
    predicted = []
    for train, test in splits:
        cells = bins[train] * classes + truth[train]
        counts = np.bincount(cells, minlength=count * classes).reshape(count, classes)
        shares = np.nan_to_num(ratio(counts, counts.sum(axis=0)))
        if not nominal and shares[:-1].any():
            shares[:-1] = _merge_neighbours(shares[:-1])
        shares[~shares.any(axis=1)] = counts.any(axis=0)  # a new value: any class of training
        predicted.append(np.nan_to_num(ratio(shares, shares.sum(axis=1)[:, None]))[bins[test]])
    return np.concatenate(predicted)


def predict_together(
    columns: Sequence[Floats], each: Sequence[Floats], truth: Ints, splits: Sequence[Split]
) -> Floats:
    """The same from several columns, given what `each` predicts alone.

    The mean of two guesses: the product of those predictions, which adds up weak evidence, and a
    small tree, which finds columns that tell only in combination.
    """
    from sklearn.tree import DecisionTreeClassifier

    product = softmax(np.log(np.array(each) + _DOUBT).sum(axis=0), axis=1)
    ranks = [np.unique(values, return_inverse=True)[1] for values in columns]  # gaps come last
    X, grown = np.column_stack(ranks), []
    for train, test in splits:
        grown.append(np.zeros((len(test), product.shape[1])))
        if train.size:
            rows = train[:: len(train) // _TREE_ROWS + 1]
            tree = DecisionTreeClassifier(
                class_weight="balanced", min_weight_fraction_leaf=0.03, random_state=0
            ).fit(X[rows], truth[rows])
            grown[-1][:, tree.classes_] = tree.predict_proba(X[test])
    return np.asarray((product + np.concatenate(grown)) / 2)


def _merge_neighbours(shares: Floats) -> Floats:
    """Give each bin (a row) the class totals of its interval. Cuts are made greedily, by Gini."""
    below = np.vstack([np.zeros(shares.shape[1]), shares.cumsum(axis=0)])
    places, cuts = np.arange(len(shares)), np.array([0, len(shares)])

    while True:
        interval = np.searchsorted(cuts, places, side="right")
        left, right = below[:-1] - below[cuts[interval - 1]], below[cuts[interval]] - below[:-1]
        totals = np.stack([left, right, left + right])
        weights = totals.sum(axis=2)
        purities = np.vecdot(totals, totals) / np.maximum(weights, _MIN_WEIGHT)
        gains = (purities[0] + purities[1] - purities[2]) * (weights >= _MIN_WEIGHT).all(axis=0)
        if len(cuts) > 2 * shares.shape[1] or gains.max() < 1e-9:
            return totals[2]
        # All cuts between two training values gain the same: take the middle one.
        best = np.flatnonzero(gains >= gains.max() - 1e-12)
        first_gap = best[best - best[0] == np.arange(len(best))]
        cuts = np.sort(np.append(cuts, first_gap[len(first_gap) // 2]))


def rank_columns(X: Floats, truth: Ints, groups: Ints, *, seed: int) -> Ints:
    """Column numbers, from the one that sorts the classes best to the one that sorts them worst.

    A quick screen, not a score: how often neighbours in a column's order share their class, among
    one row for each patient and class. Rows whose `truth` is -1 are left out.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(np.flatnonzero(truth >= 0))
    classes = int(truth.max()) + 1
    rows = shuffled[np.sort(np.unique((groups * classes + truth)[shuffled], return_index=True)[1])]
    each = _SCREENED_ROWS // classes + 1
    rows = np.concatenate([rows[truth[rows] == index][:each] for index in range(classes)])
    rows = random.permutation(rows)  # so that ties do not lie class by class
    ordered = truth[rows][np.argsort(X[rows].T, axis=1, kind="stable")]
    weights = 1 / np.maximum(np.bincount(truth[rows]), 1)
    alike = ((ordered[:, 1:] == ordered[:, :-1]) * weights[ordered[:, 1:]]).sum(axis=1)
    return np.argsort(-alike, kind="stable")
