"""Tables whose columns have types: frames, arrays and Parquet files."""

import io
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import KEY
from medclf.core.errors import InputError, abridge
from medclf.core.options import Options
from medclf.io import roles
from medclf.io.cells import Cells, check_size, literal, stripped


def read_parquet(raw: bytes, name: str, options: Options) -> Cells:
    """The table in a Parquet file."""
    try:
        scan = pl.scan_parquet(io.BytesIO(raw))
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_size(name, rows=rows, columns=columns)
        return Cells(name, _plain(scan.collect()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name} is not a readable Parquet file. Export it again.") from error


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
    if twice := [name for name, count in Counter(map(str, table.columns)).items() if count > 1]:
        raise InputError(f"The frame has two columns named {abridge(twice)}. Rename one.")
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
    return roles.describes(name) or roles.names_people(name)


def _series(name: str, cells: np.ndarray, gaps: Any = None) -> pl.Series:
    if cells.dtype.kind in "fiu":
        return pl.Series(name, cells.copy(), nan_to_null=True)
    gaps = [cell is None or cell != cell for cell in cells] if gaps is None else gaps
    texts = [None if gap else str(cell) for cell, gap in zip(cells, gaps, strict=True)]
    return pl.Series(name, texts, pl.String)


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers and text only."""
    frame = pl.DataFrame(column.alias(literal(column.name)) for column in frame)
    try:
        return frame.with_columns(stripped((~pl.selectors.numeric()).as_expr().cast(pl.String)))
    except pl.exceptions.PolarsError as error:
        raise InputError("The table has a column of lists or objects. Leave it out.") from error
