"""The files that mark events in a recording: ICBHI's, SPRSound's and Audacity's."""

import json
import math
import re
from pathlib import Path

from medclf.core.errors import InputError
from medclf.io.text import read_text

Event = tuple[float, float, str | None]  # start and end in seconds, label

MAX_BYTES = 10_000_000
_ICBHI_CYCLES = {"0 0": "normal", "1 0": "crackle", "0 1": "wheeze", "1 1": "both"}
_JSON_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_NUMBER = r"\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
_TIMES = re.compile(rf"(-?{_NUMBER}) ({_NUMBER})(?: (.*))?")


def read_events(path: Path) -> list[Event]:
    """The events of an annotation file, by their start."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: over {MAX_BYTES // 10**6} MB, too large for annotations. If it is something "
            "else, give it another name than the recording's."
        )
    read = _json_events if path.suffix.lower() == ".json" else _text_events
    return sorted(read(path), key=lambda event: event[:2])


def _text_events(path: Path) -> list[Event]:
    """Lines of `start end label` from Audacity, or of `start end crackles wheezes` from ICBHI."""
    events, flagged = [], set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        place = f"{path}, line {number}"
        words = " ".join(re.sub(r'[;"]', " ", line).split())
        if not words or words.startswith("\\"):  # Audacity's line for a label's frequency range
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
    return events


def _json_events(path: Path) -> list[Event]:
    """SPRSound's `event_annotation`, in milliseconds as numbers or as text."""
    text = read_text(path)
    try:
        marks = [
            (float(mark["start"]) / 1000, float(mark["end"]) / 1000, mark["type"].strip())
            for mark in json.loads(text)["event_annotation"]
        ]
    except _JSON_ERRORS as error:
        raise InputError(
            f"{path}: not SPRSound's JSON, an `event_annotation` list with `start`, `end` and "
            f"`type` ({type(error).__name__}: {error}). Mend it; if it holds no annotations, give "
            "it another name than the recording's."
        ) from error
    return [_event(f"{path}, event {number}", *mark) for number, mark in enumerate(marks, 1)]


def _event(place: str, start: float, end: float, label: str | None) -> Event:
    if not -math.inf < start <= end < math.inf:
        raise InputError(f"{place}: it runs from {start:g} s to {end:g} s. Mend the two times.")
    return max(start, 0.0), end, label or None
