"""From a collection of recordings to its settings and its list of labelled segments."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.core.settings import one_of
from medclf.io.audio import Header, read_header
from medclf.sound.annotations import read_events
from medclf.sound.conditioning import BAND, USABLE_SHARE, Band, highest_frequency
from medclf.sound.decomposition import DECOMPOSITIONS, ENSEMBLES, NONE, TRIALS
from medclf.sound.recordings import Recordings
from medclf.sound.segments import (
    SHORTEST_SECONDS,
    TASKS,
    Span,
    class_of,
    cut,
    is_lung_sound,
    plain,
    slide,
)
from medclf.sound.settings import OPEN_BAND, Settings
from medclf.sound.wavelets import response

# ICBHI has one patient with asthma and two with a lower tract infection.
RARE_DIAGNOSES = ("asthma", "lrti")
MOST_OVERLAP = 10
S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Planned:
    """A recording's segments, labelled with their classes; or why it cannot be read."""

    row: int
    rate: int = 0
    spans: tuple[Span, ...] = ()
    failure: str | None = None


def choose_settings(recordings: Recordings, settings: S, options: Options) -> S:
    """Check the user's choices, and take what they leave open from the recordings."""
    decomposition = one_of("--decomposition", settings.decomposition or "emd", DECOMPOSITIONS)
    response(str(settings.wavelet))
    if settings.trials and decomposition not in ENSEMBLES:
        raise UsageError("--trials needs --decomposition eemd or ceemdan.")
    if settings.sifts and decomposition == NONE:
        raise UsageError("--sifts needs --decomposition emd, eemd or ceemdan.")
    if decomposition in ENSEMBLES:
        settings = replace(settings, trials=settings.trials or TRIALS, seed=options.seed)
    if not settings.task:
        marked = not recordings.diagnosed and any(_event_labels(recordings))
        settings = replace(settings, task="cycle" if marked else "disease")
        note(f"The task is {settings.task}; choose another with --task.")
    labels = recordings.rows["label"].drop_nulls().unique() if "label" in recordings.rows else ()
    settings = replace(
        settings,
        decomposition=decomposition,
        band=_common_band(recordings.paths) if settings.band == OPEN_BAND else settings.band,
        lung_sounds=bool(recordings.database)
        or any(map(is_lung_sound, chain(labels, _event_labels(recordings)))),
    )
    marked = any(path and path.suffix.lower() == ".json" for path in recordings.annotations)
    if marked and not TASKS[settings.task].per_event and "label" not in recordings.rows.columns:
        raise InputError(
            f"{recordings.path}: SPRSound has no diagnoses for --task {settings.task}. Use --task "
            "abnormal or cycle, or give diagnoses with --labels."
        )
    return settings


def _event_labels(recordings: Recordings) -> Iterator[str]:
    for path in filter(None, recordings.annotations):
        with suppress(InputError, OSError):  # listed later with the other bad files
            yield from (label for *_, label in read_events(path) if label)


def _common_band(paths: list[Path]) -> Band:
    """The usual band, as far as every recording can hold it."""
    rates = {}
    for path in paths:
        with suppress(InputError):
            rates[path] = read_header(path).rate
    lowest = min(rates, key=rates.__getitem__, default=None)
    if lowest is None or (high := highest_frequency(rates[lowest])) >= BAND[1]:
        return BAND
    note(
        f"The band is {BAND[0]:g} to {high:g} Hz for every recording, since the lowest rate is "
        f"{rates[lowest]:,} Hz ({lowest.name})."
    )
    return BAND[0], high


def plan(recordings: Recordings, settings: Settings, *, predicting: bool) -> list[Planned]:
    """Cut each recording, and tell what is left out.

    When `predicting`, nothing is left out for its label, and a window slides over a recording
    whose annotations give no segment.
    """
    planner = _Planner(recordings, settings, predicting)
    planned = []
    for row, (path, marks) in enumerate(zip(recordings.paths, recordings.annotations, strict=True)):
        try:
            header = read_header(path)
            _check_band(path, header, settings.band)
            events = _events(marks, header) if marks else None
        except OSError as error:
            planned.append(Planned(row, failure=f"{error.filename}: {error.strerror}."))
        except InputError as error:
            planned.append(Planned(row, failure=str(error)))
        else:
            planned.append(Planned(row, header.rate, planner.segments(row, header.seconds, events)))
    told = [
        f"{len(names):,} {why}: {abridge(dict.fromkeys(names), 3)}."
        for why, names in planner.remarks.items()
    ]
    if not any(each.spans or each.failure for each in planned):
        raise InputError(
            f"{recordings.path or 'The table'} gives no segment for --task {settings.task}. "
            f"{' '.join(told)} Choose another task, or mend the labels."
        )
    for text in told:
        warn(text)
    return planned


def _events(path: Path, header: Header) -> list[Span]:
    events = [Span(*event) for event in read_events(path)]
    marked = sum(max(0, min(end, header.seconds) - start) for start, end, _ in events)
    if marked > MOST_OVERLAP * header.seconds:
        raise InputError(
            f"{path}: its events cover the recording more than {MOST_OVERLAP} times over. "
            "Remove the repeated lines."
        )
    return events


def _check_band(path: Path, header: Header, band: Band) -> None:
    if (highest := highest_frequency(header.rate)) < band[1]:
        raise InputError(
            f"{path}: its rate of {header.rate:,} Hz holds sound up to {highest:g} Hz, but the "
            f"band reaches {band[1]:g} Hz. Record at {2 * band[1] / USABLE_SHARE:,.0f} Hz or more, "
            f"or make the training data with --band {band[0]:g},{highest:g}."
        )


class _Planner:
    """Cuts and labels recordings. `remarks` lists, for each reason, the names left out for it."""

    def __init__(self, recordings: Recordings, settings: Settings, predicting: bool) -> None:
        rows = recordings.rows
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self._settings, self._task, self._predicting = settings, TASKS[settings.task], predicting
        self._names: list[str] = rows["id"].to_list()
        self._diagnosed = recordings.diagnosed
        self._annotated = any(recordings.annotations)
        # For a task about events, a recording's label counts only where files are cut events.
        counts = not (self._task.per_event and (self._annotated or self._diagnosed))
        known = counts and "label" in rows.columns
        self._labels = rows["label"].to_list() if known else [None] * len(rows)

    def segments(self, row: int, duration: float, events: list[Span] | None) -> tuple[Span, ...]:
        task, name, seconds = self._task, self._names[row], self._settings.seconds
        if duration < SHORTEST_SECONDS:
            self.remarks[f"recording(s) under {SHORTEST_SECONDS} s are left out"].append(name)
            return ()
        spans = self._cut(name, duration, events or [])
        if events is None and self._annotated:
            self.remarks["recording(s) have no annotation file and are cut into windows"].append(
                name
            )
        if events is None or (self._predicting and not spans):
            spans = slide(duration, task, seconds)
        elif not spans:
            why = f"with no event of {task.shortest:g} s or more" if events else "with no event"
            self.remarks[f"recording(s) {why} are left out"].append(name)
        labelled = []
        for span in spans:
            label = (span.label if task.per_event else None) or self._labels[row]
            known = label and self._class(label)
            if label and not known and not self._predicting:
                why = f"segment(s) are left out, as --task {self._settings.task} has no class for"
                self.remarks[why].append(label)
            else:
                labelled.append(span._replace(label=known))
        return tuple(labelled)

    def _cut(self, name: str, duration: float, events: list[Span]) -> list[Span]:
        pieces = cut(events, duration, self._task, self._settings.seconds)
        for event, spans in zip(events, pieces, strict=True):
            if event.start >= duration:
                self.remarks["event(s) that begin after the end are left out, in"].append(name)
            elif not spans:
                self.remarks[f"event(s) under {self._task.shortest:g} s are left out, in"].append(
                    name
                )
        return sorted((span for spans in pieces for span in spans), key=lambda span: span[:2])

    def _class(self, label: str) -> str | None:
        rare = self._diagnosed and plain(label) in RARE_DIAGNOSES
        return None if rare else class_of(label, self._task)
