"""The four tasks: where each cuts a recording, and what it calls the pieces."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

SHORTEST_SECONDS = 0.1
NORMAL = "normal"
COVERED = 0.5  # the share of an event, or of the window if that is shorter, that labels a window


class Span(NamedTuple):
    """A stretch of a recording in seconds, with the label that it was given, if any."""

    start: float
    end: float
    label: str | None = None


class Segmenting(NamedTuple):
    """How a task cuts and labels recordings."""

    per_event: bool  # the class is an event's own, not that of its recording
    shortest: float  # annotated spans under this many seconds are left out
    step: float  # how far a window slides, as a share of its length
    classes: Mapping[str, str]  # from `plain` labels
    closed: bool  # a label outside `classes` has no place in the task


def _table(**classes: str) -> dict[str, str]:
    return {
        label: name.replace("_", "-")
        for name, labels in classes.items()
        for label in labels.split(", ")
    }


# SPRSound labels recordings by their continuous (CAS) and discontinuous (DAS) adventitious sounds.
_SOUNDS = _table(
    normal="normal, healthy",
    crackle="crackle, crackles, fine crackle, fine crackles, coarse crackle, coarse crackles, "
    "rale, rales, crepitation, crepitations, das",
    wheeze="wheeze, wheezes, wheezing, rhonchi, rhonchus, stridor, cas",
    both="both, wheeze crackle, wheezes crackles, crackle wheeze, crackles wheezes, cas das",
)
_ABNORMAL = {label: "normal" if name == "normal" else "abnormal" for label, name in _SOUNDS.items()}
_ABNORMAL |= _table(abnormal="abnormal, adventitious, squawk, pleural rub")
_CHRONIC = _table(
    chronic="chronic, copd, bronchiectasis",
    non_chronic="non chronic, nonchronic, urti, pneumonia, bronchiolitis",
    healthy="healthy, normal",
)

TASKS = {
    "disease": Segmenting(False, 3.0, 1.0, {}, closed=False),
    "chronic": Segmenting(False, 3.0, 1.0, _CHRONIC, closed=True),
    "cycle": Segmenting(True, SHORTEST_SECONDS, 0.5, _SOUNDS, closed=False),
    "abnormal": Segmenting(True, SHORTEST_SECONDS, 0.5, _ABNORMAL, closed=True),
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


def slide(duration: float, seconds: float, step: float) -> list[Span]:
    """Windows of so many seconds over a whole recording, `step` of their length apart.

    What is left at the end gets a window that ends with the recording, unless it is under a tenth
    of one. A recording shorter than a window is one segment.

    >>> [span[:2] for span in slide(14, 6, 1.0)]
    [(0.0, 6.0), (6.0, 12.0), (8, 14)]
    """
    if duration <= seconds:
        return [Span(0.0, duration)]
    last = duration - seconds
    starts = [step * seconds * number for number in range(int(last / (step * seconds)) + 1)]
    if last - starts[-1] >= seconds / 10:
        starts.append(last)
    return [Span(start, start + seconds) for start in starts]


def label_windows(
    windows: Sequence[Span], events: Sequence[Span], *, doubtful: bool
) -> list[tuple[Span, bool]]:
    """Each window with the class of the events that cover it, and whether that class is unsure.

    The events' labels are classes, or None. A window that no adventitious event covers is normal,
    pauses too. That is unsure if it touches such an event or one without a class, or if no normal
    event covers it and the unmarked sound is `doubtful`.

    >>> found = label_windows(slide(2, 1, 0.5), [Span(0.8, 1.4, "wheeze")], doubtful=False)
    >>> [(window.label, unsure) for window, unsure in found]
    [('normal', True), ('wheeze', False), ('wheeze', False)]
    """
    starts, ends = [window.start for window in windows], [window.end for window in windows]
    covers: list[dict[str | None, float]] = [{} for _ in windows]
    for start, end, label in events:
        for index in range(
            bisect_right(ends, start), bisect_left(starts, end) if end > start else 0
        ):
            shared = min(end, ends[index]) - max(start, starts[index])
            cover = round(shared / min(end - start, ends[index] - starts[index]), 6)
            covers[index][label] = max(cover, covers[index].get(label, 0))
    labelled = []
    for window, by_class in zip(windows, covers, strict=True):
        judged = by_class.pop(NORMAL, 0) >= COVERED or not doubtful
        heard = {label: cover for label, cover in by_class.items() if label and cover >= COVERED}
        label = max(heard, key=heard.__getitem__, default=NORMAL)
        label = "both" if heard.keys() >= {"crackle", "wheeze"} else label
        labelled.append(
            (window._replace(label=label), not heard and (bool(by_class) or not judged))
        )
    return labelled
