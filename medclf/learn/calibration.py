"""Calibration and thresholds, from predictions for training patients that the fit did not see."""

import numpy as np
from scipy.special import softmax

from medclf.learn.likelihood import regress

FLOOR = 1e-6  # the least probability whose logarithm is taken
_LEAST_SLOPE = 1e-3


def fit_calibration(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Find `[a, b_1, ..., b_k]` so that softmax(a log p + b) is likeliest to give the truth.

    With two classes this is Platt scaling of the log-odds. A weak ridge towards a = 1 and b = 0
    keeps it finite when the classes are separated, and a > 0 keeps the ranking.
    """
    from scipy.optimize import minimize

    logs = np.log(np.maximum(probabilities, FLOOR))
    targets = np.eye(logs.shape[1])[truth]
    neutral = np.r_[1.0, np.zeros(logs.shape[1])]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = calibrated(probabilities, weights)
        error, ridge = fitted - targets, 0.1 * (weights - neutral)
        value = -np.log(fitted[targets == 1] + 1e-300).sum() + ridge @ (weights - neutral) / 2
        return value, np.r_[(error * logs).sum(), error.sum(axis=0)] + ridge

    bounds = [(0.01, 100)] + [(None, None)] * logs.shape[1]
    return minimize(loss, neutral, jac=True, method="L-BFGS-B", bounds=bounds).x


def calibrated(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply the result of `fit_calibration` to `(n, k)` probabilities."""
    return softmax(weights[0] * np.log(np.maximum(probabilities, FLOOR)) + weights[1:], axis=1)


def platt(scores: np.ndarray, ill: np.ndarray) -> tuple[float, float]:
    """Intercept and slope of the log odds on a score (Platt, 1999). The slope stays positive."""
    P, N = ill.sum(), (~ill).sum()
    target = np.where(ill, (P + 1) / (P + 2), 1 / (N + 2))
    mean, std = scores.mean(), scores.std() or 1.0
    design = np.stack([np.ones(len(ill)), (scores - mean) / std])
    prior = np.log((P + 1) / (N + 1))
    intercept, slope = regress(design, target, np.array([prior, 0]), ridge=1e-3).coef[0]
    if slope < _LEAST_SLOPE:
        intercept, slope = prior, _LEAST_SLOPE
    return float(intercept - slope * mean / std), float(slope / std)


def threshold_for(sensitivity: float, positives: np.ndarray) -> float:
    """The highest threshold that a new positive sample reaches with the chance `sensitivity`.

    A new sample falls under the k-th lowest of n with the chance k / (n + 1).

    >>> threshold_for(0.8, np.arange(1, 10) / 10)
    0.2
    """
    rank = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    return float(np.sort(positives)[max(rank, 1) - 1])
