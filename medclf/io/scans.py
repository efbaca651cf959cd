"""Finding the scans under a path, and reading each as (slices, rows, columns)."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.events import note, progress
from medclf.core.window import Unit
from medclf.io.grid import Grid
from medclf.io.images import bare_name, image_format, is_dicom, known_format, read_grey
from medclf.io.pixels import check_size, luma, reading
from medclf.io.units import UNTOLD, Told, narrowed, with_unit
from medclf.io.volumes import open_volume, volume_format, volume_grid


@dataclass(frozen=True)
class Source:
    """A scan that was found and not yet read: a DICOM series, a volume file or one picture."""

    name: str
    """Its path under the input without the extension; for a series, that of its folder."""
    files: tuple[Path, ...]
    """A series has one entry a slice, in the order of its grid."""
    frames: tuple[int, ...] = ()
    """Of a series: each slice's number within its file."""
    grid: Grid | None = None
    """Of a series; the other kinds carry theirs in the one file."""
    series: str | None = None
    patient: str | None = None
    scanner: str | None = None
    kernel: str | None = None
    modality: str | None = None
    space: str | None = None
    """Of a series: its frame of reference."""
    regions: tuple[str, ...] = ()
    """The only regions of its mask that count, where a list names any."""


@dataclass(frozen=True)
class Scan:
    """Voxels as (slices, rows, columns): from the feet up, the patient's right on the left."""

    voxels: NDArray[Any]
    unit: Unit
    grid: Grid
    modality: str | None = None
    """As DICOM names it. A file that states none is CT if it is in Hounsfield units."""


def find_scans(
    root: Path, files: Sequence[Path], *, only_ct: bool = True
) -> tuple[list[Source], dict[Path, str]]:
    """Sort image files under the folder `root` into scans, and say which have a damaged header."""
    sources, dicoms, failures = [], [], {}
    for path in files:
        try:
            if known_format(path) == "DICOM":
                dicoms.append(path)
            else:
                sources.append(Source(bare_name(path.relative_to(root).as_posix()), (path,)))
        except InputError as error:
            failures[path] = str(error)
    if dicoms:
        sources += _series(root, dicoms, failures, only_ct)
    return _with_unique_names(sorted(sources, key=lambda source: source.name)), failures


def _series(
    root: Path, paths: list[Path], failures: dict[Path, str], only_ct: bool
) -> list[Source]:
    from medclf.io.dicom_series import read_frames, sort_series

    frames, others = [], 0
    with progress("Reading headers", len(paths)) as advance:
        for path in paths:
            try:
                found = read_frames(path)
                frames += found
                others += not found
            except InputError as error:
                failures[path] = str(error)
            advance(1)
    volumes = sort_series(frames)
    firsts = [slices[0] for slices, _ in volumes]
    has_axial = {first.patient for first in firsts if first.is_axial and first.is_ct}
    sources = []
    for slices, grid in volumes:
        first = slices[0]
        is_reformat = not first.is_axial and first.patient in has_axial
        if is_reformat if first.is_ct else only_ct:
            others += len(slices)
            continue
        files, numbers = zip(*((frame.path, frame.number) for frame in slices), strict=True)
        name = _series_name(root, files)
        facts = first.series, first.patient, first.scanner, first.kernel, first.modality
        sources.append(Source(name, files, numbers, grid, *facts, first.space))
    if others:
        rest = "reports, and all that is not CT in HU" if only_ct else "and reports"
        note(f"Left out {others:,} DICOM files: scouts, reformats, projections, {rest}.")
    return sorted(sources, key=lambda source: (-len(source.files), source.series, source.files))


def _series_name(root: Path, files: Sequence[Path]) -> str:
    if len(set(files)) == 1:
        return bare_name(files[0].relative_to(root).as_posix())
    shared = Path(os.path.commonpath(files))
    return root.resolve().name if shared == root else shared.relative_to(root).as_posix()


def _with_unique_names(sources: list[Source]) -> list[Source]:
    """Number the scans that share a name, such as the series of one folder: a, a#2, a#3."""
    seen: Counter[str] = Counter()
    named = []
    for source in sources:
        seen[source.name] += 1
        count = seen[source.name]
        named.append(replace(source, name=f"{source.name}#{count}") if count > 1 else source)
    return named


def shape_of_first(files: Sequence[Path]) -> tuple[int, ...]:
    """Slices, rows and columns of the first file's scan; of a series, only these files count."""
    if not files:
        return 0, 0, 0
    if image_format(files[0]) == "DICOM":
        from medclf.io.dicom_series import read_frames

        frames = [frame for file in files if is_dicom(file) for frame in read_frames(file)]
        places = {frame.position for frame in frames if frame.series == frames[0].series}
        return len(places), *(frames[0].size if frames else (0, 0))
    grid = volume_grid(files[0])
    return grid.shape if grid else (1, *read_grey(files[0]).pixels.shape)


def read_scan(source: Source | Path, told: Told = UNTOLD) -> Scan:
    """Read a scan that `find_scans` found, or one file: a volume or a single image."""
    if isinstance(source, Path):
        source = Source(source.name, (source,))
    path, grid, modality = source.files[0], source.grid, source.modality
    if grid:
        check_size(path, *grid.extent)
        voxels, stated = _read_series(source, grid)
    elif volume_format(path):
        with open_volume(path) as volume:
            if volume.layers > 1:
                raise InputError(
                    f"{path}: has {volume.layers} values a voxel, and a scan has one. Save each "
                    "channel as a file of its own."
                )
            grid, modality, stated = volume.grid, volume.modality, volume.unit
            voxels = _stack((narrowed(path, slab[..., 0]) for _, slab in volume.slabs()), grid)
    else:
        pixels, unit = read_grey(path, told)
        grid = Grid((pixels.shape[1], pixels.shape[0], 1))
        return Scan(pixels[None], unit, grid, "CT" if unit == "HU" else None)
    voxels, unit = with_unit(path, voxels, stated, told)
    return Scan(grid.to_axial(voxels.T), unit, grid, modality or ("CT" if unit == "HU" else None))


def _read_series(source: Source, grid: Grid) -> tuple[NDArray[Any], Unit | None]:
    from medclf.io.dicom import frame_values, open_dicom

    units: set[tuple[Unit | None, bool]] = set()

    def slices() -> Iterator[NDArray[Any]]:
        for path, run in groupby(zip(source.files, source.frames, strict=True), lambda at: at[0]):
            with reading(path, "DICOM file"):
                dataset = open_dicom(path)
                for _, frame in run:
                    values, unit = frame_values(path, dataset, frame)
                    units.add((unit, values.dtype == np.uint8))
                    yield luma(values)[None]

    with reading(source.files[0], "DICOM file"):
        voxels = _stack(slices(), grid)
    if len(units) > 1:
        raise InputError(
            f"{source.files[0]}: the slices of this scan are in different units. Export the "
            "series again."
        )
    return voxels, units.pop()[0]


def _stack(slabs: Iterable[NDArray[Any]], grid: Grid) -> NDArray[Any]:
    """Fill one array slab by slab, so that no wider copy of the volume is ever held."""
    voxels, filled = np.empty((0, *grid.extent[1::-1]), np.uint8), 0
    for slab in slabs:
        if not filled or not np.can_cast(slab.dtype, voxels.dtype):
            wider = np.empty(grid.extent[::-1], np.promote_types(voxels.dtype, slab.dtype))
            wider[:filled] = voxels[:filled]
            voxels = wider
        voxels[filled : filled + len(slab)] = slab
        filled += len(slab)
    return voxels
