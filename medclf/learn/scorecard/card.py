"""Fitting a scorecard to graded samples, be they rows of a table or functions of an exam."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from medclf.core.wording import aligned, percent
from medclf.learn.base import inner_splits
from medclf.learn.calibration import platt
from medclf.learn.scorecard.search import GRADES, Line, Search, Stage, meeting
from medclf.learn.scorecard.smoothing import Smoother, Smoothing

MOST_POINTS = 5
_FOLDS = 5
_ENOUGH_RARE = 1_000  # once so many of the rarer class are held out, no more folds are fitted
_PRIOR_PATIENTS = 10  # with so many in the rarer class, the calibration counts by half
_PARTED = 0.1  # of the log loss, what a card may leave and still part the classes
_STEADY_FROM = 20_000  # samples; no few of them then matter, so labels are not smoothed


class Card(NamedTuple):
    """Lines with positive points. The log odds of illness are `intercept + slope * total`."""

    lines: list[Line]
    points: np.ndarray
    intercept: float
    slope: float
    held_out: np.ndarray  # the log odds of the samples that inner folds tested
    tested: np.ndarray  # whether those are ill


def _all_lines(grades: np.ndarray, ill: np.ndarray) -> np.ndarray:
    return np.ones((len(grades), GRADES), bool)


@dataclass(frozen=True, kw_only=True)
class CardMaker:
    """How a card is fitted; see `search` for scales, grades and lines.

    The search is repeated on inner folds by patient. The held-out samples give the number of lines,
    the calibration, and whether smoothing helps, which the training samples would all overstate.
    """

    most: int
    penalty: float  # the ridge on the lines' log odds
    smoothing: Smoothing
    sources: np.ndarray  # (scales,) the column or function that each scale grades
    one_line_each: bool = False  # source
    # From grades and labels to the (scales, GRADES) lines that may be chosen.
    allowed: Callable[[np.ndarray, np.ndarray], np.ndarray] = _all_lines
    seed: int = 0

    def fit(self, grades: np.ndarray, ill: np.ndarray, groups: np.ndarray | None) -> Card:
        """The card for (scales, n) uint8 grades and n booleans."""
        everyone, rare = np.arange(len(ill)), min(ill.mean(), 1 - ill.mean())
        enough = round(_ENOUGH_RARE / max(rare, 1 / len(ill)))
        splits = inner_splits(ill, groups, _FOLDS, seed=self.seed, enough=enough)
        splits = splits or [(everyone, everyone)]
        smoothers: list[Smoother | None] = [None]
        if len(grades) and len(ill) < _STEADY_FROM:
            smoother = Smoother(grades, self.sources, self.smoothing, seed=self.seed)
            smoothers = [smoother, None] if self.smoothing.optional else [smoother]

        paths = [
            [
                self._path(search, grades.take(test, axis=1))
                for search in self._searches(grades, ill, train, smoothers)
            ]
            for train, test in splits
        ]
        tested, logits = np.concatenate([test for _, test in splits]), np.concatenate(paths, axis=2)
        way, count = _chosen(logits, ill[tested])
        patients = tested if groups is None else groups[tested]
        shift, stretch = _calibration(logits[way, count], ill[tested], patients)
        held_out = shift + stretch * logits[way, count]

        # All samples support more lines than a fold's share of them does.
        count = min(self.most, count * len(ill) // len(splits[0][0]))
        (search,) = self._searches(grades, ill, everyone, [smoothers[way]])
        (grown,) = deque(islice(search.forward(), count + 1), maxlen=1)
        final = search.exchanged(grown)
        points, base, unit = _whole_points(final, meeting(final.lines, grades))
        kept = np.argsort(-points, kind="stable")[: np.count_nonzero(points)]
        lines = [final.lines[index] for index in kept]
        intercept, slope = shift + stretch * base, stretch * unit
        return Card(lines, points[kept], intercept, slope, held_out, ill[tested])

    def _searches(
        self,
        grades: np.ndarray,
        ill: np.ndarray,
        rows: np.ndarray,
        smoothers: Sequence[Smoother | None],
    ) -> list[Search]:
        plain = grades.take(rows, axis=1), ill[rows]
        allowed, exclusive = self.allowed(*plain), self.sources if self.one_line_each else None
        return [
            Search(seen, target * 1.0, allowed, exclusive, self.penalty * len(target) / len(rows))
            for seen, target in (s.smoothed(rows, ill[rows]) if s else plain for s in smoothers)
        ]

    def _path(self, search: Search, tested: np.ndarray) -> list[np.ndarray]:
        """The log odds that the cards of 0 to `most` lines give to other samples."""
        logits = [stage.logits(tested) for stage in islice(search.forward(), self.most + 1)]
        return logits + logits[-1:] * (self.most + 1 - len(logits))


def _chosen(paths: np.ndarray, ill: np.ndarray) -> tuple[int, int]:
    """The way and the number of lines, from (ways, 1 + most, n) held-out log odds.

    The first way with the most lines is the steadiest choice. It gives way only to one that beats
    it by two standard errors, or the choice itself would add more noise than it removes. Or to
    a shorter one that is as good and already parts the classes.
    """
    scalings = np.array([[platt(logits, ill) for logits in path[1:]] for path in paths])
    scaled = scalings[..., :1] + scalings[..., 1:] * paths[:, 1:]
    losses = np.logaddexp(0, scaled) - scaled * ill
    excess = losses - losses[np.unravel_index(losses.sum(axis=2).argmin(), losses.shape[:2])]
    as_good = excess.sum(axis=2) <= 2 * excess.std(axis=2) * np.sqrt(len(ill)) + 1e-9
    way = int(as_good.any(axis=1).argmax())
    blind = entr([ill.mean(), 1 - ill.mean()]).sum()  # the loss without any line
    parting = as_good[way] & (losses[way].mean(axis=1) < _PARTED * blind)
    best = parting.argmax() if parting.any() else np.flatnonzero(as_good[way])[-1]
    return way, int(best) + 1


def _calibration(logits: np.ndarray, ill: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Platt's intercept and slope, drawn towards 0 and 1 the fewer the patients of a class."""
    patients = min(len(np.unique(groups[members])) for members in (ill, ~ill))
    trust, (shift, stretch) = patients / (patients + _PRIOR_PATIENTS), platt(logits, ill)
    return trust * shift, trust * stretch + 1 - trust


def _whole_points(stage: Stage, met: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Points whose total follows the log odds best, and the line from total to log odds."""
    intercept, weights = stage.fit.coef[0, 0], stage.fit.coef[0, 1:]
    mean = float(intercept + weights @ met.mean(axis=1))
    if not (weights > 0).any():
        return np.zeros(len(weights), int), mean, 1.0
    covariance = np.atleast_2d(np.cov(met, bias=True))
    tops = np.arange(1, MOST_POINTS + 0.5, 0.05)
    trials = np.rint(np.outer(tops, np.maximum(weights, 0) / weights.max()))
    along = trials @ covariance @ weights
    variance = np.maximum(np.sum(trials @ covariance * trials, axis=1), 1e-12)
    best = np.argmax((along**2 / variance).round(9))
    unit = float(along[best] / variance[best])
    return trials[best].astype(int), mean - unit * float((trials[best] @ met).mean()), unit


def points_in_words(count: float) -> str:
    """Such as `1 point` or `-2 points`."""
    return f"{count:g} {'point' if abs(count) == 1 else 'points'}"


def risk_table(totals: np.ndarray, risks: np.ndarray) -> str:
    """The risk of each total. Those under 0.1% share a row, and so do those over 99.9%."""
    first = max(int(np.sum(risks < 0.001)) - 1, 0)
    last = max(min(int(np.sum(risks <= 0.999)), len(risks) - 1), first)
    rows = [[str(totals[row]), percent(risks[row])] for row in range(first, last + 1)]
    rows[0][0] += " or fewer" * (first > 0)
    rows[-1][0] += " or more" * (last < len(risks) - 1)
    return aligned(["Total", "Risk"], rows)
