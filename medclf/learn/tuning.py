"""Choosing a model's parameters on inner folds by patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Self, cast

import numpy as np
from sklearn.base import clone

from medclf.core.errors import UsageError
from medclf.core.fitting import Context, fit, of_rows
from medclf.core.folds import Split
from medclf.core.parallel import parallel_map
from medclf.core.parameters import Params
from medclf.core.wording import aligned
from medclf.learn.base import MetaClassifier, brier, inner_splits, probabilities_of

INNER_FOLDS = 5
ENOUGH_ROWS = 2_000  # once this many are tested, the remaining inner folds are not fitted

# What a model may offer besides its probabilities, and a wrapper passes on.
_DELEGATED = ("explain", "history_", "importances_", "keeps_rows", "probe", "threshold_", "use")


def held_out(
    models: Sequence[Any], X: np.ndarray, y: np.ndarray, folds: list[Split], context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `folds` test, and each model's probabilities, `(models, rows, classes)`."""
    work = partial(_fit_and_predict, X, y, context)
    jobs = options.jobs if (options := context.get("options")) else 1
    parts = list(parallel_map(work, list(product(models, folds)), jobs=jobs))
    tested = np.concatenate([test for _, test in folds])
    return tested, np.vstack(parts).reshape(len(models), len(tested), -1)


def _fit_and_predict(
    X: np.ndarray, y: np.ndarray, context: Context, task: tuple[Any, Split]
) -> np.ndarray:
    model, (train, test) = task
    fitted = fit(clone(model), X[train], y[train], **of_rows(context, train))
    return probabilities_of(fitted, X[test], np.unique(y))


@dataclass(repr=False, eq=False)
class Tuned(MetaClassifier):
    """`model` with the setting from its `grid` that has the lowest Brier score on inner folds.

    The parameters named in `fixed` are not searched. The model's own setting is
    tried first, and wins ties. `model_` is the choice, fitted on all rows.
    """

    model: Any
    random_state: int = 0
    fixed: tuple[str, ...] = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **metadata: Any) -> Self:
        self.settings_ = self._settings()
        X, codes = self._labelled(X, y)
        y, context = self.classes_[codes], cast(Context, metadata)
        context["sample_weight"] = sample_weight
        context["columns"] = context.get("columns") or self.frame_columns_ or None
        # The model as given is the answer if nothing beats it.
        self.model_ = fit(clone(self.model), X, y, **context)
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
        rows = self._new_rows(X)
        return self.model_.predict_proba(rows)

    def predict(self, X: Any) -> np.ndarray:
        """The verdicts of the chosen model."""
        rows = self._new_rows(X)
        return self.model_.predict(rows)

    def describe(self, *decision: Any) -> str:
        """The settings tried, the one chosen, and the model that it gave."""
        ranked = sorted(zip(self.scores_, map(_in_words, self.settings_), strict=False))
        rows = [[setting, f"{score:.4f}"] for score, setting in ranked]
        lines = [aligned(["Setting", "Brier score on inner folds"], rows)] if rows else []
        lines.append(f"Chosen: {_in_words(self.chosen_)}")
        if hasattr(self.model_, "describe"):
            lines += ["", self.model_.describe(*decision)]
        return "\n".join(lines)

    def _settings(self) -> list[Params]:
        given, whole = self.model.get_params(), getattr(self.model, "grid", {})
        grid = {key: values for key, values in whole.items() if key not in self.fixed}
        if not grid:
            reason = f"--param fixes {', '.join(whole)}" if whole else "this model has no grid"
            raise UsageError(f"--tune has nothing to search: {reason}. Leave --tune out.")
        own = {key: given[key] for key in grid}
        settings = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        return [own, *(setting for setting in settings if setting != own)]

    def __getattr__(self, name: str) -> Any:
        if name in _DELEGATED and "model_" in vars(self):
            return getattr(self.model_, name)
        raise AttributeError(name)


def _in_words(setting: Params) -> str:
    return ", ".join(f"{key}={value}" for key, value in setting.items())
