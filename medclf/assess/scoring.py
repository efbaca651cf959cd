"""Every score of one set of predictions, with intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from medclf.assess.intervals import (
    Estimate,
    Resampler,
    bounds,
    estimate,
    patients_behind_mean,
    weighted,
)
from medclf.core import metrics
from medclf.core.metrics import Floats, Ints, Tally
from medclf.core.traits import Metric

_FEW_PATIENTS = 10
_FLOORS = {"mcc": -1.0}


@dataclass(frozen=True)
class Outcome:
    """The classes of a task, and the positive one of two. A field's own scores need `normal`."""

    classes: tuple[str, ...]
    positive: int | None = None
    normal: int | None = None
    extra: Mapping[str, Metric] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, str]:
        """The names of the scores that apply, with their titles."""
        extra = self.extra if self.normal is not None else {}
        return metrics.TITLES | {name: metric.title for name, metric in extra.items()}

    def headline(self, name: str, tally: Tally) -> Floats:
        """A score as one number: see `metrics.headline`."""
        if name in self.extra and self.normal is not None:
            return self.extra[name].score(tally, self.normal)
        return metrics.headline(name, tally, positive=self.positive)


@dataclass(frozen=True)
class Predictions:
    """`truth` and `predicted` (n,) index the columns of `probabilities` (n, classes)."""

    truth: Ints
    predicted: Ints
    probabilities: Floats

    def take(self, index: Ints) -> Self:
        """Select rows."""
        return replace(
            self,
            truth=self.truth[index],
            predicted=self.predicted[index],
            probabilities=self.probabilities[index],
        )


class Scores:
    """The scores of `predictions`, whose rows are those of `resampler`."""

    def __init__(self, predictions: Predictions, outcome: Outcome, resampler: Resampler) -> None:
        self.predictions = predictions
        self.outcome = outcome
        self.resampler = resampler
        self.sums = metrics.tally(
            predictions.truth,
            predictions.predicted,
            predictions.probabilities,
            resampler.units,
            resampler.count,
        )

    def take(self, index: Ints) -> "Scores":
        """The scores on a part of the rows."""
        return Scores(self.predictions.take(index), self.outcome, self.resampler.take(index))

    def value(self, name: str) -> float:
        """A headline score alone."""
        return float(self.outcome.headline(name, Tally(*self.sums.sum(axis=1))))

    def estimate(self, name: str) -> Estimate:
        """A headline score with its interval."""
        replicates = self.outcome.headline(name, self.replicates)
        found = estimate(replicates, self.patients_behind(name), floor=_FLOORS.get(name, 0.0))
        if name == "balanced_accuracy" or (name, self.outcome.positive) == ("sensitivity", None):
            return self._widened(found)
        return found

    def _widened(self, mean: Estimate) -> Estimate:
        """Make a mean of sensitivities allow for small classes that were all right or all wrong.

        Resampling shows no variance for those, so their own intervals are combined in squares.
        """
        value, low, high = bounds(metrics.PER_CLASS["sensitivity"](self.replicates), self.patients)
        flat = (value * (1 - value) == 0) & (self.patients < _FEW_PATIENTS)
        below, above = (np.linalg.norm(gap[flat]) for gap in (value - low, high - value))
        classes = np.count_nonzero(self.patients)
        return Estimate(
            mean.value,
            min(mean.low, round(mean.value - float(below) / classes, 12)),
            max(mean.high, round(mean.value + float(above) / classes, 12)),
        )

    @cached_property
    def replicates(self) -> Tally:
        """The tally of the data, then of each bootstrap sample."""
        return Tally(*weighted(self.resampler.weights, self.sums))

    @cached_property
    def overall(self) -> dict[str, Estimate]:
        """All headline scores."""
        return {name: self.estimate(name) for name in self.outcome.metrics}

    @cached_property
    def per_class(self) -> dict[str, dict[str, Estimate]]:
        """For each class, its scores against the rest."""
        table = {
            name: bounds(score(self.replicates), self._behind(name), floor=_FLOORS.get(name, 0.0))
            for name, score in metrics.PER_CLASS.items()
        }
        return {
            label: {name: Estimate(*values[:, index].tolist()) for name, values in table.items()}
            for index, label in enumerate(self.outcome.classes)
        }

    @cached_property
    def macro(self) -> dict[str, Estimate]:
        """The means of `per_class` over the classes."""
        means = {
            name: estimate(
                metrics.macro(score(self.replicates), self.replicates),
                self._behind_mean(self._behind(name)),
                floor=_FLOORS.get(name, 0.0),
            )
            for name, score in metrics.PER_CLASS.items()
        }
        return means | {"sensitivity": self.estimate("balanced_accuracy")}

    @cached_property
    def baseline(self) -> dict[str, Estimate]:
        """The scores of always answering the largest class.

        Only its accuracy has an interval: most of the others are the same on any sample.
        """
        truth, classes = self.predictions.truth, len(self.outcome.classes)
        shares = np.bincount(truth, minlength=classes) / len(truth)
        guess = Predictions(
            truth, np.full_like(truth, shares.argmax()), np.tile(shares, (len(truth), 1))
        )
        scores = Scores(guess, self.outcome, self.resampler)
        values = {
            n: Estimate(round(scores.value(n), 12), np.nan, np.nan) for n in self.outcome.metrics
        }
        return values | {"accuracy": scores.estimate("accuracy")}

    def lead(self, name: str) -> float:
        """How far `auc` or `balanced_accuracy` lies above what guessing scores."""
        chance = 0.5 if name == "auc" else 1 / np.count_nonzero(self.patients)
        return self.value(name) - chance

    @cached_property
    def confusion(self) -> Ints:
        """Counts by true class (rows) and predicted class (columns)."""
        seen = self.predictions
        return metrics.confusion_matrix(seen.truth, seen.predicted, len(self.outcome.classes))

    @cached_property
    def patients(self) -> Floats:
        """How many patients have a sample of each class."""
        return self.resampler.patients_in(self.predictions.truth, len(self.outcome.classes))

    def patients_behind(self, name: str) -> float:
        """The number of patients that a headline score rests on."""
        if name in ("accuracy", "brier"):
            return self._everyone
        if name == "balanced_accuracy" or name in self.outcome.extra:
            return self._behind_mean(self.patients)
        behind, positive = self._behind(name), self.outcome.positive
        return self._behind_mean(behind) if positive is None else float(behind[positive])

    @property
    def _everyone(self) -> float:
        return float(self.resampler.patients.max() + 1)

    @cached_property
    def _denominators(self) -> dict[str, Floats]:
        classes = len(self.outcome.classes)
        others = np.minimum(self.patients.sum() - self.patients, self._everyone)
        return {
            "sensitivity": self.patients,
            "specificity": others,
            "fall_out": others,
            "precision": self.resampler.patients_in(self.predictions.predicted, classes),
            "accuracy": np.full(classes, self._everyone),
        }

    def _behind(self, name: str) -> Floats:
        both_sides = np.column_stack([self.patients, self._denominators["specificity"]])
        behind = self._denominators.get(name, patients_behind_mean(both_sides))
        return np.minimum(behind, self._everyone)

    def _behind_mean(self, patients: Floats) -> float:
        return min(float(patients_behind_mean(patients)), self._everyone)


def class_numbers(labels: np.ndarray, classes: tuple[str, ...]) -> Ints:
    """The index into `classes` of each label."""
    names, which = np.unique(labels, return_inverse=True)
    return np.array([classes.index(name) for name in names], dtype=np.int64)[which]
