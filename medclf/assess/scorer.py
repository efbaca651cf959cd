"""From the predictions in the folds of a division to their scores."""

import numpy as np

from medclf.assess.protocols import Division
from medclf.assess.scoring import Outcome, Predictions, Scores, class_numbers
from medclf.assess.sites import scores_of
from medclf.core.dataset import Dataset
from medclf.core.metrics import Ints


class Scorer:
    """Scores any predictions for `whole`: the division's test rows, and then their companions.

    With `firsts`, there is a prediction only for each of those rising positions among them.
    """

    def __init__(
        self,
        data: Dataset,
        division: Division,
        outcome: Outcome,
        seed: int,
        firsts: Ints | None = None,
    ) -> None:
        self.outcome, self.whole = outcome, division.with_companions
        firsts = np.arange(len(self.whole.tested)) if firsts is None else firsts
        self.truth = class_numbers(data.y[self.whole.tested[firsts]], outcome.classes)
        self.tested = np.flatnonzero(firsts < len(division.tested))
        self._resampler = division.resampler(data.groups, seed, firsts[self.tested])
        self._paired = None
        if len(self.tested) < len(firsts):
            self._paired = self.whole.resampler(data.groups, seed, firsts)

    def __call__(self, predictions: Predictions) -> Scores:
        """The scores of the tested rows. The companions count for the AUC alone."""
        paired = Scores(predictions, self.outcome, self._paired) if self._paired else None
        return scores_of(predictions.take(self.tested), self.outcome, self._resampler, paired)
