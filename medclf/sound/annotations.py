"""The files that mark events in a recording: ICBHI's, SPRSound's, HF_Lung's and Audacity's."""

import json
import math
import re
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

from medclf.core.errors import InputError
from medclf.io.text import read_text

Event = tuple[float, float, str | None]  # start and end in seconds, label

MAX_BYTES = 10_000_000
_ICBHI_CYCLES = {"0 0": "normal", "1 0": "crackle", "0 1": "wheeze", "1 1": "both"}
_JSON_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_NUMBER = r"\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
_TIMES = re.compile(rf"(-?{_NUMBER}) ({_NUMBER})(?: (.*))?")
_CLOCK = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d*)?)"
_LABEL_FIRST = re.compile(rf"(.+?)[ ,]{_CLOCK}[ ,]{_CLOCK}")
_PHASES = ("I", "E")  # HF_Lung's breath in and breath out


class Annotations(NamedTuple):
    """The events of a recording by their start, and the label of the whole if it has one."""

    events: list[Event]
    label: str | None = None


def read_annotations(path: Path) -> Annotations:
    """What an annotation file says."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: over {MAX_BYTES // 10**6} MB, too large for annotations. If it is something "
            "else, give it another name than the recording's."
        )
    is_json = path.suffix.lower() == ".json"
    events, label = _json_events(path) if is_json else (_text_events(path), None)
    return Annotations(sorted(events, key=lambda event: event[:2]), label)


def _text_events(path: Path) -> list[Event]:
    """Lines of `start end label` from Audacity, of `start end crackles wheezes` from ICBHI, or of
    `label H:M:S H:M:S` from HF_Lung."""
    events, clocked, flagged = [], [], set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        place = f"{path}, line {number}"
        words = " ".join(re.sub(r'[;"]', " ", line).split())
        if not words or words.startswith("\\"):  # Audacity's line for a label's frequency range
            continue
        if found := _LABEL_FIRST.fullmatch(words):
            start, end = (_seconds(*found.group(n, n + 1, n + 2)) for n in (2, 5))
            clocked.append(_event(place, start, end, "crackle" if found[1] == "D" else found[1]))
            continue
        if not (found := _TIMES.fullmatch(words) or _TIMES.fullmatch(words.replace(",", " ", 3))):
            raise InputError(
                f"{place}: {line[:60]!r} is not a start and an end in seconds and a label, with "
                "tabs between. Mend the line; if the file holds no annotations, give it another "
                "name than the recording's."
            )
        start, end = (float(time.replace(",", ".")) for time in found.group(1, 2))
        flagged.add(found[3] in _ICBHI_CYCLES)
        if len(flagged) > 1:
            raise InputError(
                f"{place}: only some lines end in ICBHI's two flags of 0 or 1. Mend the others."
            )
        events.append(_event(place, start, end, _ICBHI_CYCLES.get(found[3], found[3])))
    return events + _with_phases(clocked)


def _seconds(hours: str, minutes: str, seconds: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))


def _with_phases(events: list[Event]) -> list[Event]:
    """Give each phase of a breath the label of the sound whose middle lies in it, or `normal`."""
    sounds = [event for event in events if event[2] not in _PHASES]
    middles = sorted(((start + end) / 2, label or "") for start, end, label in sounds)
    phases: list[Event] = []
    for start, end, label in events:
        if label in _PHASES:
            inside = middles[bisect_left(middles, (start, "")) : bisect_left(middles, (end, ""))]
            heard = sorted({label for _, label in inside}) or ["normal"]
            phases.append((start, end, "both" if "crackle" in heard and heard[1:] else heard[0]))
    return sounds + phases


def _json_events(path: Path) -> tuple[list[Event], str | None]:
    """SPRSound's events, in milliseconds as numbers or as text, and its `record_annotation`."""
    text = read_text(path)
    try:
        content = json.loads(text)
        label = (
            content.get("record_annotation") or content.get("recording_annotation") or ""
        ).strip()
        marks = [
            (float(mark["start"]) / 1000, float(mark["end"]) / 1000, mark["type"].strip())
            for mark in (
                content.get("event_annotation") or [] if label else content["event_annotation"]
            )
        ]
    except _JSON_ERRORS as error:
        raise InputError(
            f"{path}: not SPRSound's JSON, an `event_annotation` list with `start`, `end` and "
            f"`type` ({type(error).__name__}: {error}). Mend it; if it holds no annotations, give "
            "it another name than the recording's."
        ) from error
    events = [_event(f"{path}, event {number}", *mark) for number, mark in enumerate(marks, 1)]
    return events, label or None


def _event(place: str, start: float, end: float, label: str | None) -> Event:
    if not -math.inf < start <= end < math.inf:
        raise InputError(f"{place}: it runs from {start:g} s to {end:g} s. Mend the two times.")
    return max(start, 0.0), end, label or None
