"""Scores when each site is left out in turn: within the sites, with an interval for a new one.

Sites differ in their share of disease, and so do the models that were trained without them. Pooled
predictions would mix that up with how well a model tells patients of one site apart.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from medclf.assess.intervals import Estimate, Resampler, bootstrap_weights, variance_of, wilson
from medclf.assess.scoring import FLOORS, Outcome, Predictions, Score, Scores
from medclf.core import metrics
from medclf.core.metrics import Floats, Ints, ratio

LEAST_SITES = 4  # fewer say too little of how sites differ to give an interval
HALF_WEIGHT = 20  # the patients with which a site counts half as much as a large one


class Spread(NamedTuple):
    """A score's mean over the sites at which it is defined, and how uncertain that is."""

    mean: Floats
    sites: Floats
    of_mean: Floats  # the variance of the mean; NaN with too few sites
    scatter: Floats  # the variance of the sites' scores

    def ends(self, *, new_site: bool = True) -> Floats:
        """Mean, low and high: of the score that a new site would find, or else of the mean."""
        variance = self.of_mean + new_site * self.scatter
        half = stdtrit(np.maximum(self.sites - 1, 1), 0.975) * np.sqrt(variance)
        return np.array([self.mean, self.mean - half, self.mean + half]).round(12) + 0.0


def spread(values: Floats, variances: Floats, weights: Floats, inflation: float) -> Spread:
    """Combine the sites' scores and sampling variances, (sites, ...) each.

    The variance of the mean comes from the scatter of the sites, so that it holds however much
    they differ. Only the part of it that is due to sampling is inflated.
    """
    known = np.isfinite(values)
    shares = ratio(known * weights.reshape(-1, *[1] * (values.ndim - 1)), weights @ known)
    values, variances = np.where(known, values, 0), np.nan_to_num(variances)
    mean, sites = (shares * values).sum(axis=0), known.sum(axis=0)
    concentration = (shares**2).sum(axis=0)
    scatter = ratio((shares * (values - mean) ** 2).sum(axis=0), 1 - concentration)
    sampling = (shares * variances).sum(axis=0)
    of_mean = concentration * (scatter + (inflation - 1) * np.minimum(sampling, scatter))
    return Spread(mean, sites, np.where(sites >= LEAST_SITES, of_mean, np.nan), scatter)


class SiteScores(Scores):
    """Each score is a mean of the sites' own, in which small sites count less."""

    @cached_property
    def parts(self) -> dict[int, Scores]:
        """The scores at each site, by its fold's number. Their intervals are for that site."""
        sites = np.asarray(self._resampler.folds)
        rows = {int(site): np.flatnonzero(sites == site) for site in np.unique(sites)}
        patients, seed = self._resampler.patients, self._resampler.seed
        return {
            site: Scores(
                self.predictions.take(own), self.outcome, Resampler(patients[own], seed=seed + site)
            )
            for site, own in rows.items()
        }

    @cached_property
    def weights(self) -> Floats:
        """What each site counts, at most 1."""
        patients = np.array([part.resampler.patients.max() + 1 for part in self.parts.values()])
        return np.asarray(patients / (patients + HALF_WEIGHT))

    def by_site(self, name: str) -> Floats:
        """A headline score at each site; NaN where it is undefined."""
        return self._observed_at_sites(self.outcome.score(name))

    def of_mean(self, name: str) -> Estimate:
        """A headline score, with the interval of its mean over all sites like these."""
        score, patients = self.outcome.score(name), self.patients_behind(name)
        return Estimate(*self._bounds(score, patients, name, new_site=False).tolist())

    def take(self, index: Ints) -> Scores:
        """The scores on a part of the rows, within its sites if it has several."""
        several = np.ptp(np.asarray(self._resampler.folds)[index]) > 0
        part = self._resampler.take(index, pooled=not several)
        return scores_of(self.predictions.take(index), self.outcome, part)

    def ranking(self, index: int) -> tuple[np.ndarray, Floats, Resampler]:
        """Each score is the share of its site's other classes that lies below it."""
        member, score, resampler = super().ranking(index)
        shares = np.full(len(score), np.nan)
        for site in self.parts:
            own = np.asarray(resampler.folds) == site
            others = np.sort(score[own & ~member])
            below = np.searchsorted(others, score[own]) + np.searchsorted(
                others, score[own], "right"
            )
            shares[own] = ratio(below, 2 * len(others) * member[own].any())
        known = np.flatnonzero(np.isfinite(shares))
        return member[known], shares[known], resampler.take(known)

    def observed(self, score: Score) -> Floats:
        values = self._observed_at_sites(score)
        return spread(values, np.zeros_like(values), self.weights, 1).mean

    def resampled(self, score: Score) -> Floats:
        replicates = self._resampled_at_sites(score)
        known = np.isfinite(replicates[:, :1])
        filled = np.where(np.isfinite(replicates), replicates, replicates[:, :1])
        total = np.tensordot(self.weights, np.where(known, filled, 0), axes=1)
        return ratio(total, np.tensordot(self.weights, known, axes=1))

    def draws(self, name: str, inflation: float, less: Scores | None = None) -> Floats:
        score = self.outcome.score(name)
        replicates = self._resampled_at_sites(score)
        if isinstance(less, SiteScores):
            replicates = replicates - less._resampled_at_sites(score)
        found, known = self._spread(replicates, inflation), np.isfinite(replicates[:, 0])
        if np.isnan(found.of_mean):
            return super().draws(name, inflation, less)
        drawn = bootstrap_weights(int(found.sites), self._resampler.seed) * self.weights[known]
        moves = drawn @ replicates[known, 0] / drawn.sum(axis=1) - found.mean
        return np.asarray(found.mean + moves * np.sqrt(found.of_mean / (moves.var() or 1.0)))

    def degrees(self, name: str) -> float:
        sites = int(np.isfinite(self.by_site(name)).sum())
        return sites - 1 if sites >= LEAST_SITES else 0

    def _bounds(
        self, score: Score, patients: Floats | float, name: str, *, new_site: bool = True
    ) -> Floats:
        """Where all sites agree, as on a perfect score, the number of patients sets the width."""
        found = self._spread(self._resampled_at_sites(score), self.resampler.inflation(name))
        mean, low, high = np.clip(found.ends(new_site=new_site), FLOORS.get(name, 0.0), 1)
        least = wilson(mean, np.zeros_like(mean), patients, floor=FLOORS.get(name, 0.0))
        agree = found.scatter < 1e-12
        ends = np.where(agree, least, [mean, low, high])
        ends[1:] = np.where(np.isnan(low), np.nan, ends[1:])
        return ends

    def _mean_over_classes(self, name: str) -> Estimate:
        score = metrics.PER_CLASS[name]
        behind = self._behind_mean(self._behind(name) * self.sizeable)
        found = self._bounds(lambda t: metrics.macro(score(t), t), behind, name)
        return Estimate(*found.tolist())

    def _spread(self, replicates: Floats, inflation: float) -> Spread:
        variances = variance_of(np.moveaxis(replicates, 1, 0))
        return spread(replicates[:, 0], variances, self.weights, inflation)

    def _observed_at_sites(self, score: Score) -> Floats:
        return np.array([part.observed(score) for part in self.parts.values()])

    def _resampled_at_sites(self, score: Score) -> Floats:
        return np.array([part.resampled(score) for part in self.parts.values()])


def scores_of(
    predictions: Predictions, outcome: Outcome, resampler: Resampler, paired: Scores | None = None
) -> Scores:
    """The scores of predictions, within sites if the resampler's folds are sites."""
    return (SiteScores if resampler.sites else Scores)(predictions, outcome, resampler, paired)
