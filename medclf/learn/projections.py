"""Reducers that mix the columns linearly: PCA, truncated SVD and linear discriminants."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from medclf.core.dataset import Column
from medclf.core.parameters import SCALE, Rule, between, either, optional, whole
from medclf.core.wording import aligned
from medclf.learn import forms
from medclf.learn.base import Columns, NeedsClasses, Reducer

_SHARE = Rule(lambda value: isinstance(value, float) and 0 < value <= 1, "a share such as 0.95")
_NEGLIGIBLE = 1e-4  # a standard deviation, in units of the columns' own, that counts as none
_ENOUGH_ROWS = 10  # a column, to estimate the correlations within classes unshrunk


class _Projection(Reducer):
    """Scores are the encoded columns times `loadings_`.

    `components` is a count (int) or a share of the variance to reach (float). No more are kept
    than the data has. `deviations_` and `explained_` cover all that it has, kept or not.
    """

    prefix: ClassVar[str]
    heading: ClassVar[str] = "Standard deviation"
    components: Annotated[float | None, optional(either(whole(1, 1_000_000), _SHARE))]

    def transform(self, X: Any) -> np.ndarray:
        """The `(n, components)` scores."""
        return self._encoded(X) @ self.loadings_

    def as_forms(self) -> list[forms.Form]:
        """The scores."""
        return [self.encoder_.form(), forms.Linear.of(self.loadings_.T)]

    def describe(self) -> str:
        """The variance table, to a few lines past the last component kept."""
        kept, total = len(self.columns_out_), len(self.explained_)
        figures = np.column_stack([self.deviations_, self.explained_, self.explained_.cumsum()])
        rows = [
            [f"{self.prefix}{index + 1}", f"{deviation:.6f}", f"{share:.6f}", f"{reached:.6f}"]
            for index, (deviation, share, reached) in enumerate(figures[: kept + 3])
        ]
        table = aligned(["Component", self.heading, "Share", "Cumulative"], rows)
        share = figures[kept - 1, 2]
        return f"{table}\nKept: {kept} of {total} components, with {share:.2%} of the variance"

    def methods(self) -> str:
        """The rule for how many are kept, as a report states it."""
        if isinstance(self.components, float):
            return f"the fewest that explain {100 * self.components:g}% of the variance"
        return "all" if self.components is None else f"at most {self.components}"

    def _keep(self, axes: np.ndarray, deviations: np.ndarray) -> Self:
        """Store the leading columns of `axes`, each with its largest entry made positive."""
        rank = max(1, np.count_nonzero(deviations > 1e-7 * deviations[0]))
        self.deviations_ = deviations[:rank]
        self.explained_ = self.deviations_**2 / (np.sum(self.deviations_**2) or 1.0)
        wanted = rank if self.components is None else self.components
        if isinstance(wanted, float):
            wanted = int(np.searchsorted(self.explained_.cumsum(), wanted - 1e-12)) + 1
        axes = axes[:, : min(wanted, rank)]
        largest = axes[np.abs(axes).round(10).argmax(axis=0), np.arange(axes.shape[1])]
        self.loadings_ = axes * np.where(largest < 0, -1, 1)
        self.columns_out_ = tuple(Column(f"{self.prefix}{i + 1}") for i in range(axes.shape[1]))
        return self


@dataclass(repr=False, eq=False)
class Pca(_Projection):
    """Principal components of the standardised columns, as R's `prcomp(X, scale. = TRUE)`."""

    components: float | None = 0.99

    prefix = "PC"

    def fit(self, X: Any, y: Any = None, columns: Columns = None) -> Self:
        rows = self._encode(self._validated(X, reset=True), columns, "standard")
        dof = max(len(rows) - 1, 1)
        std = _std(rows, dof)
        values, axes = _singular(rows / std)
        return self._keep(axes / std[:, None], values / np.sqrt(dof))


@dataclass(repr=False, eq=False)
class Svd(_Projection):
    """The truncated singular value decomposition of the table, which is not centred.

    Columns are first scaled to [0, 1], or their units would decide; `scale=None` leaves them.
    Shares are of the sum of squares.
    """

    components: float | None = 0.99
    scale: Annotated[str | None, SCALE] = "range"

    prefix, heading = "SV", "Singular value"

    def fit(self, X: Any, y: Any = None, columns: Columns = None) -> Self:
        values, axes = _singular(self._encode(self._validated(X, reset=True), columns, self.scale))
        return self._keep(axes, values)


@dataclass(repr=False, eq=False)
class Lda(NeedsClasses, _Projection):
    """Fisher's linear discriminants, with unit variance within classes, as R's `MASS::lda`.

    `shrinkage`, from 0 to 1, draws the correlations within classes towards 0. By default it is
    Ledoit and Wolf's (2004) up to five rows a column, and fades to none at ten, where it no longer
    gains anything.
    """

    components: float | None = None
    shrinkage: Annotated[float | None, optional(between(0, 1))] = None

    prefix, heading = "LD", "Between / within"

    def fit(self, X: Any, y: Any, columns: Columns = None) -> Self:
        X, codes = self._labelled(X, y)
        rows = self._encode(X, columns, "standard")
        sizes = np.bincount(codes)
        means = np.array([rows[codes == code].mean(axis=0) for code in range(len(sizes))])
        dof = max(len(rows) - len(sizes), 1)
        within = rows - means[codes]
        # A column that is constant within each class separates them, and must stay.
        std = np.maximum(np.sqrt((within**2).sum(axis=0) / dof), _std(rows, dof) / 100)
        values, basis = _singular(rows / std)
        basis = basis[:, : max(1, np.count_nonzero(values > _NEGLIGIBLE * np.sqrt(dof)))]
        within = (within / std) @ basis
        self.shrinkage_ = self._shrinkage(within, dof)
        variances, axes = np.linalg.eigh(within.T @ within / dof)
        variances = (1 - self.shrinkage_) * variances + self.shrinkage_ * variances.mean()
        whiten = basis @ axes / np.sqrt(np.maximum(variances, _NEGLIGIBLE**2)) / std[:, None]
        contrasts = max(len(sizes) - 1, 1)
        ratios, axes = _singular(np.sqrt(sizes / contrasts)[:, None] * means @ whiten)
        return self._keep(whiten @ axes, ratios[:contrasts])

    def _shrinkage(self, within: np.ndarray, dof: int) -> float:
        if self.shrinkage is not None:
            return float(self.shrinkage)
        need = min(2 - 2 * dof / (_ENOUGH_ROWS * within.shape[1]), 1)
        if need <= 0:
            return 0.0
        from sklearn.covariance import ledoit_wolf_shrinkage

        return need * max(float(ledoit_wolf_shrinkage(within, assume_centered=True)), 0.01)


def _std(centred: np.ndarray, dof: int) -> np.ndarray:
    """Standard deviations of encoded columns, with 1 for a constant one."""
    std = np.sqrt((centred**2).sum(axis=0) / dof)
    return np.where(np.ptp(centred, axis=0) > 1e-6, std, 1.0)


def _singular(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Singular values, falling, and the right singular vectors as columns."""
    square = np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows
    _, values, axes = np.linalg.svd(square, full_matrices=False)
    return values, axes.T
