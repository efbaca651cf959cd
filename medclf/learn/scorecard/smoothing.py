"""Soft labels from a smooth model, which a scorecard learns to imitate (distillation).

On hard labels, the cut-offs of a card and its late lines would chase a few odd patients. The smooth
model is a logistic regression with a Gaussian kernel, in Nyström's approximation.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from medclf.learn.likelihood import regress

_SMOOTH_SHARE = 0.75  # of the evidence; the rest is the labels


class Smoothing(NamedTuple):
    """The settings of the smooth model."""

    gamma: float  # the kernel is exp(-gamma d), with d the mean squared standardised difference
    ridge: float
    landmarks: int
    synthetic: int = 0  # rows to make up, each a cross of two samples of one class
    optional: bool = False  # try the labels as they are too, since a diagnosis may be a sharp limit


class Smoother:
    """Fits the smooth model to any of the samples of (scales, n) `grades`.

    `sources` labels the scales that are made from one value, which a cross must keep together.
    """

    def __init__(
        self, grades: np.ndarray, sources: np.ndarray, settings: Smoothing, *, seed: int
    ) -> None:
        self.grades, self.sources, self.settings, self.seed = grades, sources, settings, seed
        self.mean = grades.mean(axis=1, keepdims=True, dtype=np.float32)
        # Standardised in full, a rare finding would outweigh all other scales.
        std = np.maximum(grades.std(axis=1, keepdims=True, dtype=np.float32), 0.5)
        self.scale = (np.sqrt(settings.gamma / len(grades)) / std).astype(np.float32)
        chosen = np.random.default_rng(seed).permutation(grades.shape[1])[: settings.landmarks]
        self.landmarks = (grades[:, chosen] - self.mean) * self.scale
        similar = self._kernel(grades)
        self.factor = np.linalg.cholesky(similar[:, chosen] + 1e-3 * np.eye(len(chosen)))
        features = solve_triangular(self.factor, similar, lower=True)
        self.design = np.vstack([np.ones(grades.shape[1]), features])
        self.start = np.zeros(len(self.design))

    def smoothed(self, rows: np.ndarray, ill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grades and soft labels of these rows, followed by those of the synthetic ones."""
        fit = regress(self.design.take(rows, axis=1), ill, self.start, ridge=self.settings.ridge)
        self.start = fit.coef[0]  # a warm start for the next fit
        grades = self.grades.take(rows, axis=1)
        crosses = self._crosses(grades, ill)
        weights = solve_triangular(self.factor.T, self.start[1:])
        risks = expit(self.start[0] + weights @ self._kernel(crosses))
        hard = min((1 - _SMOOTH_SHARE) * (len(rows) + len(risks)) / len(rows), 1)
        return np.hstack([grades, crosses]), np.r_[hard * ill + (1 - hard) * fit.p[1], risks]

    def _kernel(self, grades: np.ndarray) -> np.ndarray:
        samples = (grades - self.mean) * self.scale
        exponents = 2 * self.landmarks.T @ samples - np.einsum("ij,ij->j", samples, samples)
        exponents -= np.einsum("ij,ij->j", self.landmarks, self.landmarks)[:, None]
        return np.exp(exponents, dtype=np.float64)

    def _crosses(self, grades: np.ndarray, ill: np.ndarray) -> np.ndarray:
        """Rows that take each value from one of two samples of the same class."""
        rng, count = np.random.default_rng(self.seed), self.settings.synthetic
        first = np.resize(rng.permutation(len(ill)), count)
        second = np.empty_like(first)
        for members in (ill, ~ill):
            drawn = members[first]
            second[drawn] = rng.choice(np.flatnonzero(members), drawn.sum())
        coins = rng.random((self.sources.max() + 1, count), np.float32) < 0.5
        return np.where(coins[self.sources], grades.take(first, 1), grades.take(second, 1))
