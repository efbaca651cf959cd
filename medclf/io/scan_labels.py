"""What says where the tiles of a scan lie: its masks, or rows in a table of coordinates."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.core.options import Options
from medclf.io import roles
from medclf.io.cells import read_cells
from medclf.io.images import bare_name, is_dicom_mask
from medclf.io.mask_names import MaskFolder, name_under, named_masks
from medclf.io.masks import WHOLE, Masks
from medclf.io.scan_sets import ScanSet, image_files
from medclf.io.scans import Source
from medclf.io.values import as_text, as_words
from medclf.io.volumes import volume_format, volume_grid

Point = tuple[float, float, float, str | None, str]
"""Three coordinates, the class, and the table's row for messages."""
AXES = {"axial": ("slice", "row", "column"), "file": ("x", "y", "z")}
_SCAN_COLUMNS = ("scan", "file", "path", "image", "id", "patient", "patient_id")


def mask_files(mask: Path, images: Path | None) -> list[Path]:
    """The masks that --mask names. Where it holds the images too, their names tell them apart."""
    files = image_files(mask)
    if images and mask.is_dir() and images.resolve().is_relative_to(mask.resolve()):
        named = zip(files, named_masks(mask.absolute(), files), strict=True)
        files = [file for file, is_named in named if is_named or is_dicom_mask(file)]
    if not files:
        raise InputError(
            f"{mask} holds no masks. Give a picture, a volume, or a DICOM segmentation or "
            "structure set for each image, named like it; beside the images, with `_mask` added."
        )
    return files


def pair_masks(scans: ScanSet, mask: Path | None) -> dict[int, Masks]:
    """The masks of each scan that has any. What is left over on either side is counted."""
    if mask is None:
        return scans.listed or {}
    files = mask_files(mask, scans.path)
    paired = _by_reference(files, scans.sources, scans.failures)
    taken = {*scans.failures, *(file for masks in paired.values() for _, file in masks)}
    rest = [file for file in files if file not in taken]
    folder = MaskFolder(mask.absolute() if mask.is_dir() else mask.absolute().parent, rest)
    named = {
        at: _masks_of(source, scans.root, folder)
        for at, source in enumerate(scans.sources)
        if at not in paired
    }
    alone = len({source.name.partition("#")[0] for source in scans.sources}) == 1
    if alone and len(files) == len(rest) == 1 and not any(named.values()):
        named = {at: [(WHOLE, files[0])] for at in named}
    paired |= _on_their_grids({at: masks for at, masks in named.items() if masks}, scans.sources)
    if not paired and (damaged := [scans.failures[f] for f in files if f in scans.failures]):
        raise InputError("\n".join(damaged[:5]))
    if not paired:
        raise InputError(
            f"{mask}: no mask ({abridge((file.name for file in files), 3)}) is named like a scan "
            f"({abridge((source.name for source in scans.sources), 3)}). Give each mask the name "
            "of its scan, or of its slice."
        )
    if bare := [source.name for at, source in enumerate(scans.sources) if at not in paired]:
        warn(f"{len(bare):,} scan(s) have no mask and are left out ({abridge(bare, 3)}).")
    used = {*taken, *(file for masks in paired.values() for _, file in masks)}
    if spare := [file.name for file in files if file not in used]:
        warn(f"{mask}: {len(spare):,} mask(s) name no scan ({abridge(spare, 3)}).")
    return dict(sorted(paired.items()))


def _by_reference(
    files: list[Path], sources: list[Source], failures: dict[Path, str]
) -> dict[int, Masks]:
    """Give each DICOM mask the series that it names, else that of its frame of reference."""
    paired: dict[int, Masks] = defaultdict(list)
    for file in filter(is_dicom_mask, files) if any(source.series for source in sources) else ():
        from medclf.io.dicom_masks import drawn_on

        try:
            series, spaces = drawn_on(file)
        except InputError as error:
            failures[file] = str(error)
            continue
        found = [at for at, source in enumerate(sources) if source.series in series] or [
            at for at, source in enumerate(sources) if source.space in spaces
        ]
        if len(found) > 1:  # an anonymiser may give all patients one UID
            near = {at: len(os.path.commonpath([file, sources[at].files[0]])) for at in found}
            found = [at for at in found if near[at] == max(near.values())]
        if len(found) > 1:
            raise InputError(
                f"{file} may have been drawn on any of {abridge(sources[at].name for at in found)}"
                ". Keep one of them, or pair them in a list with the columns Image and Mask."
            )
        if found:
            paired[found[0]].append((WHOLE, file))
    return dict(paired)


def _masks_of(source: Source, root: Path, folder: MaskFolder) -> Masks:
    name = re.sub(r"#\d+$", "", source.name)
    if len(set(source.files)) == 1 and (found := folder.find(name)):
        return [(WHOLE, file) for file in found]
    if source.grid:
        names = (name_under(root, file) for file in source.files)
        slices = [(at, file) for at, one in enumerate(names) for file in folder.find(one)]
        if slices and not any(volume_format(file) or is_dicom_mask(file) for _, file in slices):
            return slices
    return [(WHOLE, file) for file in folder.find(name, by_folder=True)]


def _on_their_grids(paired: dict[int, Masks], sources: list[Source]) -> dict[int, Masks]:
    """Give a mask that several scans are named like to the series on whose grid it lies."""
    claims = defaultdict(list)
    for at, masks in paired.items():
        for _, file in masks:
            claims[file].append(at)
    for file, claimants in claims.items():
        if len(claimants) == 1:
            continue
        grid = volume_grid(file)
        grids = {at: sources[at].grid for at in claimants}
        if (
            grid is None
            or not all(grids.values())
            or len({sources[at].patient for at in grids}) > 1
        ):
            raise InputError(
                f"{file} is named like several scans: {abridge(sources[at].name for at in grids)}. "
                "Put the masks in the same folders as their scans have."
            )
        whole = [at for at, own in grids.items() if own and own.matches(grid)]
        fitting = whole or [at for at, own in grids.items() if own and own.lattice(grid)]
        for at in set(claimants) - set(fitting or claimants[:1]):
            paired.pop(at, None)
    return paired


class Points(NamedTuple):
    """A table of tile centres, by the number of each scan that it names."""

    axes: str
    """A key of `AXES`."""
    points: dict[int, list[Point]]
    patients: dict[int, str]


def read_points(path: Path, scans: ScanSet, options: Options) -> Points:
    """Read a table of tile centres, with their classes and patients if it has them."""
    cells = read_cells(path, options)
    frame = cells.frame
    has = {name: roles.find(frame.columns, name) for name in (*AXES["axial"], *AXES["file"])}
    has["column"] = has["column"] or roles.find(frame.columns, "col")
    has["z"] = has["z"] or has["slice"]
    axes = "axial" if has["row"] and has["column"] else "file"
    if axes == "file" and not (has["x"] and has["y"]):
        raise InputError(
            f"{path} needs the columns slice, row and column, or x, y and z. "
            f"It has: {abridge(frame.columns, 20)}."
        )
    coordinates = [_numbers(path, frame, has[axis]) for axis in AXES[axes]]
    label = roles.label_columns(cells, options)
    labels = as_words(frame[label[0]], str(path)) if label else [None] * len(frame)
    owners, points = _owners(path, frame, scans), defaultdict(list)
    rows = zip(owners, *coordinates, labels, strict=True)
    for row, (owner, first, second, third, name) in enumerate(rows, start=1):
        points[owner].append((first, second, third, name, f"{path}, row {row}"))
    asked = replace(options, patient=None) if options.no_patients else options
    patients = {
        owner: patient
        for column in roles.patient_columns(cells, asked)[:1]
        for owner, patient in zip(owners, as_text(frame[column]), strict=True)
        if patient
    }
    return Points(axes, dict(sorted(points.items())), patients)


def _numbers(path: Path, frame: pl.DataFrame, column: str | None) -> list[float]:
    """A column of coordinates. Without a column of slices they are -1, which suits one slice."""
    if column is None:
        return [-1.0] * len(frame)
    text = frame[column].cast(pl.String)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    for row in (~numbers.is_between(0, 1e6)).fill_null(True).arg_true().head(1):
        raise InputError(
            f"{path}, row {row + 1}, column {column}: '{text[row] or ''}' is no voxel index. "
            "Count voxels from 0, not millimetres."
        )
    return numbers.to_list()


def _owners(path: Path, frame: pl.DataFrame, scans: ScanSet) -> list[int]:
    """The scan of each row, named by its path, a part of that, or its patient."""
    column = next(filter(None, (roles.find(frame.columns, name) for name in _SCAN_COLUMNS)), None)
    if column is None:
        if len(scans.sources) > 1:
            raise InputError(f"{path} needs a column 'scan' that names each row's scan.")
        return [0] * len(frame)
    aliases = defaultdict(set)
    for at, (name, *others) in enumerate(scans.rows.select("id", "patient", "meta_scan").rows()):
        for alias in (*name.split("/"), *others):
            aliases[alias].add(at)
    aliases.update({name: {at} for at, name in enumerate(scans.rows["id"])})
    owners = []
    for row, cell in enumerate(as_text(frame[column]).fill_null(""), start=1):
        name = bare_name(cell.replace("\\", "/").rstrip("/"))
        found = aliases.get(name) or aliases.get(name.rpartition("/")[2], set())
        if not found and any(source.patient for source in scans.sources):
            from medclf.io.pseudonyms import pseudonym

            found = aliases.get(pseudonym(cell) or "", set())
        if len(found) != 1:
            raise InputError(
                f"{path}, row {row}, column {column}: '{cell}' names {len(found)} scans. "
                f"Use one of: {abridge(scans.rows['id'])}."
            )
        owners.append(min(found))
    return owners
