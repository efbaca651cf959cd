"""95% intervals from resampling patients.

The bootstrap gives a score's variance, and with it the number of independent samples that would
be as precise. The interval is Wilson's for that number, with Student's t in place of the normal
quantile (after Korn and Graubard, 1998). Unlike percentiles of the bootstrap, it keeps its
coverage with few patients, and does not shrink to a point at a perfect score.
"""

import copy
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, stdtrit

from medclf.core.metrics import Floats, Ints, Pairing, ratio

REPLICATES = 2000
MAX_UNITS = 1000
# These were set by simulation, as in benchmarks/accuracy_intervals.py.
_PRIOR_PATIENTS = 0.15
_STABLE_EXCESS, _NOISY_EXCESS = 0.45, 2.6  # of the AUC's variance, in crossed folds
_VERDICT_SHARE = 0.55  # of that excess, for the other scores


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval, which is NaN where none is honest. So is an undefined score."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def defined(self) -> bool:
        """Whether the score exists."""
        return math.isfinite(self.value)

    def less(self, amount: float) -> Estimate:
        """Moved down, with its interval."""
        return Estimate(*(round(part - amount, 12) for part in vars(self).values()))

    def __str__(self) -> str:
        if not self.defined:
            return "undefined"
        if math.isnan(self.low):
            return f"{self.value:.3f}"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Resampler:
    """Bootstrap samples of patients, shared by everything that is scored on the same rows.

    `groups` (n,) numbers each row's patient. Beyond `MAX_UNITS` patients they are grouped at
    random into that many units, which keeps variances unbiased and the cost independent of n.

    `folds` (n,) numbers the model that scored each row, if there were several. They are `sites`
    if each tested another population. `crossed` is 1 if the tested patients trained the models
    that tested the others, and 0 if none did: see `inflation`. `borrowed` says that some rows
    are those of companions.
    """

    def __init__(
        self,
        groups: Ints,
        *,
        seed: int,
        crossed: float = 0.0,
        folds: Ints | None = None,
        sites: bool = False,
        borrowed: bool = False,
    ) -> None:
        self.seed, self.crossed, self.folds, self.sites = seed, crossed, folds, sites
        self.borrowed = borrowed
        self.lead = np.inf  # of the model's AUC over chance, in standard errors
        self.patients = np.unique(groups, return_inverse=True)[1]
        patients = int(self.patients.max()) + 1
        self.count = min(patients, MAX_UNITS)
        random = np.random.default_rng([seed, 0])
        self.units: Ints = (random.permutation(patients) % self.count)[self.patients]

    @property
    def weights(self) -> Floats:
        """How often each unit is drawn: shape (1 + REPLICATES, units). Row 0 is the data itself."""
        return bootstrap_weights(self.count, self.seed)

    @cached_property
    def pairing(self) -> Pairing | None:
        """The pairs of the AUC: those that one model scored.

        Another fold's model has learnt from this fold's patients, and has its own scale, so
        pairs across folds are ordered wrongly more often than those of new patients.
        """
        if self.folds is None:
            return None
        count = int(self.patients.max()) + 1
        keys, cells = np.unique(self.folds * count + self.patients, return_inverse=True)
        fold, patient = np.divmod(keys, count)
        partners = np.bincount(patient, np.bincount(fold)[fold] - 1)
        typical = (partners**2).sum() / max(partners.sum(), 1)
        # From the variance of the Mann-Whitney statistic, in blocks of 1 + typical patients.
        own_variance = (typical + 2) / (typical + 5)
        # However often a patient is a companion, they count as one.
        weights = 1 / np.bincount(patient)[self.patients] if self.borrowed else 1.0
        return Pairing(self.folds, cells if len(keys) < len(cells) else None, own_variance, weights)

    def take(self, index: Ints, *, pooled: bool = False) -> Self:
        """For a part of the rows; if `pooled`, as though one model had scored them."""
        return type(self)(
            self.patients[index],
            seed=self.seed,
            crossed=self.crossed,
            folds=None if pooled or self.folds is None else self.folds[index],
            sites=self.sites and not pooled,
            borrowed=self.borrowed,
        )

    def fixed(self) -> Self:
        """For predictions that were not learnt from these patients."""
        fixed = copy.copy(self)
        fixed.crossed = 0.0
        return fixed

    def leading_by(self, lead: float) -> Self:
        """For a model whose AUC lies that many standard errors above chance."""
        known = copy.copy(self)
        known.lead = lead
        return known

    def inflation(self, metric: str = "") -> float:
        """By what the bootstrap's variance of a score is multiplied.

        In crossed folds patient i trains the model that tests j, and j the one that tests i, so
        their errors are correlated. That about doubles the variance of the AUC of a model that is
        all noise, with a long tail below chance, and adds less to that of a stable one.
        """
        excess = _STABLE_EXCESS + _NOISY_EXCESS * float(expit(-1 - self.lead / 2))
        return 1 + self.crossed * excess * (1 if metric == "auc" else _VERDICT_SHARE)

    def histogram(
        self, bins: Ints, count: int, values: ArrayLike, replicates: int = REPLICATES
    ) -> Floats:
        """Sum `values` (n,) by bin in each replicate: shape (1 + replicates, count)."""
        cells = self.units * count + bins
        sums = np.bincount(cells, np.asarray(values, dtype=float), self.count * count)
        return self.weights[: 1 + replicates] @ sums.reshape(self.count, count)

    def patients_in(self, bins: Ints, count: int) -> Floats:
        """How many patients have a row in each bin: shape (count,)."""
        pairs = np.sort(self.patients * count + bins)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # ten times as fast as np.unique's hashing
        return np.bincount(pairs % count, minlength=count).astype(float)


@lru_cache(maxsize=8)
def bootstrap_weights(count: int, seed: int) -> Floats:
    """How often each of `count` units is drawn: a row of ones, then one for each replicate."""
    draws = np.random.default_rng([seed, 1]).integers(count, size=(REPLICATES, count))
    draws += count * np.arange(REPLICATES)[:, None]
    counts = np.bincount(draws.ravel(), minlength=REPLICATES * count)
    weights: Floats = np.vstack([np.ones(count), counts.reshape(REPLICATES, -1)])
    weights.flags.writeable = False
    return weights


def weighted(weights: Floats, sums: Floats) -> Floats:
    """Weigh the units of `sums` (fields, units, classes): shape (fields, replicates, classes)."""
    return np.moveaxis(np.tensordot(sums, weights, axes=(1, 1)), 2, 1)


def variance_of(replicates: Floats) -> Floats:
    """The variance among the replicates in which a score is defined. Row 0 is not one."""
    defined = np.isfinite(replicates[1:])
    drawn, values = defined.sum(axis=0), np.where(defined, replicates[1:], 0)
    return ratio((defined * (values - ratio(values.sum(axis=0), drawn)) ** 2).sum(axis=0), drawn)


def bounds(replicates: Floats, patients: ArrayLike, inflation: float) -> Floats:
    """`wilson` for `replicates` (1 + REPLICATES, ...), which start with the observed score."""
    return wilson(replicates[0], inflation * variance_of(replicates), patients)


def wilson(value: Floats, variance: Floats, patients: ArrayLike, *, floor: float = 0.0) -> Floats:
    """Value, low and high, shape (3, ...), of scores in [`floor`, 1].

    `patients` is the number of patients that each score rests on: it gives the degrees of freedom,
    and the sample size when there is no variance.
    """
    p, variance = np.clip((value - floor) / (1 - floor), 0, 1), variance / (1 - floor) ** 2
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


def student(value: float, variance: float, degrees: float) -> Estimate:
    """Student's interval, for a quantity without bounds. There is none under one degree."""
    half = stdtrit(degrees, 0.975) * np.sqrt(variance) if degrees >= 1 else np.nan
    return Estimate(*(np.round([value, value - half, value + half], 12) + 0.0).tolist())
