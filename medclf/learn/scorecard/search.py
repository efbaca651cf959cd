"""Choosing the lines of a scorecard: forward selection and exchanges, by the score statistic.

A scale grades every sample from 0 to 255. A line is a scale and a grade, and is met from that grade
upwards. Lines enter a ridge logistic regression, and only with a positive weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medclf.core.compiled import kernel
from medclf.learn.likelihood import Point, regress

GRADES = 256
MOST_ALIKE = 0.8  # no two lines reach this correlation, or this share of their samples in common
_SHORTLIST = 48
_LEAST_GAIN = 0.5  # chi-squared; below it a line would round to no points
_ROUNDS_OF_EXCHANGES = 2
_SAMPLED_FROM = 20_000  # samples; the shortlist is then drawn up on some of them
_SURE_RESIDUAL = 0.2  # a sample with a larger one is always among those
_BLOCK = 512  # samples whose moments stay in the cache

Line = tuple[int, int]  # scale, grade


def meeting(lines: list[Line], grades: np.ndarray) -> np.ndarray:
    """Which of the samples of (scales, n) `grades` meet each line, as (lines, n) booleans."""
    scales, limits = np.array(lines, int).reshape(-1, 2).T
    return grades[scales] >= limits[:, None]


class Stage(NamedTuple):
    """Lines, and their regression. Its first coefficient is the intercept."""

    lines: list[Line]
    fit: Point

    def logits(self, grades: np.ndarray) -> np.ndarray:
        """The log odds of any samples."""
        return self.fit.coef[0, 0] + self.fit.coef[0, 1:] @ meeting(self.lines, grades)


@dataclass(frozen=True)
class Search:
    """The samples on which lines are chosen."""

    grades: np.ndarray  # (scales, n) uint8
    target: np.ndarray  # (n,) from 0 to 1
    allowed: np.ndarray  # (scales, GRADES) booleans
    exclusive: np.ndarray | None  # (scales,) labels; scales with the same label give one line
    penalty: float

    def forward(self) -> Iterator[Stage]:
        """The cards of 0, 1, 2... lines, while another line is worth adding."""
        stage: Stage | None = self._fitted([], np.zeros(1))
        while stage:
            yield stage
            stage = self._extended(stage)

    def exchanged(self, stage: Stage) -> Stage:
        """The card after each line in turn has given way to a better one, if there is any.

        An early line was chosen to stand alone, and is seldom the best beside the later ones.
        """
        settled: set[Line] = set()  # the lines that have held their place in this very card
        for _ in range(_ROUNDS_OF_EXCHANGES):
            for line in stage.lines:
                if line in settled:
                    continue
                rival = self._extended(self._without(stage, line), unless=line)
                settled.add(line)
                if rival and rival.fit.deviance < stage.fit.deviance:
                    stage, settled = rival, set()
        return stage

    def _without(self, stage: Stage, line: Line) -> Stage:
        """The fit starts where the other lines make up for this one, to first order."""
        coef, term = stage.fit.coef[0], stage.lines.index(line) + 1
        covariances = np.linalg.inv(stage.fit.information[0, :, 0])[term]
        start = np.delete(coef - coef[term] * covariances / covariances[term], term)
        return self._fitted([other for other in stage.lines if other != line], start)

    def _fitted(self, lines: list[Line], start: np.ndarray) -> Stage:
        design = np.vstack([np.ones(len(self.target)), meeting(lines, self.grades)])
        return Stage(lines, regress(design, self.target, start, ridge=self.penalty))

    def _extended(self, stage: Stage, unless: Line | None = None) -> Stage | None:
        line = self._best_line(stage)
        if line is None or line == unless:
            return None
        return self._fitted([*stage.lines, line], np.append(stage.fit.coef[0], 0))

    def _best_line(self, stage: Stage) -> Line | None:
        """The line of the highest score statistic.

        Every line is first scored against the intercept alone. The best few scales are then scored
        exactly, less what the kept lines can stand in for.
        """
        fit, grades, allowed = stage.fit, self.grades, self.allowed
        residuals = self.target - fit.p[1]
        scales = np.flatnonzero(allowed.any(axis=1))
        if self.exclusive is not None:
            taken = self.exclusive[[scale for scale, _ in stage.lines]]
            scales = scales[~np.isin(self.exclusive[scales], taken)]
        if len(scales) > _SHORTLIST:
            telling = _telling(residuals, fit.p[0] * fit.p[1])
            rough = _rough_gains(grades, scales, allowed, *telling, self.penalty)
            scales = scales[np.argsort(-rough.round(9), kind="stable")]
        shortlist = np.sort(scales[:_SHORTLIST])  # of equal lines, the earlier scale wins
        listed = grades[shortlist]
        offered = allowed[shortlist, : int(listed.max(initial=0)) + 1]
        gains = _exact_gains(listed, offered, fit, residuals, self.penalty).round(9)
        while gains.size and gains.max() >= _LEAST_GAIN:
            index, grade = divmod(int(gains.argmax()), gains.shape[1])
            if not _is_alike(listed[index] >= grade, fit.design[1:]):
                return int(shortlist[index]), grade
            gains[index, grade] = 0
        return None


def _is_alike(new: np.ndarray, kept: np.ndarray) -> bool:
    """Whether `new` nearly repeats a row of `kept`, or its opposite."""
    n, a, b, both = len(new), np.count_nonzero(new), kept.sum(axis=1), kept @ new
    correlated = np.abs(n * both - a * b) >= MOST_ALIKE * np.sqrt(b * (n - b) * a * (n - a))
    return bool((correlated | (both >= MOST_ALIKE * (a + b - both))).any())


def _telling(
    residuals: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples that a rough score rests on, with their residuals and weights.

    Of many, each is drawn with a chance in proportion to its residual, and counts for those left
    out. As in a study with five controls a case, that adds about a fifth to a score's variance.
    """
    chances = np.ones(len(residuals))
    if len(residuals) >= _SAMPLED_FROM:
        chances = np.minimum(np.maximum(np.abs(residuals), weights) / _SURE_RESIDUAL, 1)
    drawn = np.flatnonzero(np.diff(np.ceil(chances.cumsum()), prepend=0))
    return (
        drawn.astype(np.uint32),
        residuals[drawn] / chances[drawn],
        weights[drawn] / chances[drawn],
    )


@kernel(error_model="numpy")
def _rough_gains(
    grades: np.ndarray,
    scales: np.ndarray,
    allowed: np.ndarray,
    samples: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    penalty: float,
) -> np.ndarray:
    """Each scale's best score statistic. A residual and its weight are rounded into the two halves
    of one integer, so that one addition sums both."""
    size = total = 0.0
    for i in range(len(samples)):
        size, total = size + abs(residuals[i]), total + weights[i]
    unit, packed = max(size, total) / 2**30, np.empty(len(samples), np.int64)
    for i in range(len(samples)):
        packed[i] = (round(residuals[i] / unit) << 32) + round(weights[i] / unit)
    gains, sums, last = np.zeros(len(scales)), np.zeros((4, GRADES), np.int64), len(scales) - 1
    for first in range(0, len(scales), 4):  # four at a time, to share the loading of a sample
        a, b = grades[scales[first]], grades[scales[min(first + 1, last)]]
        c, d = grades[scales[min(first + 2, last)]], grades[scales[min(first + 3, last)]]
        for i in range(len(samples)):
            sample, both = samples[i], packed[i]
            sums[0, a[sample]] += both
            sums[1, b[sample]] += both
            sums[2, c[sample]] += both
            sums[3, d[sample]] += both
        for index in range(first, min(first + 4, len(scales))):
            own, scale, above, best = sums[index - first], scales[index], 0, 0.0
            for grade in range(GRADES - 1, -1, -1):
                above += own[grade]
                own[grade] = 0
                if allowed[scale, grade] and above > 0:
                    residual, weight = unit * (above >> 32), unit * (above & 0xFFFFFFFF)
                    best = max(best, residual**2 / (weight * (1 - weight / total) + penalty))
            gains[index] = best
    return gains


def _exact_gains(
    grades: np.ndarray, allowed: np.ndarray, fit: Point, residuals: np.ndarray, penalty: float
) -> np.ndarray:
    """The score statistics of these scales' `allowed` lines, in the shape of that array."""
    lowest, weights = np.maximum(allowed.argmax(axis=1), 1), fit.p[0] * fit.p[1]
    places, sums = _line_sums(grades, lowest, allowed.shape[1], residuals, weights, fit.design)
    scores, covariances = sums[:, 0], sums[:, 1:]
    whitened = covariances @ np.linalg.inv(np.linalg.cholesky(fit.information[0, :, 0])).T
    variances = covariances[:, 0] + penalty - np.vecdot(whitened, whitened)
    gains = np.zeros(allowed.shape)
    gains.flat[places] = np.maximum(scores, 0) ** 2 / variances
    return gains * allowed


@kernel
def _line_sums(
    grades: np.ndarray,
    lowest: np.ndarray,
    top: int,
    residuals: np.ndarray,
    weights: np.ndarray,
    design: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The lines from each scale's `lowest` grade up, as `scale * top + grade`; and over the
    samples that meet each, the sums of the residual and of every weighted term. All grades are
    under `top`."""
    width = 1 + len(design)
    sums, moments = np.zeros((len(grades) * top, width)), np.empty((_BLOCK, width))
    reaching = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(weights), _BLOCK):
        stop = min(start + _BLOCK, len(weights))
        for i in range(start, stop):
            moments[i - start, 0] = residuals[i]
            for term in range(1, width):
                moments[i - start, term] = design[term - 1, i] * weights[i]
        for scale in range(len(grades)):
            row, count = grades[scale, start:stop], 0
            for i in range(len(row)):
                reaching[count] = i
                count += row[i] >= lowest[scale]
            for k in range(count):
                into, added = sums[scale * top + row[reaching[k]]], moments[reaching[k]]
                for term in range(width):
                    into[term] += added[term]
    places, count = np.empty(len(sums), np.int64), 0
    for place in range(len(sums) - 1, -1, -1):
        if sums[place, 1] > 0:  # some sample has this grade
            if count and places[count - 1] // top == place // top:
                for term in range(width):
                    sums[place, term] += sums[places[count - 1], term]
            places[count] = place
            count += 1
    return places[:count], sums[places[:count]]
