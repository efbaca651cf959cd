"""A table file of any format as named columns of cells, before anything is made of them."""

import sys
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from medclf.core.errors import InputError
from medclf.core.lazy import load
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Recipe

# A path, "-" for CSV on standard input, or a polars or pandas frame.
Source = PathLike | Any

LIMITS = {"bytes": 2 * 1024**3, "rows": 10_000_000, "columns": 50_000, "cells": 200_000_000}
READERS = {".arff": "arff:read", ".parquet": "frames:read_parquet"}
READERS |= dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbooks:read")
READERS |= dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), "statistics:read")


@dataclass(frozen=True, eq=False)
class Cells:
    """Columns of stripped text (null when empty) or of numbers, and what the file says of them."""

    name: str  # for messages
    frame: pl.DataFrame
    _: KW_ONLY
    declared: dict[str, tuple[str, ...]] = field(default_factory=dict)  # nominal values
    codes: dict[str, pl.Series] = field(default_factory=dict)  # the numbers behind value labels
    units: dict[str, str] = field(default_factory=dict)
    dates: tuple[str, ...] = ()
    label: str | None = None  # the class column, where the format has a custom
    points: bool = True  # whether the format itself writes fractions with a point


@dataclass(frozen=True, eq=False)
class Held(Cells):
    """A table in memory: a frame, standard input, or what an earlier job wrote to `path`."""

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


def read_cells(source: Source, options: Options) -> Cells:
    """Read a file by its extension, as delimited text if that is unknown; or take a frame."""
    if isinstance(source, Held):
        return source
    if path := source_path(source):
        if existing(path).is_dir():
            raise InputError(f"{path} is a folder, not a table. Make one with `medclf features`.")
        check_size(str(path), bytes=path.stat().st_size)
        raw, name = path.read_bytes(), str(path)
    elif isinstance(source, str):
        raw, name = sys.stdin.buffer.read(LIMITS["bytes"] + 1), "standard input"
        check_size(name, bytes=len(raw))
    else:
        return Cells("the table", load("medclf.io.frames:as_frame")(source))
    reader = load(f"medclf.io.{READERS.get(Path(name).suffix.lower(), 'delimited:read')}")
    if (cells := reader(raw, name, options)).frame.is_empty():
        raise InputError(f"{name} has no rows. A table needs a header and a row for each sample.")
    return cells


def check_size(name: str, **sizes: int) -> None:
    """Refuse a table that passes one of `LIMITS`."""
    for unit, size in {"cells": sizes.get("rows", 0) * sizes.get("columns", 0), **sizes}.items():
        if size > LIMITS[unit]:
            raise InputError(f"{name} passes the limit of {LIMITS[unit]:,} {unit}. Use a part.")


def literal(name: str) -> str:
    """A column's name, with a space after one that polars would take for a pattern."""
    return f"{name} " if name == "*" or name[:1] + name[-1:] == "^$" else name


def stripped(text: pl.Expr) -> pl.Expr:
    """Text without the spaces round it, and null if nothing is left."""
    return text.str.strip_chars().replace("", None)
