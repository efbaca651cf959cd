"""Comparing candidates that were tested on the same samples."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from medclf.assess.intervals import Estimate, variance_of
from medclf.assess.scoring import FLOORS, Scores

_TIE = 1e-9
_AVERAGED = 0.4  # how far the winners' noise averages out; set by simulation


@dataclass(frozen=True)
class Comparison:
    """A candidate's score less the best one's, and the paired test of that difference.

    The p-values are NaN where the difference has no interval.
    """

    difference: Estimate
    auc_difference: Estimate
    p: float
    p_adjusted: float


def compare_with_best(
    candidates: Sequence[Scores], best: int, metric: str
) -> list[Comparison | None]:
    """Test every candidate against `best`, which itself gets None.

    Since the best was picked by looking at all of them, the adjustment is for all pairs, not only
    those with the best: it refers each standardised difference to the largest among all pairs in
    the same bootstrap samples (Westfall and Young, 1993).
    """
    degrees = candidates[best].degrees(metric)
    statistics, largest = {}, np.zeros(())
    for first, second in itertools.combinations(range(len(candidates)), 2):
        differences = np.nan_to_num(candidates[first].differences(candidates[second], metric))
        differences /= np.maximum(np.sqrt(variance_of(differences)), _TIE)
        statistics[first, second] = abs(differences[0])
        largest = np.maximum(largest, np.abs(differences[1:] - differences[1:].mean()))
    # A standard error is itself uncertain, as in Student's t.
    random = np.random.default_rng([candidates[best].resampler.seed, 2])
    largest /= np.sqrt(random.chisquare(max(degrees, 1), len(largest)) / max(degrees, 1))

    def against_best(index: int) -> Comparison:
        statistic = statistics[min(index, best), max(index, best)]
        p = float(2 * stdtr(degrees, -statistic)) if degrees >= 1 else np.nan
        adjusted = np.mean(largest >= statistic - _TIE) if len(candidates) > 2 else p
        ranked, auc = (candidates[index].less(candidates[best], name) for name in (metric, "auc"))
        return Comparison(ranked, auc, p, float(np.maximum(p, adjusted)))

    return [None if index == best else against_best(index) for index in range(len(candidates))]


def best_of(candidates: Sequence[Scores], metric: str, names: Iterable[str]) -> dict[str, Estimate]:
    """The named scores that picking the best by `metric` is worth on new patients.

    Each bootstrap sample picks its own winner. A sample's scores lie as far on one side of the
    observed ones as those of the patients whom it left out lie on the other, so the winner is
    scored there (after Tsamardinos, Greasidou and Borboudakis, 2018). The result stays within the
    range of the candidates' own scores.
    """
    best = int(np.nan_to_num([s.value(metric) for s in candidates], nan=-np.inf).argmax())
    inflation = candidates[best].resampler.inflation("auc")
    ranked = np.array([scores.draws(metric, inflation) for scores in candidates])
    winners = np.nan_to_num(ranked[:, 1:], nan=-np.inf).argmax(axis=0)
    shares = np.bincount(winners, minlength=len(candidates)) / len(winners)
    found = {}
    for name in names:
        draws = np.array([scores.draws(name, inflation) for scores in candidates])
        moves = np.nan_to_num(draws[:, 1:] - draws[:, 1:].mean(axis=1, keepdims=True))
        unseen = (draws[:, :1] - moves)[winners, np.arange(len(winners))]
        own, known = candidates[best].estimate(name), np.isfinite(unseen)
        value = own.value
        if own.defined and known.any():
            highest = own.value if name == metric else np.nanmax(draws[:, 0])
            value = float(np.clip(unseen[known].mean(), np.nanmin(draws[:, 0]), highest))
        # The corrected score draws on all who might have won, so it varies less than any one.
        mixed = (np.var(shares @ moves) + _TIE) / (shares @ moves.var(axis=1) + _TIE)
        narrowing = 1 if candidates[best].resampler.sites else 1 - _AVERAGED * (1 - mixed)
        found[name] = _moved(own, value, np.sqrt(narrowing), FLOORS.get(name, 0.0))
    return found


def _moved(own: Estimate, value: float, scale: float, floor: float) -> Estimate:
    """The interval about another value, on the arcsine scale, where its width stays the same."""
    shares = (np.array([value, own.value, own.low, own.high]) - floor) / (1 - floor)
    angles = np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
    moved = np.clip(angles[0] + scale * (angles[1:] - angles[1]), 0, np.pi / 2)
    return Estimate(*(floor + (1 - floor) * np.sin(moved) ** 2).round(12).tolist())
