"""Thermometry on a scorecard: functions as graded scales, and the card's lines as rules.

All points are positive, so a rule that cannot be measured never adds risk.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from medclf.core.compiled import kernel
from medclf.core.metrics import harmonic_mean
from medclf.learn.scorecard.card import CardMaker
from medclf.learn.scorecard.search import meeting
from medclf.learn.scorecard.smoothing import Smoothing
from medclf.thermo.functions import OPEN, Function
from medclf.thermo.informativeness import Measure, log_tables, score
from medclf.thermo.mining import limit_between
from medclf.thermo.rules import LEAST_INFORMATIVENESS, Rule, one_sided, without_gaps

_STEP = 5  # limits are tried every 0.05 °C, up to 6.4 °C either side of a function's median
_BLUR = 0.5  # log odds
# No synthetic rows: a cross of two exams' functions would be no exam's.
_SMOOTHING = Smoothing(gamma=0.7, ridge=1 / 30, landmarks=400)


class RuleCard(NamedTuple):
    """The log odds of illness are `intercept + slope * total`; totals from `cut` up are ill."""

    rules: list[Rule]
    intercept: float
    slope: float
    cut: int


class _Scales(NamedTuple):
    """Each function in each direction, graded by a sample's more extreme side."""

    function: np.ndarray  # (scales,) index
    sign: np.ndarray  # (scales,) 1 for high values, -1 for low ones
    grades: np.ndarray  # (scales, n) uint8


def build_card(
    functions: Sequence[Function],
    values: np.ndarray,
    ill: np.ndarray,
    groups: np.ndarray | None,
    *,
    most: int,
    penalty: float,
    measure: Measure,
    seed: int,
) -> RuleCard:
    """Fit a card of up to `most` rules to (functions, sides, n) values."""
    filled, logs = without_gaps(values, seed=seed), log_tables(len(ill))
    scales = _graded(functions, filled)
    card = CardMaker(
        most=most,
        penalty=penalty,
        smoothing=_SMOOTHING,
        sources=scales.function,
        one_line_each=True,
        allowed=lambda grades, labels: _passing(
            grades, labels.view(np.uint8), measure, logs, LEAST_INFORMATIVENESS
        ),
        seed=seed,
    ).fit(scales.grades, ill, groups)
    rules, meets = [], meeting(card.lines, scales.grades)
    for (scale, _), met, points in zip(card.lines, meets, card.points.tolist(), strict=True):
        f, sign = scales.function[scale], scales.sign[scale]
        reach = _reach(filled[f], sign)
        limit = limit_between(int(reach[~met].max()), int(reach[met].min()))
        interval = (limit, OPEN) if sign > 0 else (-OPEN, -limit)
        rules.append(Rule.counted(functions[f], values[f], interval, ill, measure, weight=points))
    totals = np.arange(1, max(card.points.sum(), 1) + 1)
    edges = card.intercept + card.slope * (totals - 0.5)
    cut = totals[_best_cut(edges, card.held_out, card.tested)]
    return RuleCard(rules, card.intercept, card.slope, int(cut))


def _reach(values: np.ndarray, sign: int) -> np.ndarray:
    """The larger of the sides' values times `sign`. In 16 bits, minus MISSING is MISSING."""
    return (values * np.int16(sign)).max(axis=0)


def _graded(functions: Sequence[Function], values: np.ndarray) -> _Scales:
    pairs = [
        (index, sign)
        for index, function in enumerate(functions)
        for sign in ((1,) if one_sided(function, values.shape[1]) else (1, -1))
    ]
    grades, middle = np.empty((len(pairs), values.shape[2]), np.uint8), values.shape[2] // 2
    for (index, sign), out in zip(pairs, grades, strict=True):
        steps = _reach(values[index], sign) // _STEP
        median = int(np.partition(steps.astype(np.int32), middle)[middle])  # 16 bits are slower
        out[:] = np.minimum(np.maximum(steps - (median - 128), 0), 255)
    function, signs = np.array(pairs).T
    return _Scales(function, signs, grades)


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
