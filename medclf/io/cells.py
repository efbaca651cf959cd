"""A table file of any format as named columns of cells, before anything is made of them."""

import io
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import KEY
from medclf.core.errors import InputError, abridge
from medclf.core.events import note
from medclf.core.options import PathLike
from medclf.core.recipe import Recipe
from medclf.io import arff, delimited
from medclf.io.text import decode
from medclf.io.values import MISSING_NUMBER, UNGUARD, looks_numeric

# A path, "-" for CSV on standard input, or a polars or pandas frame.
Source = PathLike | Any

MAX_TABLE_BYTES = 2 * 1024**3
MAX_CELLS = 200_000_000
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_SEARCH_ROWS = 200
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?total|sum|mean|average|median|sd):?")


@dataclass(frozen=True)
class Cells:
    """Columns of stripped text (null when empty), or of numbers where the format has them."""

    name: str  # for messages
    frame: pl.DataFrame
    declared: dict[str, tuple[str, ...]] = field(default_factory=dict)  # nominal values
    label: str | None = None  # the class column, where the format has a custom


@dataclass(frozen=True, eq=False)
class Held:
    """A table in memory: a frame, standard input, or what an earlier job wrote to `path`."""

    name: str
    frame: pl.DataFrame
    path: Path | None = None
    recipe: Recipe = field(default_factory=Recipe)
    from_python: bool = False


def source_path(source: Source) -> Path | None:
    """The file or folder that `source` names; `None` for a frame or standard input."""
    if isinstance(source, Held):
        return source.path
    named = isinstance(source, str) or hasattr(source, "__fspath__")
    return Path(source) if named and str(source) != "-" else None


def existing(path: Path) -> Path:
    """Return `path` if something is there."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the current folder.")
    return path


def read_cells(source: Source, sheet: str | None = None) -> Cells:
    """Read CSV, TSV, ARFF, Parquet or Excel, by extension, or take a frame."""
    if isinstance(source, Held):
        return Cells(source.name, source.frame)
    path = source_path(source)
    if path is None:
        if not isinstance(source, str):
            return Cells("the table", as_frame(source))
        raw = sys.stdin.buffer.read(MAX_TABLE_BYTES + 1)
        _check_size(len(raw), MAX_TABLE_BYTES, "bytes", "standard input")
        return _read(raw, "standard input", ".csv", None)
    if existing(path).is_dir():
        raise InputError(f"{path} is a folder, not a table. Make a table with `medclf features`.")
    _check_size(path.stat().st_size, MAX_TABLE_BYTES, "bytes", str(path))
    return _read(path.read_bytes(), str(path), path.suffix.lower(), sheet)


def _read(raw: bytes, name: str, suffix: str, sheet: str | None) -> Cells:
    if suffix == ".arff":
        frame, declared = arff.parse(decode(raw, name), name, MAX_CELLS)
        cells = Cells(name, frame, declared, frame.columns[-1])
    elif suffix == ".parquet":
        cells = Cells(name, _plain(_parquet(raw, name)))
    elif suffix in EXCEL_SUFFIXES:
        cells = Cells(name, _under_header(_excel(raw, name, sheet), name))
    else:
        grid = delimited.parse(decode(raw, name), name).select(pl.all().str.replace(*UNGUARD))
        cells = Cells(name, _under_header(grid, name))
    _check_size(cells.frame.height * cells.frame.width, MAX_CELLS, "cells", name)
    if cells.frame.is_empty():
        raise InputError(f"{name} has no rows. A table needs a header and a row for each sample.")
    return cells


def _check_size(size: int, limit: int, unit: str, name: str) -> None:
    if size > limit:
        raise InputError(f"{name} holds over {limit:,} {unit}, which is the limit. Use a part.")


def _parquet(raw: bytes, name: str) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(raw))
        size = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        _check_size(size, MAX_CELLS, "cells", name)
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name} is not a readable Parquet file. Export it again.") from error


def _excel(raw: bytes, name: str, sheet: str | None) -> pl.DataFrame:
    import fastexcel

    try:
        book = fastexcel.read_excel(raw)
        titles = book.sheet_names
        if sheet is not None:
            by_number = {str(number): title for number, title in enumerate(titles, 1)}
            if sheet not in titles and sheet not in by_number:
                raise InputError(f"{name} has no sheet '{sheet}'. It has: {abridge(titles, 20)}.")
            titles = [sheet if sheet in titles else by_number[sheet]]
        sheets = {
            title: book.load_sheet(title, header_row=None, dtypes="string") for title in titles
        }
        filled = [title for title, cells in sheets.items() if min(cells.height, cells.width) > 1]
        if len(filled) > 1:
            raise InputError(
                f"{name} has several tables: {abridge(filled)}. Choose one with --sheet."
            )
        chosen = sheets[(filled or titles)[0]]
        _check_size(chosen.height * chosen.width, MAX_CELLS, "cells", name)
        return chosen.to_polars()
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, IndexError) as error:
        raise InputError(f"{name} is not a readable workbook. Save it again, or as CSV.") from error


def as_frame(table: Any) -> pl.DataFrame:
    """A polars or pandas frame, or a two-dimensional array, as columns of numbers or text.

    A pandas index names the rows and never predicts, unless one of its levels has a role's name.
    """
    if isinstance(table, pl.DataFrame):
        return _plain(table)
    if not hasattr(table, "columns"):
        if (array := np.asarray(table)).ndim != 2:
            raise InputError(f"An array of shape {array.shape} is no table: give rows by columns.")
        return _plain(pl.DataFrame(_series(f"x{at}", cells) for at, cells in enumerate(array.T, 1)))
    columns = [_series(str(name), cells.to_numpy(), cells.isna()) for name, cells in table.items()]
    taken = {column.name.lower() for column in columns}
    for number, name in enumerate(table.index.names):
        level = table.index.get_level_values(number)
        if name is None and level.tolist() == list(range(len(level))):
            continue  # it only counts the rows
        role = str(name) if _has_role(str(name)) else "id"
        role = f"{KEY}{name or number}" if role.lower() in taken else role
        taken.add(role.lower())
        columns.append(_series(role, level.to_numpy(), level.isna()).cast(pl.String))
    return _plain(pl.DataFrame(columns))


def _has_role(name: str) -> bool:
    from medclf.io import roles

    return roles.describes(name) or roles.names_people(name)


def _series(name: str, cells: np.ndarray, gaps: Any = None) -> pl.Series:
    if cells.dtype.kind in "fiu":
        return pl.Series(name, cells.copy(), nan_to_null=True)
    gaps = [cell is None or cell != cell for cell in cells] if gaps is None else gaps
    texts = [None if gap else str(cell) for cell, gap in zip(cells, gaps, strict=True)]
    return pl.Series(name, texts, pl.String)


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers and text only."""
    try:
        return frame.with_columns(_stripped((~pl.selectors.numeric()).as_expr().cast(pl.String)))
    except pl.exceptions.PolarsError as error:
        raise InputError("The table has a column of lists or objects. Leave it out.") from error


def _stripped(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().replace("", None)


def _under_header(grid: pl.DataFrame, name: str) -> pl.DataFrame:
    """Name the columns of a grid of text by its header, dropping titles and empty lines."""
    grid = grid.select(_stripped(pl.all()))
    used = [column for column in grid if column.null_count() < len(column)]
    if not used:
        return pl.DataFrame()
    grid = pl.DataFrame(used).filter(pl.any_horizontal(pl.all().is_not_null()))
    top = grid.head(HEADER_SEARCH_ROWS).rows()
    filled = [sum(cell is not None for cell in row) for row in top]
    # A header names all columns but perhaps that of the row numbers; a title is shorter.
    whole = max(max(filled) - 1, min(max(filled), 2))
    start = next(index for index, count in enumerate(filled) if count >= whole)
    if start and _is_data(top[start], top[start + 1 :]):
        start = next(index for index, count in enumerate(filled) if 2 * count > max(filled))
    if start:
        note(f"{name}: passed over {start} line(s) above the header.")
    header, body = top[start], grid.slice(start)
    if _is_data(header, top[start + 1 :]):
        note(f"{name} has no header: its columns are named column1 to column{grid.width}.")
        header = (None,) * grid.width
    else:  # tables joined end to end repeat their header
        cells = zip(grid.columns, header, strict=True)
        body = body.filter(pl.any_horizontal(pl.col(key).ne_missing(cell) for key, cell in cells))
        body = _without_remarks(body, name)
    names = [" ".join((cell or f"column{at}").split()) for at, cell in enumerate(header, 1)]
    if twice := [cell for cell, count in Counter(names).items() if count > 1]:
        raise InputError(f"{name}: two columns are named {abridge(twice)}. Rename one of them.")
    return pl.DataFrame([column.alias(new) for column, new in zip(body, names, strict=True)])


def _without_remarks(body: pl.DataFrame, name: str) -> pl.DataFrame:
    """Drop a row of units under the header, and rows of totals at the foot."""
    if len(body) > 3:
        first, *below = body.head(HEADER_SEARCH_ROWS).rows()
        columns = [[cell for cell in column if cell] for column in zip(*below, strict=True)]
        numeric = [bool(cells) and all(map(looks_numeric, cells)) for cells in columns]
        words = [cell for cell, over in zip(first, numeric, strict=True) if cell and over]
        if (
            words
            and all(cell.lower() not in MISSING_NUMBER for cell in words)
            and _are_units(first)
        ):
            note(f"{name}: passed over the row of units under the header.")
            body = body.slice(1)
    while len(body) > 3:
        word = next(cell for cell in body.row(-1) if cell)
        if (
            not _SUMMARY.fullmatch(word)
            or body.select(pl.sum_horizontal(pl.all().eq(word).sum())).item() > 1
        ):
            break
        note(f"{name}: passed over the row '{word}' at the foot.")
        body = body.slice(0, len(body) - 1)
    return body


def _are_units(row: tuple[str | None, ...]) -> bool:
    return not any(cell and re.match(r"[<>≤≥]?\s*[-+]?[\d.,]+(?:$|\s)", cell) for cell in row)


def _is_data(first: tuple[str | None, ...], rest: list[tuple[str | None, ...]]) -> bool:
    """Whether a row is like those below it: each of its words comes again in the same column."""
    if any(first == tuple(map(str, range(base, base + len(first)))) for base in (0, 1)):
        return False
    others = [row for row in rest if row != first]
    return all(
        cell is None or looks_numeric(cell) or any(row[index] == cell for row in others)
        for index, cell in enumerate(first)
    )
