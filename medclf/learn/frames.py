"""From a pandas or polars frame to named columns and a table of floats."""

from typing import Any

import numpy as np

from medclf.core.dataset import Column


def is_frame(X: Any) -> bool:
    """Whether `X` is a frame with text for column names."""
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def columns_of(frame: Any) -> tuple[Column, ...]:
    """The frame's columns. A categorical one, or one that holds text, is nominal."""
    columns = []
    for name in frame.columns:
        cells = _cells(frame[name]) if np.asarray(frame[name]).dtype.kind in "OU" else []
        nominal = str(frame[name].dtype) == "category" or any(isinstance(c, str) for c in cells)
        values = {str(c) for c in _cells(frame[name]) if c is not None} if nominal else ()
        columns.append(Column(name, tuple(sorted(values)) or None))
    return tuple(columns)


def coded(frame: Any, columns: tuple[Column, ...]) -> np.ndarray:
    """The `(n, p)` table. A nominal value becomes its index, or NaN if it is not listed."""
    table = np.empty((len(frame), len(columns)))
    for out, name, column in zip(table.T, frame.columns, columns, strict=True):
        if column.values:
            codes = {value: code for code, value in enumerate(column.values)}
            out[:] = [None if c is None else codes.get(str(c)) for c in _cells(frame[name])]
        else:
            values = np.asarray(frame[name])
            out[:] = _cells(frame[name]) if values.dtype == object else values
    return table


def _cells(series: Any) -> list[Any]:
    """The values of a column, with `None` for the missing ones."""
    if hasattr(series, "notna"):
        series = series.astype(object).where(series.notna(), None)
    return series.to_list()
