"""ID3, with numeric columns cut into bins."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from medclf.core.dataset import Column
from medclf.core.parameters import whole
from medclf.learn import forms
from medclf.learn.base import Columns
from medclf.learn.tree_growth import TINY, grow
from medclf.learn.trees import DecisionTree


@dataclass(repr=False, eq=False)
class Id3(DecisionTree):
    """An unpruned tree by information gain, with a branch for each value (Quinlan 1986).

    A numeric column is cut into `bins` of about equal counts on the training rows; `edges_` holds
    their upper ends, by column number. Missing values are treated as in C4.5.
    """

    bins: Annotated[int, whole(2, 100)] = 4

    grid: ClassVar = {"bins": [2, 3, 4, 6, 10]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        named = list(self._named(columns))
        self.edges_ = {}
        for index, column in enumerate(named):
            if column.values is None:
                known = ~np.isnan(X[:, index]) & (weights > 0)
                edges = self.edges_[str(index)] = self._edges(X[known, index], weights[known])
                ends = pairwise([-np.inf, *edges, np.inf])
                named[index] = Column(column.name, tuple(f"({a:.10g}, {b:.10g}]" for a, b in ends))
        self.columns_ = tuple(named)
        table, labels, weights = self._training(X, codes, weights)
        # A branch needs half a row, or the parts of rows with gaps would multiply without end.
        least = max(min(weights.min(), 1.0) / 2, 2 * TINY)
        classes = len(self.classes_)
        self._keep(
            grow(
                table,
                self._arity(),
                labels,
                weights,
                classes=classes,
                min_rows=least,
                by_ratio=False,
            )
        )
        return self

    def as_forms(self) -> list[forms.Form]:
        """The bins, then the tree."""
        return [forms.Bins(self.edges_), *super().as_forms()]

    def _edges(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        distinct = np.unique(values)
        if len(distinct) <= self.bins:
            return distinct[:-1]
        levels = np.arange(1, self.bins) / self.bins
        quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
        return np.unique(np.minimum(quantiles, distinct[-2]))

    def _coded(self, X: np.ndarray) -> np.ndarray:
        binned = X.copy()
        for key, edges in self.edges_.items():
            binned[:, int(key)] = np.searchsorted(edges, X[:, int(key)])
        return super()._coded(np.where(np.isnan(X), np.nan, binned))
