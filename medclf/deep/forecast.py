"""Telling, as a long training begins, about how long it will take."""

from time import monotonic

from medclf.core.events import note

WATCHED_SECONDS = 5  # of the first steps
WORTH_TELLING = 60  # seconds


class Forecast:
    """Times the first steps, and says once how long all of the work will take at that pace."""

    def __init__(self, work: float, *, at_most: bool = False) -> None:
        self._work, self._at_most = work, at_most
        self._start: float | None = None
        self._done, self._told = 0.0, False

    def advance(self, work: float) -> None:
        """Count a step. The first is not timed, since kernels are compiled in it."""
        if self._start is None:
            self._start = monotonic()
        elif not self._told:
            self._done += work
            if (seconds := monotonic() - self._start) >= WATCHED_SECONDS:
                self._told = True
                if (total := seconds * self._work / self._done) >= WORTH_TELLING:
                    bound = "up to" if self._at_most else "about"
                    note(f"This training will take {bound} {roughly(total)}.")


def roughly(seconds: float) -> str:
    """A duration of a minute or more, as one would say it.

    >>> [roughly(seconds) for seconds in (70, 400, 1360, 9100)]
    ['a minute', '7 minutes', '25 minutes', '2.5 hours']
    """
    minutes = round(seconds / 60)
    if minutes >= 90:
        return f"{round(minutes / 30) / 2:g} hours"
    return (
        "a minute"
        if minutes < 2
        else f"{minutes if minutes < 15 else 5 * round(minutes / 5)} minutes"
    )
