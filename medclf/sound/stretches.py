"""From the verdicts on a recording's windows to the stretches in which something was heard."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from medclf.core.verdicts import NO_VERDICT, Verdicts, call
from medclf.learn.pooling import Pooling


class Stretch(NamedTuple):
    """In seconds, with the index of its class and the highest probability that the class had."""

    start: float
    end: float
    called: int
    probability: float


def middles(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The (n, 2) part of each window, in order of time, that is nearer its centre than another's.

    >>> middles(np.array([0, 0.5, 1]), np.array([1, 1.5, 2])).tolist()
    [[0.0, 0.75], [0.75, 1.25], [1.25, 2.0]]
    """
    borders = (starts[1:] + ends[:-1]) / 2
    first = np.maximum(starts, np.r_[-np.inf, borders])
    return np.column_stack([first, np.minimum(ends, np.r_[borders, np.inf])])


def find_stretches(parts: np.ndarray, windows: Verdicts, pooling: Pooling) -> list[Stretch]:
    """Join neighbouring `parts` whose windows are of one class other than the healthy one.

    A window counts from the risk at which such windows make a recording ill. So a recording that is
    called ill has a stretch to listen to.
    """
    called = call(windows.probabilities, pooling.sample_threshold, pooling.healthy)
    called[windows.called == NO_VERDICT] = NO_VERDICT
    breaks = np.r_[0, np.cumsum(parts[1:, 0] > parts[:-1, 1])]
    found = []
    for (index, _), run in groupby(range(len(parts)), lambda row: (int(called[row]), breaks[row])):
        if index not in (NO_VERDICT, pooling.healthy):
            rows = list(run)
            highest = float(windows.probabilities[rows, index].max())
            found.append(Stretch(parts[rows[0], 0], parts[rows[-1], 1], index, highest))
    return found
