"""Every split of samples. A group (a patient, with copies of their samples) is never divided."""

from itertools import cycle

import numpy as np

from medclf.core.errors import InputError, UsageError
from medclf.core.events import warn

Split = tuple[np.ndarray, np.ndarray]


def assign_folds(y: np.ndarray, groups: np.ndarray | None, count: int, *, seed: int) -> np.ndarray:
    """Number each sample's fold from 0, with classes spread as evenly as whole groups allow.

    There are `count` folds, fewer only when there are fewer groups. Without groups, each row is
    its own.

    >>> assign_folds(np.array(list("aabb")), np.array([7, 7, 9, 9]), 10, seed=0).max()
    np.int64(1)
    """
    group_of, counts = _group_counts(y, groups)
    if count >= len(counts):
        return group_of
    return _stratify(counts, np.full(count, 1 / count), seed)[group_of]


def splits(y: np.ndarray, groups: np.ndarray | None, count: int, *, seed: int) -> list[Split]:
    """The training and test row numbers of each fold of `assign_folds`."""
    folds = assign_folds(y, groups, count, seed=seed)
    return [_sides(folds == fold) for fold in range(folds.max() + 1)]


def companions(
    y: np.ndarray, groups: np.ndarray, folds: list[Split], *, seed: int
) -> list[np.ndarray]:
    """For each fold, the rows of further groups to hold out: one of each class that it lacks.

    Otherwise a class would be rarer in training just when it is tested, and a model that only
    follows the shares of the classes would be wrong every time. A fold of one group gets a
    companion in any case, to be ranked against. Groups take turns. The last group of a class
    stays in training.
    """
    group_of, counts = _group_counts(y, groups)
    order = np.random.default_rng([seed, 1]).permutation(len(counts))
    holders = [order[column[order] > 0] for column in counts.T]
    turns = [cycle(own.tolist()) for own in holders]
    found = []
    for _, test in folds:
        held = np.zeros(len(counts), bool)
        held[group_of[test]] = True
        tested, lone = held.copy(), held.sum() == 1
        for own, turn in sorted(zip(holders, turns, strict=True), key=lambda pair: len(pair[0])):
            wanted = not held[own].any() or (lone and held.sum() == 1 and counts[held].all())
            if wanted and (~held[own]).sum() > 1:
                held[next(group for group in turn if not held[group])] = True
        found.append(np.flatnonzero((held & ~tested)[group_of]))
    return found


def evened(y: np.ndarray, trains: list[np.ndarray], *, seed: int) -> list[np.ndarray]:
    """Training rows, thinned at random until all folds that have a class have as many rows of it.

    Otherwise leaving out a large group would tip the shares of the classes against it.
    """
    truth, random = np.unique(y, return_inverse=True)[1], np.random.default_rng([seed, 2])
    counts = np.array([np.bincount(truth[train], minlength=truth.max() + 1) for train in trains])
    least = np.where(counts > 0, counts, len(y)).min(axis=0)
    return [
        np.sort(np.concatenate([rows[truth[rows] == index][:n] for index, n in enumerate(least)]))
        for rows in map(random.permutation, trains)
    ]


def holdout(y: np.ndarray, groups: np.ndarray | None, fraction: float, *, seed: int) -> Split:
    """Training and test row numbers, with about `fraction` of each class set aside."""
    if not 0 < fraction < 1:
        raise UsageError(f"The share to set aside is {fraction}; give a number between 0 and 1.")
    group_of, counts = _group_counts(y, groups)
    return _sides(_stratify(counts, np.array([1 - fraction, fraction]), seed)[group_of] == 1)


def given_split(tested: np.ndarray, groups: np.ndarray) -> Split:
    """The training and test row numbers of a split that came with the data, mended if need be.

    Test rows whose group has training rows too go to the training side.
    """
    shared = tested & np.isin(groups, groups[~tested])
    overlap = (
        f"{shared.sum():,} of the {tested.sum():,} rows of the test split are of patients, or are "
        "copies of samples, that the training split has too"
    )
    if 2 * shared.sum() > tested.sum():
        raise InputError(
            f"{overlap}. Put each patient on one side, or set the split aside: give --ignore "
            "split, or let `medclf evaluate` draw folds with --folds 10."
        )
    if shared.any():
        warn(f"{overlap}. They are taken out of the test side, and used for training.")
    return _sides(tested & ~shared)


def class_counts(truth: np.ndarray, units: np.ndarray, classes: int) -> np.ndarray:
    """Count each unit's samples by class: shape (units, classes). Both are numbered from 0."""
    cells = (int(units.max()) + 1) * classes
    return np.bincount(units * classes + truth, minlength=cells).reshape(-1, classes)


def _sides(tested: np.ndarray) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _group_counts(y: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and the rows of each class in each group."""
    group_of = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if len(group_of) == 0 or group_of.max() == 0:
        raise InputError("All samples are of one patient; a split needs two patients or more.")
    classes, label = np.unique(y, return_inverse=True)
    return group_of, class_counts(label, group_of, len(classes))


def _stratify(counts: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Give each group a part, so that each part holds about its share of every class.

    Groups of several rows go first, each to the part with the lowest load (rows over share) in
    its classes. They go largest first, with jitter so that another seed gives other parts. Single
    rows then fill what is left.
    """
    rng = np.random.default_rng(seed)
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    order = np.argsort(-sizes * rng.uniform(0.5, 1.5, len(sizes)), kind="stable")
    assigned = np.zeros((len(shares), len(totals)))
    parts = np.empty(len(counts), np.int64)
    weights = counts / totals**2
    for group in order[sizes[order] > 1]:
        load = (assigned @ weights[group] + counts[group] @ weights[group] / 2) / shares
        parts[group] = np.lexsort((assigned.sum(axis=1) / shares, load))[0]
        assigned[parts[group]] += counts[group]
    singles = order[sizes[order] == 1]
    for label in range(len(totals)):
        rows = singles[counts[singles, label] == 1]
        # Each part's load after 1, 2, ... more rows. The lowest loads of all get the rows.
        added = np.arange(len(rows)) + 0.5
        load = (assigned[:, label, None] + added) / shares[:, None]
        by_size = np.argsort(assigned.sum(axis=1) / shares, kind="stable")
        taken = np.argsort(load[by_size], axis=None, kind="stable")[: len(rows)]
        parts[rows] = by_size[taken // max(len(rows), 1)]
        assigned[:, label] += np.bincount(parts[rows], minlength=len(shares))
    for empty in np.flatnonzero(assigned.sum(axis=1) == 0):
        donors = np.flatnonzero(parts == np.bincount(parts).argmax())
        parts[donors[sizes[donors].argmin()]] = empty
    return parts
