"""Running one analysis over every segment of a collection of recordings.

A recording is read, shared among workers, resumed and checked for quality in blocks of equal
length. A segment belongs to the block that holds its middle.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import CAUTION, RECORDING, RECORDING_LABEL, SEGMENT, UNFIT, UNSURE
from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.core.options import Options
from medclf.core.step import Run, Step
from medclf.io.batch import Facts, Result, Task, each, run_batch
from medclf.io.cells import Source
from medclf.io.tables import in_order
from medclf.sound.conditioning import SPECTRAL_RATE, Signal
from medclf.sound.decomposition import decompose
from medclf.sound.defaults import TRIALS
from medclf.sound.excerpts import Excerpt, Times
from medclf.sound.freezing import choose_settings
from medclf.sound.plan import Cut, Planned, plan
from medclf.sound.quality import SILENT, Quality, quality_of
from medclf.sound.recordings import Recordings, read_recordings
from medclf.sound.segments import SHORTEST_SECONDS
from medclf.sound.settings import Settings

BLOCK_SECONDS = 16  # at most
_TOO_SHORT = Quality(f"the recording lasts under {SHORTEST_SECONDS} s", unfit=True)

# Facts about a segment and a file's worth of bytes; None where it proves silent.
Made = tuple[Facts, bytes] | None
# From an excerpt, its block, the segments in it and the frozen settings to what is made of each.
type Analysis[S] = Callable[[Excerpt, Times, Sequence[Times], S], Sequence[Made]]


class SoundStep[S: Settings](Step[S, Recordings]):
    """What the steps that read recordings share."""

    def open(self, source: Source, settings: S, options: Options) -> Recordings:
        return read_recordings(source, options)

    def freeze(self, samples: Recordings, settings: S, options: Options) -> S:
        return choose_settings(samples, settings, options)

    def draw(self, model: Any, table: Any, folder: Path, found: Any) -> None:
        from medclf.sound.timeline import explain

        explain(model, table, folder, found)


def imfs_of(signal: Signal, settings: Settings) -> Iterable[Signal]:
    """The IMFs of a signal under these settings."""
    trials, seed = settings.trials or TRIALS, settings.seed or 0
    return decompose(signal, settings.decomposition, sifts=settings.sifts, trials=trials, seed=seed)


@dataclass(frozen=True)
class Segment:
    row: int  # of its recording in the collection
    cut: Cut
    facts: Mapping[str, Any]  # its own columns: id, label, meta_*


def analyse[S: Settings](
    analysis: Analysis[S], recordings: Recordings, settings: S, run: Run, *, title: str
) -> Iterator[tuple[Segment, bytes]]:
    """Yield each segment with the bytes that `analysis` made of it, block by block.

    A silent one has no bytes, and is left out unless predicting.
    """
    parts = [
        (planned, *part)
        for planned in plan(recordings, settings, predicting=run.predicting)
        for part in _blocks(planned, settings.window / 2).items()
    ]
    paths, names = recordings.paths, recordings.rows["id"].to_list()
    tasks = [
        Task((paths[planned.row],), planned.failure or [block, [cut.span[:2] for cut in cuts]])
        for planned, block, cuts in parts
    ]
    silent, doubted, kept = [], defaultdict(list), False
    work = each(partial(_analyse_block, analysis))
    for index, result in run_batch(work, tasks, settings, run, title=title):
        planned, _, cuts = parts[index]
        name = names[planned.row]
        for cut, facts, content in zip(cuts, result.rows, result.files, strict=True):
            if not (content or run.predicting):
                silent.append(f"{name} at {cut.span.start:.1f} s")
                continue
            kept = True
            if reason := facts.get(CAUTION) or facts.get(UNFIT):
                doubted[reason].append(name)
            own = _facts(name, planned, cut) | facts | {"meta_digest": run.digest(index)}
            yield Segment(planned.row, cut, own), content
    if not kept:
        raise InputError(f"Every segment is silent ({abridge(silent, 3)}). Check the recordings.")
    if silent:
        warn(f"{len(silent):,} silent segment(s) are left out: {abridge(silent, 3)}.")
    for reason, where in doubted.items():
        named = dict.fromkeys(where)
        warn(f"In {len(named):,} recording(s), {reason} ({abridge(named, 3)}).")


def describing(recordings: Recordings, segments: Sequence[Segment]) -> pl.DataFrame:
    """A row for each segment: its own facts, and those of its recording."""
    own = pl.DataFrame([segment.facts for segment in segments], infer_schema_length=None)
    rows = recordings.rows[[segment.row for segment in segments]].with_columns(own)
    return in_order(rows.select(column.name for column in rows if column.count()))


def _facts(name: str, planned: Planned, cut: Cut) -> Facts:
    start, end, label = cut.span
    return {
        "id": f"{name}_{cut.number:03d}",
        "label": label,
        RECORDING: name,
        RECORDING_LABEL: planned.label,
        SEGMENT: cut.kind,
        UNSURE: cut.unsure or None,
        "meta_start": round(start, 4),
        "meta_end": round(end, 4),
        "meta_duration": round(end - start, 4),
        "meta_rate": planned.rate,
    }


def _blocks(planned: Planned, overlap: float) -> dict[Times, list[Cut]]:
    """The blocks that hold a segment, widened by `overlap`; one for a file to be listed as bad."""
    if planned.failure:
        return {(0, 0): []}
    count, found = max(1, math.ceil(planned.seconds / BLOCK_SECONDS)), defaultdict(list)
    length = planned.seconds / count
    for cut in planned.cuts:
        number = int((cut.span.start + cut.span.end) / 2 / (length or 1))
        start, end = number * length - overlap, (number + 1) * length + overlap
        found[max(start, 0), min(end, planned.seconds)].append(cut)
    return dict(sorted(found.items()))


def _analyse_block[S: Settings](analysis: Analysis[S], task: Task, settings: S) -> Result:
    if isinstance(task.extra, str):  # met in planning, and listed with the other bad files
        raise InputError(task.extra)
    block, spans = task.extra
    quality, made = _TOO_SHORT, dict[int, Made]()
    if block[1] >= SHORTEST_SECONDS:
        reach = max(settings.window, *(end - start for start, end in spans)) / 2
        excerpt = Excerpt(task.files[0], block[0] - reach, block[1] + reach, settings.band)
        sound = excerpt.samples(*block), excerpt.signal(block[0], block[1], SPECTRAL_RATE)
        quality = quality_of(*sound, band=settings.band, breathing=settings.lung_sounds)
        heard = {n: span for n, span in enumerate(spans) if np.ptp(excerpt.samples(*span))}
        found = analysis(excerpt, block, list(heard.values()), settings)
        made = dict(zip(heard, found, strict=True))
    rows, files = [], []
    for number in range(len(spans)):
        facts, content = made.get(number) or ({}, b"")
        reason, unfit = quality if content or quality.unfit else SILENT
        rows.append(facts | ({UNFIT if unfit else CAUTION: reason} if reason else {}))
        files.append(content)
    return Result(rows=rows, files=files)
