"""`features --set radiomics`: scans and masks to a row for each region."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
import polars as pl

from medclf.core.allocator import reuse_arrays
from medclf.core.dataset import BASELINE, FINGERPRINT, RETEST, UNFIT
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.fingerprints import fingerprints
from medclf.core.options import Options
from medclf.core.step import Run, Samples, Step
from medclf.io.batch import Facts, Result, Task, each, run_batch
from medclf.io.cells import Source
from medclf.io.collections import is_table
from medclf.io.image_sets import Images, open_images
from medclf.io.images import is_structure_set
from medclf.io.masks import Region
from medclf.io.scan_tasks import place_of, read_masked, read_task, read_task_regions, task_grid
from medclf.io.scans import Scan
from medclf.texture.radiomics.features import TooSmall, columns, completed, measure, volume_of
from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.perturbation import redrawn
from medclf.texture.radiomics.resampling import Volume
from medclf.texture.radiomics.settings import Settings

OVERLAY = ".overlay.html"
SAMPLED_HEADERS = 200  # read beforehand, to choose the spacing
SAMPLED_SCANS, SAMPLED_VOXELS = 5, 20_000_000  # to learn the unit


class Radiomics(Step[Settings, Images]):
    """A row of features in three dimensions for each region of each scan."""

    uses = ("mask", "pixel_unit")

    def open(self, source: Source, settings: Settings, options: Options) -> Images:
        images = open_images(source, options, volumes=True)
        if not images.masked:
            raise InputError(
                "Radiomics measures regions. Give their masks with --mask, or a list with the "
                "columns Image and Mask."
            )
        return _with_second_masks(images, source, settings, options)

    def companions(self, settings: Settings) -> tuple[str, ...]:
        return (OVERLAY,) * settings.overlay

    def freeze(self, samples: Images, settings: Settings, options: Options) -> Settings:
        """Add the study's unit and spacing, and the grey levels that suit that unit."""
        scan, whole = _usual_scan(samples.tasks)
        unit, modality = (scan.unit, scan.modality) if scan else ("HU", None)
        settings = replace(
            completed(settings, unit, whole=whole),
            spacing=settings.spacing or _usual_spacing(samples.tasks),
            in_hu=unit == "HU",
            modality=modality,
            contoured=any(map(_has_contours, _spaced(samples.tasks, SAMPLED_HEADERS))),
            second_reader=settings.second_mask is not None,
        )
        side, width = settings.spacing, settings.bin_width
        levels = f"bins {width:g} wide" if width else f"{settings.bins} bins"
        note(
            f"The scans are {'' if settings.in_hu else 'not '}in Hounsfield units. They are "
            f"{'not resampled' if side == 'none' else f'resampled to {side:g} mm'}"
            f"{f', and cut into {levels}' * settings.has_levels}."
        )
        return settings

    def apply(self, samples: Images, settings: Settings, run: Run) -> Samples:
        """The features, after the facts of each row."""
        reuse_arrays()
        settings = replace(settings, perturb=settings.perturb and not run.predicting)
        work = each(partial(_measure_scan, seed=run.options.seed))
        title = f"Radiomics, seed {run.options.seed}" if settings.perturb else "Radiomics"
        owners, facts, parts, pictures, skipped = [], [], [], [], []
        for index, result in run_batch(work, samples.tasks, settings, run, title=title):
            measured = [row for row in result.rows if "skipped" not in row]
            skipped += [row["skipped"] for row in result.rows if "skipped" in row]
            owners += [index] * len(measured)
            facts += [row | {"meta_digest": run.digest(index)} for row in measured]
            assert result.values is not None
            parts.append(result.values)
            pictures += result.files
        if skipped:
            warn("\n  ".join([f"{len(skipped):,} region(s) are left out:", *skipped[:20]]))
        known = pl.DataFrame(facts, infer_schema_length=None)
        rows = _named(samples.rows[owners].with_columns(known), several=bool(skipped))
        if UNFIT in rows:
            odd = rows.filter(pl.col(UNFIT).is_not_null())
            warn(
                f"{len(odd):,} row(s) will not be trained on or get a verdict "
                f"({abridge(odd['id'], 3)}): {odd[UNFIT][0]}. Measure each kind of scan on its own."
            )
        names = list(columns(settings))
        values = np.concatenate(parts)
        names += [RETEST + name for name in names] if values.shape[1] > len(names) else []
        if settings.overlay:
            from medclf.texture.radiomics.overlay import overlay_page

            run.companions[OVERLAY].write_text(overlay_page(rows, pictures), "utf-8")
        features = pl.Series(values).arr.to_struct(names).struct.unnest()
        return Samples(rows.hstack(features.fill_nan(None) if np.isnan(values).any() else features))


def _named(rows: pl.DataFrame, *, several: bool) -> pl.DataFrame:
    """Where a scan has several regions, each row's id ends in the name of its region."""
    if not several and rows["id"].is_unique().all():
        return rows if rows["meta_region"].n_unique() > 1 else rows.drop("meta_region")
    regions = abridge(rows["meta_region"].unique(maintain_order=True))
    note(f"Each region gets a row of its own: {regions}. Pick some with --region.")
    return rows.with_columns(id=pl.col("id") + "#" + pl.col("meta_region"))


def _with_second_masks(
    images: Images, source: Source, settings: Settings, options: Options
) -> Images:
    """A task that has a second reader's mask carries that reader's task after its own files."""
    if (path := settings.second_mask) is None:
        return images
    listed = is_table(path)
    others = open_images(
        path if listed else source, replace(options, mask=None if listed else path), volumes=True
    )
    paired = zip(others.rows["id"], others.tasks, strict=False)
    found = {name: task for name, task in paired if "failure" not in task.extra}
    tasks, count = list(images.tasks), 0
    for at, name in enumerate(images.rows["id"]):
        if (second := found.get(name)) and second.files != (first := tasks[at]).files:
            extra = {"own_files": len(first.files), "second": second.extra}
            tasks[at], count = Task(first.files + second.files, first.extra | extra), count + 1
    if not count:
        raise InputError(
            f"--second-mask {path} has no other mask for any scan. Name its files like the "
            "scans; where the input is a list of scans and masks, give a second such list."
        )
    note(f"{count:,} of {len(images.rows):,} scans have a second reader's mask.")
    return replace(images, tasks=tasks)


def _spaced(tasks: Sequence[Task], count: int) -> Sequence[Task]:
    return tasks[:: -(-len(tasks) // count)]


def _usual_scan(tasks: Sequence[Task]) -> tuple[Scan | None, bool]:
    """One in Hounsfield units if a sample has any; and whether all hold whole numbers."""
    scan, whole, voxels = None, True, 0
    for task in (*_spaced(tasks, SAMPLED_SCANS), *tasks):
        with suppress(InputError):  # listed with the other bad files when it is measured
            scan = read_task(task)
            whole &= scan.voxels.dtype.kind != "f"
            voxels += max(scan.voxels.size, SAMPLED_VOXELS // SAMPLED_SCANS)
            if scan.unit == "HU" or voxels >= SAMPLED_VOXELS:
                break
    return scan, whole


def _has_contours(task: Task) -> bool:
    with suppress(InputError):
        return is_structure_set(task.files[-1])
    return False


def _usual_spacing(tasks: Sequence[Task]) -> float:
    """The side of a cube with the volume of the median voxel, to two digits."""
    spacings = []
    for task in _spaced(tasks, SAMPLED_HEADERS):
        with suppress(InputError):
            spacings += [grid.spacing] if (grid := task_grid(task)) and grid.spacing else []
    if len(sides := {side for spacing in spacings for side in spacing}) <= 1:
        return max(sides, default=1.0)  # nothing needs resampling
    return float(f"{median(map(math.prod, spacings)) ** (1 / 3):.2g}")


def _measure_scan(task: Task, settings: Settings, *, seed: int) -> Result:
    own = replace(task, files=task.files[: task.extra.get("own_files")])
    scan, regions = read_masked(own, settings.region)
    place, spacing = place_of(own), _spacing(own, scan)
    volume = volume_of(scan.voxels, spacing, scan.unit, settings)
    shared = {
        "meta_slice_spacing": round(spacing[0], 4),
        "meta_pixel_spacing": round(spacing[2], 4),
        FINGERPRINT: fingerprints(scan.voxels[None, len(scan.voxels) // 2])[0],
    } | _other_kind(own, scan, settings)
    seconds = _second_regions(task, scan, regions, settings, seed)
    values, rows, pictures = [], list[Facts](), []
    for region, second in zip(regions, seconds, strict=True):
        try:
            measured = measure(volume, region.box, region.mask, settings)
        except TooSmall as error:
            rows.append({"skipped": f"{place}, region {region.name}: {error}"})
            continue
        except InputError as error:
            raise InputError(f"{place}, region {region.name}: {error}") from None
        if settings.perturb or settings.second_mask:
            measured = np.append(measured, _measure_again(volume, second, settings))
        values.append(measured)
        millilitres = np.count_nonzero(region.mask) * math.prod(spacing) / 1000
        rows.append(shared | {"meta_region": region.name, f"{BASELINE}volume": millilitres})
        if settings.overlay:
            from medclf.texture.radiomics.overlay import three_views

            pictures.append(three_views(scan.voxels, spacing, region.box, region.mask))
    if not values:
        raise InputError(str(rows[0]["skipped"]))
    return Result(np.array(values), rows, pictures)


def _spacing(task: Task, scan: Scan) -> Spacing:
    if scan.grid.exact_spacing is None:
        raise InputError(
            f"{place_of(task)}: is a picture, and has no size in millimetres. Give a volume, or "
            "use --set ibsi."
        )
    if scan.grid.uneven:
        raise InputError(
            f"{place_of(task)}: its slices are not equally far apart, so no shape or texture "
            "would be true. Export the whole series again."
        )
    return scan.grid.exact_spacing


def _other_kind(task: Task, scan: Scan, settings: Settings) -> Facts:
    """Refuse a scan unlike the study's if its grey levels would be wrong; else mark it."""
    modalities = {scan.modality, settings.modality} - {None}
    if (scan.unit == "HU") == settings.in_hu and len(modalities) < 2:
        return {}
    own, usual = (
        "in Hounsfield units" if in_hu else modality or "not in Hounsfield units"
        for in_hu, modality in (
            (scan.unit == "HU", scan.modality),
            (settings.in_hu, settings.modality),
        )
    )
    reason = f"the scan is {own}, and the study's are {usual}"
    if settings.bin_width:
        remedy = " If it is CT that shows neither air nor fat, give --pixel-unit HU."
        raise InputError(f"{place_of(task)}: {reason}.{remedy * settings.in_hu}")
    return {UNFIT: reason}


def _second_regions(
    task: Task, scan: Scan, regions: list[Region], settings: Settings, seed: int
) -> Iterator[Region | None]:
    """For each region, the one to measure a second time, if there is any."""
    others = []
    if "second" in task.extra:
        second = Task(task.files[task.extra["own_files"] :], task.extra["second"])
        others = read_task_regions(second, scan.grid, settings.region)
    by_name = {other.name.casefold(): other for other in others}
    for region in regions:
        if settings.perturb:
            box, mask = redrawn(
                region.box, region.mask, scan.voxels.shape, _spacing(task, scan), seed
            )
            yield region._replace(box=box, mask=mask)
        else:
            alone = len(regions) == len(others) == 1
            yield others[0] if alone else by_name.get(region.name.casefold())


def _measure_again(volume: Volume, region: Region | None, settings: Settings) -> np.ndarray:
    if region is not None:
        with suppress(TooSmall):
            return measure(volume, region.box, region.mask, settings)
    return np.full(len(columns(settings)), np.nan)
