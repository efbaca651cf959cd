"""The values that --missing names as gaps, in a table of any format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from medclf.core.events import note
from medclf.io import roles
from medclf.io.cells import Cells

Marks = Mapping[str, tuple[str, ...]]  # by column


def named_marks(cells: Cells, given: Sequence[str]) -> tuple[Marks, list[str]]:
    """The entries of --missing: those of the form COLUMN=VALUE by column, and the others."""
    pairs = [[part.strip() for part in entry.rsplit("=", 1)] for entry in given if "=" in entry]
    named = [(roles.require(cells, column, "--missing"), mark) for column, mark in pairs]
    marks = {name: tuple(mark for other, mark in named if other == name) for name, _ in named}
    return marks, [entry for entry in given if "=" not in entry]


def blanked(cells: Cells, marks: Marks) -> Cells:
    """The table without the marked values, which may be named by their labels or their codes."""
    if not any(marks.values()):
        return cells
    columns, codes = cells.frame.to_dict(), dict(cells.codes)
    for name, texts in marks.items():
        forms = [held for held in (columns, codes) if texts and name in held]
        for gaps in [_is_marked(held[name], texts) for held in forms]:
            if count := columns[name].filter(gaps).count():
                note(f"{cells.name}, column {name}: {count:,} cell(s) read as missing.")
            for held in forms:
                held[name] = held[name].set(gaps, None)
    return replace(cells, frame=pl.DataFrame(columns), codes=codes)


def _is_marked(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    """Which cells are one of `marks`, in any letter case, or as a number however it is written."""
    ours, theirs = (pl.Series(t).cast(pl.String).str.to_lowercase() for t in (cells, marks))
    a, b = (t.str.replace(",", ".").cast(pl.Float64, strict=False) for t in (ours, theirs))
    return (ours.is_in(theirs.implode()) | a.is_in(b.implode())).fill_null(False)
