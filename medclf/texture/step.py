"""`features` for the texture sets: images and masks to rows of a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

import numpy as np
import polars as pl

from medclf.core.dataset import FINGERPRINT
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.fingerprints import fingerprints
from medclf.core.options import Options
from medclf.core.step import Run, Samples, Step
from medclf.core.traits import SCALOGRAMS
from medclf.core.window import DEFAULT_WINDOW, Unit, apply_window
from medclf.io.batch import Result, Task, run_batch
from medclf.io.cells import Source
from medclf.io.grid import Grid
from medclf.io.image_sets import Images, open_images
from medclf.io.pictures import picture_kind
from medclf.io.scan_tasks import place_of, read_task, read_task_regions
from medclf.io.scans import Scan
from medclf.texture.sets import SETS, Settings, columns, discretisation, measure, measure_volume

MAX_MASK_LABELS = 64
FEW_LEVELS = 3  # texture in so few grey levels is an artefact of where they are cut
SAMPLE_FILES = 64  # read beforehand, to learn the unit and the size of a collection's images
SAMPLE_PIXELS = 4_000_000
HELD_PIXELS = 2_000_000  # decoded and waiting to be measured together


class Texture(Step[Settings, Images]):
    """A row of features for each image, or for each label of its mask."""

    uses = ("mask", "pixel_unit")

    def open(self, source: Source, settings: Settings, options: Options) -> Images:
        return open_images(source, options)

    def freeze(self, samples: Images, settings: Settings, options: Options) -> Settings:
        """Add what the images are: their unit, their usual size, and what their colours mean."""
        scans = _sample(samples.tasks, among_hu=False)
        if among_hu := any(scan.unit == "HU" for scan in scans):
            scans = _sample(samples.tasks, among_hu=True) if _has_unknown(scans) else scans
        units, masked = {scan.unit for scan in scans}, samples.masked
        size = median_low([min(scan.voxels.shape[1:]) for scan in scans] or [0])
        files = [task.files[0] for task in samples.tasks]
        picture = samples.recipe.traits.picture or (
            picture_kind(files) if "8-bit" in units else "grey"
        )
        if units == {"8-bit"} and settings.window != DEFAULT_WINDOW:
            raise UsageError("--window does not apply: these pictures already have 8 bits.")
        is_foreign = units - {"8-bit"} == {"unknown"} and settings.window != DEFAULT_WINDOW
        settings = replace(
            settings,
            window_unit="unknown" if is_foreign else "HU",
            among_hu=among_hu or "unknown" not in units,
            windowed=bool(units - {"8-bit"}) and "classic" in settings.sets,
            masked=masked,
            palette=picture in SCALOGRAMS,
            roi_size=size if picture == "grey" and not masked else None,
        )
        _check_levels(scans, settings)
        if not any(SETS[name].needs_unit for name in settings.sets):
            return settings
        unit: Unit = "8-bit" if "8-bit" in units else "unknown" if units == {"unknown"} else "HU"
        if unit == "8-bit" and len(units) > 1:
            note("Some images have only 8 bits, so all are measured after the window.")
            settings = replace(settings, windowed=True)
        bins, bin_width = (
            discretisation(settings, unit) if "ibsi" in settings.sets else (None, None)
        )
        return replace(settings, unit=unit, bins=bins, bin_width=bin_width)

    def measure_patches(
        self, patches: np.ndarray, unit: Unit, settings: Settings
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """The features of (n, rows, columns) patches in memory, and their names."""
        return measure(patches, unit, settings), columns(settings)

    def apply(self, samples: Images, settings: Settings, run: Run) -> Samples:
        """A row for each image, or for each label of its mask."""
        if samples.recipe.traits.picture in SCALOGRAMS and not settings.palette:
            warn("This model measures the colours of scalograms, not their levels. Train it again.")
        if settings.masked and not samples.masked:
            raise InputError(
                "The model was trained on masked regions. Give their masks with --mask."
            )
        settings, names = replace(settings, masked=samples.masked), columns(settings)
        owners, labels, prints, parts = [], [], [], []
        for index, result in run_batch(_work, samples.tasks, settings, run, title="Texture"):
            owners += [index] * len(result.rows)
            labels += [row["label"] for row in result.rows]
            prints += [row[FINGERPRINT] for row in result.rows]
            assert result.values is not None
            parts.append(result.values)
        values = np.concatenate(parts)
        del parts

        digests = pl.Series("meta_digest", [run.digest(index) for index in owners])
        frame = _with_regions(
            samples.rows[owners].with_columns(digests, pl.Series(FINGERPRINT, prints)), labels
        )
        frame = frame.hstack(pl.DataFrame(values, schema=names, orient="row"))
        is_speck = np.isnan(values).any(axis=1)
        if not is_speck.any():
            return Samples(frame)
        specks = frame["id"].filter(is_speck)
        warn(
            f"{len(specks):,} label(s) of masks are too small, and are left out "
            f"({abridge(specks, 3)})."
        )
        return Samples(frame.filter(~is_speck))


def _sample(tasks: Sequence[Task], *, among_hu: bool) -> list[Scan]:
    """Some images, among them one of each extension."""
    firsts = {task.files[0].suffix.lower(): task for task in reversed(tasks)}
    spaced = tasks[:: -(-len(tasks) // SAMPLE_FILES) or 1]
    scans: list[Scan] = []
    for task in (*list(firsts.values())[:SAMPLE_FILES], *spaced):
        with suppress(InputError):  # listed with the other bad files when it is measured
            scans.append(read_task(task, among_hu=among_hu))
        if sum(scan.voxels.size for scan in scans) > SAMPLE_PIXELS:
            break
    return scans


def _has_unknown(scans: list[Scan]) -> bool:
    return any(scan.unit == "unknown" for scan in scans)


def _check_levels(scans: list[Scan], settings: Settings) -> None:
    """Refuse defaults that put the varied values of every image into a level or two."""
    varied = [scan for scan in scans if len(np.unique(scan.voxels[:, :64, :64])) > 2 * FEW_LEVELS]
    if not varied or len(varied) < len(scans) or {scan.unit for scan in scans} != {"HU"}:
        return
    ends = np.array([(scan.voxels.min(), scan.voxels.max()) for scan in scans], float)
    remedy = None
    if "classic" in settings.sets and settings.window == DEFAULT_WINDOW:
        few = np.diff(apply_window(ends).astype(int)).max() < FEW_LEVELS
        remedy = "--window CENTRE,WIDTH" if few else None
    if "ibsi" in settings.sets and not (settings.bins or settings.bin_width):
        few = np.diff(ends).max() < (discretisation(settings, "HU")[1] or 0)
        remedy = "--bins or --bin-width" if few else remedy
    if remedy:
        raise InputError(
            f"The images ({ends.min():g} to {ends.max():g} HU) would each fall into {FEW_LEVELS} "
            f"grey levels or fewer. Give {remedy} to suit these values."
        )


def _with_regions(rows: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """Tell the labels of masks apart. Where the images have no class, they are the classes."""
    if len(set(labels) - {"255"}) < 2 and rows["id"].is_unique().all():
        return rows
    region = pl.Series("meta_region" if "label" in rows.columns else "label", labels, pl.String)
    note(f"The masks hold the labels {abridge(dict.fromkeys(labels))}; each gets a row of its own.")
    return rows.with_columns(region, id=pl.col("id") + "#" + region)


class _Region(NamedTuple):
    task: int
    label: str
    pixels: np.ndarray
    mask: np.ndarray | None
    unit: Unit


def _work(tasks: Sequence[Task], settings: Settings) -> list[Result | InputError]:
    measured: list[dict[str, np.ndarray]] = [{} for _ in tasks]
    failures: dict[int, InputError] = {}
    prints: dict[int, str] = {}
    for group in _groups(tasks, settings, failures):
        pictures = np.stack([region.pixels[len(region.pixels) // 2] for region in group])
        prints |= zip((region.task for region in group), fingerprints(pictures), strict=True)
        for region, values in zip(group, _measure(group, settings), strict=True):
            if isinstance(values, InputError):
                failures[region.task] = InputError(f"{place_of(tasks[region.task])}: {values}")
            else:
                measured[region.task][region.label] = values
    return [
        failures.get(at) or _result(task, measured[at], prints[at], settings)
        for at, task in enumerate(tasks)
    ]


def _groups(
    tasks: Sequence[Task], settings: Settings, failures: dict[int, InputError]
) -> Iterator[list[_Region]]:
    """Read the regions, and yield them in groups of one shape and unit."""
    waiting, held = defaultdict(list), 0
    for at, task in enumerate(tasks):
        try:
            for region in _regions(at, task, settings):
                waiting[region.pixels.shape, region.unit].append(region)
                held += region.pixels.size
                if held > HELD_PIXELS:
                    yield from waiting.values()
                    waiting, held = defaultdict(list), 0
        except InputError as error:
            failures[at] = error
    yield from waiting.values()


def _regions(at: int, task: Task, settings: Settings) -> Iterator[_Region]:
    if settings.palette and "failure" not in task.extra:
        from medclf.io.scalograms import read_levels

        levels = read_levels(task.files[0])
        scan = Scan(levels[None], "8-bit", Grid((levels.shape[1], levels.shape[0], 1)))
    else:
        scan = read_task(task, among_hu=settings.among_hu)
    if not settings.masked:
        yield _Region(at, "1", scan.voxels, None, scan.unit)
        return
    regions = read_task_regions(task, scan.grid)
    if len(regions) > MAX_MASK_LABELS:
        raise InputError(
            f"{task.files[-1]}: holds {len(regions):,} labels, and the limit is {MAX_MASK_LABELS}. "
            "If it was smoothed or resized, save it again with hard edges."
        )
    for region in regions:
        inside = np.zeros(scan.voxels.shape, bool)
        inside[region.box] = region.mask
        yield _Region(at, region.name, scan.voxels, inside, scan.unit)


def _measure(group: list[_Region], settings: Settings) -> list[np.ndarray | InputError]:
    first = group[0]
    if len(group) > 1 and len(first.pixels) > 1:
        return [_measure([region], settings)[0] for region in group]
    try:
        if len(first.pixels) > 1:
            return [measure_volume(first.pixels, first.unit, settings, first.mask)]
        masks = np.concatenate([region.mask for region in group]) if settings.masked else None
        return list(measure(np.concatenate([r.pixels for r in group]), first.unit, settings, masks))
    except InputError as error:  # one region may be at fault, and must not take the others along
        return [error] if len(group) == 1 else [_measure([r], settings)[0] for r in group]


def _result(
    task: Task, measured: dict[str, np.ndarray], fingerprint: str, settings: Settings
) -> Result | InputError:
    labels = list(measured)
    values = np.array([measured[label] for label in labels])
    missing = np.isnan(values)
    if not missing.any(axis=1).all():
        return Result(values, [{"label": label, FINGERPRINT: fingerprint} for label in labels])
    name = columns(settings)[missing[0].argmax()]
    side = next(texture.square for texture in SETS.values() if name in texture.names)
    within = " within the range of --resegment" if settings.resegment else ""
    return InputError(
        f"{place_of(task)}: the region is too small or too thin for {name}. "
        f"Give one that holds a square of {side}x{side} pixels{within}."
    )
