"""Whether probabilities can be taken at face value: the calibration slope and intercept."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit

from medclf.assess.intervals import Estimate, student
from medclf.assess.scoring import Scores
from medclf.assess.sites import SiteScores, spread
from medclf.core.metrics import Floats, Ints
from medclf.learn.likelihood import Point, maximise

_SURE = 0.005  # a probability of 0 is read as this, or as the least of the others if that is lower


@dataclass(frozen=True)
class Calibration:
    """From logistic regressions of a class on the log odds that the model gave it.

    A slope under 1 means probabilities that are too extreme. The intercept is fitted with the
    slope held at 1, and is over 0 where they are too low.
    """

    slope: Estimate
    intercept: Estimate


def calibration_of(scores: Scores, index: int) -> Calibration:
    """That of one class against the rest. With sites, the intervals are for a new one."""
    inflation = scores.resampler.inflation("auc")
    if isinstance(scores, SiteScores):
        fits = np.array([_fitted(part, index) for part in scores.parts.values()])
        found = spread(fits[:, 0], fits[:, 1], scores.weights, inflation)
        return Calibration(*(Estimate(*ends) for ends in found.ends().T.tolist()))
    values, variances = _fitted(scores, index)
    degrees = max(min(scores.patients[index], scores.patients.sum() - scores.patients[index]), 2)
    # Crossed folds disturb the order of the samples, but not the mean of their probabilities.
    return Calibration(
        *map(student, values, variances * [inflation, 1], [degrees - 1] * 2, strict=False)
    )


def _fitted(scores: Scores, index: int) -> Floats:
    """The slope and the intercept, then their variances: (2, 2). NaN where there is no maximum."""
    seen, patients = scores.predictions, scores.resampler.patients
    event, p = seen.truth == index, seen.probabilities[:, index]
    found = np.full((2, 2), np.nan)
    if event.all() or not event.any():
        return found
    doubt = np.minimum(p, 1 - p)
    least = max(doubt[doubt > 0].min(initial=_SURE), 1e-15)
    odds = logit(np.clip(p, least, 1 - least))
    design = np.stack([np.ones(len(odds)), odds])
    intercept = brentq(lambda shift: expit(odds + shift).sum() - event.sum(), -60, 60)
    found[:, 1] = intercept, _variance(design[:1], event, expit(odds + intercept), patients)
    if odds[event].min() < odds[~event].max() and odds[~event].min() < odds[event].max():
        point = maximise(Point(design, np.stack([~event, event]) * 1.0, np.zeros((1, 2))))[0]
        found[:, 0] = point.coef[0, 1], _variance(design, event, point.p[1], patients)
    return found


def _variance(design: Floats, event: NDArray[np.bool_], fitted: Floats, patients: Ints) -> float:
    """The sandwich variance of the last coefficient, with each patient's rows as a cluster."""
    information = (design * fitted * (1 - fitted)) @ design.T
    influence = (np.linalg.pinv(information)[-1] @ design) * (event - fitted)
    return float(np.sum(np.bincount(patients, influence) ** 2))
