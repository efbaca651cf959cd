"""A scorecard: a few half-line rules with whole-number points, and a risk for each total.

It is a logistic regression on rules, in which each rule is mined against what the rules before it
left unexplained. All points are positive, so a rule that cannot be measured never adds risk.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from medclf.core.compiled import kernel
from medclf.core.folds import Split
from medclf.core.metrics import harmonic_mean
from medclf.learn.calibration import platt
from medclf.learn.likelihood import Point, regress
from medclf.thermo.functions import OPEN, Function
from medclf.thermo.informativeness import Measure, log_tables, score
from medclf.thermo.mining import limit_between
from medclf.thermo.rules import LEAST_INFORMATIVENESS, Rule, one_sided, without_gaps

MOST_POINTS = 5
MOST_ALIKE = 0.8  # no two rules reach this correlation, or this share of their samples in common
_STEP = 5  # limits are tried every 0.05 °C, up to 6.4 °C either side of a function's median
_SHORTLIST = 48
_LEAST_GAIN = 0.5  # chi-squared; below it a rule would round to no points
_BLUR = 0.5  # log odds
_SMOOTHING = 0.7  # the smooth model's share of a soft label
_LANDMARKS = 400
_STEADY_FROM = 20_000  # samples


class Card(NamedTuple):
    """The log odds of illness are `intercept + slope * total`; totals from `cut` up are ill."""

    rules: list[Rule]
    intercept: float
    slope: float
    cut: int


@dataclass(frozen=True)
class _Scales:
    """Each function in each direction, graded by a sample's more extreme side."""

    function: np.ndarray  # (scales,) index
    sign: np.ndarray  # (scales,) 1 for high values, -1 for low ones
    grades: np.ndarray  # (scales, n) uint8


class _Stage(NamedTuple):
    """A card with real-valued weights. A sample meets a rule from its grade upwards."""

    scales: list[int]
    grades: list[int]
    coefficients: np.ndarray

    def met(self, grades: np.ndarray) -> np.ndarray:
        return grades[self.scales] >= np.array(self.grades, int)[:, None]

    def logits(self, grades: np.ndarray) -> np.ndarray:
        return self.coefficients[0] + self.coefficients[1:] @ self.met(grades)


def build_card(
    functions: Sequence[Function],
    values: np.ndarray,
    ill: np.ndarray,
    splits: Sequence[Split],
    *,
    most: int,
    penalty: float,
    measure: Measure,
    seed: int,
) -> Card:
    """Fit a card of up to `most` rules to (functions, sides, n) values.

    The whole search is repeated in each of `splits`. The held-out samples give the number of
    rules, the calibration and the cut, which the training samples would all overstate.
    """
    filled = without_gaps(values, seed=seed)
    scales = _graded(functions, filled)
    smooth = _label_smoother(scales.grades, seed=seed)

    def stages(rows: np.ndarray, count: int) -> list[_Stage]:
        grades, logs = scales.grades.take(rows, axis=1), log_tables(len(ill))
        allowed = _passing(grades, ill[rows].view(np.uint8), measure, logs, LEAST_INFORMATIVENESS)
        growing = _grow(grades, scales.function, allowed, smooth(rows, ill[rows]), penalty)
        grown = list(islice(growing, count + 1))
        return grown + grown[-1:] * (count + 1 - len(grown))

    everyone = np.arange(len(ill))
    splits = splits or [(everyone, everyone)]
    tested = np.concatenate([ill[test] for _, test in splits])
    held_out = np.hstack([_path(stages(train, most), scales, test) for train, test in splits])
    lines = [platt(logits, tested) for logits in held_out]
    calibrated = [a + b * logits for (a, b), logits in zip(lines, held_out, strict=True)]
    losses = [np.logaddexp(0, logits).sum() - logits @ tested for logits in calibrated[1:]]
    count = 1 + int(np.argmin(losses))

    # All samples support more rules than a split's share of them does.
    final = stages(everyone, min(most, count * len(ill) // len(splits[0][0])))[-1]
    met = final.met(scales.grades)
    points, (base, unit) = _whole_points(final.coefficients, met)
    intercept, slope = lines[count][0] + lines[count][1] * base, lines[count][1] * unit
    rules = []
    for index in np.argsort(-points, kind="stable")[: np.count_nonzero(points)]:
        f, sign = scales.function[final.scales[index]], scales.sign[final.scales[index]]
        reach = _reach(filled[f], sign)
        limit = limit_between(int(reach[~met[index]].max()), int(reach[met[index]].min()))
        interval = (limit, OPEN) if sign > 0 else (-OPEN, -limit)
        weight = int(points[index])
        rules.append(Rule.counted(functions[f], values[f], interval, ill, measure, weight=weight))
    totals = np.arange(1, max(points.sum(), 1) + 1)
    cut = totals[_best_cut(intercept + slope * (totals - 0.5), calibrated[count], tested)]
    return Card(rules, intercept, slope, int(cut))


def _label_smoother(columns: np.ndarray, *, seed: int) -> Callable[..., np.ndarray]:
    """A function from some of the n samples of (columns, n), and their labels, to soft labels.

    The late rules of a scorecard would chase the few ill samples that look healthy. So labels are
    mixed with the risks of a smooth model of them, a logistic regression with a Gaussian kernel.
    From `_STEADY_FROM` samples on, no few of them matter, and labels stay as they are.
    """
    if columns.shape[1] >= _STEADY_FROM:
        return lambda rows, ill: ill.astype(float)
    from sklearn.kernel_approximation import Nystroem

    table = columns.T.astype(float)
    table -= table.mean(axis=0)
    table /= np.maximum(table.std(axis=0), 1e-9)
    count = min(_LANDMARKS, len(table))
    mapping = Nystroem(gamma=0.7 / len(columns), n_components=count, random_state=seed)
    design = np.vstack([np.ones(len(table)), mapping.fit_transform(table).T])
    start = np.zeros(len(design))

    def smooth(rows: np.ndarray, ill: np.ndarray) -> np.ndarray:
        fit = regress(design.take(rows, axis=1), ill, start, ridge=1 / 30)
        start[:] = fit.coef[0]  # a warm start for the next fit
        return _SMOOTHING * fit.p[1] + (1 - _SMOOTHING) * ill

    return smooth


def _path(stages: list[_Stage], scales: _Scales, rows: np.ndarray) -> np.ndarray:
    grades = scales.grades.take(rows, axis=1)
    return np.array([stage.logits(grades) for stage in stages])


def _reach(values: np.ndarray, sign: int) -> np.ndarray:
    """The larger of the sides' values times `sign`. In 16 bits, minus MISSING is MISSING."""
    return (values * np.int16(sign)).max(axis=0)


def _graded(functions: Sequence[Function], values: np.ndarray) -> _Scales:
    pairs = [
        (index, sign)
        for index, function in enumerate(functions)
        for sign in ((1,) if one_sided(function, values.shape[1]) else (1, -1))
    ]
    grades = np.empty((len(pairs), values.shape[2]), np.uint8)
    for (index, sign), out in zip(pairs, grades, strict=True):
        steps = _reach(values[index], sign) // _STEP
        median = np.partition(steps, len(steps) // 2)[len(steps) // 2]
        out[:] = np.minimum(np.maximum(steps - (median - 128), 0), 255)
    function, signs = np.array(pairs).T
    return _Scales(function, signs, grades)


def _grow(
    grades: np.ndarray,
    function: np.ndarray,
    allowed: np.ndarray,
    target: np.ndarray,
    penalty: float,
) -> Iterator[_Stage]:
    """Yield the cards of 0, 1, 2... rules, each on another function, while one is worth adding."""
    design = np.ones((1, len(target)))
    stage = _Stage([], [], np.zeros(1))
    while True:
        fit = regress(design, target, stage.coefficients, ridge=penalty)
        yield stage._replace(coefficients=fit.coef[0])
        chosen = _next_rule(grades, allowed, design, target, fit, penalty)
        if chosen is None:
            return
        scale, grade = chosen
        allowed[function == function[scale]] = False
        design = np.vstack([design, grades[scale] >= grade])
        stage = _Stage([*stage.scales, scale], [*stage.grades, grade], np.r_[fit.coef[0], 0])


def _next_rule(
    grades: np.ndarray,
    allowed: np.ndarray,
    design: np.ndarray,
    target: np.ndarray,
    fit: Point,
    penalty: float,
) -> tuple[int, int] | None:
    """The rule of the highest score statistic, given the rules in `design`.

    Every limit of every function is first scored against the intercept alone. The best few are
    then scored exactly, less what the kept rules can stand in for.
    """
    residuals, weights = target - fit.p[1], fit.p[0] * fit.p[1]
    gains, limits = _best_limits(grades, allowed, residuals + 1j * weights, penalty)
    order = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains >= _LEAST_GAIN)]
    for start in range(0, len(order), _SHORTLIST):
        scales = order[start : start + _SHORTLIST]
        met = (grades[scales] >= limits[scales, None]).astype(float)
        shared = met @ (design * weights).T
        explained = np.sum(shared * np.linalg.solve(fit.information[0, :, 0], shared.T).T, axis=1)
        exact = (met @ residuals) ** 2 / (met @ weights + penalty - explained)
        exact[_alike(met, design[1:])] = 0
        if exact.max() >= _LEAST_GAIN:
            scale = int(scales[exact.round(9).argmax()])
            return scale, int(limits[scale])
    return None


def _alike(new: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Which rows of `new` nearly repeat a row of `kept`, or its opposite."""
    n, a, b, both = new.shape[1], new.sum(axis=1)[:, None], kept.sum(axis=1), new @ kept.T
    correlated = np.abs(n * both - a * b) >= MOST_ALIKE * np.sqrt(a * (n - a) * b * (n - b))
    return (correlated | (both >= MOST_ALIKE * (a + b - both))).any(axis=1)


def _whole_points(
    coefficients: np.ndarray, met: np.ndarray
) -> tuple[np.ndarray, tuple[float, float]]:
    """Points whose total follows the log odds best, and the line from total to log odds."""
    weights = np.maximum(coefficients[1:], 0)
    logits = coefficients[0] + coefficients[1:] @ met
    if not weights.any():
        return weights.astype(int), (float(logits.mean()), 1.0)
    covariance = np.atleast_2d(np.cov(met, bias=True))
    tops = np.arange(1, MOST_POINTS + 0.5, 0.05)
    trials = np.rint(np.outer(tops, weights / weights.max()))
    along = trials @ covariance @ coefficients[1:]
    variance = np.sum(trials @ covariance * trials, axis=1)
    best = np.argmax((along**2 / variance).round(9))
    unit = along[best] / variance[best]
    return trials[best].astype(int), (logits.mean() - unit * (trials[best] @ met).mean(), unit)


def _best_cut(cuts: np.ndarray, logits: np.ndarray, ill: np.ndarray) -> int:
    """The cut of the highest D. Each sample is blurred, or a handful of them would decide."""
    above = expit((logits - cuts[:, None]) / _BLUR)
    sensitivity = above @ ill / max(ill.sum(), 1)
    specificity = (1 - above) @ ~ill / max((~ill).sum(), 1)
    return int(np.argmax(harmonic_mean(sensitivity, specificity)))


@kernel
def _passing(
    grades: np.ndarray, ill: np.ndarray, measure: Measure, logs: np.ndarray, least: float
) -> np.ndarray:
    """For each scale and grade, whether the rule is a sign by itself: informative enough, and
    absent in at least half of the healthy."""
    passing = np.zeros((len(grades), 256), np.bool_)
    P = int(np.count_nonzero(ill))
    N = len(ill) - P
    for scale in range(len(grades)):
        counts = np.zeros((256, 2), np.int64)
        for i in range(len(ill)):
            counts[grades[scale, i], ill[i]] += 1
        s = h = 0
        for grade in range(255, 0, -1):
            if counts[grade, 0] + counts[grade, 1]:
                s, h = s + counts[grade, 1], h + counts[grade, 0]
                passing[scale, grade] = 2 * h <= N and score(s, h, P, N, measure, logs) >= least
    return passing


@kernel(error_model="numpy")
def _best_limits(
    grades: np.ndarray, allowed: np.ndarray, moments: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each scale's best score statistic, and its grade. A residual and its weight are packed in
    one complex number, so that one addition sums both."""
    gains, limits = np.zeros(len(grades)), np.zeros(len(grades), np.uint8)
    sums, total = np.zeros(256, np.complex128), 0j
    for i in range(len(moments)):
        total += moments[i]
    for scale in range(len(grades)):
        row = grades[scale]
        for i in range(len(moments)):
            sums[row[i]] += moments[i]
        above = 0j
        for grade in range(255, -1, -1):
            above += sums[grade]
            sums[grade] = 0
            if allowed[scale, grade] and above.real > 0:
                gain = above.real**2 / (above.imag * (1 - above.imag / total.imag) + penalty)
                if gain > gains[scale]:
                    gains[scale], limits[scale] = gain, grade
    return gains, limits
