"""Every score of one set of predictions, with intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from medclf.assess.intervals import (
    Estimate,
    Resampler,
    bounds,
    patients_behind_mean,
    student,
    variance_of,
    weighted,
    wilson,
)
from medclf.core import metrics
from medclf.core.metrics import Floats, Ints, Tally
from medclf.core.traits import Metric

FEW_PATIENTS = 5  # a class of fewer is tiny
FLOORS = {"mcc": -1.0}
Score = Callable[[Tally], Floats]
_PAIRS = [Tally._fields.index(name) for name in ("ordered", "pairs")]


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

    def score(self, name: str) -> Score:
        """`headline` as a function of the tally."""
        return lambda tally: self.headline(name, tally)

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
    """The scores of `predictions`, whose rows are those of `resampler`.

    The AUC is taken from `paired` if given: the same predictions and those of the companions.
    """

    def __init__(
        self,
        predictions: Predictions,
        outcome: Outcome,
        resampler: Resampler,
        paired: Scores | None = None,
    ) -> None:
        self.predictions, self.outcome = predictions, outcome
        self._resampler, self._paired = resampler, paired
        self._means: dict[str, Estimate] = {}

    @property
    def paired(self) -> Scores:
        """The scores of all predictions that enter the AUC."""
        return self._paired or self

    @cached_property
    def sums(self) -> Floats:
        """The fields of the tally for each unit of the resampler: (fields, units, classes)."""
        seen, rows = self.predictions, self._resampler
        pairing = None if self._paired else rows.pairing
        sums = metrics.tally(
            seen.truth, seen.predicted, seen.probabilities, rows.units, rows.count, pairing
        )
        if self._paired:
            sums[_PAIRS] = self._paired.sums[_PAIRS]
        return sums

    @cached_property
    def resampler(self) -> Resampler:
        """The resampler, with the inflation that these predictions call for."""
        if not self._resampler.crossed:
            return self._resampler
        auc = self.resampled(self._of_sizeable("auc"))
        lead = (auc[0] - 0.5) / max(np.sqrt(variance_of(auc)), 1e-9)
        return self._resampler.leading_by(float(np.nan_to_num(lead)))

    def take(self, index: Ints) -> Scores:
        """The scores on a part of the rows. Its folds are pooled, as each has too few pairs."""
        part = self._resampler.take(index, pooled=True)
        return Scores(self.predictions.take(index), self.outcome, part)

    def ranking(self, index: int) -> tuple[np.ndarray, Floats, Resampler]:
        """For the curves of one class: which rows are of it, their scores, and their resampler."""
        seen = self.predictions
        return seen.truth == index, seen.probabilities[:, index], self.resampler

    def observed(self, score: Score) -> Floats:
        """Any function of a tally, on the data."""
        return score(Tally(*self.sums.sum(axis=1)))

    def resampled(self, score: Score) -> Floats:
        """The same, and then on each bootstrap sample of patients."""
        return score(self._replicates)

    def value(self, name: str) -> float:
        """A headline score alone."""
        return float(self.observed(self.outcome.score(name)))

    def draws(self, name: str, inflation: float, less: Scores | None = None) -> Floats:
        """A headline score, `less` that of other predictions for the same patients if given.

        It is followed by replicates that vary about it as much as it is uncertain.
        """
        score = self.outcome.score(name)
        replicates = self.resampled(score) - (less.resampled(score) if less else 0)
        moves = np.nan_to_num(replicates - replicates[0])
        return np.asarray(replicates[0] + np.sqrt(inflation) * moves)

    def degrees(self, name: str) -> float:
        """The degrees of freedom of `draws`: fewer where some patients have most of the rows."""
        rows = np.bincount(self._resampler.patients)
        return max(self.patients_behind(name) * float(rows.mean() ** 2 / np.mean(rows**2)) - 1, 1)

    def less(self, other: Scores, name: str) -> Estimate:
        """The paired difference from other predictions for the same patients."""
        differences = self.differences(other, name)
        return student(differences[0], float(variance_of(differences)), self.degrees(name))

    def differences(self, other: Scores, name: str) -> Floats:
        """The `draws` of that difference."""
        learnt = [s.resampler.inflation(name) for s in (self, other) if s.resampler.crossed]
        # The bootstrap divides a sum of squares by the patients, not by the degrees of freedom.
        return self.draws(name, min(learnt, default=1 + 1 / max(self.degrees(name), 1)), other)

    def estimate(self, name: str) -> Estimate:
        """A headline score with its interval."""
        if name == "balanced_accuracy":
            return self._mean_over_classes("sensitivity")
        if name in metrics.OVERALL or name in self.outcome.extra:
            found = self._bounds(self.outcome.score(name), self.patients_behind(name), name)
        elif self.outcome.positive is None:
            return self._mean_over_classes(name)
        else:
            found = self._each_class(name)[:, self.outcome.positive]
        return Estimate(*found.tolist())

    def _bounds(self, score: Score, patients: Floats | float, name: str) -> Floats:
        replicates = self.resampled(score)
        variance = variance_of(replicates)
        if name == "mcc":  # an empty cell hides variance; a normal correlation has this much
            variance = np.maximum(variance, (1 - replicates[0] ** 2) ** 2 / self.confusion.sum())
        variance *= self.resampler.inflation(name)
        return wilson(replicates[0], variance, patients, floor=FLOORS.get(name, 0.0))

    def _each_class(self, name: str) -> Floats:
        return self._bounds(metrics.PER_CLASS[name], self._behind(name), name)

    def _mean_over_classes(self, name: str) -> Estimate:
        if name not in self._means:
            self._means[name] = self._estimate_mean(name)
        return self._means[name]

    def _estimate_mean(self, name: str) -> Estimate:
        """Resampling shows too little of a tiny class's variance, and its few patients must not
        set the width for all. So its own interval is added, in squares, to that of the others.
        """
        score, present = metrics.PER_CLASS[name], self.patients > 0
        value = float(self.observed(lambda tally: metrics.macro(score(tally), tally)))
        tiny = present & (self.patients < FEW_PATIENTS)
        parts = [self._each_class(name)[:, tiny]] if tiny.any() else []
        if (others := present & ~tiny).any():
            behind = self._behind_mean(self._behind(name) * others)
            mean = self._bounds(lambda t: metrics.macro(score(t), t, others), behind, name)
            parts.append(others.sum() * mean[:, None])
        values, *ends = np.hstack(parts)
        below, above = np.sqrt(np.nansum((ends - values) ** 2, axis=1)) / present.sum()
        ends = np.clip([value, value - below, value + above], FLOORS.get(name, 0.0), 1)
        return Estimate(*ends.round(12).tolist())

    @cached_property
    def _replicates(self) -> Tally:
        return Tally(*weighted(self._resampler.weights, self.sums))

    @cached_property
    def overall(self) -> dict[str, Estimate]:
        """All headline scores."""
        return {name: self.estimate(name) for name in self.outcome.metrics}

    @cached_property
    def per_class(self) -> dict[str, dict[str, Estimate]]:
        """For each class, its scores against the rest."""
        table = {name: self._each_class(name) for name in metrics.PER_CLASS}
        return {
            label: {name: Estimate(*values[:, index].tolist()) for name, values in table.items()}
            for index, label in enumerate(self.outcome.classes)
        }

    @cached_property
    def macro(self) -> dict[str, Estimate]:
        """The means of `per_class` over the classes."""
        return {name: self._mean_over_classes(name) for name in metrics.PER_CLASS}

    @cached_property
    def largest_class(self) -> Scores:
        """The scores of always answering the largest class."""
        truth, classes = self.predictions.truth, len(self.outcome.classes)
        shares = np.bincount(truth, minlength=classes) / len(truth)
        answer = np.full_like(truth, shares.argmax())
        guess = Predictions(truth, answer, np.tile(shares, (len(truth), 1)))
        return type(self)(guess, self.outcome, self._resampler.fixed())

    @cached_property
    def baseline(self) -> dict[str, Estimate]:
        """The scores of `largest_class`.

        Only its accuracy has an interval: most of the others are the same on any sample.
        """
        guess = self.largest_class
        values = {name: Estimate(round(guess.value(name), 12)) for name in self.outcome.metrics}
        auc = Estimate(0.5 if np.isfinite(self.value("auc")) else np.nan)
        return values | {"accuracy": guess.estimate("accuracy"), "auc": auc}

    @cached_property
    def sizeable(self) -> np.ndarray:
        """Which classes are not tiny; or, with fewer than two such, all that were tested."""
        enough = self.patients >= FEW_PATIENTS
        return enough if enough.sum() > 1 else self.patients > 0

    def _of_sizeable(self, name: str) -> Score:
        if name == "auc" and self.outcome.positive is not None:
            return self.outcome.score(name)
        score = metrics.PER_CLASS["auc" if name == "auc" else "sensitivity"]
        return lambda tally: metrics.macro(score(tally), tally, self.sizeable)

    def of_sizeable(self, name: str) -> Estimate:
        """`auc` or `balanced_accuracy` without the tiny classes, for patients like those tested."""
        replicates, patients = self.resampled(self._of_sizeable(name)), self.patients_behind(name)
        return Estimate(*bounds(replicates, patients, self.resampler.inflation(name)).tolist())

    @cached_property
    def chance(self) -> dict[str, float]:
        """What guessing scores in `of_sizeable`."""

        def one_in_all(tally: Tally) -> Floats:
            classes = ((tally.actual > 0) & self.sizeable).sum(axis=-1)
            return metrics.ratio(1, classes * (classes > 1))

        return {"auc": 0.5, "balanced_accuracy": float(self.observed(one_in_all))}

    def lead(self, name: str) -> float:
        """How far `of_sizeable` lies above chance."""
        return float(self.observed(self._of_sizeable(name))) - self.chance[name]

    @cached_property
    def confusion(self) -> Ints:
        """Counts by true class (rows) and predicted class (columns)."""
        seen = self.predictions
        return metrics.confusion_matrix(seen.truth, seen.predicted, len(self.outcome.classes))

    @cached_property
    def patients(self) -> Floats:
        """How many patients have a sample of each class."""
        return self._resampler.patients_in(self.predictions.truth, len(self.outcome.classes))

    def patients_behind(self, name: str) -> float:
        """The number of patients that a headline score rests on."""
        if name in ("accuracy", "brier"):
            return self._everyone
        if name == "mcc" or name in self.outcome.extra:  # these weigh classes by their size
            return float(self._behind("mcc")[self.patients.argmax()])
        if name == "balanced_accuracy":
            return self._behind_mean(self.patients * self.sizeable)
        behind, positive = self._behind(name), self.outcome.positive
        if positive is None:
            return self._behind_mean(behind * self.sizeable)
        return float(behind[positive])

    @cached_property
    def _everyone(self) -> float:
        return float(self._resampler.patients.max() + 1)

    @cached_property
    def _denominators(self) -> dict[str, Floats]:
        classes = len(self.outcome.classes)
        others = np.minimum(self.patients.sum() - self.patients, self._everyone)
        return {
            "sensitivity": self.patients,
            "specificity": others,
            "fall_out": others,
            "precision": self._resampler.patients_in(self.predictions.predicted, classes),
            "accuracy": np.full(classes, self._everyone),
        }

    @cached_property
    def _both_sides(self) -> Floats:
        """The patients behind a score of each class that rests on it and on the rest."""
        return patients_behind_mean(np.c_[self.patients, self._denominators["specificity"]])

    def _behind(self, name: str) -> Floats:
        return np.minimum(self._denominators.get(name, self._both_sides), self._everyone)

    def _behind_mean(self, patients: Floats) -> float:
        return min(float(patients_behind_mean(patients)), self._everyone)


def class_numbers(labels: np.ndarray, classes: tuple[str, ...]) -> Ints:
    """The index into `classes` of each label."""
    names, which = np.unique(labels, return_inverse=True)
    return np.array([classes.index(name) for name in names], dtype=np.int64)[which]
