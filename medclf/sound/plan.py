"""From a collection of recordings to its list of labelled segments."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.io.audio import Header
from medclf.sound.annotations import Annotations
from medclf.sound.conditioning import USABLE_SHARE, Band, highest_frequency
from medclf.sound.recordings import Recordings
from medclf.sound.segments import (
    NORMAL,
    SHORTEST_SECONDS,
    TASKS,
    Span,
    class_of,
    cut,
    label_windows,
    plain,
    slide,
)
from medclf.sound.settings import Settings

# ICBHI has one patient with asthma and two with a lower tract infection.
RARE_DIAGNOSES = ("asthma", "lrti")
POOR_QUALITY = "poor quality"  # SPRSound's word for a recording that has no class
MOST_OVERLAP = 10
EVENT, WINDOW = "event", "window"


class Cut(NamedTuple):
    """A segment to be made. Its span's label is its class."""

    number: int  # in its recording, from 1: events first
    span: Span
    kind: str  # EVENT or WINDOW
    unsure: bool = False  # nobody has judged it, so its class is a guess


@dataclass(frozen=True)
class Planned:
    """A recording's segments, and its own class if it has one; or why it cannot be read."""

    row: int
    rate: int = 0
    seconds: float = 0.0
    cuts: tuple[Cut, ...] = ()
    label: str | None = None
    failure: str | None = None


def plan(recordings: Recordings, settings: Settings, *, predicting: bool) -> list[Planned]:
    """Cut each recording, and tell what is left out.

    When `predicting`, nothing is left out for its label or its length, and a window slides over a
    recording whose annotations give no segment.
    """
    read, planned = {}, {}
    for row in range(len(recordings.rows)):
        try:
            read[row] = _checked(recordings, row, settings.band)
        except InputError as error:
            planned[row] = Planned(row, failure=str(error))
    labels = {label for _, marks in read.values() if marks for *_, label in marks.events if label}
    planner = _Planner(recordings, settings, predicting, labels)
    planned |= {row: planner.planned(row, *found) for row, found in read.items()}
    told = [
        f"{len(names):,} {why}: {abridge(dict.fromkeys(names), 3)}."
        for why, names in planner.remarks.items()
    ]
    if not any(each.cuts or each.failure for each in planned.values()):
        raise InputError(
            f"{recordings.path or 'The table'} gives no segment for --task {settings.task}. "
            f"{' '.join(told)} Choose another task, or mend the labels."
        )
    for text in told:
        warn(text)
    return [planned[row] for row in sorted(planned)]


def _checked(recordings: Recordings, row: int, band: Band) -> tuple[Header, Annotations | None]:
    header, marks = recordings.headers[row], recordings.marks[row]
    if isinstance(header, InputError):
        raise header
    _check_band(Path(recordings.rows["path"][row]), header, band)
    if isinstance(marks, InputError):
        raise marks
    if marks:
        _check_overlap(recordings.annotations[row], marks, header)
    return header, marks


def _check_overlap(path: Path | None, marks: Annotations, header: Header) -> None:
    marked = sum(max(0, min(end, header.seconds) - start) for start, end, _ in marks.events)
    if marked > MOST_OVERLAP * header.seconds:
        raise InputError(
            f"{path}: its events cover the recording more than {MOST_OVERLAP} times over. "
            "Remove the repeated lines."
        )


def _check_band(path: Path, header: Header, band: Band) -> None:
    if (highest := highest_frequency(header.rate)) < band[1]:
        raise InputError(
            f"{path}: its rate of {header.rate:,} Hz holds sound up to {highest:g} Hz, but the "
            f"band reaches {band[1]:g} Hz. Record at {2 * band[1] / USABLE_SHARE:,.0f} Hz or more, "
            f"or make the training data with --band {band[0]:g},{highest:g}."
        )


class _Planner:
    """Cuts and labels recordings. `remarks` lists, for each reason, the names left out for it."""

    def __init__(
        self, recordings: Recordings, settings: Settings, predicting: bool, event_labels: set[str]
    ) -> None:
        rows = recordings.rows
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self._settings, self._task, self._predicting = settings, TASKS[settings.task], predicting
        self._names: list[str] = rows["id"].to_list()
        self._diagnosed = recordings.diagnosed
        self._annotated = any(recordings.annotations)
        self._labels = rows["label"].to_list() if "label" in rows else [None] * len(rows)
        self._normal_is_marked = NORMAL in map(self._class, event_labels)

    def planned(self, row: int, header: Header, marks: Annotations | None) -> Planned:
        name, duration, own = self._names[row], header.seconds, self._own_label(row, marks)
        if not self._predicting and duration < SHORTEST_SECONDS:
            return self._left_out(row, f"under {SHORTEST_SECONDS} s")
        if not self._predicting and own and plain(own) == POOR_QUALITY:
            return self._left_out(row, "marked as of poor quality")
        if marks is None and self._annotated:
            why = "recording(s) have no annotation file and are cut into windows"
            self.remarks[why].append(name)
        marked = [
            Span(start, end, (label if self._task.per_event else None) or own)
            for start, end, label in (marks.events if marks else ())
        ]
        wanted = self._settings.segments or "events"
        events = self._events(name, duration, marked) if wanted != "windows" else []
        found = [(span, EVENT, False) for span in events]
        if (
            marks is None
            or (wanted != "events" and (marked or own))
            or (self._predicting and not events)
        ):
            found += [
                (span, WINDOW, unsure) for span, unsure in self._windows(duration, marked, own)
            ]
        if not found:
            shortest = f" of {self._task.shortest:g} s or more" if marked else ""
            return self._left_out(row, f"with no event{shortest}")
        classed: list[tuple] = [(self._classed(span), *rest) for span, *rest in found]
        kept = (each for each in classed if each[0])
        cuts = tuple(Cut(number, *each) for number, each in enumerate(kept, 1))
        whole = own and self._task.per_event and (self._class(own) or own)
        return Planned(row, header.rate, duration, cuts, whole or None)

    def _own_label(self, row: int, marks: Annotations | None) -> str | None:
        """The label of a whole recording. For a task about events, a diagnosis is none."""
        label = self._labels[row]
        if not self._task.per_event:
            return label
        names_a_sound = label and plain(label) in self._task.classes
        if self._diagnosed or (self._annotated and not names_a_sound):
            label = None
        return label or (marks.label if marks else None)

    def _events(self, name: str, duration: float, marked: list[Span]) -> list[Span]:
        pieces = cut(marked, duration, self._task, self._settings.seconds)
        for event, spans in zip(marked, pieces, strict=True):
            if event.start >= duration:
                self.remarks["event(s) that begin after the end are left out, in"].append(name)
            elif not spans:
                why = f"event(s) under {self._task.shortest:g} s are left out, in"
                self.remarks[why].append(name)
        return sorted((span for spans in pieces for span in spans), key=lambda span: span[:2])

    def _windows(
        self, duration: float, marked: list[Span], own: str | None
    ) -> list[tuple[Span, bool]]:
        """Each window with its label, and whether that is unsure."""
        windows = slide(duration, self._settings.window, self._task.step)
        events = [
            event._replace(label=event.label and self._class(event.label)) for event in marked
        ]
        if not (self._task.per_event and any(event.label for event in events)):
            return [(window._replace(label=own), False) for window in windows]
        # Where normal breaths are marked too, what is unmarked in an ill recording was not judged.
        classes = {event.label for event in events} | {own and self._class(own)}
        doubtful = self._normal_is_marked and bool(classes - {NORMAL, None})
        return label_windows(windows, events, doubtful=doubtful)

    def _classed(self, span: Span) -> Span | None:
        """The span with its class; None if it is left out for having none."""
        known = span.label and self._class(span.label)
        if span.label and not known and not self._predicting:
            why = f"segment(s) are left out, as --task {self._settings.task} has no class for"
            self.remarks[why].append(span.label)
            return None
        return span._replace(label=known)

    def _class(self, label: str) -> str | None:
        classless = (POOR_QUALITY, *(RARE_DIAGNOSES if self._diagnosed else ()))
        return None if plain(label) in classless else class_of(label, self._task)

    def _left_out(self, row: int, why: str) -> Planned:
        self.remarks[f"recording(s) {why} are left out"].append(self._names[row])
        return Planned(row)
