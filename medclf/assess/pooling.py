"""From predictions per sample to one per recording or patient.

Where a unit has one label, as with a diagnosis, its samples' probabilities are averaged. Where
labels vary inside a unit, as with crackles in some breaths, the unit is abnormal if any sample is,
and it takes the probabilities of its least normal sample. Neither rule looks at the labels of the
unit being predicted.
"""

from collections.abc import Sequence

import numpy as np

from medclf.core.classes import NORMAL_NAMES
from medclf.core.folds import class_counts
from medclf.core.metrics import Floats, Ints

LEVELS = {"recording": "meta_recording", "patient": "patient"}


def normal_class(classes: Sequence[str], positive: str | None = None) -> int | None:
    """The index of the class that means no finding: known by name, or opposite `positive`."""
    if positive is not None and len(classes) == 2:
        return 1 - list(classes).index(positive)
    return next((i for i, name in enumerate(classes) if name.lower() in NORMAL_NAMES), None)


def labels_vary(truth: Ints, units: Ints) -> bool:
    """Whether some unit holds samples of more than one class."""
    return bool((np.count_nonzero(class_counts(truth, units, int(truth.max()) + 1), 1) > 1).any())


def pool_probabilities(probabilities: Floats, units: Ints, *, normal: int | None = None) -> Floats:
    """Pool (n, classes) to (units, classes); `units` (n,) holds each of 0, 1, ... at least once.

    The mean, or with `normal` the row in which that class is least likely.
    """
    if normal is None:
        sums = [np.bincount(units, weights=column) for column in probabilities.T]
        return np.asarray(np.column_stack(sums) / np.bincount(units)[:, None])
    order = np.lexsort((probabilities[:, normal], units))
    return probabilities[order[np.unique(units[order], return_index=True)[1]]]


def pool_labels(truth: Ints, units: Ints, classes: int, *, normal: int | None = None) -> Ints:
    """Each unit's commonest class; `normal` only if the unit holds no other."""
    counts = class_counts(truth, units, classes).astype(float)
    if normal is not None:
        counts[:, normal] = 0.5  # below any class that occurs, above any that does not
    return np.asarray(counts.argmax(axis=1))
