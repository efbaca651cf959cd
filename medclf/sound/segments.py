"""The four tasks: where each cuts a recording, and what it calls the pieces."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

SHORTEST_SECONDS = 0.1


class Span(NamedTuple):
    """A stretch of a recording in seconds, with the label that it was given, if any."""

    start: float
    end: float
    label: str | None = None


class Segmenting(NamedTuple):
    """How a task cuts and labels recordings."""

    per_event: bool  # the class is an event's own, not that of its recording
    shortest: float  # annotated spans under this many seconds are left out
    window: float  # seconds that slide over a recording without annotations, at most
    step: float  # how far that window moves, as a share of its length
    classes: Mapping[str, str]  # from `plain` labels
    closed: bool  # a label outside `classes` has no place in the task


def _table(**classes: str) -> dict[str, str]:
    return {
        label: name.replace("_", "-")
        for name, labels in classes.items()
        for label in labels.split(", ")
    }


_SOUNDS = _table(
    normal="normal, healthy",
    crackle="crackle, crackles, fine crackle, fine crackles, coarse crackle, coarse crackles, "
    "rale, rales, crepitation, crepitations",
    wheeze="wheeze, wheezes, wheezing, rhonchi, rhonchus, stridor",
    both="both, wheeze crackle, wheezes crackles, crackle wheeze, crackles wheezes",
)
_ABNORMAL = {label: "normal" if name == "normal" else "abnormal" for label, name in _SOUNDS.items()}
_ABNORMAL |= _table(abnormal="abnormal, adventitious, squawk, pleural rub")
_CHRONIC = _table(
    chronic="chronic, copd, bronchiectasis",
    non_chronic="non chronic, nonchronic, urti, pneumonia, bronchiolitis",
    healthy="healthy, normal",
)

TASKS = {
    "disease": Segmenting(False, 3.0, math.inf, 1.0, {}, closed=False),
    "chronic": Segmenting(False, 3.0, math.inf, 1.0, _CHRONIC, closed=True),
    "cycle": Segmenting(True, SHORTEST_SECONDS, 2.0, 0.5, _SOUNDS, closed=False),
    "abnormal": Segmenting(True, SHORTEST_SECONDS, 2.0, 0.5, _ABNORMAL, closed=True),
}


def is_lung_sound(label: str) -> bool:
    """Whether a label names a sound or a disease of the lungs, and is no mere `normal`."""
    return (_SOUNDS | _CHRONIC).get(plain(label), "normal") not in ("normal", "healthy", "both")


def plain(label: str) -> str:
    """A label without case, punctuation or `and`.

    >>> plain("Wheeze+Crackle"), plain("Non-chronic")
    ('wheeze crackle', 'non chronic')
    """
    return " ".join(
        word for word in re.split(r"[\W_]+", label.casefold()) if word not in ("", "and")
    )


def class_of(label: str, task: Segmenting) -> str | None:
    """The class that a label stands for; None if the task has no place for it."""
    return task.classes.get(plain(label), None if task.closed else label)


def cut(
    events: Sequence[Span], duration: float, task: Segmenting, seconds: float
) -> list[list[Span]]:
    """The segments of each event: none if it is too short, else its first `seconds`.

    An event ends with the recording at the latest, and gives one more segment for each further
    `seconds` that it lasts.
    """
    pieces = []
    for start, marked_end, label in events:
        end = min(marked_end, duration)
        length = round(end - start, 6)
        count = max(1, int(length / seconds)) if length >= task.shortest else 0
        starts = (start + seconds * number for number in range(count))
        pieces.append([Span(begin, min(begin + seconds, end), label) for begin in starts])
    return pieces


def seconds_shown(duration: float, task: Segmenting, seconds: int) -> int:
    """How many seconds the picture of a segment spans: the task's window, or enough to hold it.

    Most breaths are short, and their crackles would blur in a picture of six seconds.

    >>> [seconds_shown(length, TASKS["cycle"], 6) for length in (0.4, 2, 2.7, 6)]
    [2, 2, 3, 6]
    """
    return int(min(seconds, max(task.window, math.ceil(duration - 0.01))))


def slide(duration: float, task: Segmenting, seconds: float) -> list[Span]:
    """Windows of equal length over a whole recording.

    What is left at the end gets a window that ends with the recording, unless it is under a tenth
    of one. A recording shorter than a window is one segment.

    >>> [span[:2] for span in slide(14, TASKS["disease"], 6)]
    [(0.0, 6.0), (6.0, 12.0), (8, 14)]
    """
    if duration < SHORTEST_SECONDS:
        return []
    window = min(task.window, seconds, duration)
    step, last = task.step * window, duration - window
    starts = [step * number for number in range(int(last / step) + 1)]
    if last - starts[-1] >= window / 10:
        starts.append(last)
    return [Span(start, start + window) for start in starts]
