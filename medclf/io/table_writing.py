"""Writing tables, in the format of their extension."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from medclf.core.dataset import (
    Column,
)
from medclf.core.errors import InputError, UsageError
from medclf.io import arff, recipes
from medclf.io.cells import READERS
from medclf.io.delimited import QUOTED

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_575, 16_384
# A spreadsheet runs text that starts with one of these signs, so CSV gets an apostrophe before it.
_GUARD = (r"^('*[=+\-@\t\r])", "'${1}")


def check_format(path: Path) -> None:
    """Refuse, before any work, an extension that tables are not written in."""
    if path.suffix.lower() in READERS.keys() - {".arff", ".parquet", ".xlsx"}:
        raise UsageError(f"medclf does not write {path.suffix} files. Use .xlsx or .csv.")


def write_table(
    frame: pl.DataFrame,
    path: Path,
    *,
    paths_from: Path | None = None,
    columns: Sequence[Column] = (),
) -> None:
    """Write CSV, or by extension TSV, Parquet, ARFF or xlsx. No cell can run as a formula.

    Absolute paths in the column `path` are written as seen from the folder `paths_from`. ARFF
    declares the values of the nominal `columns`.
    """
    check_format(path)
    if paths_from is not None and frame.schema.get("path") == pl.String:
        frame = frame.with_columns(_relative(frame["path"], paths_from.resolve()))
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        frame.write_parquet(path)
    elif suffix == ".arff":
        declared = {column.name: column.values for column in columns if column.values}
        with path.open("w", encoding="utf-8") as file:
            file.writelines(arff.lines(frame, path.stem, declared))
    elif suffix == ".xlsx":
        _write_excel(frame, path)
    else:
        with_nan = [c.name for c in frame if c.dtype.is_float() and math.isnan(c.sum())]
        guarded = frame.with_columns(
            pl.selectors.by_name(with_nan).fill_nan(None), _guarded(pl.col(pl.String))
        )
        guarded.columns = list(pl.select(_guarded(pl.lit(pl.Series(frame.columns)))).to_series())
        guarded.write_csv(path, separator="\t" if suffix == ".tsv" else ",")


def _guarded(text: pl.Expr) -> pl.Expr:
    number = text.str.contains(r"^[+-]\d+(?:\.\d+)?$")
    guarded = text.str.replace(*_GUARD).str.replace(QUOTED, "''${1}''")
    return pl.when(number).then(text).otherwise(guarded)


def _relative(paths: pl.Series, folder: Path) -> pl.Series:
    parts = [os.path.split(path or "") for path in paths]
    starts = {
        parent: f"{recipes.relative(os.path.realpath(parent), folder)}/".removeprefix("./")
        for parent in {parent for parent, _ in parts}
        if Path(parent).is_absolute()
    }
    moved = [starts[parent] + name if parent in starts else None for parent, name in parts]
    return pl.Series("path", moved, pl.String).fill_null(paths)


def _write_excel(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if frame.height > EXCEL_ROWS or frame.width > EXCEL_COLUMNS:
        raise InputError(f"A sheet cannot hold {frame.height:,} x {frame.width:,} cells. Use .csv.")
    as_typed = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    content = io.BytesIO()  # XlsxWriter leaves a file open when the disk is full
    with Workbook(content, as_typed) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([frame.columns, *frame.fill_nan(None).iter_rows()]):
            for index, cell in enumerate(row):
                write = sheet.write_string if isinstance(cell, str) else sheet.write
                write(number, index, cell)
    path.write_bytes(content.getbuffer())
