"""From the verdicts on samples to one for each recording or patient.

Where a unit is ill if any of its samples is, its worst sample is a poor guide: the more samples,
the worse the worst. The expected highest risk among a fixed number of samples, drawn at random, has
the same mean for a unit of any length. That number, the risk that follows from the result and its
threshold are learned from patients whom the model has not seen.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, gammaln, logit
from sklearn.base import BaseEstimator

from medclf.core.folds import class_counts
from medclf.core.units import UNKNOWN, Units
from medclf.core.verdicts import NO_VERDICT, Verdicts, call, risk_of
from medclf.learn.calibration import FLOOR, platt, threshold_for
from medclf.learn.decision import default_threshold

FEW_HEALTHY = 5  # with fewer healthy units, the healthy samples of ill ones stand in for more
LEAST_JUDGED = 0.2  # a unit gets no verdict unless this share of its samples has one
MOST_DOUBTED = 0.5  # and a caution if more than this share has one
# By default no more of the healthy recordings than this are called ill. A patient has several
# recordings, and each false alarm among them makes the patient a suspect.
MOST_FALSE_ALARMS = {"recording": 1 / 8}


@dataclass(repr=False)
class Pooling(BaseEstimator):
    """How one level is judged. `rule` is that of `core.units.Units`.

    Under "any", the log odds of disease are `intercept` + `slope` x those of the expected highest
    risk among `draws` samples. Models of format 1 have the rule "worst": the least healthy sample.
    """

    rule: str = "mean"
    threshold: float | None = None
    healthy: int | None = None
    draws: int = 1
    intercept: float = 0.0
    slope: float = 1.0

    def pool(self, samples: Verdicts, units: np.ndarray, pooled: np.ndarray) -> Verdicts:
        """A verdict for each unit. `units` (n,) holds each of 0, 1, ... among the `pooled` rows."""
        samples, units = samples.take(pooled), units[pooled]
        judged = samples.called != NO_VERDICT
        sizes, fit = np.bincount(units), np.bincount(units, judged)
        used = judged | (fit == 0)[units]
        probabilities = self._probabilities(samples.take(used), units[used])
        called = call(probabilities, self.threshold, self.healthy)
        called[fit < LEAST_JUDGED * sizes] = NO_VERDICT
        return Verdicts(probabilities, called, _cautions(samples, units))

    @property
    def sample_threshold(self) -> float | None:
        """The risk from which samples make their unit ill: an ill unit has one that reaches it."""
        if self.rule != "any" or self.slope <= 0:
            return self.threshold
        return float(expit((logit(self.threshold or 0.5) - self.intercept) / self.slope))

    def describe(self, level: str) -> str:
        """The rule for a recording or a patient, as a sentence."""
        how = {
            "mean": "the mean probabilities of its samples",
            "commonest": "the commonest verdict of its samples",
            "worst": "its least healthy sample",
            "any": f"the highest risk to be expected among {self.draws} of its samples",
        }["mean" if self.rule == "any" and self.draws == 1 else self.rule]
        limit = (
            "" if self.threshold is None else f", and is ill from a risk of {self.threshold:.3g}"
        )
        return f"A {level} is judged by {how}{limit}."

    def _probabilities(self, samples: Verdicts, units: np.ndarray) -> np.ndarray:
        probabilities = samples.probabilities
        sums: np.ndarray = np.column_stack([np.bincount(units, each) for each in probabilities.T])
        if self.rule == "mean":
            return sums / np.bincount(units)[:, None]
        if self.rule == "worst":
            order = np.lexsort((probabilities[:, self.healthy], units))
            return probabilities[order[np.unique(units[order], return_index=True)[1]]]
        # Votes break ties as the labels of a unit do, so right verdicts add up to a right one.
        votes = class_counts(samples.called + 1, units, sums.shape[1] + 1)[:, 1:].astype(float)
        if self.rule == "commonest" or self.healthy is None:
            return _shares(votes, sums)
        score = _log_odds(risk_of(probabilities, self.healthy), units, self.draws)
        risk = expit(self.intercept + self.slope * score)
        sums = sums + FLOOR
        votes[:, self.healthy] = sums[:, self.healthy] = 0
        pooled = risk[:, None] * _shares(votes, sums)
        pooled[:, self.healthy] = 1 - risk
        return pooled


def learn_pooling(
    start: Pooling,
    units: Units,
    rows: np.ndarray,
    probabilities: np.ndarray,
    truth: np.ndarray,
    sensitivity: float | None = None,
    false_alarms: float | None = None,
) -> tuple[Pooling, float]:
    """Fit a level to the held-out `probabilities` of some `rows`, whose classes are `truth`.

    The threshold is that of `start`, or the one that reaches `sensitivity`. Also gives the default
    one: from the share of disease, and raised until it calls at most the share `false_alarms` of
    the healthy units ill.
    """
    assert start.healthy is not None
    kept = units.pooled[rows] & (units.truth[units.numbers[rows]] != UNKNOWN)
    tested, numbers = np.unique(units.numbers[rows[kept]], return_inverse=True)
    risks, ill = risk_of(probabilities[kept], start.healthy), units.truth[tested] != start.healthy
    if not ill.any():
        return replace(start, rule="mean"), 0.0
    fitted, share = start, float(ill.mean())
    if start.rule == "any":
        fitted, share = _fit(start, risks, numbers, ill, truth[kept] == start.healthy)
    found = expit(fitted.intercept + fitted.slope * _log_odds(risks, numbers, fitted.draws))
    if sensitivity is not None:
        reached = threshold_for(sensitivity, found[ill])
        fitted = replace(fitted, threshold=max(reached - 2 * FLOOR, 0.0))  # ties are ill
    default = default_threshold(share) or 0.5
    if false_alarms and false_alarms * np.count_nonzero(~ill) >= 1:
        passed = float(np.quantile(found[~ill], 1 - false_alarms, method="higher"))
        default = max(default, passed + 2 * FLOOR)
    return fitted, default


def expected_highest(values: np.ndarray, units: np.ndarray, draws: int) -> np.ndarray:
    """For each unit, the mean over all sets of `draws` of its values of the highest in the set.

    >>> expected_highest(np.array([0.0, 0.3, 0.9]), np.zeros(3, int), 2).round(3)
    array([0.7])
    """
    order, sizes = np.lexsort((values, units)), np.bincount(units)
    units = units[order]
    below = np.arange(len(units)) - (np.cumsum(sizes) - sizes)[units]
    drawn = np.minimum(sizes, draws)[units]
    # A value is the highest when all the others are drawn from those below it.
    chances = np.exp(_log_choose(below, drawn - 1) - _log_choose(sizes[units], drawn))
    return np.bincount(units, chances * values[order])


def _fit(
    start: Pooling, risks: np.ndarray, units: np.ndarray, ill: np.ndarray, healthy: np.ndarray
) -> tuple[Pooling, float]:
    """The number of draws, with its logistic curve, that tells the units apart best."""
    # Few units may be shorter than the draws, or short ones would less often be called ill.
    most = int(np.quantile(np.bincount(units), 0.1, method="higher"))
    if np.count_nonzero(~ill) < FEW_HEALTHY and (spare := healthy & ill[units]).any():
        extra = np.unique(units[spare], return_inverse=True)[1]
        risks, units = np.r_[risks, risks[spare]], np.r_[units, len(ill) + extra]
        ill = np.r_[ill, np.zeros(extra.max() + 1, bool)]
    fits = []
    for draws in sorted({most, *(2**power for power in range(most.bit_length()))}):
        score = _log_odds(risks, units, draws)
        intercept, slope = platt(score, ill)
        loss = np.logaddexp(0, np.where(ill, -1, 1) * (intercept + slope * score)).sum()
        fits.append((round(loss, 6), draws, intercept, slope))
    _, draws, intercept, slope = min(fits)
    return replace(start, draws=draws, intercept=intercept, slope=slope), float(ill.mean())


def _log_odds(risks: np.ndarray, units: np.ndarray, draws: int) -> np.ndarray:
    return logit(expected_highest(risks, units, draws).clip(FLOOR, 1 - FLOOR))


def _log_choose(count: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The logarithm of the binomial coefficient; minus infinity where there are too few."""
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(np.maximum(count - chosen + 1, 0))


def _shares(votes: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each unit's shares of the votes, or of the summed probabilities where it has no vote."""
    weights = np.where(votes.any(axis=1, keepdims=True), votes, sums)
    return weights / weights.sum(axis=1, keepdims=True)


def _cautions(samples: Verdicts, units: np.ndarray) -> np.ndarray:
    """Where most samples have a caution, their number and the reason of the first."""
    doubted = np.flatnonzero(samples.cautions != "")
    doubted = doubted[np.argsort(samples.called[doubted] != NO_VERDICT, kind="stable")]
    sizes = np.bincount(units)
    cautions = np.full(len(sizes), "", object)
    found = np.unique(units[doubted], return_index=True, return_counts=True)
    for unit, first, count in zip(*found, strict=True):
        if count > MOST_DOUBTED * sizes[unit]:
            reason = samples.cautions[doubted[first]]
            cautions[unit] = f"{count:,} of {sizes[unit]:,} samples have a caution, as: {reason}"
    return cautions
