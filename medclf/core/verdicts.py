"""Verdicts: the class that follows from probabilities, and the reasons to doubt or withhold it."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from medclf.core.dataset import CAUTION, UNFIT

NO_VERDICT = -1


def risk_of(probabilities: np.ndarray, healthy: int) -> np.ndarray:
    """The probability of any disease: the sum over all classes but `healthy`."""
    return np.delete(probabilities, healthy, axis=1).sum(axis=1)


def call(probabilities: np.ndarray, threshold: float | None, healthy: int | None) -> np.ndarray:
    """The index of each row's class: the likeliest, or with a threshold, ill or healthy first.

    >>> call(np.array([[0.8, 0.05, 0.15], [0.95, 0.03, 0.02]]), 0.1, healthy=0)
    array([2, 0])
    """
    if threshold is None or healthy is None:
        return probabilities.argmax(axis=1)
    diseases = np.where(np.arange(probabilities.shape[1]) == healthy, -1.0, probabilities)
    return np.where(risk_of(probabilities, healthy) >= threshold, diseases.argmax(axis=1), healthy)


def unseen_value(column: str, value: str) -> str:
    """The caution for a nominal value that no training row had."""
    return f"{column} is '{value}', which training never had"


class Cautions(NamedTuple):
    """For each sample a reason for doubt, or empty text; and whether it is unfit for a verdict."""

    reasons: np.ndarray
    unfit: np.ndarray

    @classmethod
    def none(cls, count: int) -> Self:
        """For samples that raise no doubt."""
        return cls(np.full(count, "", object), np.zeros(count, bool))

    @classmethod
    def in_rows(cls, rows: pl.DataFrame) -> Self:
        """Those that steps have given in the columns `UNFIT` and `CAUTION`."""
        found = cls.none(len(rows))
        for name in (UNFIT, CAUTION):
            if name in rows:
                reasons = rows[name].cast(pl.String).fill_null("").to_numpy()
                found = found.joined(cls(reasons, (reasons != "") & (name == UNFIT)))
        return found

    def take(self, index: np.ndarray) -> Self:
        """Select rows."""
        return type(self)(self.reasons[index], self.unfit[index])

    def joined(self, other: Cautions) -> Self:
        """Both together. Nothing is added to the reason why a sample is unfit."""
        ours = self.reasons.astype(object)
        theirs = np.where(self.unfit, "", other.reasons).astype(object)
        between = np.where((ours != "") & (theirs != ""), "; ", "").astype(object)
        return type(self)(ours + between + theirs, self.unfit | other.unfit)


class Verdicts(NamedTuple):
    """What a model says of `n` samples, recordings or patients."""

    probabilities: np.ndarray  # (n, classes)
    called: np.ndarray  # (n,) index of the class, or NO_VERDICT
    cautions: np.ndarray  # (n,) text, empty where there is none

    @classmethod
    def gathered(cls, parts: list[Verdicts]) -> Self:
        """Several, end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: np.ndarray) -> Self:
        """Select rows."""
        return type(self)(*(part[index] for part in self))

    def scored(self, truth: np.ndarray) -> np.ndarray:
        """`called` for scoring: a missing verdict counts as the likeliest of the wrong classes."""
        others = np.arange(self.probabilities.shape[1]) != truth[:, None]
        wrong = np.where(others, self.probabilities, -1.0).argmax(axis=1)
        return np.where(self.called == NO_VERDICT, wrong, self.called)

    def columns(self, classes: np.ndarray | tuple[str, ...]) -> list[pl.Series]:
        """`predicted`, `p_<class>` for each class, and `caution`."""
        names = pl.Series("predicted", [*map(str, classes), None])
        return [
            names[self.called % len(names)],
            *(
                pl.Series(f"p_{name}", p)
                for name, p in zip(classes, self.probabilities.T, strict=True)
            ),
            pl.Series("caution", self.cautions.tolist(), pl.String).replace("", None),
        ]
