"""All that learns, as one estimator, so that all of it is fitted inside a training fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import clone

from medclf.core.classes import verdicts
from medclf.core.errors import InputError
from medclf.core.fitting import Context, fit, of_rows, takes
from medclf.learn import balancing, calibration
from medclf.learn.base import MetaClassifier, inner_splits, probabilities_of
from medclf.learn.tuning import ENOUGH_ROWS, INNER_FOLDS, Tuned, held_out


@dataclass(repr=False, eq=False)
class Pipeline(MetaClassifier):
    """Reducers, class balancing, a model, calibration and a threshold, in that order.

    Calibration and the threshold for `sensitivity` come from inner folds by patient, in which the
    reducers and the model are fitted anew. `model_` is `None` when training held one class only.
    """

    model: Any
    reducers: Sequence[Any] = ()
    balance: str | None = None
    calibrate: bool = False
    sensitivity: float | None = None
    random_state: int = 0

    def fit(
        self,
        X: Any,
        y: Any,
        classes: Sequence[str] | None = None,
        fitted_reducers: list[Any] | None = None,
        **context: Unpack[Context],
    ) -> Self:
        """Fit on the rows given; `classes` may name some that they lack.

        `fitted_reducers` must come from `fit_reducers` on these same rows.
        """
        X, codes = self._labelled(X, y)
        y = self.classes_[codes]
        if classes is not None:
            self.classes_ = np.unique(classes)
        context["columns"] = context.get("columns") or self.frame_columns_ or None
        self.positive_: str | None = context.get("positive")
        self.shares_ = (y[:, None] == self.classes_).mean(axis=0)
        self.reducers_: list[Any] = []
        self.model_: Any = None
        self.calibration_: np.ndarray | None = None
        self.threshold_: float | None = None
        if self.shares_.max() == 1:
            return self
        if fitted_reducers is None:
            fitted_reducers = fit_reducers(self.reducers, X, y, **context)
        self.reducers_ = fitted_reducers
        self._fit_model(self.reduce(X), y, context)
        self.threshold_ = getattr(self.model_, "threshold_", None)
        if self.calibrate or self.sensitivity is not None:
            self._fit_calibration_and_threshold(X, y, context)
        return self

    def reduce(self, X: np.ndarray) -> np.ndarray:
        """The columns that the model sees."""
        for reducer in self.reducers_:
            X = reducer.transform(X)
        return X

    def predict_proba(self, X: Any) -> np.ndarray:
        """The `(n, classes)` probabilities."""
        reduced = self.reduce(self._new_rows(X))
        if self.model_ is None or reduced.size == 0:
            return np.tile(self.shares_, (len(reduced), 1))
        return self._calibrated(probabilities_of(self.model_, reduced, self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The class that follows from the probabilities."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The likeliest class, or the verdict of the threshold."""
        return self.classes_[verdicts(probabilities, self.threshold_, self.positive_index)]

    @property
    def positive_index(self) -> int | None:
        """The column of the positive class among the probabilities."""
        return None if self.positive_ is None else self.classes_.tolist().index(self.positive_)

    @property
    def estimator(self) -> Any:
        """The fitted model itself, from inside its tuning if it was tuned."""
        return self.model_.model_ if isinstance(self.model_, Tuned) else self.model_

    def _fit_model(self, X: np.ndarray, y: np.ndarray, context: Context) -> None:
        if X.size == 0:  # the selection kept nothing, so the class shares are the model
            return
        if self.reducers_:
            context = context | {"columns": self.reducers_[-1].columns_out_}
        if self.balance == "weights" and takes(self._innermost, "sample_weight"):
            given, weights = context.get("sample_weight"), balancing.class_weights(y)
            context = context | {"sample_weight": weights if given is None else weights * given}
        elif self.balance:
            rows = balancing.resample(y, self.balance, self.random_state)
            groups = np.arange(len(y)) if context.get("groups") is None else context["groups"]
            X, y, context = X[rows], y[rows], of_rows(context | {"groups": groups}, rows)
        self.model_ = fit(clone(self.model), X, y, **context)

    def _fit_calibration_and_threshold(
        self, X: np.ndarray, y: np.ndarray, context: Context
    ) -> None:
        # A network is too slow to fit five more times, so it gets one inner fold.
        enough = 1 if X.ndim == 1 else ENOUGH_ROWS
        seed = self.random_state
        folds = inner_splits(y, context.get("groups"), INNER_FOLDS, seed=seed, enough=enough)
        if not folds:
            raise InputError("--calibrate and --sensitivity need two training patients or more.")
        plain = clone(self).set_params(calibrate=False, sensitivity=None)
        tested, (seen,) = held_out([plain], X, y, folds, context)
        unseen = np.zeros((len(tested), len(self.classes_)))
        unseen[:, self.shares_ > 0] = seen
        truth, positive = np.searchsorted(self.classes_, y[tested]), self.positive_index
        if self.calibrate:
            self.calibration_ = calibration.fit_calibration(unseen, truth)
        if positive is None:
            return
        if self.sensitivity is not None:
            ill = self._calibrated(unseen)[truth == positive, positive]
            self.threshold_ = calibration.threshold_for(self.sensitivity, ill) if ill.size else 0.0
        elif self.threshold_ is not None:
            edge = np.where(np.arange(2) == positive, self.threshold_, 1 - self.threshold_)
            self.threshold_ = float(self._calibrated(edge[None])[0, positive])

    def _calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        if self.calibration_ is None:
            return probabilities
        return calibration.calibrated(probabilities, self.calibration_)


def fit_reducers(
    reducers: Sequence[Any], X: np.ndarray, y: np.ndarray | None, **context: Unpack[Context]
) -> list[Any]:
    """Fit copies of the reducers, each on the output of the one before."""
    fitted: list[Any] = []
    for reducer in reducers:
        if fitted:
            X, context["columns"] = fitted[-1].transform(X), fitted[-1].columns_out_
        if X.size:
            fitted.append(fit(clone(reducer), X, y, **context))
    return fitted
