"""The positive class, and the verdict that follows from probabilities."""

from collections.abc import Sequence

import numpy as np

REST = "rest"
POSITIVE_NAMES = ("1", "true", "yes", "positive", "abnormal")
NORMAL_NAMES = ("normal", "healthy", "benign", "negative")


def positive_class(classes: Sequence[str], counts: Sequence[int]) -> str:
    """Of two classes, the one known as positive, else opposite a normal one, else the rarer.

    >>> positive_class(["benign", "tumour"], [1, 9])
    'tumour'
    """
    lower = [name.lower() for name in classes]
    for names, opposite in ((POSITIVE_NAMES, 0), (NORMAL_NAMES, 1)):
        for name in names:
            if name in lower:
                return classes[lower.index(name) ^ opposite]
    return classes[int(counts[1] <= counts[0])]


def verdicts(
    probabilities: np.ndarray, threshold: float | np.ndarray | None, positive: int | None
) -> np.ndarray:
    """The index of each row's class: the likeliest, or `positive` from the threshold upwards."""
    if threshold is None or positive is None:
        return probabilities.argmax(axis=1)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)
