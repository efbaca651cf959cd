"""Tables, risks and values in plain text, for descriptions and explanations."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from medclf.core.dataset import Column
from medclf.core.errors import abridge


def aligned(header: list[str], rows: list[list[str]]) -> str:
    """A plain-text table: the first column flush left, the others flush right."""
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)])
        for row in [header, *rows]
    )


def percent(risk: float) -> str:
    """A risk, which is never said to be none or certain."""
    if 0.001 <= risk <= 0.999:
        return f"{risk:.1%}"
    return "under 0.1%" if risk < 0.5 else "over 99.9%"


def value_in_words(column: Column, value: float, digits: int = 15) -> str:
    """A value of `X` as the user knows it: a nominal value's name, or a number and its unit."""
    if column.values:
        return column.values[int(value)]
    return f"{value:z.{digits}g} {column.unit or ''}".strip()


def unknown_in_words(row: Any, columns: Sequence[Column], used: Iterable[int]) -> str:
    """A sentence to append that names the used columns which a row lacks; empty if it has all."""
    names = [columns[index].name for index in used if math.isnan(row[index])]
    return f" Unknown: {abridge(names)}." if names else ""
