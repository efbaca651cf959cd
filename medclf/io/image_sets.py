"""The images or scans that features are measured on, each paired with its masks, as tasks."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.step import Samples
from medclf.io.batch import Task
from medclf.io.cells import Held, Source, read_cells, source_path
from medclf.io.collections import is_table, read_collection, recipe_of
from medclf.io.images import is_dicom, is_dicom_mask
from medclf.io.mask_names import MaskFolder, masks_among
from medclf.io.masks import WHOLE
from medclf.io.scan_labels import mask_files, pair_masks
from medclf.io.scan_sets import ScanSet, image_files, lists_masks, read_scan_set
from medclf.io.scan_tasks import failed_task, failed_tasks, file_tasks, scan_task
from medclf.io.scans import Source as ScanSource
from medclf.io.volumes import volume_grid


@dataclass(frozen=True, kw_only=True)
class Images(Samples):
    """A task for each row, and after those one for each file whose header is damaged."""

    tasks: list[Task]
    masked: bool


def open_images(source: Source, options: Options, *, volumes: bool = False) -> Images:
    """List a collection. With masks that are volumes, DICOM files are read as whole series.

    With `volumes` they always are, and masks that lie among the scans are used without --mask.
    """
    root, mask = source_path(source), options.mask
    if root and is_table(source) and not isinstance(source, Held):  # so that it is parsed once
        source = Held(**vars(read_cells(source, options)), path=root, recipe=recipe_of(source))
    if lists_masks(source, options):
        return _of_scans(read_scan_set(source, options, only_ct=False), None, options)
    files = image_files(root) if root and not is_table(source) and (mask or volumes) else []
    if root and volumes and not mask and masks_among(root.absolute(), files):
        note(f"{root}: the masks among the scans are used.")
        mask = root
    masks = mask_files(mask, root) if mask else []
    taken = set(masks)
    if any(is_dicom(file) for file in files if file not in taken) and (
        volumes or (masks and _is_volume(masks[0]))
    ):
        return _of_scans(read_scan_set(source, options, only_ct=False), mask, options)

    collection = read_collection(source, IMAGES, options)
    if mask is None:
        return Images(**vars(collection), tasks=file_tasks(collection.paths, options), masked=False)
    tasks = _paired(collection.rows, mask, masks, options)
    return Images(**vars(collection), tasks=tasks, masked=True)


def _is_volume(mask: Path) -> bool:
    try:
        return is_dicom_mask(mask) or bool((grid := volume_grid(mask)) and grid.shape[0] > 1)
    except InputError:  # listed with the other bad files when it is read
        return True


def _paired(rows: pl.DataFrame, mask: Path, masks: list[Path], options: Options) -> list[Task]:
    paths = [Path(path) for path in rows["path"]]
    found = [masks] * len(paths)
    if mask.is_dir() and not len(masks) == len(paths) == 1:
        folder, owners = MaskFolder(mask.absolute(), masks), defaultdict(list)
        found = [folder.find(name) for name in rows["id"]]
        for name, files in zip(rows["id"], found, strict=True):
            for file in files:
                owners[file].append(name)
        for file, names in owners.items():
            if len(names) > 1:
                raise InputError(
                    f"{file} is named like several images: {abridge(names)}. "
                    "Put the masks in the same folders as their images have."
                )
        if spare := [file.name for file in masks if file not in owners]:
            warn(f"{mask}: {len(spare):,} mask(s) name no image ({abridge(spare, 3)}).")
        if several := [name for name, own in zip(rows["id"], found, strict=True) if len(own) > 1]:
            note(f"The several masks of one image are joined ({abridge(several, 3)}).")
    return [
        scan_task(ScanSource("", (path,)), options, [(WHOLE, file) for file in files])
        if files
        else failed_task(path, f"{path}: no mask in {mask} is named like it. Add one.")
        for path, files in zip(paths, found, strict=True)
    ]


def _of_scans(scans: ScanSet, mask: Path | None, options: Options) -> Images:
    paired = pair_masks(scans, mask)
    used = list(paired or range(len(scans.sources)))
    tasks = [scan_task(scans.sources[at], options, paired.get(at)) for at in used]
    rows = scans.rows[used]
    known = rows.select(column.name for column in rows if column.count())
    tasks += failed_tasks(scans.failures)
    return Images(known, scans.path, tasks=tasks, masked=bool(paired))
