"""Which rows of a grid of text are samples. Any other row is dropped only on proof."""

import re
from itertools import takewhile

import numpy as np
import polars as pl

from medclf.core.events import note, warn
from medclf.io.cells import Cells, literal
from medclf.io.values import UNIT, looks_numeric, value_key

Row = tuple[str | None, ...]
_SUMMARY = r"(?i)(?:(?:grand )?totals?|sum|mean|average|avg|median|sd|std|min|max|count|n)[.:]?"


def first_row(grid: pl.DataFrame, name: str) -> int:
    """Where the table starts: of the rows above the first sample, the one most made of names."""
    top = grid.head(100).rows()
    above = takewhile(lambda at: not _is_sample(top[at], top[at + 1 :]), range(len(top))[:40])
    names = [sum(-1 if looks_numeric(c) else 1 for c in top[at][1:] if c) for at in above] or [0]
    if start := names.index(max(names)):
        note(f"{name}: passed over {start} line(s) above the header.")
    return start


def named(grid: pl.DataFrame, name: str) -> Cells:
    """The samples of a grid that starts with its header, if it has one."""
    head, *below = grid.head(100).rows() or [()]
    units: Row = (None,) * grid.width
    if headless := _is_sample(head, below):
        note(f"{name} has no header: its columns are named column1, column2 and so on.")
        head = units
    elif head:  # tables joined end to end repeat their header
        grid = grid.filter((hashes := grid.hash_rows()) != hashes[0])
        if below and _are_units(below[0], below[1:]):
            note(f"{name}: the row under the header gives the units.")
            units, grid = below[0], grid[1:]
    columns, unit_of = dict[str, pl.Series](), {}
    for at, column in enumerate(_without_summaries(grid, name)):
        title = literal(" ".join((head[at] or f"column{at + 1}").split()))
        while title in columns:
            title += f" #{head[: at + 1].count(head[at])}"
        if head[at] or column.count() or (headless and at + 1 < grid.width):
            columns[title], unit_of[title] = column, (units[at] or "").strip("[]()-? ")
    return Cells(name, pl.DataFrame(columns), units=unit_of)


def _kinds(row: Row, below: list[Row]) -> set[str]:
    """How the cells of a row stand to their columns. Words that differ only in digits are alike."""
    words = [(at, cell) for at, cell in enumerate(row) if cell and not looks_numeric(cell)]
    numbers = any(c and looks_numeric(c) and re.search(r"\d", c) for c in row)
    kinds, below = {"number"} if numbers else set(), [other for other in below if other != row]
    for at, word in words[:30]:
        cells = [found for other in below if (found := other[at])]
        shape, *shapes = (re.sub(r"\d[\d.,]*", "0", value_key(c)) for c in (word, *cells))
        if shape in shapes or len(set(shapes)) < max(len(shapes) / 4, 8):  # or else all differ
            kinds.add("alike" if shape in shapes else "unlike")
    return kinds


def _is_sample(row: Row, below: list[Row]) -> bool:
    cells, kinds = [cell for cell in row if cell], _kinds(row, below)
    counts = len(cells) > 2 and cells == [str(n) for n in range(len(cells))]  # pandas' header
    return not counts and (kinds >= {"alike", "number"} or bool(kinds and "unlike" not in kinds))


def _are_units(row: Row, below: list[Row]) -> bool:
    """Whether a row has a unit above a number and no cell of a sample, or only dashes."""
    units = [at for at, c in enumerate(row) if c and re.fullmatch(rf"{UNIT}|[(\[].*[)\]]", c)]
    numbers = any(looks_numeric(other[at] or "") for at in units for other in below)
    return (numbers and _kinds(row, below) == {"unlike"}) or set(row) <= {"-", None}


def _without_summaries(body: pl.DataFrame, name: str) -> pl.DataFrame:
    """Drop last rows that hold only numbers and a new word such as `Mean`, given proof.

    The proof is that the word stands below numbers or ids, or that a row is the sum or the mean.
    """
    end, key = len(body), ""
    while end > max(2, len(body) - 12):
        words = [(c.name, c[0]) for c in body[end - 1] if c[0] and not looks_numeric(c[0])]
        summary = re.fullmatch(_SUMMARY, " ".join(word for _, word in words))
        if not summary or summary[0] in body[words[0][0]][: end - 1]:
            break
        end, key = end - 1, words[0][0]
    if key:
        X = body.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False))
        foot, true = X[end:].to_numpy(), np.r_[X[:end].sum().to_numpy(), X[:end].mean().to_numpy()]
        equal = (np.isclose(foot, true[:, None], 0.01, 0.05) | np.isnan(foot)).all(axis=2)
        if equal.any() or body[key][:end].str.contains(r"\d").all():
            note(f"{name}: passed over {len(foot)} row(s) at the foot, from '{body[key][end]}' on.")
            return body[:end]
        warn(f"{name}: the row '{body[key][end]}' is no sum or mean of the rest, so it stays.")
    return body
