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
from medclf.core.window import Grey, Unit
from medclf.io.grid import Grid
from medclf.io.images import NIFTI_SUFFIXES, bare_name, image_format, is_dicom, read_grey
from medclf.io.pixels import by_type, check_size, reading


@dataclass(frozen=True)
class Source:
    """A scan that was found and not yet read: a DICOM series, a NIfTI file or one picture."""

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


@dataclass(frozen=True)
class Scan:
    """Voxels as (slices, rows, columns): from the feet up, the patient's right on the left."""

    voxels: NDArray[Any]
    unit: Unit
    grid: Grid


def find_scans(root: Path, files: Sequence[Path]) -> tuple[list[Source], dict[Path, str]]:
    """Sort image files under the folder `root` into scans, and say which have a damaged header."""
    sources, dicoms, failures = [], [], {}
    for path in files:
        try:
            if image_format(path) == "DICOM":
                dicoms.append(path)
            else:
                sources.append(Source(bare_name(path.relative_to(root).as_posix()), (path,)))
        except InputError as error:
            failures[path] = str(error)
    if dicoms:
        sources += _series(root, dicoms, failures)
    return _with_unique_names(sorted(sources, key=lambda source: source.name)), failures


def _series(root: Path, paths: list[Path], failures: dict[Path, str]) -> list[Source]:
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
    has_axial = {slices[0].patient for slices, _ in volumes if slices[0].is_axial}
    sources = []
    for slices, grid in volumes:
        first = slices[0]
        if not first.is_axial and first.patient in has_axial:
            others += len(slices)
            continue
        files, numbers = zip(*((frame.path, frame.number) for frame in slices), strict=True)
        name = _series_name(root, files)
        facts = first.series, first.patient, first.scanner, first.kernel
        sources.append(Source(name, files, numbers, grid, *facts))
    if others:
        note(f"Left out {others:,} DICOM files that are no axial CT: scouts, reformats, reports.")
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
    grid = nifti_grid(files[0])
    return grid.shape if grid else (1, *read_grey(files[0]).pixels.shape)


def nifti_grid(path: Path) -> Grid | None:
    """The grid of a NIfTI file, from its header; None for any other file."""
    if not path.name.lower().endswith(NIFTI_SUFFIXES):
        return None
    from medclf.io.nifti import open_nifti

    with reading(path, "NIfTI file"):
        return open_nifti(path)[0]


def read_scan(source: Source | Path) -> Scan:
    """Read a scan that `find_scans` found, or one file: a NIfTI volume or a single image."""
    if isinstance(source, Path):
        source = Source(source.name, (source,))
    path = source.files[0]
    if source.grid:
        check_size(path, *source.grid.extent)
        voxels, unit = _stack(path, _dicom_slices(source), len(source.files))
        return Scan(source.grid.to_axial(voxels.T), unit, source.grid)
    if not path.name.lower().endswith(NIFTI_SUFFIXES):
        pixels, unit = read_grey(path)
        return Scan(pixels[None], unit, Grid((pixels.shape[1], pixels.shape[0], 1)))

    from medclf.io.nifti import open_nifti

    with reading(path, "NIfTI file"):
        grid, slices = open_nifti(path)
        return Scan(*_stack(path, (by_type(path, plane) for plane in slices), grid.shape[0]), grid)


def _dicom_slices(source: Source) -> Iterator[Grey]:
    from medclf.io.dicom import frame_grey, open_dicom

    for path, run in groupby(zip(source.files, source.frames, strict=True), lambda at: at[0]):
        with reading(path, "DICOM file"):
            dataset = open_dicom(path)
            for _, frame in run:
                yield frame_grey(path, dataset, frame)


def _stack(path: Path, slices: Iterable[Grey], count: int) -> tuple[NDArray[Any], Unit]:
    """Fill one array slice by slice, so that no wider copy of the volume is ever held."""
    units: set[Unit] = set()
    for at, (pixels, unit) in enumerate(slices):
        if at == 0:
            voxels = np.empty((count, *pixels.shape), pixels.dtype)
        voxels = voxels.astype(np.promote_types(voxels.dtype, pixels.dtype), copy=False)
        voxels[at] = pixels
        if pixels.min() < pixels.max():  # a blank slice shows no unit
            units.add(unit)
    if len(units) > 1:
        raise InputError(
            f"{path}: the slices of this scan are in different units "
            f"({' and '.join(sorted(units))}). Export the series again."
        )
    return voxels, units.pop() if units else unit
