"""Choosing a model's parameters on inner folds by patient."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from medclf.core.errors import UsageError
from medclf.core.folds import Split
from medclf.core.parallel import parallel_map
from medclf.core.wording import aligned
from medclf.learn.base import brier, inner_splits, probabilities_of
from medclf.learn.fitting import fit, of_rows

INNER_FOLDS = 5
ENOUGH_ROWS = 2_000  # once this many are tested, the remaining inner folds are not fitted

# What a model may offer besides its probabilities, and a wrapper passes on.
_OFFERS = ("explain", "history_", "importances_", "keeps_rows", "probe", "threshold_", "use")


def held_out(
    models: Sequence[Any], X: np.ndarray, y: np.ndarray, folds: list[Split], context: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `folds` test, and each model's probabilities, `(models, rows, classes)`."""
    work = partial(_fit_and_predict, X, y, context)
    jobs = context["options"].jobs if context.get("options") else 1
    parts = list(parallel_map(work, list(product(models, folds)), jobs=jobs))
    tested = np.concatenate([test for _, test in folds])
    return tested, np.vstack(parts).reshape(len(models), len(tested), -1)


def _fit_and_predict(
    X: np.ndarray, y: np.ndarray, context: dict[str, Any], task: tuple[Any, Split]
) -> np.ndarray:
    model, (train, test) = task
    fitted = fit(clone(model), X[train], y[train], **of_rows(context, train))
    return probabilities_of(fitted, X[test], np.unique(y))


class Tuned(ClassifierMixin, BaseEstimator):
    """`model` with the setting from its `grid` that has the lowest Brier score on inner folds.

    A parameter that was changed from its default stays as given. The model's own setting is
    tried first, and wins ties. `model_` is the choice, fitted on all rows.
    """

    def __init__(self, model: Any, random_state: int = 0) -> None:
        self.model = model
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **context: Any) -> Self:
        self.settings_ = self._settings()
        context["sample_weight"] = sample_weight
        # Fitting the model as given checks the input, and is the answer if nothing beats it.
        self.model_ = fit(clone(self.model), X, y, **context)
        X, y, self.classes_ = np.asarray(X), np.asarray(y).ravel(), self.model_.classes_
        self.scores_, self.chosen_ = [], self.settings_[0]
        folds = inner_splits(
            y, context.get("groups"), INNER_FOLDS, seed=self.random_state, enough=ENOUGH_ROWS
        )
        if not folds:
            return self
        models = [clone(self.model).set_params(**setting) for setting in self.settings_]
        tested, probabilities = held_out(models, X, y, folds, context)
        weights = None if sample_weight is None else np.asarray(sample_weight)[tested]
        losses = brier(probabilities, y[tested], self.classes_)
        self.scores_ = np.average(losses, axis=1, weights=weights).tolist()
        if best := int(np.argmin(self.scores_)):
            self.chosen_, self.model_ = self.settings_[best], fit(models[best], X, y, **context)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of the chosen model."""
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """The verdicts of the chosen model."""
        check_is_fitted(self)
        return self.model_.predict(X)

    def describe(self) -> str:
        """The settings tried, the one chosen, and the model that it gave."""
        ranked = sorted(zip(self.scores_, map(_in_words, self.settings_), strict=False))
        rows = [[setting, f"{score:.4f}"] for score, setting in ranked]
        lines = [aligned(["Setting", "Brier score on inner folds"], rows)] if rows else []
        lines.append(f"Chosen: {_in_words(self.chosen_)}")
        if hasattr(self.model_, "describe"):
            lines += ["", self.model_.describe()]
        return "\n".join(lines)

    def _settings(self) -> list[dict[str, Any]]:
        given, defaults = self.model.get_params(), type(self.model)().get_params()
        whole = getattr(self.model, "grid", {})
        grid = {key: values for key, values in whole.items() if given[key] == defaults[key]}
        if not grid:
            reason = f"--param fixes {', '.join(whole)}" if whole else "this model has no grid"
            raise UsageError(f"--tune has nothing to search: {reason}. Leave --tune out.")
        own = {key: given[key] for key in grid}
        settings = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        return [own, *(setting for setting in settings if setting != own)]

    def __getattr__(self, name: str) -> Any:
        if name in (*_OFFERS, "n_features_in_", "feature_names_in_") and "model_" in vars(self):
            return getattr(self.model_, name)
        raise AttributeError(name)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.model)


def _in_words(setting: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in setting.items())
