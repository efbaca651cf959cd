"""Support vector machines, one against one, with probabilities that agree with their vote."""

import math
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.core.parallel import parallel_map
from medclf.core.parameters import POSITIVE, SCALE, Grid, among, between, optional, whole
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns, inner_splits
from medclf.learn.margin import factor_kernel, widest_margin

MANY_ROWS = 10_000  # libsvm is not tried on a pair of classes with more
MAX_RANK = 2_000  # of a factored kernel matrix; one of higher rank is approximated
MAX_RANK_OF_MANY_ROWS = 500  # the same, for a table of more than MANY_ROWS
PARALLEL_FROM = 1e9  # multiplications in one step of the factored solver
MAX_CLASSES = 100  # each pair of them has a machine


class _Machines(NamedTuple):
    """One machine for each pair of the classes in `present`, in the order of `combinations`."""

    support: np.ndarray  # (m, p) training rows
    coef: np.ndarray  # (m, pairs); a positive decision favours the first class of the pair
    intercept: np.ndarray  # (pairs,)
    present: np.ndarray


@dataclass(repr=False, eq=False)
class Svm(Classifier):
    """A soft-margin support vector machine for each pair of classes.

    `kernel` is "poly", (gamma u.v + coef0)^degree; "rbf", exp(-gamma |u - v|^2); or "linear".
    `gamma` defaults to 0.5 for "poly", and to 1 / total variance for "rbf".

    A class scores its worst decision value against any other, so a class that wins all its pairs
    is the likeliest. The probabilities are softmax(slope * score). Unless it is given, that one
    `slope` is fitted on inner folds by patient, which is steady even when a class has a single row.
    """

    kernel: Annotated[str, among("poly", "rbf", "linear")] = "poly"
    C: Annotated[float, POSITIVE] = 1.0
    degree: Annotated[int, whole(1, 5)] = 2
    gamma: Annotated[float | None, optional(POSITIVE)] = None
    coef0: Annotated[float, between(0, 1000)] = 3.0
    scale: Annotated[str | None, SCALE] = "standard"
    slope: Annotated[float | None, optional(POSITIVE)] = None
    random_state: int = 0

    grid: ClassVar[Grid] = {
        "kernel": ["poly", "rbf"],
        "C": [0.001, 0.01, 0.1, 1.0, 10.0],
    }

    @property
    def keeps_rows(self) -> bool:
        """Whether the model consists of training rows; a linear one is only weights."""
        return self.kernel != "linear"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: np.ndarray | None = None,
        columns: Columns = None,
        options: Options | None = None,
    ) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(
                f"The label has {len(self.classes_):,} classes, and a support vector machine takes "
                f"at most {MAX_CLASSES}. Check --label, or use --model logistic."
            )
        used = weights > 0
        rows = self._encode(X, columns, self.scale)[used]
        codes, weights = codes[used], weights[used]
        natural = 1 / (rows.var(axis=0).sum() or 1.0) if self.kernel == "rbf" else 0.5
        self.gamma_ = float(self.gamma or natural)
        self._jobs = options.jobs if options else 1
        machines = self._solve(rows, codes, weights)
        self.support_, self.coef_, self.intercept_, self.present_ = machines
        groups = None if groups is None else groups[used]
        self.slope_ = float(self.slope or self._slope(rows, codes, weights, groups))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._encoded(X)
        machines = _Machines(self.support_, self.coef_, self.intercept_, self.present_)
        return softmax(self.slope_ * self._scores(machines, rows), axis=1)

    def as_forms(self) -> list[forms.Form]:
        """Of a linear machine: each pair's decision both ways round, and each class's lowest."""
        count = len(self.classes_)
        if self.keeps_rows or count == 1 or len(self.present_) < count:
            return []
        weights, bias = self.slope_ * self.coef_.T @ self.support_, self.slope_ * self.intercept_
        favoured = np.array(list(combinations(range(count), 2))).T.ravel()
        return [
            self.encoder_.form(),
            forms.Linear.of(np.vstack([weights, -weights]), np.r_[bias, -bias]),
            forms.Statistics(
                [("min", np.flatnonzero(favoured == k).tolist()) for k in range(count)]
            ),
            forms.SOFTMAX,
        ]

    def describe(self) -> str:
        """The kernel and the size of the model."""
        formula = {
            "poly": f"({self.gamma_:g} u.v + {self.coef0:g})^{self.degree}",
            "rbf": f"exp(-{self.gamma_:.4g} |u - v|^2)",
            "linear": "u.v",
        }[self.kernel]
        kept = f", from {len(self.support_):,} training rows" if self.keeps_rows else ""
        return f"Kernel {formula}, C = {self.C:g}; one machine for each pair of classes{kept}."

    def _kernel(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        values = left @ right.T
        if self.kernel == "poly":
            values *= self.gamma_
            values += self.coef0
            values **= self.degree
        elif self.kernel == "rbf":
            values -= np.einsum("ij,ij->i", left, left)[:, None] / 2
            values -= np.einsum("ij,ij->i", right, right) / 2
            values *= 2 * self.gamma_
            np.exp(values, out=values)
        return values

    def _solve(self, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> _Machines:
        count, width = rows.shape
        present = np.unique(codes)
        if len(present) == 1:
            return _Machines(rows[:0], np.zeros((0, 0)), np.zeros(0), present)
        ranks = {"poly": math.comb(width + self.degree, width), "linear": width, "rbf": count}
        rank = ranks[self.kernel]
        if self.kernel != "linear":
            rank = min(rank, count, MAX_RANK if count <= MANY_ROWS else MAX_RANK_OF_MANY_ROWS)
        # libsvm is quickest on classes that hardly overlap, and can take hours on those that do.
        # It gets about as long as the factored solver would need.
        steps = int(np.clip(math.comb(len(present), 2) * rank**2 // 2, 20_000, 20_000_000))
        largest_pair = np.sort(np.bincount(codes))[-2:].sum()
        factor = largest_pair > min(MANY_ROWS, max(6 * rank, 400))
        solved = None if factor else self._libsvm(rows, codes, weights, steps)
        support, coef, intercept = solved or self._factored(rows, codes, weights, rank)
        if self.kernel == "linear":
            return _Machines(coef.T @ support, np.eye(len(intercept)), intercept, present)
        return _Machines(support, coef, intercept, present)

    def _libsvm(
        self, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, steps: int
    ) -> tuple[np.ndarray, ...] | None:
        """Support rows, coefficients and intercepts; `None` if a pair needs more steps."""
        shape = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        svc = _quiet_svc()(C=self.C, kernel=self.kernel, max_iter=steps, random_state=0, **shape)
        if svc.fit(rows, codes, weights).n_iter_.max() >= steps:
            return None
        owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        coef = np.zeros((len(owner), len(svc.intercept_)))
        for pair, (first, second) in enumerate(combinations(range(len(svc.classes_)), 2)):
            coef[owner == first, pair] = svc.dual_coef_[second - 1, owner == first]
            coef[owner == second, pair] = svc.dual_coef_[first, owner == second]
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn flips the signs for two classes
        return rows[svc.support_], sign * coef, sign * svc.intercept_

    def _factored(
        self, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, rank: int
    ) -> tuple[np.ndarray, ...]:
        factor, pivots = factor_kernel(self._kernel, rows, rank, seed=self.random_state)
        solve = partial(_plane, factor, codes, self.C * weights)
        jobs = self._jobs if len(rows) * rank**2 > PARALLEL_FROM else 1
        pairs = list(combinations(np.unique(codes), 2))
        stacked = np.transpose(list(parallel_map(solve, pairs, jobs=jobs)))
        return rows[pivots], np.linalg.solve(factor[pivots].T, stacked[:-1]), stacked[-1]

    def _scores(self, machines: _Machines, rows: np.ndarray) -> np.ndarray:
        """Each class's lowest decision value, `(n, classes)`; -inf for a class never seen."""
        scores = np.full((len(self.classes_), len(rows)), -np.inf)
        scores[machines.present] = np.inf if len(machines.present) > 1 else 0.0
        blocks = np.array_split(rows, len(rows) // 512 + 1)
        decisions = np.vstack([self._kernel(b, machines.support) @ machines.coef for b in blocks])
        pairs = combinations(machines.present, 2)
        for (first, second), decision in zip(
            pairs, (decisions + machines.intercept).T, strict=True
        ):
            scores[first] = np.minimum(scores[first], decision)
            scores[second] = np.minimum(scores[second], -decision)
        return scores.T

    def _slope(
        self, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> float:
        """The slope of least log loss on held-out patients, drawn weakly towards 1."""
        slopes = np.geomspace(1e-3, 30, 64)
        loss = np.log(slopes) ** 2 / 2
        for train, test in inner_splits(codes, groups, 3, seed=self.random_state, enough=600):
            train = train[:: len(train) // (2 * MANY_ROWS) + 1]
            machines = self._solve(rows[train], codes[train], weights[train])
            test = test[np.isin(codes[test], machines.present)]
            scores = self._scores(machines, rows[test]).T
            for part in np.array_split(np.arange(len(slopes)), scores.size // 10_000 + 1):
                shares = softmax(slopes[part, None, None] * scores, axis=1)
                # The floor keeps one wild row from flattening the probabilities of all.
                truth = shares[:, codes[test], np.arange(len(test))] + 1e-4
                loss[part] -= np.log(truth) @ weights[test] / weights.mean()
        return float(slopes[loss.argmin()])


@cache
def _quiet_svc() -> type:
    """`SVC` without the warning on reaching `max_iter`; a filter would act on all threads."""
    from sklearn.svm import SVC

    class QuietSvc(SVC):
        fit_status_ = property(lambda self: 0, lambda self, status: None)

    return QuietSvc


def _plane(
    factor: np.ndarray, codes: np.ndarray, costs: np.ndarray, pair: tuple[int, int]
) -> np.ndarray:
    inside = np.isin(codes, pair)
    signs = np.where(codes[inside] == pair[0], 1.0, -1.0)
    return widest_margin(factor[inside], signs, costs[inside])


class Smo(Svm):
    """The linear machine on columns scaled to [0, 1], as Weka's SMO is by default."""

    kernel, degree, gamma, coef0, scale, slope = "linear", 1, None, 0.0, "range", None
    keeps_likeliest = True
    grid: ClassVar = {"C": [0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0]}

    def __init__(self, C: float = 1.0, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state
