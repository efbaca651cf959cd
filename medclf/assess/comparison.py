"""Comparing candidates that were tested on the same samples."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from medclf.assess.intervals import REPLICATES, Estimate, weighted
from medclf.assess.scoring import Scores
from medclf.core.metrics import Floats, Tally

_TIE = 1e-9


@dataclass(frozen=True)
class Comparison:
    """A candidate's score less the best one's, and the paired test of that difference."""

    difference: Estimate
    p: float
    p_adjusted: float


def _swapped_differences(
    candidates: Sequence[Scores], metric: str
) -> dict[tuple[int, int], Floats]:
    """For each pair: the absolute difference as observed, then with random patients swapped."""
    outcome, resampler = candidates[0].outcome, candidates[0].resampler
    random = np.random.default_rng([resampler.seed, 2])
    swaps = random.integers(2, size=(1 + REPLICATES, resampler.count)).astype(float)
    swaps[0] = 0
    swapped = [weighted(swaps, scores.sums) for scores in candidates]
    totals = [scores.sums.sum(axis=1, keepdims=True) for scores in candidates]

    def mixed(first: int, second: int) -> Floats:
        return outcome.headline(metric, Tally(*(totals[first] - swapped[first] + swapped[second])))

    return {
        (a, b): np.nan_to_num(np.abs(mixed(a, b) - mixed(b, a)))
        for a, b in itertools.combinations(range(len(candidates)), 2)
    }


def _difference(scores: Scores, best: Scores, metric: str) -> Estimate:
    first, second = (s.outcome.headline(metric, s.replicates) for s in (scores, best))
    differences = first - second
    if np.isnan(differences[0]):
        return Estimate(np.nan, np.nan, np.nan)
    quantile = stdtrit(max(best.patients_behind(metric) - 1, 1), 0.975)
    half = quantile * np.nanstd(differences)
    return Estimate(*(differences[0] + np.array([0, -half, half])).round(12).tolist())


def compare_with_best(
    candidates: Sequence[Scores], best: int, metric: str
) -> list[Comparison | None]:
    """Test every candidate against `best`, which itself gets None.

    The test swaps the two candidates' predictions for random patients. Since the best was picked
    by looking at all of them, the adjustment is for all pairs, not only those with the best: it
    refers each standardised difference to the largest among all pairs under the same swaps
    (Westfall and Young, 1993).
    """
    standardised = {
        pair: differences / max(float(np.sqrt(np.mean(differences**2))), _TIE)
        for pair, differences in _swapped_differences(candidates, metric).items()
    }
    largest = np.max(list(standardised.values()), axis=0)

    def against_best(index: int) -> Comparison:
        own = standardised[min(index, best), max(index, best)]
        p, adjusted = (float(np.mean(null >= own[0] - _TIE)) for null in (own, largest))
        return Comparison(_difference(candidates[index], candidates[best], metric), p, adjusted)

    return [None if index == best else against_best(index) for index in range(len(candidates))]


def score_of_picking(candidates: Sequence[Scores], metric: str) -> Estimate:
    """What picking the best candidate is worth on patients who had no part in the pick.

    Each bootstrap sample picks its own winner, which is scored on the patients left out of that
    sample (Tsamardinos, Greasidou and Borboudakis, 2018). The interval is the winner's, moved down
    by the optimism found.
    """
    outcome, weights = candidates[0].outcome, candidates[0].resampler.weights
    left_out = (weights[1:] == 0).astype(float)
    drawn = np.array([outcome.headline(metric, s.replicates) for s in candidates])
    unseen = np.array(
        [outcome.headline(metric, Tally(*weighted(left_out, s.sums))) for s in candidates]
    )
    winners = np.nan_to_num(drawn, nan=-np.inf).argmax(axis=0)
    # The left-out patients may lack a class, so the overall winner is scored on them as well.
    losses = unseen[winners[0]] - unseen[winners[1:], np.arange(REPLICATES)]
    losses = losses[np.isfinite(losses)]
    optimism = max(float(losses.mean()), 0.0) if losses.size else 0.0
    own = candidates[winners[0]].estimate(metric)
    floor = -1.0 if metric == "mcc" else 0.0
    moved = np.maximum(np.array([own.value, own.low, own.high]) - optimism, floor)
    return Estimate(*moved.round(12).tolist())
