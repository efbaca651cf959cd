"""Tables that list files: which columns name the image, its mask and the mask's region."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from medclf.core.options import Options
from medclf.io import roles
from medclf.io.cells import Cells

_FILES = ("path", "image", "image_path", "imagepath", "scan", "file", "file_path", "filename")
_MASKS = ("mask", "mask_path", "maskpath", "segmentation", "seg")


def file_column(cells: Cells) -> str | None:
    """The column that names the files."""
    return _with_paths(cells, _FILES[1:], roles.find(cells.frame.columns, "path"))


def mask_column(cells: Cells) -> str | None:
    """The column that names each file's mask."""
    return _with_paths(cells, _MASKS, None)


def region_column(cells: Cells, options: Options) -> str | None:
    """PyRadiomics' `Label`, which is no class but the mask's value to measure."""
    frame = cells.frame
    if {"Image", "Mask", "Label"} <= set(frame.columns) and "Label" not in options.label:
        numbers = frame["Label"].drop_nulls().cast(pl.String).str.contains(r"^[1-9]\d*$")
        return "Label" if numbers.all() else None
    return None


def as_collection(cells: Cells, options: Options) -> Cells:
    """The table with its files in a column `path`, and without what it says of masks."""
    frame = cells.frame.drop(filter(None, (mask_column(cells), region_column(cells, options))))
    column = file_column(cells)
    return replace(cells, frame=frame.rename({column: "path"}) if column else frame)


def paths_in(cells: Cells, column: str, table: Path | None) -> list[Path | None]:
    """A column of paths, which start from the table's folder."""
    folder = (table.parent if table else Path()).resolve()
    texts = cells.frame[column].cast(pl.String).str.strip_chars().str.replace_all(r"\\", "/")
    return [Path(os.path.normpath(folder / text)) if text else None for text in texts]


def _with_paths(cells: Cells, names: tuple[str, ...], known: str | None) -> str | None:
    """The first of these columns whose cells have a folder or an extension."""
    found = filter(None, (roles.find(cells.frame.columns, name) for name in names))
    texts = (cells.frame[name].cast(pl.String).drop_nulls() for name in found)
    pathlike = (t.name for t in texts if t.str.contains(r"[/\\].*\w\w|\.\p{L}\w{1,4}\s*$").any())
    return known or next(pathlike, None)
