"""From the verdicts on a recording's windows to the stretches in which something was heard."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from medclf.core.verdicts import NO_VERDICT, Verdicts, call, risk_of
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


def stretch_level(windows: Verdicts, pooling: Pooling) -> float | None:
    """The risk from which a window counts: it is likelier ill than not, and makes a recording ill.

    An ill recording with no such window has its highest, so that there is a stretch to listen to.
    """
    if (level := pooling.sample_threshold) is None or pooling.healthy is None:
        return None
    count, least = len(windows.called), 0.5
    verdict = pooling.pool(windows, np.zeros(count, int), np.ones(count, bool)).called[0]
    if verdict not in (NO_VERDICT, pooling.healthy):
        risks = risk_of(windows.probabilities, pooling.healthy)[windows.called != NO_VERDICT]
        least = min(least, float(risks.max()))
    return max(level, least)


def find_stretches(parts: np.ndarray, windows: Verdicts, pooling: Pooling) -> list[Stretch]:
    """Join neighbouring `parts` whose windows are of one class other than the healthy one."""
    called = call(windows.probabilities, stretch_level(windows, pooling), pooling.healthy)
    called[windows.called == NO_VERDICT] = NO_VERDICT
    breaks = np.r_[0, np.cumsum(parts[1:, 0] > parts[:-1, 1])]
    found = []
    for (index, _), run in groupby(range(len(parts)), lambda row: (int(called[row]), breaks[row])):
        if index not in (NO_VERDICT, pooling.healthy):
            rows = list(run)
            highest = float(windows.probabilities[rows, index].max())
            found.append(Stretch(parts[rows[0], 0], parts[rows[-1], 1], index, highest))
    return found
