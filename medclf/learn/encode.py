"""From a table with nominal columns and gaps to plain numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from medclf.core.dataset import Column, numbered_columns
from medclf.core.errors import InputError
from medclf.learn import forms

MAX_ENCODED_CELLS = 500_000_000
MOST_INDICATORS = 50  # of one column
LEAST_ROWS = 10  # of a value that gets an indicator, where not all can


@dataclass(repr=False, eq=False)
class Encoder(BaseEstimator):
    """Fill gaps with the mean or mode, one-hot code the nominal columns, and scale.

    A nominal column gives one indicator for each value met in training, or one in all when there
    are two; a value not met counts as missing. Of very many values, such as postcodes, only the
    common ones get an indicator. `scale` is "standard" (mean 0, population standard deviation 1),
    "range" (0 to 1) or `None`. Scaling makes a constant column zero.

    `sources_` is the input column of each output column, `codes_` the nominal value that it
    indicates (-1 for a numeric one), and `names_` its name.
    """

    scale: str | None = "standard"

    def fit(self, X: np.ndarray, columns: tuple[Column, ...] | None = None) -> Self:
        known = ~np.isnan(X)
        self.fill_ = X.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        self.seen_: dict[str, np.ndarray] = {}
        outputs = []
        for index, column in enumerate(columns or numbered_columns(X.shape[1])):
            if column.values is None or not known[:, index].any():
                outputs.append((index, -1, column.name))
                continue
            codes, counts = np.unique(X[known[:, index], index].astype(int), return_counts=True)
            self.fill_[index], self.seen_[str(index)] = codes[counts.argmax()], codes
            shown = codes[1:] if len(codes) == 2 else codes
            if len(codes) > MOST_INDICATORS:
                common = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
                shown = np.sort(codes[common[: max((counts >= LEAST_ROWS).sum(), 1)]])
            outputs += [(index, code, f"{column.name}={column.values[code]}") for code in shown]
        if len(X) * len(outputs) > MAX_ENCODED_CELLS:
            raise InputError(
                f"The nominal columns expand to {len(outputs):,} columns of {len(X):,} rows, over "
                f"the limit of {MAX_ENCODED_CELLS:,} cells. Leave out free text with --ignore."
            )
        sources, indicated, names = zip(*outputs, strict=True)
        self.sources_, self.codes_, self.names_ = np.array(sources), np.array(indicated), names
        self.offset_, self.scale_ = self._scaling(self._expand(X))
        return self

    def form(self) -> forms.Encode:
        """What `transform` does."""
        return forms.Encode(
            self.fill_, self.seen_, self.sources_, self.codes_, self.offset_, self.scale_
        )

    def transform(self, X: np.ndarray) -> np.ndarray:
        expanded = self._expand(X)
        expanded -= self.offset_
        expanded /= self.scale_
        return expanded

    def methods(self) -> list[str]:
        """What was done to the columns, as clauses for a report."""
        scaling = {"standard": "standardised", "range": "scaled to between 0 and 1"}
        clauses = ["nominal columns were coded as indicators"] if self.seen_ else []
        if self.scale and (self.codes_ < 0).any():
            clauses.append(f"numeric columns were {scaling[self.scale]}")
        return clauses

    def _expand(self, X: np.ndarray) -> np.ndarray:
        filled = np.ascontiguousarray(np.where(np.isnan(X), self.fill_, X))
        if not self.seen_:
            return filled
        for key, codes in self.seen_.items():
            filled[~np.isin(filled[:, int(key)], codes), int(key)] = self.fill_[int(key)]
        expanded = filled.take(self.sources_, axis=1)
        nominal = self.codes_ >= 0
        expanded[:, nominal] = expanded[:, nominal] == self.codes_[nominal]
        return expanded

    def _scaling(self, expanded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.scale is None:
            return np.zeros(expanded.shape[1]), np.ones(expanded.shape[1])
        low, high = expanded.min(axis=0), expanded.max(axis=0)
        constant = high - low <= 1e-12 * np.abs(high)  # up to rounding error
        offset, scale = (
            (low, high - low) if self.scale == "range" else (expanded.mean(0), expanded.std(0))
        )
        return offset, np.where(constant | (scale == 0), 1.0, scale)
