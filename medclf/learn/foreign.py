"""Any scikit-learn classifier, run on medclf's tables and with its folds by patient."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from medclf.core.errors import UsageError
from medclf.core.lazy import load
from medclf.learn.base import Classifier, Columns
from medclf.learn.encode import Encoder


@dataclass(repr=False, eq=False)
class Foreign(Classifier):
    """Fits a copy of `estimator`, as `estimator_`, with each unset `random_state` seeded.

    Gaps are filled and nominal columns one-hot coded; nothing is scaled. An estimator with a
    `ColumnTransformer` does that itself, and gets a pandas frame with the columns' names, the
    nominal values as text, and the gaps. Every `cv` inside it keeps a patient on one side.
    Without `predict_proba`, the probabilities are the softmax of `decision_function`, or else
    0 and 1: they rank the rows, but are not calibrated.
    """

    estimator: Any
    random_state: int = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: np.ndarray | None = None,
        columns: Columns = None,
    ) -> Self:
        if not hasattr(self.estimator, "__sklearn_tags__") or not is_classifier(self.estimator):
            raise UsageError(
                f"{self.estimator!r} is not a scikit-learn classifier. Give one such as "
                "GaussianNB(), or the name of a model."
            )
        X, codes, weights = self._weighted(X, y, sample_weight)
        self.columns_, model = self._named(columns), clone(self.estimator)
        params = model.get_params()
        self.by_name_ = any(isinstance(part, ColumnTransformer) for part in params.values())
        if not self.by_name_:
            self.encoder_ = Encoder(None).fit(X, columns=self.columns_)
        groups = np.arange(len(X)) if groups is None else np.asarray(groups)
        metadata = {} if sample_weight is None else {"sample_weight": weights}
        for key, value in params.items():
            name = key.rpartition("__")[2]
            if name == "random_state" and value is None:
                model.set_params(**{key: self.random_state})
            elif name == "cv" and (splitter := self._by_patient(value, groups)):
                # An inner `cv` may see only some of the rows, so its groups must be routed to it.
                if key == "cv":
                    splitter = list(splitter.split(X, codes, groups))
                else:
                    metadata["groups"] = groups
                model.set_params(**{key: splitter})
        if has_fit_parameter(model, "groups"):
            metadata["groups"] = groups
        with config_context(enable_metadata_routing="groups" in metadata):
            self.estimator_ = model.fit(self._input(X), self.classes_[codes], **metadata)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows, model = self._input(self._new_rows(X)), self.estimator_
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(rows), np.float64)
        if hasattr(model, "decision_function"):
            scores = model.decision_function(rows)
            return softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)
        return (model.predict(rows)[:, None] == self.classes_).astype(np.float64)

    @property
    def keeps_likeliest(self) -> bool:
        """Whether a threshold would mislead: its scores are no risks at the training shares."""
        params = self.estimator.get_params()
        weighted = any(key.endswith("class_weight") and value for key, value in params.items())
        return weighted or not hasattr(self.estimator_, "predict_proba")

    def describe(self) -> str:
        """The estimator as it was given, and what a search chose."""
        chosen = getattr(self.estimator_, "best_params_", None)
        return f"{self.estimator!r}\nChosen: {chosen}" if chosen else repr(self.estimator)

    def get_metadata_routing(self) -> Any:
        """Request weights only if the estimator takes them, so that `Pipeline` resamples if not."""
        routing = super().get_metadata_routing()
        nested = any(key.endswith("__cv") for key in self.get_params() if key != "estimator__cv")
        if nested or not has_fit_parameter(self.estimator, "sample_weight"):
            routing.fit.add_request(param="sample_weight", alias=False)
        return routing

    def _by_patient(self, cv: Any, groups: np.ndarray) -> Any:
        """A splitter that takes groups, in place of `cv`; `None` if `cv` may stay."""
        if get_routing_for_object(cv).consumes("split", ["groups"]):
            return cv
        patients = len(np.unique(groups))
        if patients == len(groups) or isinstance(cv, str):
            return None
        count = cv if isinstance(cv, Integral) else getattr(cv, "n_splits", 5)
        folds = min(int(count), patients)
        return StratifiedGroupKFold(folds, shuffle=True, random_state=self.random_state)

    def _input(self, X: np.ndarray) -> Any:
        if not self.by_name_:
            return self.encoder_.transform(X)
        frame = load("pandas:DataFrame")(X, columns=[column.name for column in self.columns_])
        for column in self.columns_:
            if column.values:
                frame[column.name] = frame[column.name].map(dict(enumerate(column.values)))
        return frame
