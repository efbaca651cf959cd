"""A scan as a task of the batch runner: its files, and the order of its slices as plain data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.io.batch import Task
from medclf.io.grid import Grid
from medclf.io.masks import read_labels
from medclf.io.scan_labels import WHOLE, Masks
from medclf.io.scans import Scan, Source, nifti_grid, read_scan


def scan_task(source: Source, masks: Masks | None = None, **extra: Any) -> Task:
    """The task for one scan. The masks are its last files."""
    files = {file: at for at, file in enumerate(dict.fromkeys(source.files))}
    grid = source.grid and vars(source.grid)
    if grid and grid["affine"] is not None:
        grid = grid | {"affine": grid["affine"].tolist()}
    slices = [files[file] for file in source.files]
    extra |= {"slices": slices, "frames": source.frames, "grid": grid}
    if masks:
        return Task((*files, *masks.values()), extra | {"masks": list(masks)})
    return Task(tuple(files), extra)


def failed_tasks(failures: dict[Path, str]) -> list[Task]:
    """Tasks that stand for files with a damaged header, to be listed with the other failures."""
    return [Task((path,), {"failure": message}) for path, message in failures.items()]


def read_task(task: Task) -> Scan:
    """Read the scan of a task."""
    if "failure" in task.extra:
        raise InputError(task.extra["failure"])
    grid = task.extra["grid"]
    if grid and grid["affine"]:
        grid = grid | {"affine": np.array(grid["affine"])}
    files = tuple(task.files[at] for at in task.extra["slices"])
    return read_scan(Source("", files, task.extra["frames"], grid and Grid(**grid)))


def read_task_labels(task: Task, scan: Scan) -> dict[int, NDArray[Any]]:
    """The mask of each slice that has one."""
    places, grid = task.extra["masks"], scan.grid
    files = task.files[-len(places) :]
    if places == [WHOLE]:
        if len(task.extra["frames"]) != 1 or nifti_grid(files[0]):
            return dict(enumerate(read_labels(files[0], grid, place_of(task))))
        places = [0]  # a picture lies as the one DICOM slice is stored, and is turned with it
    volume = np.zeros(grid.extent[::-1], np.uint8)
    labelled = np.zeros(grid.extent[::-1], bool)
    for at, file in zip(places, files, strict=True):
        image = task.files[task.extra["slices"][at]]
        picture = read_labels(file, Grid((*grid.extent[:2], 1)), image)[0]
        volume = volume.astype(np.promote_types(volume.dtype, picture.dtype), copy=False)
        volume[at], labelled[at] = picture, True
    planes = zip(grid.to_axial(volume.T), grid.to_axial(labelled.T), strict=True)
    return {at: plane for at, (plane, known) in enumerate(planes) if known.any()}


def place_of(task: Task) -> Path:
    """What a message calls the scan: its file, or the folder of its series."""
    return task.files[0].parent if max(task.extra["slices"]) else task.files[0]


@contextmanager
def naming(place: Path) -> Iterator[None]:
    """Put the file before the message of a computation, which knows no files."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
