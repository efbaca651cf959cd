"""`scalogram`: recordings to pictures of their segments, with an index."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from medclf.core.dataset import SOURCE
from medclf.core.events import note, progress
from medclf.core.options import Options
from medclf.core.settings import one_of
from medclf.core.step import Run, Samples
from medclf.io.batch import Facts
from medclf.io.scalograms import COLOUR_MAPS, encode
from medclf.sound.batch import Made, Segment, SoundStep, analyse, describing, imfs_of
from medclf.sound.conditioning import SAMPLE_RATE, Signal
from medclf.sound.decomposition import NONE, choose
from medclf.sound.defaults import DECOMPOSITION, PLOTS
from medclf.sound.excerpts import Excerpt, Times, signal_of
from medclf.sound.names import FileNames
from medclf.sound.plan import EVENT
from medclf.sound.recordings import Recordings
from medclf.sound.settings import ScalogramSettings
from medclf.sound.transform import SIZE, picture

CONVENTIONAL_TASKS = ("abnormal",)  # where networks gain nothing from the hybrid picture


class Scalograms(SoundStep[ScalogramSettings]):
    """A picture of each segment, and on request figures for people under `plots/`."""

    def freeze(
        self, samples: Recordings, settings: ScalogramSettings, options: Options
    ) -> ScalogramSettings:
        one_of("--colormap", settings.colormap, COLOUR_MAPS)
        frozen = super().freeze(samples, settings, options)
        if frozen.task in CONVENTIONAL_TASKS and not (settings.decomposition or settings.sifts):
            return replace(frozen, decomposition=NONE)
        return frozen

    def apply(self, samples: Recordings, settings: ScalogramSettings, run: Run) -> Samples:
        segments = _write_pictures(samples, settings, run)
        if settings.plot or settings.plots:
            events = [segment for segment in segments if segment.cut.kind == EVENT]
            shown = _of_each_class(events or segments, settings.plots or PLOTS)
            _write_plots(samples, shown, settings, run.folder / "plots")
        classes = Counter(filter(None, (segment.cut.span.label for segment in segments)))
        counts = ", ".join(f"{count:,} {name}" for name, count in classes.most_common(10))
        note(f"{len(segments):,} scalogram(s){counts and ': '}{counts}.")
        return Samples(describing(samples, segments))


def draw_segment(signal: Signal, settings: ScalogramSettings) -> tuple[Facts, bytes]:
    """The IMF chosen for a conditioned signal, and the PNG of its scalogram."""
    wave, number, correlation = choose(signal, imfs_of(signal, settings))
    seconds = settings.seconds_shown(len(signal) / SAMPLE_RATE)
    levels = picture(wave, band=settings.band, wavelet=settings.wavelet, seconds=seconds)
    facts: Facts = {
        "meta_imf": number,
        "meta_imf_correlation": correlation and round(correlation, 4),
    }
    return facts, encode(levels, one_of("--colormap", settings.colormap, COLOUR_MAPS))


def draw_block(
    excerpt: Excerpt, block: Times, spans: Sequence[Times], settings: ScalogramSettings
) -> list[Made]:
    """The picture of each span. With `context`, nothing in it tells how long the span is."""
    signals = (
        excerpt.around((start + end) / 2, settings.window)
        if settings.context
        else excerpt.signal(start, end)
        for start, end in spans
    )
    return [draw_segment(signal, settings) if signal.any() else None for signal in signals]


def _write_pictures(recordings: Recordings, settings: ScalogramSettings, run: Run) -> list[Segment]:
    segments, names = [], FileNames()
    blank = encode(np.zeros((SIZE, SIZE), np.uint8), settings.colormap)
    for segment, png in analyse(draw_block, recordings, settings, run, title="Scalograms"):
        name = f"{names.new(segment.facts['id'])}.png"
        (run.folder / name).write_bytes(png or blank)
        source = {SOURCE: recordings.rows["path"][segment.row]} if run.predicting else {}
        segments.append(replace(segment, facts={**segment.facts, **source, "path": name}))
    return segments


def _of_each_class(segments: Sequence[Segment], count: int) -> list[Segment]:
    """Segments taken from each class in turn, and from as many recordings as can be."""
    in_recording, in_class = Counter[tuple[int, str | None]](), Counter[tuple[int, str | None]]()
    ranks = []
    for segment in segments:
        label = segment.cut.span.label
        in_recording[segment.row, label] += 1
        turn = in_recording[segment.row, label]
        in_class[turn, label] += 1
        ranks.append((turn, in_class[turn, label]))
    return [segments[i] for i in sorted(range(len(segments)), key=ranks.__getitem__)[:count]]


def _write_plots(
    recordings: Recordings,
    segments: Sequence[Segment],
    settings: ScalogramSettings,
    folder: Path,
) -> None:
    from medclf.sound.figures import segment_figure

    folder.mkdir()
    if settings.decomposition == NONE:  # the figure compares the two kinds all the same
        settings = replace(settings, decomposition=DECOMPOSITION)
    with progress("Figures", len(segments)) as advance:
        for segment in segments:
            start, end, label = segment.cut.span
            path = Path(recordings.rows["path"][segment.row])
            signal = signal_of(path, start, end, settings.band)
            figure = segment_figure(
                signal,
                list(imfs_of(signal, settings)),
                title=": ".join(filter(None, (segment.facts["meta_recording"], label))),
                start=start,
                band=settings.band,
                wavelet=settings.wavelet,
                colours=settings.colormap,
            )
            (folder / segment.facts["path"]).write_bytes(figure)
            advance(1)
    note(f"{len(segments):,} figure(s) are in the folder {folder.name}.")
