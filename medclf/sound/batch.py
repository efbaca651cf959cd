"""Running one analysis over every segment of a collection of recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic

import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.core.options import Options
from medclf.core.step import Run, Step
from medclf.io.audio import read_header, read_stretches
from medclf.io.batch import Facts, Result, Task, each, run_batch
from medclf.io.cells import Source
from medclf.io.tables import in_order
from medclf.sound.conditioning import Band, Signal, condition, margin
from medclf.sound.decomposition import TRIALS, decompose
from medclf.sound.plan import Planned, S, choose_settings, plan
from medclf.sound.recordings import Recordings, read_recordings
from medclf.sound.segments import SHORTEST_SECONDS, Span
from medclf.sound.settings import Settings

# A long recording is shared among workers, and resumed, in parts of this many segments.
TASK_SEGMENTS = 64

# From a signal and the frozen settings to facts about the segment and a file's worth of bytes.
Analysis = Callable[[Signal, S], tuple[Facts, bytes]]


class SoundStep(Step[S, Recordings], Generic[S]):
    """What the steps that read recordings share."""

    def open(self, source: Source, settings: S, options: Options) -> Recordings:
        return read_recordings(source, options)

    def freeze(self, samples: Recordings, settings: S, options: Options) -> S:
        return choose_settings(samples, settings, options)


def imfs_of(signal: Signal, settings: Settings) -> Signal:
    """The IMFs of a signal under these settings."""
    trials, seed = settings.trials or TRIALS, settings.seed or 0
    return decompose(signal, settings.decomposition, sifts=settings.sifts, trials=trials, seed=seed)


@dataclass(frozen=True)
class Segment:
    row: int  # of its recording in the collection
    span: Span
    facts: Mapping[str, Any]  # its own columns: id, label, meta_*


def signals(path: Path, spans: Sequence[Sequence[float]], band: Band) -> Iterator[Signal]:
    """The conditioned signal of each (start, end), in seconds and sorted; zeros for silence."""
    rate = read_header(path).rate
    context = margin(rate, band)
    frames = [(round(start * rate), round(end * rate)) for start, end in spans]
    ranges = [(max(0, start - context), stop + context) for start, stop in frames]
    stretches = read_stretches(path, ranges)
    for (start, stop), (first, _), samples in zip(frames, ranges, stretches, strict=True):
        if len(samples) - (start - first) < 0.9 * SHORTEST_SECONDS * rate:
            raise InputError(f"{path}: the sound stops before its header says. Export it again.")
        yield condition(samples, rate, band=band, keep=slice(start - first, stop - first))


def analyse(
    analysis: Analysis[S], recordings: Recordings, settings: S, run: Run, *, title: str
) -> Iterator[tuple[Segment, bytes]]:
    """Yield each segment that is not silent, with the bytes that `analysis` made of it."""
    parts = [
        (planned, first)
        for planned in plan(recordings, settings, predicting=run.predicting)
        for first in range(0, 1 if planned.failure else len(planned.spans), TASK_SEGMENTS)
    ]
    paths, names = recordings.paths, recordings.rows["id"].to_list()
    tasks = [
        Task((paths[planned.row],), planned.failure or [span[:2] for span in _part(planned, first)])
        for planned, first in parts
    ]
    silent, heard = [], False
    work = each(partial(_analyse_part, analysis))
    for index, result in run_batch(work, tasks, settings, run, title=title):
        planned, first = parts[index]
        name = names[planned.row]
        made = zip(_part(planned, first), result.rows, result.files, strict=True)
        for number, (span, facts, content) in enumerate(made, first + 1):
            if not content:
                silent.append(f"{name} at {span.start:.1f} s")
                continue
            heard = True
            own = {
                "id": f"{name}_{number:03d}",
                "label": span.label,
                "meta_recording": name,
                "meta_start": round(span.start, 4),
                "meta_end": round(span.end, 4),
                "meta_duration": round(span.end - span.start, 4),
                "meta_rate": planned.rate,
                **facts,
                "meta_digest": run.digest(index),
            }
            yield Segment(planned.row, span, own), content
    if not heard:
        raise InputError(f"Every segment is silent ({abridge(silent, 3)}). Check the recordings.")
    if silent:
        warn(f"{len(silent):,} silent segment(s) are left out: {abridge(silent, 3)}.")


def describing(recordings: Recordings, segments: Sequence[Segment]) -> pl.DataFrame:
    """A row for each segment: its own facts, and those of its recording."""
    own = pl.DataFrame([segment.facts for segment in segments], infer_schema_length=None)
    rows = recordings.rows[[segment.row for segment in segments]].with_columns(own)
    return in_order(rows.select(column.name for column in rows if column.count()))


def _part(planned: Planned, first: int) -> tuple[Span, ...]:
    return planned.spans[first : first + TASK_SEGMENTS]


def _analyse_part(analysis: Analysis[S], task: Task, settings: S) -> Result:
    if isinstance(task.extra, str):  # met in planning, and listed with the other bad files
        raise InputError(task.extra)
    made = [
        analysis(signal, settings) if signal.any() else ({}, b"")
        for signal in signals(task.files[0], task.extra, settings.band)
    ]
    return Result(rows=[facts for facts, _ in made], files=[content for _, content in made])
