"""A part of a recording in memory, from which any number of segments are conditioned."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.io.audio import read_header, read_stretches
from medclf.sound.conditioning import SAMPLE_RATE, Band, Signal, condition, margin
from medclf.sound.segments import SHORTEST_SECONDS

Times = Sequence[float]  # a start and an end, in seconds from the recording's start


class Excerpt:
    """The sound from `start` to `end`, as far as the recording goes, and what a filter needs."""

    def __init__(self, path: Path, start: float, end: float, band: Band) -> None:
        header = read_header(path)
        self.seconds = header.seconds  # of the whole recording
        self._path, self._band, self._rate = path, band, header.rate
        context = margin(header.rate, band)
        self._first = max(0, round(start * header.rate) - context)
        stop = round(end * header.rate) + context
        (self._samples,) = read_stretches(path, [(self._first, stop)])

    def samples(self, start: float, end: float) -> NDArray[np.float32]:
        """As the file has them."""
        return self._samples[self._slice(start, end)]

    def signal(self, start: float, end: float, rate: int = SAMPLE_RATE) -> Signal:
        """The conditioned signal; zeros for silence."""
        keep = self._slice(start, end)
        return condition(self._samples, self._rate, band=self._band, keep=keep, new_rate=rate)

    def around(self, middle: float, seconds: float) -> Signal:
        """So many seconds of signal with `middle` at their centre, mirrored at the file's ends."""
        start = middle - seconds / 2
        signal = self.signal(max(start, 0), min(start + seconds, self.seconds))
        before = round(max(-start, 0) * SAMPLE_RATE)
        after = max(0, round(seconds * SAMPLE_RATE) - before - len(signal))
        return np.pad(signal, (before, after), mode="reflect")

    def _slice(self, start: float, end: float) -> slice:
        first, stop = (round(time * self._rate) - self._first for time in (start, end))
        if len(self._samples) - first < 0.9 * SHORTEST_SECONDS * self._rate:
            raise InputError(
                f"{self._path}: the sound stops before its header says. Export it again."
            )
        return slice(first, stop)


def signal_of(path: Path, start: float, end: float, band: Band) -> Signal:
    """The conditioned signal of one segment."""
    return Excerpt(path, start, end, band).signal(start, end)
