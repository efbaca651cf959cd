"""`scalogram`: recordings to pictures of their segments, with an index."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from medclf.core.errors import UsageError
from medclf.core.events import note, progress
from medclf.core.options import Options, PathLike, Shared, one_of
from medclf.io.batch import Run
from medclf.io.cells import Source
from medclf.io.collections import INDEX
from medclf.io.outputs import FolderOutput
from medclf.io.recipes import new_recipe, text_hash
from medclf.io.results import Output
from medclf.io.scalograms import COLOUR_MAPS, encode
from medclf.io.tables import write_table
from medclf.sound.batch import Segment, analyse, describing, signals
from medclf.sound.conditioning import RATE, Signal
from medclf.sound.decomposition import NONE, choose
from medclf.sound.plan import choose_settings
from medclf.sound.recordings import Recordings, read_recordings
from medclf.sound.segments import TASKS, seconds_shown
from medclf.sound.settings import Settings
from medclf.sound.transform import picture

PLOTS = 12
CONVENTIONAL_TASKS = ("abnormal",)  # where networks clearly do better than on the hybrid picture
_NAME_CHARACTERS = 60


def scalogram(
    source: Source,
    *,
    output: PathLike = "scalograms",
    task: str | None = None,
    band: str | tuple[float, float] | None = None,
    seconds: int | None = None,
    decomposition: str | None = None,
    sifts: int | None = None,
    trials: int | None = None,
    wavelet: str | None = None,
    colormap: str = "viridis",
    plot: bool = False,
    plots: int | None = None,
    **shared: Unpack[Shared],
) -> Output:
    """Draw a 224 x 224 scalogram of each segment of the recordings in `source`.

    `task` decides where recordings are cut and what the classes are. `plot` adds figures for
    people under `plots/`: 12, or as many as `plots` says.
    """
    options = Options.of(shared)
    one_of("--colormap", colormap, COLOUR_MAPS)
    if plots is not None and plots < 1:
        raise UsageError(f"--plots is {plots}; give 1 or more.")
    recordings = read_recordings(source, options)
    choices = {"task": task, "band": band, "seconds": seconds, "wavelet": wavelet}
    choices |= {"decomposition": decomposition, "sifts": sifts, "trials": trials}
    settings = choose_settings(recordings, choices, options)
    if settings.task in CONVENTIONAL_TASKS and not (decomposition or sifts):
        settings = replace(settings, decomposition=NONE)
    frozen = settings.frozen() | {"colormap": colormap}
    with FolderOutput(
        output, force=options.force, inputs=[recordings.path, *options.labels]
    ) as out:
        run = Run(options, out.work)
        segments = _write_pictures(recordings, frozen, run, out.staged)
        index = describing(recordings, segments)
        write_table(index, out.staged / INDEX)
        if plot or plots:
            shown = _spread_out(segments, plots or PLOTS)
            _write_plots(recordings, shown, settings, colormap, out.staged / "plots")
        digest = text_hash([run.content, index.write_csv()])
        out.commit(new_recipe("scalogram", frozen, options, source=recordings.path, digest=digest))
    classes = Counter(filter(None, (segment.span.label for segment in segments)))
    counts = ", ".join(f"{count:,} {name}" for name, count in classes.most_common(10))
    note(f"{len(index):,} scalogram(s){counts and ': '}{counts}.")
    return Output(out.path)


def draw(recordings: Recordings, frozen: Mapping[str, Any], run: Run, folder: Path) -> pl.DataFrame:
    """Write pictures into `folder` as a recipe's settings say; their index, with absolute paths."""
    index = describing(recordings, _write_pictures(recordings, frozen, run, folder))
    paths = [str(folder.absolute() / name) for name in index["path"]]
    return index.with_columns(pl.Series("path", paths))


def draw_segment(signal: Signal, frozen: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
    """The IMF chosen for a conditioned signal, and the PNG of its scalogram."""
    settings = Settings.of(frozen)
    wave, number, correlation = choose(signal, settings.imfs(signal))
    seconds = seconds_shown(len(signal) / RATE, TASKS[settings.task], settings.seconds)
    levels = picture(wave, band=settings.band, wavelet=settings.wavelet, seconds=seconds)
    facts = {"meta_imf": number, "meta_imf_correlation": correlation and round(correlation, 4)}
    return facts, encode(levels, one_of("--colormap", frozen.get("colormap", ""), COLOUR_MAPS))


def _write_pictures(
    recordings: Recordings, frozen: Mapping[str, Any], run: Run, folder: Path
) -> list[Segment]:
    folder.mkdir(parents=True, exist_ok=True)
    segments, uses = [], Counter[str]()
    for segment, png in analyse(draw_segment, recordings, frozen, run, title="Scalograms"):
        stem = re.sub(r"[^\w.-]+", "_", segment.facts["id"].rpartition("/")[2])
        stem = stem[-_NAME_CHARACTERS:].lstrip("._-")
        uses[stem.casefold()] += 1
        count = uses[stem.casefold()]
        name = f"{stem}~{count}.png" if count > 1 else f"{stem}.png"
        (folder / name).write_bytes(png)
        segments.append(replace(segment, facts=segment.facts | {"path": name}))
    return segments


def _spread_out(segments: Sequence[Segment], count: int) -> list[Segment]:
    """Segments taken from each class in turn, and from as many recordings as can be."""
    in_recording, in_class = Counter[tuple[int, str | None]](), Counter[tuple[int, str | None]]()
    ranks = []
    for segment in segments:
        label = segment.span.label
        in_recording[segment.row, label] += 1
        turn = in_recording[segment.row, label]
        in_class[turn, label] += 1
        ranks.append((turn, in_class[turn, label]))
    return [segments[i] for i in sorted(range(len(segments)), key=ranks.__getitem__)[:count]]


def _write_plots(
    recordings: Recordings,
    segments: Sequence[Segment],
    settings: Settings,
    colours: str,
    folder: Path,
) -> None:
    from medclf.sound.figures import segment_figure

    folder.mkdir()
    if settings.decomposition == NONE:  # the figure compares the two kinds all the same
        settings = replace(settings, decomposition="emd")
    with progress("Figures", len(segments)) as advance:
        for segment in segments:
            start, end, label = segment.span
            path = Path(recordings.rows["path"][segment.row])
            (signal,) = signals(path, [(start, end)], settings.band)
            figure = segment_figure(
                signal,
                settings.imfs(signal),
                title=": ".join(filter(None, (segment.facts["meta_recording"], label))),
                start=start,
                band=settings.band,
                wavelet=settings.wavelet,
                colours=colours,
            )
            (folder / segment.facts["path"]).write_bytes(figure)
            advance(1)
    note(f"{len(segments):,} figure(s) are in the folder {folder.name}.")
