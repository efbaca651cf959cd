"""Numbering rows so that those which belong together share a number."""

import numpy as np
import polars as pl


def row_numbers(X: np.ndarray) -> np.ndarray:
    """A number for each row of `(n, p)` floats, the same for equal rows; NaN equals NaN."""
    return np.unique(row_bytes(X), return_inverse=True)[1]


def row_bytes(X: np.ndarray) -> np.ndarray:
    """Each row as one opaque value, rounded to single precision as a spreadsheet might."""
    plain = np.ascontiguousarray(np.where(np.isnan(X), np.inf, X + 0.0), np.float32)
    return plain.view(f"V{plain.shape[1] * 4}").ravel()


def value_numbers(column: pl.Series) -> np.ndarray:
    """A number for each cell, the same for equal values; an empty cell equals no other."""
    ranks = column.rank("dense").cast(pl.Int64)
    return ranks.fill_null(-pl.int_range(len(column), eager=True)).to_numpy()


def link_pairs(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the connected parts of a graph of `count` nodes from 0, in the order of the nodes."""
    if not len(first):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def link(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number the groups from 0, after joining those whose rows share a value."""
    own = np.unique(groups, return_inverse=True)[1]
    _, firsts, value = np.unique(values, return_index=True, return_inverse=True)
    other = own[firsts[value]]
    return link_pairs(int(own.max()) + 1, own[own != other], other[own != other])[own]
