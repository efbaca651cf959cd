"""Scores per recording and per patient, each judged as `predict` would judge it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medclf.assess.intervals import Resampler
from medclf.assess.protocols import Division
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.assess.trials import Fit
from medclf.core.dataset import Dataset
from medclf.core.metrics import Ints
from medclf.core.units import UNKNOWN, Units, all_units
from medclf.core.verdicts import Verdicts


@dataclass(frozen=True)
class Level:
    """The tested units of one level that have a class, fold after fold."""

    name: str
    units: Units  # of all rows
    division: Division
    firsts: Ints  # the first prediction of each
    truth: Ints
    rule: str  # how a unit gets its class and its verdict, in sentences
    outcome: Outcome
    resampler: Resampler

    def verdicts(self, fits: Sequence[Fit]) -> Verdicts:
        """What each fold's model says of its units."""
        parts = []
        for fold, fit in zip(self.division.folds, fits, strict=True):
            tested, own = np.unique(self.units.numbers[fold.test], return_inverse=True)
            found = fit.poolings[self.name].pool(fit.verdicts, own, self.units.pooled[fold.test])
            parts.append(found.take(self.units.truth[tested] != UNKNOWN))
        return Verdicts.gathered(parts)

    def score(self, fits: Sequence[Fit]) -> Scores:
        """The scores of those verdicts."""
        found = self.verdicts(fits)
        predictions = Predictions(self.truth, found.scored(self.truth), found.probabilities)
        return Scores(predictions, self.outcome, self.resampler)


def find_levels(data: Dataset, division: Division, outcome: Outcome, *, seed: int) -> list[Level]:
    """The levels above the sample that the tested rows have."""
    levels = []
    for name, units in all_units(data).items():
        numbers = units.numbers[division.tested]
        firsts = np.unique(division.fold_numbers * len(data) + numbers, return_index=True)[1]
        unknown = units.truth[numbers[firsts]] == UNKNOWN
        if len(firsts) == len(numbers) or unknown.all():
            continue
        rule = _in_words(name, units.rule, data.healthy, len(np.unique(numbers[firsts[unknown]])))
        firsts = firsts[~unknown]
        patients = data.groups[division.tested[firsts]]
        resampler = Resampler(patients, seed=seed, crossed=division.crossed)
        truth = units.truth[numbers[firsts]]
        levels.append(Level(name, units, division, firsts, truth, rule, outcome, resampler))
    return levels


def _in_words(level: str, rule: str, healthy: str | None, unknown: int) -> str:
    text = {
        "mean": f"A {level} is given the mean probabilities of its samples.",
        "commonest": f"A {level} has the commonest label, and verdict, of its samples.",
        "any": (
            f"A {level} is {healthy} only if all its labels are. Its risk follows from the highest "
            "to be expected among a fixed number of its samples, and has a threshold of its own; "
            "both were learned on inner folds of the training patients."
        ),
    }[rule]
    return text + f" {unknown:,} with a label that is no class were not scored." * bool(unknown)
