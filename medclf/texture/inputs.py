"""The images that texture is measured on, each paired with its mask, as tasks."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.step import Samples
from medclf.io.batch import Task
from medclf.io.cells import Source, source_path
from medclf.io.collections import is_table, read_collection
from medclf.io.grid import Grid
from medclf.io.images import is_dicom
from medclf.io.masks import MaskFolder, is_named_mask
from medclf.io.scan_labels import WHOLE, pair_masks
from medclf.io.scan_sets import image_files, read_scan_set
from medclf.io.scan_tasks import failed_tasks, read_task, scan_task
from medclf.io.scans import Scan, nifti_grid, read_scan


@dataclass(frozen=True, kw_only=True)
class Images(Samples):
    """A task for each row. Where there are masks, a task's last file is its mask."""

    tasks: list[Task]


def open_images(source: Source, options: Options) -> Images:
    """List a collection. With masks that are volumes, DICOM files are read as whole series."""
    if options.mask is None:
        collection = read_collection(source, IMAGES, options)
        tasks = [Task((path,)) for path in collection.paths]
        return Images(**vars(collection), tasks=tasks)

    root, masks = source_path(source), image_files(options.mask)
    if root and root.resolve() == options.mask.resolve():
        masks = [m for m in masks if is_named_mask(str(m.relative_to(options.mask.absolute())))]
    if not masks:
        raise InputError(
            f"{options.mask} holds no masks. Give a PNG, TIFF or NIfTI file for each image, named "
            "like it; beside the images, with `_mask` added."
        )
    has_dicom = root and not is_table(root) and any(map(is_dicom, image_files(root)))
    if root and has_dicom and (grid := nifti_grid(masks[0])) and grid.shape[0] > 1:
        return _series(root, options.mask, options)

    collection, taken = read_collection(source, IMAGES, options), {m.resolve() for m in masks}
    rows = collection.rows.filter([path.resolve() not in taken for path in collection.paths])
    if rows.is_empty():
        raise InputError(f"{source} holds nothing but the masks. Name the images as the input.")
    return Images(rows, root, collection.recipe, tasks=_paired(rows, options.mask, masks))


def read_image(task: Task, *, palette: bool = False) -> Scan:
    """The image or series of a task; with `palette`, the levels under its colours."""
    if palette and not task.extra:
        from medclf.io.scalograms import read_levels

        levels = read_levels(task.files[0])
        return Scan(levels[None], "8-bit", Grid((levels.shape[1], levels.shape[0], 1)))
    return read_task(task) if task.extra else read_scan(task.files[0])


def place(task: Task) -> Path:
    """What a message calls the image or series of a task."""
    return task.files[0].parent if len(task.files) > 2 else task.files[0]


def _paired(rows: pl.DataFrame, mask: Path, masks: list[Path]) -> list[Task]:
    paths = [Path(path) for path in rows["path"]]
    if not mask.is_dir() or len(masks) == len(paths) == 1:
        return [Task((path, masks[0])) for path in paths]
    folder, owners = MaskFolder(mask.absolute(), masks), defaultdict(list)
    found = [folder.find(name) for name in rows["id"]]
    for name, file in zip(rows["id"], found, strict=True):
        owners[file].append(name)
    for file, names in owners.items():
        if file and len(names) > 1:
            raise InputError(
                f"{file} is named like several images: {abridge(names)}. "
                "Put the masks in the same folders as their images have."
            )
    if spare := [file.name for file in masks if file not in owners]:
        warn(f"{mask}: {len(spare):,} mask(s) name no image ({abridge(spare, 3)}).")
    return [
        Task((path, file))
        if file
        else Task((path,), {"failure": f"{path}: no mask in {mask} is named like it. Add one."})
        for path, file in zip(paths, found, strict=True)
    ]


def _series(root: Path, mask: Path, options: Options) -> Images:
    scans = read_scan_set(root, options)
    paired = pair_masks(scans, mask)
    if any(WHOLE not in masks for masks in paired.values()):
        raise InputError(f"{mask} holds masks of volumes and of slices. Keep one kind.")
    tasks = [scan_task(scans.sources[at], masks) for at, masks in paired.items()]
    rows = scans.rows[list(paired)]
    known = rows.select(column.name for column in rows if column.count())
    return Images(known, root, tasks=tasks + failed_tasks(scans.failures))
