"""Scores per recording and per patient, from the predictions per sample."""

from dataclasses import dataclass

import numpy as np

from medclf.assess import pooling
from medclf.assess.intervals import Resampler
from medclf.assess.protocols import Division
from medclf.assess.scoring import Outcome, Predictions, Scores, class_numbers
from medclf.core.classes import verdicts
from medclf.core.dataset import Dataset
from medclf.core.groups import value_numbers
from medclf.core.metrics import Floats, Ints


@dataclass(frozen=True)
class Level:
    """Units that each hold several tested samples. A unit recurs in each repeat."""

    name: str
    units: Ints  # of each prediction
    firsts: Ints  # the first prediction of each unit
    truth: Ints
    normal: int | None  # set when labels vary inside units; see `pooling`
    outcome: Outcome
    resampler: Resampler

    @property
    def rule(self) -> str:
        """How samples were pooled, as a sentence."""
        if self.normal is None:
            return f"A {self.name} is given the mean probabilities of its samples."
        normal = self.outcome.classes[self.normal]
        return (
            f"A {self.name} is {normal} only if every sample is, and has the probabilities of "
            "the sample least likely to be so."
        )

    def score(self, probabilities: Floats, thresholds: Floats | None) -> Scores:
        """Pool the predictions per sample, and score them."""
        pooled = pooling.pool_probabilities(probabilities, self.units, normal=self.normal)
        if thresholds is not None:
            thresholds = thresholds[self.firsts]
        predicted = verdicts(pooled, thresholds, self.outcome.positive)
        return Scores(Predictions(self.truth, predicted, pooled), self.outcome, self.resampler)


def find_levels(data: Dataset, division: Division, outcome: Outcome, *, seed: int) -> list[Level]:
    """The levels above the sample that the data has.

    One is left out if its labels vary and no class is the normal one, as it then has no label.
    """
    truth = class_numbers(data.y[division.tested], outcome.classes)
    levels = []
    for name, column in pooling.LEVELS.items():
        if column not in data.rows.columns:
            continue
        persons = data.persons if name == "patient" else None
        numbers = value_numbers(data.rows[column]) if persons is None else persons
        # Two patients may each have a recording of the same name.
        numbers = numbers * len(data) + np.unique(data.groups, return_inverse=True)[1]
        keys = numbers[division.tested] * division.repeats + division.repeat_numbers
        _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
        vary = pooling.labels_vary(truth, units)
        normal = pooling.normal_class(outcome.classes, data.positive) if vary else None
        if len(firsts) == len(units) or (vary and normal is None):
            continue
        labels = pooling.pool_labels(truth, units, len(outcome.classes), normal=normal)
        patients = data.groups[division.tested[firsts]]
        resampler = Resampler(patients, seed=seed, crossed=division.crossed)
        levels.append(Level(name, units, firsts, labels, normal, outcome, resampler))
    return levels
