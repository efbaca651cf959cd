"""Logistic regression, fitted by scikit-learn and kept as its coefficients."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from medclf.core.errors import UsageError
from medclf.core.parameters import POSITIVE, among
from medclf.core.wording import aligned
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns
from medclf.learn.textbook import fit_unpenalised


class Linear(Classifier):
    """A softmax of one linear score a class, on the encoded columns."""

    coef_: np.ndarray
    intercept_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._encoded(X) @ self.coef_.T + self.intercept_, axis=1)

    def as_forms(self) -> list[forms.Form]:
        """The scores and their softmax."""
        scores = forms.Linear.of(self.coef_, self.intercept_)
        return [self.encoder_.form(), scores, forms.SOFTMAX]

    def describe(self) -> str:
        """The coefficients, in the units of the table."""
        return self._coefficients(np.ones(self.coef_.shape[1], bool))

    def _coefficients(self, shown: np.ndarray) -> str:
        slopes = self.coef_ / self.encoder_.scale_
        table = np.vstack([self.intercept_ - slopes @ self.encoder_.offset_, slopes.T])
        against_first = table[:, 1:] - table[:, :1]
        rows = [
            [name, *(f"{value:.5g}" for value in values)]
            for name, values, wanted in zip(
                ["intercept", *self.encoder_.names_], against_first, [True, *shown], strict=True
            )
            if wanted
        ]
        header = ["Column", *map(str, self.classes_[1:])]
        return f"Log odds against {self.classes_[0]}, per unit:\n{aligned(header, rows)}"


@dataclass(repr=False, eq=False)
class Logistic(Linear):
    """Multinomial logistic regression on standardised columns, with an L2 penalty of 1 / `C`.

    The penalty keeps the fit finite on collinear columns and separable classes. `penalty=None`
    gives the textbook fit; `separated_` then says whether that had to be Firth's.
    """

    C: Annotated[float, POSITIVE] = 1.0
    penalty: Annotated[str | None, among("l2", None, "none")] = "l2"

    grid: ClassVar = {"C": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        from sklearn.linear_model import LogisticRegression

        X, codes, weights = self._weighted(X, y, sample_weight)
        rows = self._encode(X, columns, "standard")
        self.coef_ = np.zeros((len(self.classes_), rows.shape[1]))
        self.intercept_ = np.zeros(len(self.classes_))
        self.separated_ = False
        if len(self.classes_) > 1 and self.penalty != "l2":
            if self.C != 1:
                raise UsageError("C is the strength of a penalty; drop it, or penalty=none.")
            design = np.vstack([np.ones(len(rows)), rows.T])
            coef, self.separated_ = fit_unpenalised(design, codes, weights)
            self.intercept_[1:], self.coef_[1:] = coef[:, 0], coef[:, 1:]
        elif len(self.classes_) > 1:
            # C multiplies every row's loss. scikit-learn's name for it differs between versions.
            fitted = LogisticRegression(max_iter=10_000).fit(rows, codes, self.C * weights)
            scored = len(fitted.coef_)  # of two classes, only the second has coefficients
            self.coef_[-scored:], self.intercept_[-scored:] = fitted.coef_, fitted.intercept_
        self.importances_ = self._by_column(np.linalg.norm(self.coef_, axis=0) * rows.std(axis=0))
        return self
