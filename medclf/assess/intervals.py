"""95% intervals from resampling patients.

The bootstrap gives a score's variance, and with it the number of independent samples that would
be as precise. The interval is Wilson's for that number, with Student's t in place of the normal
quantile (after Korn and Graubard, 1998). Unlike percentiles of the bootstrap, it keeps its
coverage with few patients, and does not shrink to a point at a perfect score.
"""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from medclf.core.metrics import Floats, Ints, ratio

REPLICATES = 2000
MAX_UNITS = 1000
# These two were set by simulation, as in benchmarks/accuracy_intervals.py.
_PRIOR_PATIENTS = 0.15
CROSSED_VARIANCE = 1.3


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval. All three are NaN where the score is undefined."""

    value: float
    low: float
    high: float

    @property
    def defined(self) -> bool:
        """Whether the score exists."""
        return math.isfinite(self.value)

    def __str__(self) -> str:
        if not self.defined:
            return "undefined"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Resampler:
    """Bootstrap samples of patients, shared by everything that is scored on the same rows.

    `groups` (n,) numbers each row's patient. Beyond `MAX_UNITS` patients they are grouped at
    random into that many units, which keeps variances unbiased and the cost independent of n.

    In `crossed` folds each tested patient also trains the models that test the others, so their
    errors are correlated. Fewer units are then drawn, which raises the variance to match.
    """

    def __init__(self, groups: Ints, *, seed: int, crossed: bool = False) -> None:
        self.seed, self.crossed = seed, crossed
        self.patients = np.unique(groups, return_inverse=True)[1]
        patients = int(self.patients.max()) + 1
        self.count = min(patients, MAX_UNITS)
        random = np.random.default_rng([seed, 0])
        self.units: Ints = (random.permutation(patients) % self.count)[self.patients]

    @cached_property
    def weights(self) -> Floats:
        """How often each unit is drawn: shape (1 + REPLICATES, units). Row 0 is the data itself."""
        drawn = round(self.count / CROSSED_VARIANCE) if self.crossed else self.count
        draws = np.random.default_rng([self.seed, 1]).integers(self.count, size=(REPLICATES, drawn))
        draws += self.count * np.arange(REPLICATES)[:, None]
        counts = np.bincount(draws.ravel(), minlength=REPLICATES * self.count)
        return np.vstack([np.ones(self.count), counts.reshape(REPLICATES, -1)])

    def take(self, index: Ints) -> Self:
        """The same bootstrap samples, for a part of the rows."""
        part = copy.copy(self)
        part.weights, part.units = self.weights, self.units[index]
        part.patients = np.unique(self.patients[index], return_inverse=True)[1]
        return part

    def histogram(self, bins: Ints, count: int, values: ArrayLike) -> Floats:
        """Sum `values` (n,) by bin in each replicate: shape (1 + REPLICATES, count)."""
        cells = self.units * count + bins
        sums = np.bincount(cells, np.asarray(values, dtype=float), self.count * count)
        return self.weights @ sums.reshape(self.count, count)

    def patients_in(self, bins: Ints, count: int) -> Floats:
        """How many patients have a row in each bin: shape (count,)."""
        pairs = np.sort(self.patients * count + bins)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # ten times as fast as np.unique's hashing
        return np.bincount(pairs % count, minlength=count).astype(float)


def weighted(weights: Floats, sums: Floats) -> Floats:
    """Weigh the units of `sums` (fields, units, classes): shape (fields, replicates, classes)."""
    return np.moveaxis(np.tensordot(sums, weights, axes=(1, 1)), 2, 1)


def bounds(replicates: Floats, patients: ArrayLike, *, floor: float = 0.0) -> Floats:
    """Value, low and high, shape (3, ...), of scores in [`floor`, 1].

    `replicates` (1 + REPLICATES, ...) starts with the observed score. `patients` is the number of
    patients that each score rests on: it gives the degrees of freedom, and the sample size when
    all replicates agree.
    """
    shares = (replicates - floor) / (1 - floor)
    p = np.clip(shares[0], 0, 1)
    drawn = np.isfinite(shares[1:]).sum(axis=0)
    mean = ratio(np.nansum(shares[1:], axis=0), drawn)
    variance = ratio(np.nansum((shares[1:] - mean) ** 2, axis=0), drawn)
    patients = np.maximum(np.asarray(patients, dtype=float), 1)
    # Near 0 and 1 the variance rests on few errors, so a prior takes the effective sample size
    # towards the number of patients.
    prior = _PRIOR_PATIENTS / (patients * (1 + patients * np.minimum(p, 1 - p)))
    size = (p * (1 - p) + prior) / (variance + prior / patients)
    quantile = stdtrit(np.maximum(patients - 1, 1), 0.975)
    # Wilson's z² / n with Student's t, but never wider than z gives with one sample a patient.
    shrinkage = np.minimum(quantile**2 / size, 1.96**2 / np.minimum(size, patients))
    shrinkage = np.where(variance > 1e-18, shrinkage, 1.96**2 / patients)
    centre, half = p + shrinkage / 2, np.sqrt(shrinkage * p * (1 - p) + shrinkage**2 / 4)
    low, high = np.clip([centre - half, centre + half] / (1 + shrinkage), 0, 1)
    scaled = floor + (1 - floor) * np.array([p, np.minimum(low, p), np.maximum(high, p)])
    return np.asarray(scaled.round(12) + 0.0)  # the sum turns -0.0 into 0.0


def patients_behind_mean(patients: Floats) -> Floats:
    """How many patients a mean of shares rests on, given those of each share (last axis).

    This is Welch and Satterthwaite's rule: the sum when all are equal, near the smallest when
    they are not. A share of under three patients counts as three, as it shows little variance.
    """
    inverse = np.where(patients > 0, 1 / np.maximum(patients, 3), 0)
    count = np.nan_to_num(ratio(inverse.sum(axis=-1) ** 2, (inverse**3).sum(axis=-1)))
    return np.asarray(np.minimum(count, patients.sum(axis=-1)))


def estimate(replicates: Floats, patients: float, *, floor: float = 0.0) -> Estimate:
    """`bounds` for a single score."""
    return Estimate(*bounds(replicates, patients, floor=floor).tolist())
