"""Balancing the classes, by resampling or by weights."""

import numpy as np

BALANCES = ("oversample", "undersample", "weights")


def resample(y: np.ndarray, balance: str, seed: int) -> np.ndarray:
    """Row numbers with every class as large as the largest, or as small as the smallest."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    size = (min if balance == "undersample" else max)(map(len, members))
    return np.sort(np.concatenate([np.resize(rng.permutation(rows), size) for rows in members]))


def class_weights(y: np.ndarray) -> np.ndarray:
    """A weight for each row, 1 on average, with the same sum in every class."""
    _, label, counts = np.unique(y, return_inverse=True, return_counts=True)
    return len(y) / (len(counts) * counts[label])
