"""ComBat: removing each site's shift and scale from every numeric column.

Johnson, Li and Rabinovic, Biostatistics 8:118 (2007), with parametric priors. No covariate is
protected: the class is unknown for a new patient.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from medclf.core.errors import InputError
from medclf.core.parameters import Rule
from medclf.core.wording import aligned
from medclf.learn.base import Columns, Reducer
from medclf.learn.reductions import USUAL_SITE

LEAST_ROWS = 3  # of a site, for it to get estimates of its own
_NAME = Rule(lambda value: isinstance(value, str), "the site's column, as in combat:scanner")
_MOST_ROUNDS = 200


@dataclass(repr=False, eq=False)
class Combat(Reducer):
    """Harmonise by the nominal column `components`, or its `meta_` form, which is then dropped.

    A row of a site that training never saw, or saw fewer than 3 times, passes unchanged: it is
    taken to be like the pooled training sites, and its answer never depends on other new rows.
    """

    components: Annotated[str, _NAME] = USUAL_SITE

    def fit(self, X: Any, y: Any = None, columns: Columns = None) -> Self:
        X, named = self._validated(X, reset=True), self._named(columns)
        wanted = (self.components.casefold(), f"meta_{self.components}".casefold())
        found = [k for k, c in enumerate(named) if c.name.casefold() in wanted and c.values]
        if not found or len(named) == 1:
            raise InputError(f"combat needs the nominal column {self.components}, and others.")
        self.site_, names = found[0], named[found[0]].values or ()
        self.columns_out_ = named[: self.site_] + named[self.site_ + 1 :]
        sites, rows = X[:, self.site_], np.delete(X, self.site_, axis=1)
        sizes = (sites[:, None] == np.arange(len(names))).sum(axis=0)
        known = np.flatnonzero(sizes >= LEAST_ROWS)
        self.sites_ = {names[site]: int(sizes[site]) for site in known}
        # A value x becomes x * slope + intercept. The last row is for all other sites.
        self.slopes_ = np.ones((len(names) + 1, rows.shape[1]))
        self.intercepts_ = np.zeros_like(self.slopes_)
        parts = [rows[sites == site] for site in known]
        usable = np.array([column.values is None for column in self.columns_out_])
        for part in parts:  # a column needs a spread at every site
            usable &= np.fmax.reduce(part) > np.fmin.reduce(part)
        self.harmonised_ = int(usable.sum()) * (len(parts) > 1)
        if self.harmonised_:
            cells = np.ix_(known, np.flatnonzero(usable))
            self.slopes_[cells], self.intercepts_[cells] = _estimate([p[:, usable] for p in parts])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The other columns, harmonised."""
        X, others = self._new_rows(X), len(self.slopes_) - 1
        codes = X[:, self.site_]
        sites = np.where((codes >= 0) & (codes < others), codes, others).astype(int)
        return np.delete(X, self.site_, axis=1) * self.slopes_[sites] + self.intercepts_[sites]

    def describe(self) -> str:
        """The sites, and what becomes of any other."""
        sites = aligned(["Site", "Rows"], [[name, str(n)] for name, n in self.sites_.items()])
        return (
            f"ComBat harmonised {self.harmonised_} of {len(self.columns_out_)} columns by "
            f"{self.components}. Rows of any other site pass unchanged.\n{sites}"
        )


def _estimate(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts, (sites, columns), from each site's rows."""
    counts = np.array([(~np.isnan(part)).sum(axis=0) for part in parts])
    means = np.array([np.nanmean(part, axis=0) for part in parts])
    squares = np.array([np.nanvar(part, axis=0) for part in parts]) * counts
    centre = (means * counts).sum(axis=0) / counts.sum(axis=0)
    spread = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0))
    shifts, squares = (means - centre) / spread, squares / spread**2
    variances = squares / (counts - 1)
    if len(centre) > 2:  # else there are too few columns to learn a prior from
        shifts, variances = _shrunk(shifts, squares, counts)
    slopes = 1 / np.sqrt(variances)
    return slopes, centre - (centre + shifts * spread) * slopes


def _shrunk(
    shifts: np.ndarray, squares: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each site's shifts and variances, drawn towards what its other columns show."""
    variances = squares / (counts - 1)
    (usual, tau), (mean, variance) = (
        (a.mean(axis=1, keepdims=True), a.var(axis=1, ddof=1, keepdims=True) + 1e-12)
        for a in (shifts, variances)
    )
    shape, scale = 2 + mean**2 / variance, mean + mean**3 / variance  # of an inverse gamma prior
    for _ in range(_MOST_ROUNDS):
        drawn = (tau * counts * shifts + variances * usual) / (tau * counts + variances)
        residual = squares + counts * (shifts - drawn) ** 2
        before, variances = variances, (residual / 2 + scale) / (counts / 2 + shape - 1)
        if np.allclose(before, variances, 1e-8, 0):
            break
    return drawn, variances
