"""Logistic regression with an L1 penalty, along a path of penalties by coordinate descent.

Tibshirani, J R Stat Soc B 58:267 (1996); Friedman, Hastie and Tibshirani, J Stat Softw 33:1 (2010).
The objective is glmnet's: the mean log loss plus the penalty times the sum of absolute
coefficients, on standardised columns, with a free intercept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax, softmax

from medclf.core.compiled import kernel
from medclf.core.parameters import POSITIVE, among, optional
from medclf.learn.base import Columns, inner_splits
from medclf.learn.encode import Encoder
from medclf.learn.logistic import Linear
from medclf.learn.selection import Selector
from medclf.learn.tuning import ENOUGH_ROWS, INNER_FOLDS

_SHARES = np.geomspace(1, 1e-3, 46)  # of the least penalty that leaves every coefficient at 0
_PATIENCE = 6  # penalties tried past the best one on the inner folds
_TOLERANCE = 1e-9  # of the loss, in one coefficient's step
_MOST_NEWTON_STEPS, _MOST_SWEEPS = 30, 2000


@dataclass(repr=False, eq=False)
class Lasso(Linear):
    """A sparse linear model. Without `penalty`, it is chosen on inner folds by patient.

    `rule` "min" takes the penalty with the least log loss there, and "1se" the largest one within
    a standard error of that, which keeps fewer columns.
    """

    penalty: Annotated[float | None, optional(POSITIVE)] = None
    rule: Annotated[str, among("min", "1se")] = "min"
    random_state: int = 0

    grid: ClassVar = {"rule": ["min", "1se"]}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        columns: Columns = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        rows = self._encode(X, columns, "standard")
        path = _Path(rows, codes, weights, len(self.classes_))
        penalties = path.largest * _SHARES
        if self.penalty is None:
            chosen = self._choose(rows, codes, weights, groups, penalties)
            self.penalty_ = float(penalties[chosen])
        else:
            self.penalty_ = float(self.penalty)
        for penalty in (*penalties[penalties > self.penalty_], self.penalty_):
            path.move_to(penalty)
        self.coef_, self.intercept_ = path.coef, path.intercept
        self.importances_ = self._by_column(np.linalg.norm(self.coef_, axis=0) * rows.std(axis=0))
        return self

    def describe(self) -> str:
        """The penalty, and the coefficients that are not 0, in the units of the table."""
        used = self.coef_.any(axis=0)
        kept = f"Penalty {self.penalty_:.4g} keeps {used.sum()} of {len(used)} coefficients."
        return f"{kept}\n{self._coefficients(used)}"

    def _choose(
        self,
        rows: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        penalties: np.ndarray,
    ) -> int:
        """The number of the penalty to use. All folds go down the path together, to stop early."""
        folds = inner_splits(codes, groups, INNER_FOLDS, seed=self.random_state, enough=ENOUGH_ROWS)
        shares = np.concatenate([[], *(weights[test] for _, test in folds)])
        if not shares.any():
            return len(penalties) // 2
        shares /= shares.sum()
        classes = len(self.classes_)
        paths = [_Path(rows[train], codes[train], weights[train], classes) for train, _ in folds]
        tests = [(rows[test], codes[test]) for _, test in folds]
        losses: list[np.ndarray] = []
        best = 0
        for number, penalty in enumerate(penalties):
            for path in paths:
                path.move_to(penalty)
            losses.append(np.hstack([p.losses(*t) for p, t in zip(paths, tests, strict=True)]))
            if losses[-1] @ shares < losses[best] @ shares:
                best = number
            elif number - best >= _PATIENCE:
                break
        if self.rule == "min":
            return best
        least = losses[best] @ shares
        error = np.linalg.norm((losses[best] - least) * shares)
        return int(np.argmax(np.array(losses) @ shares <= least + error))


@dataclass(repr=False, eq=False)
class LassoSelector(Selector):
    """The columns that the lasso keeps, or the first `components` to enter as the penalty falls.

    At least one is kept.
    """

    random_state: int = 0

    def fit(
        self, X: Any, y: Any, groups: np.ndarray | None = None, columns: Columns = None
    ) -> Self:
        X, codes = self._labelled(X, y)
        named = self._named(columns)
        if self.components is None:
            model = Lasso(random_state=self.random_state).fit(X, codes, None, named, groups)
            ranked = np.argsort(-model.importances_, kind="stable")
            if count := np.count_nonzero(model.importances_):
                return self._keep(ranked[:count].tolist(), columns)
        entered: dict[int, None] = {}
        wanted = self.components or 1
        for active in _entering(Encoder().fit(X, columns=named), X, codes):
            entered |= dict.fromkeys(active)
            if len(entered) >= wanted:
                break
        return self._keep(list(entered)[:wanted] or [0], columns)

    def describe(self) -> str:
        """The columns kept."""
        return self._kept_line()


def _entering(encoder: Encoder, X: np.ndarray, codes: np.ndarray) -> Iterator[list[int]]:
    """At each penalty, the input columns in the model, from the largest coefficient down."""
    path = _Path(encoder.transform(X), codes, np.ones(len(X)), int(codes.max()) + 1)
    for penalty in path.largest * _SHARES:
        path.move_to(penalty)
        sizes = np.linalg.norm(path.coef, axis=0)
        ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        yield encoder.sources_[ranked].tolist()


class _Path:
    """The solution at one penalty, from which that at the next is found.

    Of two classes only the second has coefficients.
    """

    def __init__(self, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, classes: int):
        self.design = np.vstack([np.ones(len(rows)), rows.T])
        self.truth = (codes == np.arange(classes)[:, None]).astype(float)
        self.weights = weights / (weights.sum() or 1.0)
        self.scored = range(classes <= 2, classes)
        priors = self.truth @ self.weights
        self.terms = np.zeros((classes, len(self.design)))
        self.terms[:, 0] = np.log(priors.clip(1e-9) / priors.clip(1e-9)[0])
        self.scores = np.repeat(self.terms[:, :1], len(rows), axis=1)
        slopes = ((self.truth - priors[:, None]) * self.weights) @ rows
        self.largest = max(float(np.abs(slopes).max()), 1e-9)

    @property
    def coef(self) -> np.ndarray:
        return self.terms[:, 1:].copy()

    @property
    def intercept(self) -> np.ndarray:
        return self.terms[:, 0].copy()

    def losses(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The log loss of each new row."""
        return -log_softmax(rows @ self.coef.T + self.intercept, axis=1)[range(len(rows)), codes]

    def move_to(self, penalty: float) -> None:
        """Newton steps, a class at a time, over the terms that are in the model or would enter."""
        for _ in range(_MOST_NEWTON_STEPS):
            gain = 0.0
            for k in self.scored:
                p = softmax(self.scores, axis=0)[k]
                slopes = self.design @ ((self.truth[k] - p) * self.weights)
                live = (self.terms[k] != 0) | (np.abs(slopes) > penalty * (1 + 1e-9))
                live[0] = True
                design, before = self.design[live], self.terms[k, live]
                scaled = design * np.sqrt(self.weights * (p * (1 - p)).clip(1e-5))
                hessian, after = scaled @ scaled.T, before.copy()
                _descend(hessian, slopes[live], after, penalty)
                step = after - before
                self.terms[k, live] = after
                self.scores[k] += step @ design
                gain = max(gain, step @ hessian @ step)
            if gain < 1e4 * _TOLERANCE:
                return


@kernel(fastmath=True)
def _descend(hessian: np.ndarray, slopes: np.ndarray, terms: np.ndarray, penalty: float) -> None:
    """Minimise the penalised quadratic, one term at a time. The first term has no penalty."""
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for j in range(len(terms)):
            curvature = hessian[j, j]
            if curvature <= 0:
                continue
            pull, cost = slopes[j] + curvature * terms[j], penalty if j > 0 else 0.0
            value = (max(pull - cost, 0.0) + min(pull + cost, 0.0)) / curvature
            step = value - terms[j]
            if step != 0:
                terms[j] = value
                for i in range(len(terms)):
                    slopes[i] -= hessian[j, i] * step
                gain = max(gain, curvature * step * step)
        if gain < _TOLERANCE:
            return
