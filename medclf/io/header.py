"""Which rows of a grid of text are samples. Any other row is dropped only on proof."""

import re
from itertools import takewhile

import polars as pl

from medclf.core.events import note, warn
from medclf.io.cells import Cells, literal
from medclf.io.values import UNIT, looks_numeric

Row = tuple[str | None, ...]

_SUMMARY = r"(?i)(?:(?:grand )?totals?|sum|mean|average|avg|median|sd|std|min|max|count|n)[.:]?"
_ALIKE, _UNLIKE, _OVER_NUMBERS = 1, -1, -3


def first_row(grid: pl.DataFrame, name: str) -> int:
    """Where the table starts: of the rows above the first sample, the one with most names."""
    top = grid.head(100).rows()
    above = takewhile(lambda at: not _is_sample(top[at], top[at + 1 :]), range(len(top))[:40])
    names = [sum(not looks_numeric(cell) for cell in top[at][1:] if cell) for at in above] or [0]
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
        grid = grid.filter(pl.any_horizontal(map(pl.Series.ne_missing, grid, head)))
        if below and _are_units(below[0], below[1:]):
            note(f"{name}: the row under the header gives the units.")
            units, grid = below[0], grid[1:]
    columns, unit_of = dict[str, pl.Series](), {}
    for at, (cell, unit, column) in enumerate(
        zip(head, units, _samples(grid, name), strict=True), 1
    ):
        title = literal(base := " ".join((cell or f"column{at}").split()))
        while title in columns:
            title = f"{base} #{head[:at].count(cell)}" if title == literal(base) else f"{title}#"
        if cell or column.count() or (headless and at < grid.width):
            columns[title], unit_of[title] = column, (unit or "").strip("[]()-? ")
    return Cells(name, pl.DataFrame(columns), units=unit_of)


def _fit(row: Row, below: list[Row]) -> list[int]:
    """How well each word of a row fits its column. Words that differ only in digits are alike."""
    scores, below = [], [other for other in below if other != row]
    for at, cell in enumerate(row):
        if cell and not looks_numeric(cell):
            cells = [found for other in below if (found := other[at])]
            shape, *shapes = (re.sub(r"\d[\d.,]*", "0", text) for text in (cell, *cells))
            unlike = 0 if len(set(shapes)) >= max(len(shapes), 8) else _UNLIKE  # names all differ
            numeric = 2 * sum(map(looks_numeric, cells)) > len(cells)
            scores.append(_ALIKE if shape in shapes else _OVER_NUMBERS if numeric else unlike)
    return scores


def _is_sample(row: Row, below: list[Row]) -> bool:
    cells, scores = [cell for cell in row if cell], _fit(row, below)
    counts = len(cells) > 2 and cells == [str(n) for n in range(len(cells))]  # pandas' header
    return not counts and (sum(scores) > 0 or (sum(scores) == 0 and len(cells) > len(scores)))


def _are_units(row: Row, below: list[Row]) -> bool:
    """Whether a row has a unit above numbers, and no cell of a sample."""
    units = tuple(c if c and re.fullmatch(rf"{UNIT}|[(\[].*[)\]]", c) else None for c in row)
    numbers = any(cell and looks_numeric(cell) and re.search(r"\d", cell) for cell in row)
    return not numbers and _OVER_NUMBERS in _fit(units, below) and _ALIKE not in _fit(row, below)


def _samples(body: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows without those at the foot that hold only numbers and a new word such as `Mean`.

    The proof is that the word stands below numbers or ids, or that a row is the sum or the mean.
    """
    end, key = len(body), ""
    while end > max(2, len(body) - 12):
        words = [c for c in body[end - 1] if c[0] and not looks_numeric(c[0])]
        if len(words) != 1 or not re.fullmatch(_SUMMARY, word := words[0][0]):
            break
        if word in body[words[0].name][: end - 1]:
            break
        end, key = end - 1, words[0].name
    if key:
        X = body.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False))
        foot = X[end:].to_numpy()
        errors = (
            abs(foot - t) - 0.01 * abs(t)
            for t in (X[:end].sum().to_numpy(), X[:end].mean().to_numpy())
        )
        if body[key][:end].str.contains(r"\d").all() or any(
            ((e <= 0.05).any(axis=1) & ~(e > 0.05).any(axis=1)).any() for e in errors
        ):
            note(f"{name}: passed over {len(foot)} row(s) at the foot, from '{body[key][end]}' on.")
            return body[:end]
        warn(
            f"{name}: the row '{body[key][end]}' is no sum or mean of the rest, so it is a sample."
        )
    return body
