"""Recursive feature elimination (Guyon et al. 2002), with nominal columns kept whole."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from medclf.core.dataset import Column
from medclf.core.folds import Split
from medclf.core.wording import aligned
from medclf.learn.base import Columns, brier, inner_splits, probabilities_of
from medclf.learn.logistic import Logistic
from medclf.learn.selection import Selector


@dataclass(repr=False, eq=False)
class Rfe(Selector):
    """Fit a logistic model, drop the columns with the smallest coefficients, and repeat.

    Each round drops a tenth of the columns, at least one. Without `components`, the whole
    elimination is repeated on inner folds by patient, and the fewest columns are kept whose Brier
    score there is within one standard error of the best.
    """

    random_state: int = 0

    def fit(
        self, X: Any, y: Any, groups: np.ndarray | None = None, columns: Columns = None
    ) -> Self:
        X, codes = self._labelled(X, y)
        named = self._named(columns)
        self.sizes_ = [len(named)]
        while self.sizes_[-1] > (least := self.components or 1):
            self.sizes_.append(max(self.sizes_[-1] - max(self.sizes_[-1] // 10, 1), least))
        folds = inner_splits(codes, groups, 5, seed=self.random_state, enough=2000)
        self.scores_, rounds = [], len(self.sizes_) if self.components else 1
        if folds and not self.components:
            losses = np.hstack([self._losses(X, codes, named, fold) for fold in folds])
            self.scores_ = losses.mean(axis=1).tolist()
            excess = losses - losses[np.argmin(self.scores_)]
            error = excess.std(axis=1) / np.sqrt(excess.shape[1])
            rounds = int(np.flatnonzero(excess.mean(axis=1) <= error)[-1]) + 1
        return self._keep(_eliminate(X, codes, named, self.sizes_[:rounds])[-1][0], columns)

    def describe(self) -> str:
        """The inner score at each number of columns, and the columns kept."""
        if not self.scores_:
            return self._kept_line()
        rows = [[str(n), f"{loss:.4f}"] for n, loss in zip(self.sizes_, self.scores_, strict=True)]
        return f"{aligned(['Columns', 'Brier score on inner folds'], rows)}\n{self._kept_line()}"

    def _losses(
        self, X: np.ndarray, codes: np.ndarray, columns: tuple[Column, ...], fold: Split
    ) -> np.ndarray:
        """The Brier score of each tested row at each size, `(sizes, rows)`."""
        (train, test), classes = fold, np.unique(codes)
        rounds = _eliminate(X[train], codes[train], columns, self.sizes_)
        answers = [probabilities_of(model, X[test][:, kept], classes) for kept, model in rounds]
        return brier(np.array(answers), codes[test], classes)


def _eliminate(
    X: np.ndarray, codes: np.ndarray, columns: tuple[Column, ...], sizes: list[int]
) -> list[tuple[list[int], Logistic]]:
    """The columns left at each size, and the model on them."""
    ranked, rounds = list(range(len(columns))), []
    for size in sizes:
        kept = sorted(ranked[:size])
        model = Logistic().fit(X[:, kept], codes, columns=tuple(columns[index] for index in kept))
        ranked = [kept[place] for place in np.argsort(-model.importances_, kind="stable")]
        rounds.append((kept, model))
    return rounds
