"""All that learns, as one estimator, so that all of it is fitted inside a training fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack, cast

import numpy as np
import polars as pl
from sklearn.base import clone

from medclf.core.classes import LIKELIEST, healthy_class
from medclf.core.errors import InputError
from medclf.core.fitting import Context, fit, of_rows, takes
from medclf.core.folds import Split
from medclf.core.units import UNKNOWN, Units, is_event
from medclf.core.verdicts import NO_VERDICT, Cautions, Verdicts, call, risk_of
from medclf.learn import balancing, calibration, forms
from medclf.learn.base import MetaClassifier, inner_splits
from medclf.learn.decision import Decision, default_threshold
from medclf.learn.pooling import MOST_FALSE_ALARMS, Pooling, learn_pooling
from medclf.learn.ranges import Ranges
from medclf.learn.tuning import ENOUGH_ROWS, INNER_FOLDS, Tuned, held_out

_POOLING_FOLDS = 3  # where only the step to recordings or patients needs inner folds
_ENOUGH_UNITS = 300


@dataclass(repr=False, eq=False)
class Pipeline(MetaClassifier):
    """Reducers, class balancing, a model, calibration and a threshold, in that order.

    `threshold` is a probability, "likeliest", or `None` for the default: the model's own if it has
    one, the likeliest class if it `keeps_likeliest`, else `default_threshold`. Calibration, the
    threshold for `sensitivity` and the step from samples to units come from inner folds by patient,
    in which the reducers and the model are fitted anew. An image network is trained only once, on
    the first of those folds. `model_` is `None` when training held one class only.

    Where training had both windows and marked events, `for_events_` is a pipeline of the events
    alone, which judges those.
    """

    model: Any
    reducers: Sequence[Any] = ()
    balance: str | None = None
    calibrate: bool = False
    sensitivity: float | None = None
    random_state: int = 0
    threshold: float | str | None = None
    keeps_likeliest: bool = False
    cautious: bool = True  # whether samples unlike the training ones lose their verdict

    for_events_ = cast("Pipeline | None", None)

    def fit(
        self,
        X: Any,
        y: Any,
        classes: Sequence[str] | None = None,
        fitted_reducers: list[Any] | None = None,
        units: Mapping[str, Units] | None = None,
        sure: np.ndarray | None = None,
        fitted_ranges: Ranges | None = None,
        **context: Unpack[Context],
    ) -> Self:
        """Fit on the rows given; `classes` may name some that they lack.

        `units` are their recordings and patients, by level. Rows that are not `sure` of their label
        serve only to learn how units are judged. `fitted_reducers` must come from `fit_reducers` on
        the rows that are, and `fitted_ranges` from another pipeline on them.
        """
        X, codes = self._labelled(X, y)
        y, units = self.classes_[codes], units or {}
        if classes is not None:
            self.classes_ = np.unique(classes)
        context["columns"] = context.get("columns") or self.frame_columns_ or None
        self.positive_: str | None = context.get("positive")
        names = self.classes_.astype(str).tolist()
        healthy = healthy_class(names, None if self.positive_ is None else str(self.positive_))
        self.healthy_ = None if healthy is None else names.index(healthy)
        sure = np.ones(len(y), bool) if sure is None else sure
        taught, told = (X, context) if sure.all() else (X[sure], of_rows(context, sure))
        self.shares_ = (y[sure, None] == self.classes_).mean(axis=0)
        self.reducers_: list[Any] = []
        self.model_: Any = None
        self.calibration_: np.ndarray | None = None
        self.threshold_: float | None = None
        self.poolings_: dict[str, Pooling] = {}
        self.ranges_: Ranges | None = None
        if self.cautious and X.ndim == 2:
            groups = told.get("groups")
            self.ranges_ = fitted_ranges or Ranges().fit(taught, told["columns"], groups)
        if self.shares_.max() == 1:
            return self
        folds = self._inner_folds(X, y, context.get("groups"), units)
        folds = [(train[sure[train]], test) for train, test in folds if sure[train].any()]
        if fitted_reducers is None:
            fitted_reducers = fit_reducers(self.reducers, taught, y[sure], **told)
        self.reducers_ = fitted_reducers
        if folds and X.ndim == 1:
            train, tested = folds[0]
            self._fit_model(X[train], y[train], of_rows(context, train))
            unseen = self.predict_proba(X[tested])
        else:
            self._fit_model(self.reduce(taught), y[sure], told)
            tested, unseen = self._held_out(X, y, folds, context)
        truth = np.where(sure, np.searchsorted(self.classes_, y), UNKNOWN)[tested]
        self._fit_verdicts(tested, unseen, truth, units)
        return self

    def needs_held_out(self, units: Mapping[str, Units]) -> bool:
        """Whether something is fitted to predictions for patients whom the model has not seen."""
        learns_a_level = any(each.rule == "any" for each in units.values())
        return self.calibrate or self.sensitivity is not None or learns_a_level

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
        return self.decision.probabilities(self.model_.predict_proba(reduced))

    def predict(self, X: Any) -> np.ndarray:
        """The class that follows from the probabilities, for every row."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The likeliest class, or the verdict of the threshold."""
        return self.classes_[call(probabilities, self.threshold_, self.healthy_)]

    def cautions(self, X: np.ndarray) -> Cautions:
        """Why each row is unlike those of training. A model may know that better than `ranges_`."""
        if hasattr(self.estimator, "cautions"):
            return self.estimator.cautions(self.reduce(X))
        return self.ranges_.cautions(X) if self.ranges_ else Cautions.none(len(X))

    def judge(self, X: np.ndarray, rows: pl.DataFrame | None = None) -> Verdicts:
        """Probabilities, verdicts and cautions, as `predict` writes and `evaluate` scores them.

        `rows` describe the samples, and may hold the cautions that a step gave.
        """
        given = Cautions.none(len(X)) if rows is None else Cautions.in_rows(rows)
        parts, places = [], []
        for pipeline, at in self.judges(len(X), rows):
            own = X if len(at) == len(X) else X[at]
            probabilities = pipeline.predict_proba(own)
            reasons, unfit = given.take(at).joined(pipeline.cautions(own))
            called = call(probabilities, pipeline.threshold_, pipeline.healthy_)
            called[unfit & self.cautious] = NO_VERDICT
            parts.append(Verdicts(probabilities, called, reasons))
            places.append(at)
        return Verdicts.gathered(parts).take(np.argsort(np.concatenate(places)))

    def judges(self, count: int, rows: pl.DataFrame | None) -> list[tuple[Pipeline, np.ndarray]]:
        """The pipelines that judge `count` samples, each with the numbers of its rows."""
        if self.for_events_ is None or rows is None or not (events := is_event(rows)).any():
            return [(self, np.arange(count))]
        parts = ((self, ~events), (self.for_events_, events))
        return [(pipeline, np.flatnonzero(own)) for pipeline, own in parts if own.any()]

    def pooling(self, level: str) -> Pooling:
        """How a recording or a patient is judged; by the mean, if training had no such level."""
        return self.poolings_.get(level) or Pooling("mean", self.threshold_, self.healthy_)

    def as_forms(self) -> list[forms.Form]:
        """From a row to its probabilities; empty if some part has no forms."""
        if self.model_ is None:
            return [forms.Linear([[] for _ in self.shares_], self.shares_.tolist())]
        parts = [forms.of(part) for part in (*self.reducers_, self.estimator)]
        places = forms.Linear.of(1.0 * (self.classes_[:, None] == self.model_.classes_))
        steps = [*(form for part in parts for form in part), places]
        if (weights := self.calibration_) is not None:
            steps += forms.raised(weights[0], weights[1:], calibration.FLOOR)
        return steps if all(parts) else []

    def describe_model(self) -> str:
        """What the model has learnt, with any verdict in it as the threshold gives it."""
        if getattr(self.estimator, "states_verdicts", False):
            return self.model_.describe(self.decision)
        return self.model_.describe() if hasattr(self.model_, "describe") else ""

    @property
    def decision(self) -> Decision:
        """What becomes of the model's own probabilities."""
        known = self.classes_ if self.model_ is None else self.model_.classes_
        return Decision(self.classes_, known, self.threshold_, self.healthy_, self.calibration_)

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

    def _inner_folds(
        self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, units: Mapping[str, Units]
    ) -> list[Split]:
        """As few as will do, and mostly none."""
        if not self.needs_held_out(units):
            return []
        asked = self.needs_held_out({})
        count = INNER_FOLDS if asked or X.ndim == 1 else _POOLING_FOLDS
        sizes = [_ENOUGH_UNITS * len(y) // len(each.truth) for each in units.values()]
        enough = 1 if X.ndim == 1 else max([ENOUGH_ROWS, *sizes])
        folds = inner_splits(y, groups, count, seed=self.random_state, enough=enough)
        if asked and not folds:
            raise InputError("--calibrate and --sensitivity need two training patients or more.")
        return folds

    def _held_out(
        self, X: np.ndarray, y: np.ndarray, folds: list[Split], context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that the folds test, and their probabilities for all classes."""
        present = np.unique(y)
        tested, seen = np.zeros(0, int), np.zeros((0, len(present)))
        if folds:
            plain = clone(self).set_params(calibrate=False, sensitivity=None, cautious=False)
            tested, (seen,) = held_out([plain], X, y, folds, context)
        return tested, Decision(self.classes_, present).probabilities(seen)

    def _fit_verdicts(
        self, tested: np.ndarray, unseen: np.ndarray, truth: np.ndarray, units: Mapping[str, Units]
    ) -> None:
        """Calibration, the threshold and each level, from the probabilities of unseen rows."""
        sure = truth != UNKNOWN
        if self.calibrate:
            self.calibration_ = calibration.fit_calibration(unseen[sure], truth[sure])
            unseen = calibration.calibrated(unseen, self.calibration_)
        if (healthy := self.healthy_) is not None and self.sensitivity is not None:
            ill = risk_of(unseen, healthy)[sure & (truth != healthy)]
            self.threshold_ = calibration.threshold_for(self.sensitivity, ill) if ill.size else 0.0
        elif healthy is not None and self.threshold != LIKELIEST:
            self.threshold_ = float(self.threshold) if self.threshold else self._default(healthy)
        for level, each in units.items():
            if each.rule == "commonest":
                self.poolings_[level] = Pooling(each.rule)
            elif each.rule == "mean" and self.sensitivity is None:
                self.poolings_[level] = Pooling(each.rule, self._threshold_of_means(), healthy)
            elif healthy is not None and len(tested):
                start = Pooling(each.rule, self.threshold_, healthy)
                found, default = learn_pooling(
                    start,
                    each,
                    tested,
                    unseen,
                    truth,
                    self.sensitivity,
                    MOST_FALSE_ALARMS.get(level),
                )
                if found.rule == "any" and self.sensitivity is None and self.threshold is None:
                    found = replace(found, threshold=default)
                self.poolings_[level] = found

    def _threshold_of_means(self) -> float | None:
        """The mean risks of the healthy and of the ill lie on either side of the share of disease.

        With many samples they vary little, so a weak model may leave both on one side of 0.5.
        """
        chosen = self.threshold is not None or self.keeps_likeliest or self._balanced
        if chosen or self.threshold_ is not None or self.healthy_ is None or self.model_ is None:
            return self.threshold_
        share = float(risk_of(self.shares_[None], self.healthy_)[0])
        return share if len(self.classes_) == 2 else default_threshold(share)

    @property
    def _balanced(self) -> bool:
        """Whether the probabilities are for classes of equal size; calibration undoes that."""
        return bool(self.balance) and not self.calibrate

    def _default(self, healthy: int) -> float | None:
        """The threshold when none is asked for."""
        if (own := getattr(self.model_, "threshold_", None)) is not None:
            if self.calibration_ is None:
                return own
            edge = np.where(np.arange(2) == healthy, 1 - own, own)
            return float(self.decision.probabilities(edge[None])[0, 1 - healthy])
        likeliest = self.keeps_likeliest or getattr(self.estimator, "keeps_likeliest", False)
        if self.model_ is None or likeliest or self._balanced:
            return None
        return default_threshold(risk_of(self.shares_[None], healthy)[0])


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
