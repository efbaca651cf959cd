"""A scan as a task of the batch runner: its files, and what they are as plain data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io.batch import Task
from medclf.io.grid import Grid
from medclf.io.images import is_dicom_mask
from medclf.io.masks import WHOLE, Masks, Region, label_planes, read_regions
from medclf.io.scans import Scan, Source, read_scan
from medclf.io.units import Told
from medclf.io.volumes import volume_format, volume_grid, with_data


def scan_task(source: Source, options: Options, masks: Masks | None = None, **extra: Any) -> Task:
    """The task for one scan. Its first file holds voxels, and the masks are its last."""
    named = dict.fromkeys((*source.files, *(file for _, file in masks or ())))
    files = {file: at for at, file in enumerate(part for one in named for part in with_data(one))}
    extra |= {
        "slices": [files[file] for file in source.files],
        "frames": source.frames,
        "grid": source.grid and source.grid.record(),
        "modality": source.modality,
        "unit": options.pixel_unit,
    }
    if masks:
        extra |= {"masks": [(at, files[file]) for at, file in masks], "regions": source.regions}
    return Task(tuple(files), extra)


def file_tasks(paths: Sequence[Path], options: Options) -> list[Task]:
    """The `scan_task` of each file. Those that are no mere header share one `extra`."""
    usual = scan_task(Source("", (Path(),)), options).extra
    return [
        Task(files, usual)
        if (files := with_data(path)) == (path,)
        else scan_task(Source("", (path,)), options)
        for path in paths
    ]


def failed_task(path: Path, message: str) -> Task:
    """A task that stands for a bad file, to be listed with the other failures."""
    return Task((path,), {"failure": message})


def failed_tasks(failures: dict[Path, str]) -> list[Task]:
    """Tasks that stand for files with a damaged header."""
    return [failed_task(*failure) for failure in failures.items()]


def read_task(task: Task, *, among_hu: bool = False) -> Scan:
    """Read the scan of a task. `among_hu`: the study's or the model's other images are in HU."""
    return read_scan(_source(task), Told(task.extra["unit"], among_hu))


def task_grid(task: Task) -> Grid | None:
    """The grid of a task's scan, from its header; None for a picture."""
    source = _source(task)
    return source.grid or volume_grid(source.files[0])


def _source(task: Task) -> Source:
    extra = task.extra
    if "failure" in extra:
        raise InputError(extra["failure"])
    files = tuple(task.files[at] for at in extra["slices"])
    grid = extra["grid"] and Grid.of(extra["grid"])
    return Source("", files, extra["frames"], grid, modality=extra["modality"])


def read_masked(task: Task, wanted: Sequence[str] = ()) -> tuple[Scan, list[Region]]:
    """The scan of a task and its regions, of which there is at least one."""
    scan = read_task(task)
    return scan, read_task_regions(task, scan.grid, wanted)


def read_task_regions(task: Task, grid: Grid, wanted: Sequence[str] = ()) -> list[Region]:
    """The region that a task's row of a list names, else those `wanted`, else all; at least one."""
    if regions := _regions(task, grid, wanted):
        return regions
    raise InputError(f"{task.files[-1]}: the mask is empty. Mark a region, or remove its image.")


def _regions(task: Task, grid: Grid, wanted: Sequence[str] = ()) -> list[Region]:
    return read_regions(_masks(task), grid, place_of(task), task.extra["regions"] or wanted)


def read_task_labels(task: Task, grid: Grid) -> tuple[dict[int, NDArray[Any]], dict[int, str]]:
    """The region numbers on each slice that was labelled, and the name of each number.

    A slice was labelled if a region lies on it, or if it has a mask of its own, even an empty one.
    """
    regions = _regions(task, grid)
    places = [at for at, _ in _masks(task) if at != WHOLE]
    known = [0] if grid.shape[0] == 1 else grid.index_to_axial(np.outer(places, (0, 0, 1)))[:, 0]
    blank = np.zeros(grid.shape[1:], np.uint8)
    planes = {int(at): blank for at in known} | label_planes(regions, grid)
    return dict(sorted(planes.items())), {region.number: region.name for region in regions}


def _masks(task: Task) -> Masks:
    masks = [(at, task.files[file]) for at, file in task.extra["masks"]]
    if len(task.extra["frames"]) != 1:
        return masks
    return [(WHOLE if volume_format(f) or is_dicom_mask(f) else 0, f) for _, f in masks]


def place_of(task: Task) -> Path:
    """What a message calls the scan: its file, or the folder of its series."""
    slices = task.extra.get("slices", [0])
    return task.files[slices[0]].parent if len(set(slices)) > 1 else task.files[slices[0]]


@contextmanager
def naming(place: Path) -> Iterator[None]:
    """Put the file before the message of a computation, which knows no files."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
