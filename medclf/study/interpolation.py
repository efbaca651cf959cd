"""Rows that were made up between two others, as SMOTE does to enlarge a rare class."""

import numpy as np

from medclf.core.errors import InputError
from medclf.study.neighbours import Scaling, nearest_outside

LEAST_SHARE = 0.05  # of the rows; at most 0.1% of a real table's lie so
NEIGHBOURS = 16
LEAST_COLUMNS, LEAST_VALUES = 3, 20
STRAIGHT, NEARLY_STRAIGHT = 1e-4, 1e-2  # one plus the cosine of the angle at the row


def refuse_interpolated(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
    """Stop on a table that was oversampled so: its rows carry other rows into every fold."""
    if share := interpolated_share(X, y, groups):
        raise InputError(
            f"{share:.0%} of the rows lie on a line between two others, so the table was "
            "oversampled, as by SMOTE. Such rows carry test patients into training, and dropping "
            "them does not undo that. Give the table as it was measured, with --balance "
            "oversample, which acts inside each training fold."
        )


def interpolated_share(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> float:
    """The share of rows on the line between two near rows of their class, or 0 if that is chance.

    `X` holds numeric predictors. Only those of many values count: rows of codes often line up.
    """
    measured = X[:, [len(np.unique(column[:2000])) > LEAST_VALUES for column in X.T]]
    if measured.shape[1] < LEAST_COLUMNS or groups.max() < 2 * NEIGHBOURS:
        return 0.0
    points = Scaling.of(measured).points(measured, ())
    rows, nearest = nearest_outside(points, groups, NEIGHBOURS)
    steps = (points[nearest] - points[rows, None]).astype(np.float64)
    usable = (np.count_nonzero(steps, axis=2) >= LEAST_COLUMNS) & (y[nearest] == y[rows, None])
    steps *= (usable / np.maximum(np.linalg.norm(steps, axis=2), 1e-12))[:, :, None]
    bends = 1 + steps @ steps.transpose(0, 2, 1)
    on_line = (bends < STRAIGHT).any(axis=(1, 2))
    # Where the data fill only a line or a plane, near misses are the commoner.
    missed = ((bends >= STRAIGHT) & (bends < NEARLY_STRAIGHT)).any(axis=(1, 2)) & ~on_line
    flat = np.median(np.abs(bends - 1), axis=(1, 2)) > 0.99
    share = np.mean(on_line & ~flat) if len(rows) else 0.0
    return float(share) if share >= LEAST_SHARE and on_line.sum() > max(missed.sum(), 5) else 0.0
