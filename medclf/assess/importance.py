"""Which columns a model relies on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medclf.assess.alone import rank_columns
from medclf.assess.protocols import Division
from medclf.assess.scoring import class_numbers
from medclf.assess.trials import Fit
from medclf.core.dataset import Dataset

MOST_SHUFFLED = 30
_ROWS_A_FOLD = 100


@dataclass(frozen=True)
class Importance:
    """Columns from the most important down, and a sentence on how that was measured."""

    values: dict[str, float]
    method: str


def importance(
    data: Dataset, division: Division, fits: Sequence[Fit], *, seed: int
) -> Importance | None:
    """The model's own measure where it has one, else what shuffling each column costs."""
    if not data.columns:
        return None
    if all(fit.importances for fit in fits):
        names = dict.fromkeys(name for fit in fits for name in fit.importances)
        values = {n: sum(fit.importances.get(n, 0.0) for fit in fits) / len(fits) for n in names}
        method = "The model's own measure of each column's weight, averaged over the folds."
    else:
        values = _shuffling_losses(data, division, fits, seed)
        which = "each column"
        if len(data.columns) > MOST_SHUFFLED:
            which = f"each of the {MOST_SHUFFLED} columns that best sort the classes alone"
        method = (
            f"The mean fall in the true class's probability when {which} is shuffled, on some of "
            "the test samples. Correlated columns can stand in for each other."
        )
    return Importance(dict(sorted(values.items(), key=lambda pair: -pair[1])), method)


def _shuffling_losses(
    data: Dataset, division: Division, fits: Sequence[Fit], seed: int
) -> dict[str, float]:
    random = np.random.default_rng(seed)
    truth = class_numbers(data.y, data.classes)
    columns = rank_columns(data.X, truth, data.groups, seed=seed)[:MOST_SHUFFLED]
    losses = []
    for fold, fit in zip(division.folds, fits, strict=True):
        if fit.pipeline is None:
            continue
        rows = np.resize(random.permutation(fold.test), _ROWS_A_FOLD)
        donors = random.integers(len(data), size=len(rows))
        variants = np.tile(data.X[rows], (1 + len(columns), 1, 1))
        for variant, column in zip(variants[1:], columns, strict=True):
            variant[:, column] = data.X[donors, column]
        probabilities = fit.pipeline.predict_proba(np.concatenate(variants))
        own = probabilities.reshape(len(variants), len(rows), -1)[:, range(len(rows)), truth[rows]]
        losses.append((own[0] - own[1:]).mean(axis=1))
    names = [data.columns[column].name for column in columns]
    return dict(zip(names, np.mean(losses, axis=0).tolist(), strict=True))
