"""A stored model as a scikit-learn classifier of frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin

from medclf.core.classes import REST
from medclf.core.errors import InputError
from medclf.core.events import warn
from medclf.core.options import Options
from medclf.core.step import Run
from medclf.core.verdicts import NO_VERDICT, Verdicts, call
from medclf.io.cells import Cells, Held
from medclf.io.frames import as_frame
from medclf.io.tables import Table, table_of
from medclf.io.values import as_text
from medclf.study.datasets import datasets_of
from medclf.study.models import Model
from medclf.study.steps import check_settings


class FittedModel(ClassifierMixin, BaseEstimator):
    """Takes frames by column name, in any order, and arrays in the order of `feature_names_in_`.

    Classes that are all whole numbers, or true and false, are given as such. A model of images
    takes their paths, and one of exams their table. `fit` trains the same recipe on other rows.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model needs."""
        return np.array([column.name for column in self._fitted.columns], object)

    @property
    def n_features_in_(self) -> int:
        """How many those are."""
        return len(self._fitted.columns)

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted, in the order of the probabilities."""
        return np.sort(self._typed(self._fitted.pipeline.classes_))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model's reducers and estimator anew. `groups` are the patients."""
        given = {"label": y, "patient": groups}
        columns = {k: as_frame(np.c_[v])[:, 0] for k, v in given.items() if v is not None}
        table = self._table(self._frame(X).with_columns(**columns), self.model)
        positive = self.model.pipeline.positive_ if self.model.merged else None
        (data,) = datasets_of(table, Options(positive=positive))
        pipelines = {data.target: self.model.plan.fit(data)}
        self.refitted_ = replace(self.model, columns=data.columns, pipelines=pipelines)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The `(n, classes)` probabilities."""
        return self._judged(X).probabilities[
            :, self._typed(self._fitted.pipeline.classes_).argsort()
        ]

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row by the model's threshold.

        scikit-learn allows no gaps, so a row that `medclf predict` leaves empty gets a warning.
        """
        pipeline = self._fitted.pipeline
        found = self._judged(X)
        if (lost := np.flatnonzero(found.called == NO_VERDICT)).size:
            warn(
                f"{len(lost):,} row(s) are too unlike those of training for a verdict; see "
                f"`cautions`. Row {lost[0] + 1}: {found.cautions[lost[0]]}."
            )
        usual = call(found.probabilities, pipeline.threshold_, pipeline.healthy_)
        return self._typed(pipeline.classes_)[np.where(found.called < 0, usual, found.called)]

    def cautions(self, X: Any) -> np.ndarray:
        """Why each row is unlike those of training; empty text where it is not."""
        return self._judged(X).cautions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, with `y` read as the labels were in training. No verdict is a wrong one."""
        pipeline, truth = self._fitted.pipeline, as_text(as_frame(np.c_[y])[:, 0]).to_numpy()
        if self._fitted.merged:
            truth = np.where(truth == pipeline.positive_, truth, REST)
        called = self._judged(X).called
        right = np.char.lower(pipeline.classes_[called]) == np.char.lower(truth.astype(str))
        right &= called != NO_VERDICT
        return float(np.average(right, weights=sample_weight))

    @property
    def _fitted(self) -> Model:
        return getattr(self, "refitted_", self.model)

    def _frame(self, X: Any) -> pl.DataFrame:
        frame = as_frame(X)
        if hasattr(X, "columns"):
            return frame
        if frame.width != self.n_features_in_:
            raise InputError(f"X has {frame.width} columns, and the model {self.n_features_in_}.")
        return frame.rename(dict(zip(frame.columns, self.feature_names_in_, strict=True)))

    def _judged(self, X: Any) -> Verdicts:
        model = self._fitted
        if not model.columns:
            paths = np.asarray(X["path"] if hasattr(X, "columns") else X, str).ravel()
            return model.pipeline.judge(paths)
        table = self._table(self._frame(X), model)
        return model.pipeline.judge(table.X, table.rows)

    @staticmethod
    def _table(frame: pl.DataFrame, model: Model) -> Table:
        if model.plan.entry.opens_with:
            (entry, settings), run = model.stages[-1], Run(Options(), Path())
            step = entry.load()
            return step.apply(
                step.open(Held("the table", frame), settings, run.options), settings, run
            )
        table = table_of(Cells("the table", frame), Options(), expected=model.columns)
        check_settings(model.recipe, table.stamp(), table.name)
        return table

    @staticmethod
    def _typed(classes: np.ndarray) -> np.ndarray:
        if set(np.char.lower(classes)) <= {"true", "false"}:
            return np.char.lower(classes) == "true"
        whole = all(
            name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes
        )
        return classes.astype(int) if whole else classes.astype(object)
