"""Forests and boosted trees, kept and applied as plain arrays."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from medclf.core.compiled import kernel
from medclf.core.parameters import POSITIVE, SWITCH, between, optional, whole
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns, require
from medclf.learn.boosting import boost
from medclf.learn.forest_growth import grow_forest
from medclf.learn.projections import Lda

MAX_ROWS_PER_TREE = 10_000  # with the size of leaves, this bounds a forest's time and file


class _Trees(Classifier):
    """The nodes of all trees in a row; `roots_` is where each tree starts.

    `nodes_` is `(nodes, 3)`: the encoded column tested, the next node when its value is at most
    `cuts_`, and the next node otherwise. A leaf has column -1, then its row of `leaves_`.
    """

    def _store(self, trees: list[tuple[np.ndarray, ...]]) -> None:
        """Each tree is (column or -1, left, right, cut, values), by node."""
        sizes = [len(tree[0]) for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]])
        column, left, right, cuts, values = map(np.concatenate, zip(*trees, strict=True))
        offset, leaf = np.repeat(self.roots_, sizes), column < 0
        left = np.where(leaf, np.cumsum(leaf) - 1, left + offset)
        self.nodes_ = np.column_stack([column, left, np.where(leaf, 0, right + offset)])
        self.nodes_ = self.nodes_.astype(np.int32)
        self.cuts_, self.leaves_ = np.where(leaf, 0.0, cuts), values[leaf]

    def _summed(self, rows: np.ndarray, width: int) -> np.ndarray:
        """Sum the leaves that rows reach. Leaves with one value fill the columns in turn."""
        count = len(self.nodes_)
        require(self.nodes_.shape == (count, 3) and self.cuts_.shape == (count,))
        require(self.nodes_.dtype == np.int32 and self.roots_.dtype == np.int64)
        inner = self.nodes_[:, 0] >= 0
        children, leaves = self.nodes_[inner, 1:], self.nodes_[~inner, 1]
        require(np.all((children > np.flatnonzero(inner)[:, None]) & (children < count)))
        require(np.all((leaves >= 0) & (leaves < len(self.leaves_))))
        require(np.all((self.roots_ >= 0) & (self.roots_ < count)) and self.roots_.ndim == 1)
        require(
            self.nodes_[:, 0].max() < rows.shape[1] and self.leaves_.shape[1:] in [(1,), (width,)]
        )
        sums = np.zeros((len(rows), width))
        _descend(rows, self.roots_, self.nodes_, self.cuts_, self.leaves_, sums)
        return sums

    def _form(self, width: int) -> forms.Trees:
        tests, children = self.nodes_[:, 0], self.nodes_[:, 1:]
        return forms.Trees(self.roots_, tests, self.cuts_, children, self.leaves_, width)

    def describe(self) -> str:
        """The size of the model, and the columns that it leans on most."""
        top = np.argsort(-self.importances_, kind="stable")[:10]
        leading = ", ".join(f"{self.names_[i]} {self.importances_[i]:.0%}" for i in top)
        return f"{len(self.roots_):,} trees, {len(self.leaves_):,} leaves\nShare of gain: {leading}"


@dataclass(repr=False, eq=False)
class Forest(_Trees):
    """A random forest (Breiman 2001); with `extra`, extremely randomised trees (Geurts 2006).

    `features` is the share of columns tried at each node, by default the root of their number.
    `min_rows` is the least in a leaf, by default 1 for every 2,000 rows that a tree is grown on.
    `oblique` offers the trees linear discriminants too, so that they can cut across columns.
    """

    trees: Annotated[int, whole(1, 10_000)] = 300
    features: Annotated[float | None, optional(between(0.001, 1))] = None
    min_rows: Annotated[int | None, optional(whole(1, 1_000_000))] = None
    extra: Annotated[bool, SWITCH] = False
    oblique: Annotated[bool, SWITCH] = False
    random_state: int = 0

    grid: ClassVar = {"features": [None, 0.4], "min_rows": [None, 3, 10]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        rows = self._encode(X, columns, "standard")
        width = rows.shape[1]
        self.discriminants_ = (
            self._discriminants(rows, codes) if self.oblique else np.zeros((width, 0))
        )
        widened, drawn = self._with_discriminants(rows), min(len(rows), MAX_ROWS_PER_TREE)
        gains = np.zeros(widened.shape[1])
        grown = grow_forest(
            widened,
            codes,
            weights,
            gains,
            trees=self.trees,
            drawn=drawn if not self.extra or drawn < len(rows) else None,
            tried=int(self.features * len(gains) if self.features else len(gains) ** 0.5),
            min_rows=int(self.min_rows or max(drawn // 2000, 1)),
            extra=bool(self.extra),
            seed=self.random_state,
        )
        self._store(list(grown))
        parts = self.discriminants_**2 / np.maximum(np.sum(self.discriminants_**2, axis=0), 1e-300)
        self.importances_ = self._by_column(np.maximum(gains[:width] + parts @ gains[width:], 0))
        self.names_ = [column.name for column in self._named(columns)]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        votes = self._summed(self._with_discriminants(self._encoded(X)), len(self.classes_))
        return votes / votes.sum(axis=1, keepdims=True)

    def as_forms(self) -> list[forms.Form]:
        """The columns with their discriminants, and the trees' votes."""
        widened = forms.Linear.picking(range(len(self.discriminants_)))
        added = forms.Linear.of(self.discriminants_.T)
        return [
            self.encoder_.form(),
            forms.Linear(widened.terms + added.terms, widened.bias + added.bias),
            forms.Each("single"),
            self._form(len(self.classes_)),
            forms.Shares(),
        ]

    def _discriminants(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The discriminants' directions, shrunk the more the fewer rows there are to a column."""
        lda = Lda(shrinkage=min(0.02 + self.n_features_in_ / len(rows), 0.9)).fit(rows, codes)
        return lda.loadings_ / lda.encoder_.scale_[:, None]

    def _with_discriminants(self, rows: np.ndarray) -> np.ndarray:
        """Rows with their discriminants, rounded to the single precision that trees are cut in."""
        widened = np.hstack([rows, rows @ self.discriminants_]).clip(-1e38, 1e38)
        return widened.astype(np.float32).astype(np.float64)


@dataclass(repr=False, eq=False)
class Boosting(_Trees):
    """Gradient-boosted trees on binned columns: `rounds` steps of size `rate`.

    Each round adds a tree of at most `leaves` leaves for each class, or one for two classes.
    `features` is the share of columns tried at each node. `min_rows` is the least in a leaf, by
    default a fiftieth of the rows, from 2 to 20.
    """

    rounds: Annotated[int, whole(1, 10_000)] = 150
    rate: Annotated[float, POSITIVE] = 0.1
    leaves: Annotated[int, whole(2, 1024)] = 8
    features: Annotated[float, between(0.001, 1)] = 0.5
    min_rows: Annotated[int | None, optional(whole(1, 1_000_000))] = None
    random_state: int = 0

    grid: ClassVar = {"leaves": [3, 8, 24], "rate": [0.03, 0.1]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        rows = self._encode(X, columns, None)
        self.baseline_, trees, gains = boost(
            rows,
            codes,
            weights,
            rounds=self.rounds,
            learning_rate=float(self.rate),
            leaves=self.leaves,
            features=self.features,
            min_rows=int(self.min_rows or min(max(len(rows) // 50, 2), 20)),
            seed=self.random_state,
        )
        self._store(trees)
        self.importances_ = self._by_column(gains)
        self.names_ = [column.name for column in self._named(columns)]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._encoded(X)
        scores = np.zeros((len(rows), len(self.classes_)))
        scored = len(self.baseline_)  # of two classes, only the second has trees
        require(scored > 0)
        scores[:, -scored:] = self.baseline_ + self._summed(rows, scored)
        return softmax(scores, axis=1)

    def as_forms(self) -> list[forms.Form]:
        """The trees' scores, added to the baseline."""
        scored = len(self.baseline_)
        places = np.eye(len(self.classes_))[:, -scored:]
        scores = forms.Linear.of(places, places @ self.baseline_)
        return [self.encoder_.form(), self._form(scored), scores, forms.SOFTMAX]


@kernel
def _descend(
    rows: np.ndarray,
    roots: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each tree's leaf to `sums`.

    Explanations ask for rows that differ from the row before in one column. A tree is then walked
    again only if its last path tested that column.
    """
    width, columns = leaves.shape[1], rows.shape[1]
    changed = np.full(len(rows), columns)  # the one column, or else a place that every walk marks
    for row in range(1, len(rows)):
        count = last = 0
        for column in range(columns):
            if rows[row, column] != rows[row - 1, column]:
                count, last = count + 1, column
                if count > 1:
                    break
        if count <= 1:
            changed[row] = last
    walk = node = 0
    tested_in = np.zeros(columns + 1, np.int64)  # the last walk that tested each column
    for tree in range(len(roots)):
        first = tree * width % sums.shape[1]
        for row in range(len(rows)):
            if tested_in[changed[row]] == walk:
                walk, node = walk + 1, roots[tree]
                tested_in[columns] = walk
                while nodes[node, 0] >= 0:
                    tested_in[nodes[node, 0]] = walk
                    node = nodes[node, 1 if rows[row, nodes[node, 0]] <= cuts[node] else 2]
            for value in range(width):
                sums[row, first + value] += leaves[nodes[node, 1], value]
