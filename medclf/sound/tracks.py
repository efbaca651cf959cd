"""Tracks, which are measures over time of shape (measures, frames), and their summaries."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

Values = NDArray[np.floating]
Named = Iterator[tuple[str, Values]]  # groups of features, each of shape (features, spans)

FLOOR = 1e-7  # added to a power, where the whole sound has the power 1


class Frames:
    """The frames that lie wholly inside each span of samples.

    Frame i covers `length` samples from `first + i * hop`. A summary of tracks has the shape
    (measures, spans).

    >>> Frames([slice(0, 4), slice(2, 8)], hop=2, length=2).mean(np.array([[1.0, 3, 5, 10]]))
    array([[2., 6.]])
    """

    def __init__(self, spans: Sequence[slice], *, hop: int, length: int, first: int = 0) -> None:
        self._runs = []
        for span in spans:
            start = max(0, -((first - span.start) // hop))
            self._runs.append((start, max(start, (span.stop - first - length) // hop) + 1))

    def mean(self, tracks: Values, weights: Values | None = None) -> Values:
        """The mean, weighted if `weights` for each track, or for all, are given."""
        if weights is not None:
            return self.mean(tracks * weights) / self.mean(weights)
        return np.stack([part.sum(axis=1) / part.shape[1] for part in self._parts(tracks)], axis=1)

    def std(self, tracks: Values) -> Values:
        """The sample standard deviation."""
        return np.stack([part.std(axis=1, ddof=1) for part in self._parts(tracks)], axis=1)

    def percentiles(self, tracks: Values, percents: Sequence[int]) -> Values:
        """Shape (percents, measures, spans)."""
        found = np.empty((len(percents), len(tracks), len(self._runs)))
        for span, part in enumerate(self._parts(tracks)):
            ordered, last = np.sort(part), part.shape[1] - 1  # 5 times as fast as np.percentile
            for index, percent in enumerate(percents):
                place, share = divmod(percent * last, 100)
                low, high = ordered[:, place], ordered[:, min(place + 1, last)]
                found[index, :, span] = low + (high - low) * (share / 100)
        return found

    def _parts(self, tracks: Values) -> Iterator[Values]:
        last = tracks.shape[1] - 1
        return (tracks[:, min(start, last) : stop] for start, stop in self._runs)


def smooth(tracks: Values, frames: int) -> Values:
    """The running mean over so many frames."""
    return uniform_filter1d(tracks, frames, axis=1)
