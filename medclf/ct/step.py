"""`rois`: scans to a folder of tiles with an index and a contact sheet."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.core.step import Run, Samples, Step
from medclf.ct.cutting import COLUMNS, cut_scan
from medclf.ct.figures import LUNG_COLOUR, Panel, colour_of, evenly, sheet
from medclf.ct.recognition import scan_likeness
from medclf.ct.settings import SPACINGS_MM, STUDY_WINDOWS, Tiling, alike
from medclf.io.batch import Result, Task, each, run_batch
from medclf.io.cells import Source
from medclf.io.scan_labels import Points, pair_masks, read_points
from medclf.io.scan_sets import ScanSet, file_name, lists_masks, read_scan_set
from medclf.io.scan_tasks import failed_tasks, read_task, scan_task, task_grid
from medclf.io.tables import in_order

SHEET_PANELS = 36
SHEET_PAGES = 12
PSEUDONYMS_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Work(ScanSet):
    """Scans, and by their numbers: the tasks, and the patients of a table of coordinates."""

    tasks: dict[int, Task]
    patients: dict[int, str]


class Rois(Step[Tiling, Work]):
    """Tiles lie every `stride` pixels, and are kept where they are pure enough."""

    uses = ("mask", "pixel_unit")

    def open(self, source: Source, settings: Tiling, options: Options) -> Work:
        masked = options.mask or lists_masks(source, options)
        if settings.coordinates and masked:
            raise UsageError("--coordinates and masks each say where the tiles lie; give only one.")
        if settings.classes and not masked:
            raise UsageError("--classes names the values of a mask. Give --mask too.")
        scans = read_scan_set(source, options)
        table = settings.coordinates
        points = read_points(table, scans, options) if table else None
        tasks = _tasks(scans, options, points)
        return Work(**vars(scans), tasks=tasks, patients=points.patients if points else {})

    def freeze(self, samples: Work, settings: Tiling, options: Options) -> Tiling:
        """Add what places the tiles, the unit that a window is for, and one pixel size."""
        masked = options.mask or samples.listed
        placed_by = "masks" if masked else "coordinates" if settings.coordinates else None
        tasks = list(samples.tasks.values())
        unit = (
            next((scan.unit for scan in _good(read_task, tasks)), None) if settings.window else None
        )
        if unit == "unknown" and settings.window in STUDY_WINDOWS.values():
            unit = "HU"  # which these windows are for, so that the scans are refused
        settings = replace(settings, placed_by=placed_by, window_unit=unit)
        if settings.spacing is not None:
            return replace(settings, spacing=settings.spacing or None)
        return _with_spacing(settings, [grid and grid.spacing for grid in _good(task_grid, tasks)])

    def apply(self, samples: Work, settings: Tiling, run: Run) -> Samples:
        options, tasks = run.options, samples.tasks
        masked = bool(options.mask or samples.listed)
        facts = _facts(
            samples.rows.drop("path", strict=False), list(tasks), samples.patients, options
        )
        cutting = _Cutting(run.folder, settings.size, settings.classes if masked else {})
        everything = [*tasks.values(), *failed_tasks(samples.failures)]
        for number, result in run_batch(each(cut_scan), everything, settings, run, title="Cutting"):
            cutting.add(facts[number], result)
        index = cutting.index(settings, masked)
        cutting.draw()
        return Samples(index)

    def takes(self, source: Source, settings: Tiling) -> bool:
        """Scans, as opposed to tiles that were cut already."""
        return scan_likeness(source, settings.size, sliced=True) != "sample"


def _good[Read](read: Callable[[Task], Read], tasks: list[Task]) -> Iterator[Read]:
    for task in tasks:
        with suppress(InputError):  # listed with the other bad files when it is cut
            yield read(task)


def _with_spacing(settings: Tiling, spacings: list[Any]) -> Tiling:
    """One pixel size for the study, since texture changes with it."""
    if not (sizes := [size for spacing in spacings if spacing for size in spacing[1:]]):
        return settings
    if alike(sizes):
        return replace(settings, usual_spacing=median_low(sizes))
    usual = min(max(median_low(sizes), SPACINGS_MM[0]), SPACINGS_MM[1])
    note(
        f"Pixels measure {min(sizes):.3g} to {max(sizes):.3g} mm, so the slices are resampled to "
        f"{usual:g} mm. --spacing sets another size, or none."
    )
    if all(spacings):
        return replace(settings, spacing=usual)
    return replace(settings, usual_spacing=usual)  # pictures state no size, and stay as they are


def _tasks(scans: ScanSet, options: Options, points: Points | None) -> dict[int, Task]:
    """A task for each scan that tiles are cut from, by the scan's number."""
    work: dict[int, Mapping[str, Any]] = {at: {} for at in range(len(scans.sources))}
    if paired := pair_masks(scans, options.mask):
        work = {at: {"masks": masks} for at, masks in paired.items()}
    elif points:
        work = {at: {"axes": points.axes, "points": own} for at, own in points.points.items()}
    shown = max(3, SHEET_PANELS // len(work))
    pictured = set(evenly(list(work), SHEET_PAGES * SHEET_PANELS // shown))
    return {
        at: scan_task(scans.sources[at], options, shown=shown if at in pictured else 0, **extra)
        for at, extra in work.items()
    }


def _facts(
    rows: pl.DataFrame, used: list[int], listed: dict[int, str], options: Options
) -> list[Any]:
    """The used scans' rows. `listed` are the patients of a table of coordinates, by scan."""
    rows = rows[used]
    pseudonymous = rows.filter(pl.col("meta_scan").str.starts_with("p-"))
    for name, scan in pseudonymous.select("id", "meta_scan").head(PSEUDONYMS_SHOWN).rows():
        note(f"{name} is called {scan}.")
    if options.no_patients:
        return rows.drop("id", "patient").to_dicts()
    source = pl.col(PATIENT_FROM) if PATIENT_FROM in rows else pl.lit(None, pl.String)
    stated = pl.lit(pl.Series([listed.get(at) for at in used], dtype=pl.String))
    # The table does not overrule an option, and a pseudonym is never undone.
    taken = stated.is_not_null() & ~source.is_in(["option", "header"]).fill_null(False)
    rows = rows.with_columns(
        pl.when(taken).then(stated).otherwise("patient").alias("patient"),
        pl.when(taken)
        .then(pl.lit("labels"))
        .otherwise(source)
        .fill_null("name")
        .alias(PATIENT_FROM),
    )
    unknown = rows.filter(pl.col("patient").is_null())["id"]
    if len(unknown) and len(rows) > 1:
        warn(
            f"{len(unknown):,} scan(s) or slice(s) name no patient and count as one each "
            f"({abridge(unknown, 3)}). If some are of one patient, scores will be too high: use a "
            "folder for each patient, --patient-pattern or --labels."
        )
    # A scan stands in for an unknown patient, to keep its tiles together.
    return rows.with_columns(pl.col("patient").fill_null(pl.col("meta_scan"))).drop("id").to_dicts()


class _Cutting:
    """Writes each scan's tiles as they arrive, and gathers the index and the contact sheet."""

    def __init__(self, folder: Path, size: int, classes: Mapping[int, str]) -> None:
        self._folder, self._size, self._classes = folder, size, classes
        self._names = list(dict.fromkeys(classes.values()))
        self._frames: list[pl.DataFrame] = []
        self._panels: list[Panel] = []
        self._summaries: dict[str, Mapping[str, Any]] = {}

    def add(self, facts: Mapping[str, Any], result: Result) -> None:
        assert result.values is not None
        summary, scan = result.rows[0], facts["meta_scan"]
        tiles = dict(zip(COLUMNS, result.values.T, strict=True))
        names = summary["names"] or [None]
        if facts.get("label") and not self._classes and names in (["1"], [None]):
            names = [facts["label"]]  # a mask of one region in a scan that has a class
        self._names += [name for name in names if name and name not in self._names]
        colours = np.array([0, *(self._names.index(name) + 1 if name else 0 for name in names)])
        regions = tiles.pop("region").astype(int)
        labels = [names[region - 1] for region in regions]

        places = result.values[:, 1:4].astype(int).tolist()
        folders = {
            label: "/".join(file_name(part) for part in (label, facts.get("patient")) if part)
            for label in labels
        }
        for folder in folders.values():
            (self._folder / folder).mkdir(parents=True, exist_ok=True)
        ids = [
            f"{folders[label]}/{scan}_s{at:03}_r{row:03}_c{column:03}"
            for label, (at, row, column) in zip(labels, places, strict=True)
        ]
        for name, data in zip(ids, result.files, strict=False):
            (self._folder / f"{name}{summary['suffix']}").write_bytes(data)

        self._summaries[scan] = summary | {"tiles": len(ids)}
        frame = pl.DataFrame({"id": ids, "label": labels}, schema={"id": str, "label": str})
        self._frames.append(
            frame.with_columns(
                (pl.col("id") + summary["suffix"]).alias("path"),
                *(pl.lit(value).alias(name) for name, value in facts.items() if name != "label"),
                *(
                    pl.Series(f"meta_{name}", values, nan_to_null=True)
                    for name, values in tiles.items()
                ),
                pl.lit(summary["spacing"] and summary["spacing"][1], pl.Float64).alias(
                    "meta_spacing"
                ),
            )
        )

        height, width = summary["shape"]
        for at, data in zip(summary["shown"], result.files[len(ids) :], strict=True):
            levels, lung, tinted = np.frombuffer(data, np.uint8).reshape(summary["picture"])
            boxes = [
                (
                    left / width,
                    top / height,
                    (left + self._size) / width,
                    (top + self._size) / height,
                    colour,
                )
                for (own, top, left), colour in zip(places, colours[regions].tolist(), strict=True)
                if own == at
            ]
            caption = f"{scan}, slice {at}: {len(boxes)} tile(s)"
            self._panels.append(
                Panel(levels, lung, colours[tinted].astype(np.uint8), caption, boxes)
            )

    def index(self, settings: Tiling, masked: bool) -> pl.DataFrame:
        """The rows of all tiles, once the user has been told what is amiss with them."""
        summaries = self._summaries
        unnamed = sorted({value for summary in summaries.values() for value in summary["unnamed"]})
        if unnamed:
            warn(
                f"--classes does not name the mask value(s) {abridge(unnamed)}; they give no tiles."
            )
        index = pl.concat(self._frames, how="vertical_relaxed")
        if index.is_empty():
            raise InputError(
                f"No tile of {self._size} pixels lies by {settings.purity:.0%} within "
                + ("one class of the masks." if masked else "the lungs that were found.")
                + " Lower --size, --stride or --purity"
                + ("." if masked else ", or take the whole picture with --lungs none.")
            )
        if empty := [scan for scan, summary in summaries.items() if not summary["tiles"]]:
            warn(f"{len(empty):,} scan(s) give no tile ({abridge(empty, 3)}).")
        counts = Counter(index["label"].drop_nulls())
        if missing := [name for name in self._names if name not in counts]:
            warn(f"No tile is of the class(es) {abridge(missing)}. Lower --size or --purity.")
        shares = ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))
        people = f" of {index['patient'].n_unique():,} patient(s)" if "patient" in index else ""
        note(
            f"{len(index):,} tiles from {len(summaries) - len(empty):,} scan(s)"
            f"{people}{shares and ': '}{shares}."
        )
        index = index.with_columns(
            pl.col("meta_slice", "meta_row", "meta_column").cast(pl.Int32),
            pl.col("meta_position", "meta_purity").round(3),
        )
        return in_order(index if counts else index.drop("label"))

    def draw(self) -> None:
        """Write the contact sheet, on several pages if there are many scans."""
        outlined = not all(panel.lung.all() for panel in self._panels)
        legend = [("lung outline", LUNG_COLOUR)] * outlined
        legend += [(name, colour_of(at)) for at, name in enumerate(self._names, start=1)]
        for page, start in enumerate(range(0, len(self._panels), SHEET_PANELS), start=1):
            panels = self._panels[start : start + SHEET_PANELS]
            name = f"contact_sheet_{page}.png" if start else "contact_sheet.png"
            (self._folder / name).write_bytes(sheet(panels, legend, 6 if len(panels) > 20 else 5))
