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
        for _ in range(_ROUNDS_OF_EXCHANGES):
            before = stage
            for line in before.lines:
                index = stage.lines.index(line)
                others = [other for other in stage.lines if other != line]
                without = self._fitted(others, np.delete(stage.fit.coef[0], index + 1))
                rival = self._extended(without, unless=line)
                if rival and rival.fit.deviance < stage.fit.deviance:
                    stage = rival
            if stage is before:
                break
        return stage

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
        residuals, weights = self.target - fit.p[1], fit.p[0] * fit.p[1]
        scales = np.flatnonzero(allowed.any(axis=1))
        if self.exclusive is not None:
            taken = self.exclusive[[scale for scale, _ in stage.lines]]
            scales = scales[~np.isin(self.exclusive[scales], taken)]
        if len(scales) > _SHORTLIST:
            rough = _rough_gains(grades, scales, allowed, residuals + 1j * weights, self.penalty)
            scales = scales[np.argsort(-rough.round(9), kind="stable")]
        whitening = np.linalg.inv(np.linalg.cholesky(fit.information[0, :, 0]))
        moments = np.empty((len(weights), 2 + len(whitening)))
        moments[:, 0], moments[:, 1] = residuals, weights
        moments[:, 2:] = (fit.design * weights).T @ whitening.T
        shortlist = np.sort(scales[:_SHORTLIST])  # of equal lines, the earlier scale wins
        gains = _exact_gains(grades, shortlist, allowed, moments, self.penalty).round(9)
        while gains.size and gains.max() >= _LEAST_GAIN:
            index, grade = divmod(int(gains.argmax()), GRADES)
            if not _is_alike(grades[shortlist[index]] >= grade, fit.design[1:]):
                return int(shortlist[index]), grade
            gains[index, grade] = 0
        return None


def _is_alike(new: np.ndarray, kept: np.ndarray) -> bool:
    """Whether `new` nearly repeats a row of `kept`, or its opposite."""
    n, a, b, both = len(new), np.count_nonzero(new), kept.sum(axis=1), kept @ new
    correlated = np.abs(n * both - a * b) >= MOST_ALIKE * np.sqrt(b * (n - b) * a * (n - a))
    return bool((correlated | (both >= MOST_ALIKE * (a + b - both))).any())


@kernel(error_model="numpy")
def _rough_gains(
    grades: np.ndarray, scales: np.ndarray, allowed: np.ndarray, moments: np.ndarray, penalty: float
) -> np.ndarray:
    """Each scale's best score statistic. A residual and its weight are packed in one complex
    number, so that one addition sums both."""
    gains, sums, total = np.zeros(len(scales)), np.zeros(GRADES, np.complex128), 0j
    for i in range(len(moments)):
        total += moments[i]
    for index, scale in enumerate(scales):
        row = grades[scale]
        for i in range(len(moments)):
            sums[row[i]] += moments[i]
        above = 0j
        for grade in range(GRADES - 1, -1, -1):
            above += sums[grade]
            sums[grade] = 0
            if allowed[scale, grade] and above.real > 0:
                gain = above.real**2 / (above.imag * (1 - above.imag / total.imag) + penalty)
                gains[index] = max(gains[index], gain)
    return gains


@kernel(error_model="numpy")
def _exact_gains(
    grades: np.ndarray, scales: np.ndarray, allowed: np.ndarray, moments: np.ndarray, penalty: float
) -> np.ndarray:
    """The (scales, GRADES) score statistics. A sample's `moments` are its residual, its weight,
    and its weighted terms after whitening by the information matrix."""
    width = moments.shape[1]
    gains, sums = np.zeros((len(scales), GRADES)), np.zeros((GRADES, width))
    for index, scale in enumerate(scales):
        row, above = grades[scale], np.zeros(width)
        for i in range(len(row)):
            into, added = sums[row[i]], moments[i]
            for term in range(width):
                into[term] += added[term]
        for grade in range(GRADES - 1, -1, -1):
            if sums[grade, 1] == 0:  # no sample has this grade
                continue
            for term in range(width):
                above[term] += sums[grade, term]
                sums[grade, term] = 0
            if grade and allowed[scale, grade] and above[0] > 0:
                variance = above[1] + penalty
                for term in range(2, width):
                    variance -= above[term] ** 2
                gains[index, grade] = above[0] ** 2 / variance
    return gains
