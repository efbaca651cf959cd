"""Scores per recording and per patient, each judged as `predict` would judge it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medclf.assess.protocols import Division
from medclf.assess.scorer import Scorer
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.assess.trials import Fit, with_companions
from medclf.core.dataset import Dataset
from medclf.core.metrics import Ints
from medclf.core.units import UNKNOWN, Units, all_units, is_event, is_sure
from medclf.core.verdicts import Verdicts


@dataclass(frozen=True)
class Level:
    """The tested units of one level that have a class, fold after fold."""

    name: str
    units: Units  # of all rows
    firsts: Ints  # the first prediction of each
    classes: Ints  # the class of each, and then of each among the companions
    rule: str  # how a unit gets its class and its verdict, in sentences
    scorer: Scorer

    @property
    def truth(self) -> Ints:
        """The class of each."""
        return self.classes[self.scorer.tested]

    def verdicts(self, fits: Sequence[Fit]) -> Verdicts:
        """What each fold's model says of its units."""
        return self._with_companions(fits).take(self.scorer.tested)

    def score(self, fits: Sequence[Fit]) -> Scores:
        """The scores of those verdicts."""
        found = self._with_companions(fits)
        return self.scorer(
            Predictions(self.classes, found.scored(self.classes), found.probabilities)
        )

    def _with_companions(self, fits: Sequence[Fit]) -> Verdicts:
        parts = []
        for fold, fit in zip(self.scorer.whole.folds, with_companions(fits), strict=True):
            tested, own = np.unique(self.units.numbers[fold.test], return_inverse=True)
            found = fit.poolings[self.name].pool(fit.verdicts, own, self.units.pooled[fold.test])
            parts.append(found.take(self.units.truth[tested] != UNKNOWN))
        return Verdicts.gathered(parts)


def find_levels(data: Dataset, division: Division, outcome: Outcome, *, seed: int) -> list[Level]:
    """The levels above the sample that the tested rows have."""
    levels, whole = [], division.with_companions
    for name, units in all_units(data).items():
        numbers = units.numbers[whole.tested]
        firsts = np.unique(whole.fold_numbers * len(data) + numbers, return_index=True)[1]
        unknown = units.truth[numbers[firsts]] == UNKNOWN
        if len(firsts) == len(numbers) or unknown.all():
            continue
        rule = _in_words(name, units.rule, data.healthy, len(np.unique(numbers[firsts[unknown]])))
        firsts = firsts[~unknown]
        scorer, classes = (
            Scorer(data, division, outcome, seed, firsts),
            units.truth[numbers[firsts]],
        )
        levels.append(Level(name, units, firsts[scorer.tested], classes, rule, scorer))
    return levels


def scored_part(
    data: Dataset, division: Division, fits: list[list[Fit]]
) -> tuple[Division, list[list[Fit]]]:
    """The folds and each candidate's fits, cut to the rows that give the score per sample.

    Those are the marked events, if any were tested, or else the rows whose labels are sure.
    """
    scored = is_sure(data.rows)
    if (events := scored & is_event(data.rows))[division.tested].any():
        scored = events
    if scored[division.tested].all() or not scored[division.tested].any():
        return division, fits

    def cut(fit: Fit | None, rows: Ints) -> Fit | None:
        if fit is None or not scored[rows].any():
            return None
        probabilities, called, cautions = fit.verdicts.take(scored[rows])
        return replace(fit, probabilities=probabilities, called=called, cautions=cautions)

    folds = [
        replace(f, test=f.test[scored[f.test]], companions=f.companions[scored[f.companions]])
        for f in division.folds
    ]
    return replace(division, folds=[fold for fold in folds if fold.test.size]), [
        [
            replace(kept, companions=cut(fit.companions, fold.companions))
            for fold, fit in zip(division.folds, own, strict=True)
            if (kept := cut(fit, fold.test))
        ]
        for own in fits
    ]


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
