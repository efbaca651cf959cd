"""Labels for each side of an exam, and the table with a row for each side that they lead to.

Three forms are read:

- two label columns, whose headers say right and left;
- one label column whose values are the affected side: right, left, both or none;
- each exam listed twice, with a column `side` that says which side the row's label is about.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.groups import row_numbers
from medclf.io.tables import Table
from medclf.thermo.sensors import EXAM_SIDES

_WORDS = {
    "right": r"r|rt|right|пр|прав\w*|справа",
    "left": r"l|lt|left|лев\w*|слева",
    "both": r"b|both|bilateral|обе",
    "none": r"0|-|no|none|neither|healthy|normal|negative|нет",
}


def is_side(header: str) -> bool:
    """Whether a column of this name says which side a row is about."""
    return header.casefold() in ("side", "breast", "laterality", "сторона")


def labelled_by_side(table: Table) -> bool:
    """Whether a table of two-sided exams is labelled in one of the three forms."""
    return _side_labels(table) is not None or _listed_twice(table) is not None


def one_row_a_side(table: Table) -> tuple[Table, np.ndarray, np.ndarray]:
    """The table's rows and labels by side; for each, its former row and whether it is the left."""
    rows, labels = table.rows, table.labels
    if (twice := _listed_twice(table)) is not None:
        index, (left, exam) = np.arange(len(rows)), twice
    else:
        index, left = np.arange(2 * len(rows)) // 2, np.arange(2 * len(rows)) % 2 == 1
        exam, pair = index, _side_labels(table)
        if pair is None and labels.width:
            note(
                f"{table.name}: the model judges each side, so labels of whole exams are not used."
            )
        labels = pl.DataFrame(pair and [pl.concat(pair).gather(index + left * len(rows))])
    side = pl.Series("meta_side", EXAM_SIDES).gather(left.astype(int))
    names, rows = rows["id"], rows[index]
    if "patient" not in rows.columns:
        note(f"{table.name} has no patient column, so each exam counts as another person.")
        rows = rows.with_columns(patient=names.gather(exam))
    rows = rows.with_columns(side, id=rows["id"] + "/" + side)
    note(f"{table.name}: a row for each side, and the two sides of an exam share a patient.")
    unused = pl.DataFrame([column[index] for column in table.unused])
    return replace(table, rows=rows, labels=labels, unused=unused), index, left


def _meaning(word: str | None) -> str | None:
    text = (word or "").casefold()
    return next((side for side, pattern in _WORDS.items() if re.fullmatch(pattern, text)), None)


def _side_labels(table: Table) -> list[pl.Series] | None:
    """The labels of the right and of the left sides, under one name."""
    if table.labels.width == 2:
        return _two_columns(table.labels)
    return _affected_side(table) if table.labels.width == 1 else None


def _two_columns(labels: pl.DataFrame) -> list[pl.Series] | None:
    found: dict[str | None, pl.Series] = {}
    for column in labels:
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
        found |= {_meaning(word): column for word in words}
        rest = [word for word in words if _meaning(word) not in EXAM_SIDES]
    if not found.keys() >= set(EXAM_SIDES) or found["right"].name == found["left"].name:
        return None
    return [found[side].alias(" ".join(rest) or "label") for side in EXAM_SIDES]


def _affected_side(table: Table) -> list[pl.Series] | None:
    column = table.labels.to_series()
    values = column.drop_nulls().unique().sort()
    meanings = {value: _meaning(value) for value in values}
    # One letter alone is too little: L may be low, and R resistant.
    named = [value for value, meaning in meanings.items() if meaning in EXAM_SIDES]
    if len("".join(named)) < 2:
        return None
    for value in (value for value, meaning in meanings.items() if meaning is None):
        raise InputError(
            f"{table.name}, row {column.to_list().index(value) + 1}, column {column.name}: "
            f"'{value}' is not right, left, both or none, as other labels are. Correct it."
        )
    sides = column.replace_strict(meanings, default=None, return_dtype=pl.String)
    if "none" not in meanings.values() and sides.has_nulls():
        note(f"{table.name}: where {column.name} is empty, neither side is affected.")
        sides = sides.fill_null("none")
    return [sides.is_in([side, "both"]).cast(pl.Int8).cast(pl.String) for side in EXAM_SIDES]


def _listed_twice(table: Table) -> tuple[np.ndarray, np.ndarray] | None:
    """If most exams stand once for each side: which rows are the left, and each one's first row."""
    named = [j for j, column in enumerate(table.columns) if is_side(column.name) and column.values]
    if not named or np.isnan(codes := table.X[:, named[0]]).any():
        return None
    meanings = [_meaning(value) for value in table.columns[named[0]].values or ()]
    if set(meanings) != set(EXAM_SIDES):
        return None
    left = (np.array(meanings) == "left")[codes.astype(int)]
    numeric = [column.values is None for column in table.columns]
    _, first, exam = np.unique(
        row_numbers(table.X[:, numeric]), return_index=True, return_inverse=True
    )
    on_both = (np.bincount(exam, left) > 0) & (np.bincount(exam, ~left) > 0)
    return (left, first[exam]) if on_both[exam].mean() > 0.5 else None
