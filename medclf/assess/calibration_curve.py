"""The smooth calibration curve."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from medclf.assess.curves import Curve
from medclf.assess.intervals import Resampler, bounds
from medclf.core.metrics import Floats, ratio

_BINS = 100


def calibration_curve(event: NDArray[np.bool_], probability: Floats, resampler: Resampler) -> Curve:
    """How often the event came about against its stated probability, as a smooth curve.

    Each point has both as means under one Gaussian window, so true probabilities lie on the
    diagonal however wide that is. It slides along the mean of a probability and its rank, which
    resolves both the many low risks and the few high ones of a rare disease.
    """
    ranks = np.searchsorted(np.sort(probability), probability) / len(probability)
    places = ((ranks + probability) / 2 * _BINS).astype(np.int64)
    filled, bins = np.unique(places, return_inverse=True)
    width = 0.25 * _BINS * max(min(int(event.sum()), int((~event).sum())), 1) ** -0.2
    centres = np.linspace(filled[0] - width, filled[-1] + width, 50)
    window = softmax(-0.5 * ((filled[:, None] - centres) / width) ** 2, axis=0)
    events, total = (
        resampler.histogram(bins, len(filled), values) @ window
        for values in (event, np.ones(len(event)))
    )
    effective = total[0] ** 2 / (np.bincount(bins) @ window**2)
    patients = np.minimum(effective, resampler.patients.max() + 1)
    stated = np.bincount(bins, probability) @ window / total[0]
    return Curve(stated, *bounds(ratio(events, total), patients, resampler.inflation()))
