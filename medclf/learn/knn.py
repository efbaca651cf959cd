"""Nearest neighbours, with ties that do not depend on the order of the rows."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.parameters import SCALE, whole
from medclf.learn.base import Classifier, Columns, require


@dataclass(repr=False, eq=False)
class Knn(Classifier):
    """A vote of the `k` nearest training rows by Euclidean distance.

    All rows as near as the k-th vote too. Tables of symptoms are full of such ties, and taking
    the first k would favour whichever class comes first in the file. A tied vote goes to the
    class with the nearer rows.
    """

    k: Annotated[int, whole(1, 10_000)] = 5
    scale: Annotated[str | None, SCALE] = "standard"

    keeps_rows = True
    grid: ClassVar = {"k": [1, 3, 5, 9, 15, 25, 41]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        voting = weights > 0
        self.rows_ = np.asfortranarray(self._encode(X, columns, self.scale)[voting])
        self.labels_, self.weights_ = codes[voting], weights[voting]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        queries = self._encoded(X)
        count, labels = len(self.rows_), self.labels_.astype(np.int64)
        require(self.rows_.shape == (count, queries.shape[1]) and self.k >= 1)
        require(labels.shape == self.weights_.shape == (count,))
        require(labels.min() >= 0 and labels.max() < len(self.classes_))
        votes = np.zeros((len(queries), len(self.classes_)))
        by_column = np.ascontiguousarray(self.rows_.T, np.float64)
        _vote(queries, by_column, labels, self.weights_, np.empty(min(self.k, count)), votes)
        return votes / votes.sum(axis=1, keepdims=True)

    def describe(self) -> str:
        """One line on the model."""
        return f"A vote of the {self.k} nearest of {len(self.rows_):,} training rows."


@kernel
def _vote(
    queries: np.ndarray,
    by_column: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add each query's neighbours to `votes`. `nearest` is room for k squared distances."""
    width, count = by_column.shape
    distances = np.empty(count)
    last = len(nearest) - 1
    for query in range(len(queries)):
        distances[:] = 0.0
        for column in range(width):
            value, values = queries[query, column], by_column[column]
            for row in range(count):
                distances[row] += (values[row] - value) ** 2
        nearest[:] = np.inf
        for row in range(count):
            if distances[row] < nearest[last]:
                place = last
                while place > 0 and nearest[place - 1] > distances[row]:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = distances[row]
        radius = nearest[last] * (1 + 1e-9)  # equal distances differ by rounding
        for row in range(count):
            if distances[row] <= radius:
                votes[query, labels[row]] += weights[row] * (1 + 1e-6 / (1 + distances[row]))
