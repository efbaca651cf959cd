"""The classifier of Losev and Levshinskii (2017).

A sample that meets a characteristic rule is ill. Otherwise it is ill if the summed
informativeness of the rules that it meets exceeds S0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.metrics import harmonic_mean
from medclf.core.parameters import SWITCH, among, between, optional, whole
from medclf.learn.calibration import platt
from medclf.thermo.functions import Function
from medclf.thermo.informativeness import Measure, informativeness, log_tables
from medclf.thermo.mining import CHARACTERISTIC, INFORMATIVE, any_intervals, half_lines, inside
from medclf.thermo.rules import LEAST_INFORMATIVENESS, Rule, one_sided, without_gaps

CRITERIA = ("d", "f1")
# A class's interval, from the mean and the standard deviation of its sums. S0 lies midway between
# the upper end of the healthy one and the lower end of the ill one.
INTERVALS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "around": lambda mean, sd: (mean - sd, mean + sd),
    "between": lambda mean, sd: (np.minimum(mean, sd), np.maximum(mean, sd)),
}
MOST_RULES = 500
BAND_MARGIN = 1.5  # an interval with two ends must be this many times as informative as a half-line
_CHANCE = 0.05
_PATIENCE = 5  # S0 moves with each rule, so one can lower the criterion and the next raise it


class TwoStage(NamedTuple):
    """Rules, S0, and the line from summed informativeness to the log odds of illness."""

    rules: list[Rule]
    s0: float
    intercept: float
    slope: float


class _Candidate(NamedTuple):
    function: int
    ends: tuple[int, int]
    informativeness: float


@dataclass(repr=False, eq=False)
class Search:
    """How rules are mined and selected; `ThermoRules` explains each setting."""

    informativeness: str = "statistical"
    mean: str = "harmonic"
    min_informativeness: Annotated[float, between(0, 1e9)] = LEAST_INFORMATIVENESS
    min_support: Annotated[int | None, optional(whole(1, 10**9))] = None
    criterion: Annotated[str, among(*CRITERIA)] = "d"
    max_rules: Annotated[int, whole(1, MOST_RULES)] = 30
    blur: Annotated[float, between(0, 10)] = 1.0
    s0: Annotated[str, among(*INTERVALS)] = "around"
    bands: Annotated[bool, SWITCH] = True

    @property
    def measure(self) -> Measure:
        """The measure of informativeness."""
        return Measure.of(self.informativeness, self.mean)


def build_two_stage(
    functions: Sequence[Function], values: np.ndarray, ill: np.ndarray, search: Search, *, seed: int
) -> TwoStage:
    """Fit both stages to (functions, sides, n) values. The second sees what the first leaves."""
    measure = search.measure

    def counted(candidate: _Candidate, *, decisive: bool = False) -> Rule:
        f, ends, worth = candidate
        return Rule.counted(
            functions[f], values[f], ends, ill, measure, weight=worth, decisive=decisive
        )

    filled, P = without_gaps(values, seed=seed), int(ill.sum())
    candidates = _candidates(functions, values, ill, search, CHARACTERISTIC)
    support = search.min_support or least_support(P, len(ill) - P, 2 * len(functions))
    covering = _cover(_meeting(candidates, filled, np.flatnonzero(ill)), support)
    first = [candidates[index] for index in covering]

    decided = _meeting(first, values, np.arange(len(ill))).any(axis=0)
    rest = np.r_[np.flatnonzero(ill & ~decided), np.flatnonzero(~ill)]
    candidates = _candidates(functions, values.take(rest, axis=2), ill[rest], search, INFORMATIVE)
    candidates = [c for c in candidates if counted(c).informativeness >= search.min_informativeness]
    weights = np.array([candidate.informativeness for candidate in candidates])
    met = _meeting(candidates, filled, rest)
    added, sums, s0 = _add_greedily(met, weights, P - int(decided.sum()), P, search)
    rules = [counted(c, decisive=True) for c in first] + [counted(candidates[i]) for i in added]
    return TwoStage(rules, s0, *platt(sums, ill[rest]))


def least_support(P: int, N: int, tries: int) -> int:
    """The fewest ill samples that `tries` half-lines are unlikely to gather by chance alone.

    That is the least s with tries · C(P, s) / C(P + N, s) < 0.05.

    >>> least_support(374, 2916, 1800), least_support(500, 500, 1800)
    (5, 15)
    """
    factorials, s = log_tables(P + N)[0], np.arange(P + 1)
    chance = factorials[P] - factorials[P - s] - factorials[P + N] + factorials[P + N - s]
    return int(np.count_nonzero(chance >= np.log(_CHANCE / tries)))


def _candidates(
    functions: Sequence[Function], values: np.ndarray, ill: np.ndarray, search: Search, kind: int
) -> list[_Candidate]:
    """The rules of one kind that pass the filter, in library order."""
    found = half_lines(values, ill, search.measure)
    low, high, worth = found.low[..., kind], found.high[..., kind], found.informativeness[..., kind]
    mirrored = np.array([[one_sided(function, values.shape[1])] for function in functions])
    worth[:, 1:] *= ~mirrored
    if search.bands:
        a, b, s, h, band = (part[..., kind] for part in any_intervals(values, ill, search.measure))
        # Left to compete freely, a band mostly trims a healthy outlier off a half-line, and then
        # misses the most abnormal new patients. And any two ill samples span one, so it must beat
        # what that many tries bring by chance.
        better: np.ndarray = band > BAND_MARGIN * found.informativeness.max(axis=(1, 2))[:, None]
        P, N = int(ill.sum()), int((~ill).sum())
        chance = np.log(len(functions) * max(P, 1) ** 2 / 2 / _CHANCE)
        for f in np.flatnonzero(better):
            better[f] = informativeness(s[f, 0], h[f, 0], P, N, Measure.of("statistical")) > chance
        flip = mirrored & (a + b < 0)
        low, high = np.c_[low, np.where(flip, -b, a)], np.c_[high, np.where(flip, -a, b)]
        worth = np.c_[worth, band * better]
    return [
        _Candidate(f, (int(low[f, shape]), int(high[f, shape])), float(worth[f, shape]))
        for f, shape in np.argwhere((worth >= search.min_informativeness) & (worth > 0))
    ]


def _meeting(candidates: list[_Candidate], values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    met = np.empty((len(candidates), len(rows)), bool)
    for (function, ends, _), out in zip(candidates, met, strict=True):
        out[:] = np.logical_or.reduce(inside(values[function], *ends))[rows]
    return met


def _cover(met: np.ndarray, support: int) -> list[int]:
    """Greedily, the rules that each hold `support` ill samples that no earlier one holds."""
    kept: list[int] = []
    while len(met) and (gains := met.sum(axis=1)).max() >= support:
        kept.append(int(gains.argmax()))
        met = met[:, ~met[kept[-1]]]
    return kept


def _add_greedily(
    met: np.ndarray, weights: np.ndarray, left: int, P: int, search: Search
) -> tuple[list[int], np.ndarray, float]:
    """Add the best rule while the criterion rises. Returns the rules, the sums and S0.

    The columns of `met` are the `left` ill samples that the first stage missed, then the healthy.
    """
    N = met.shape[1] - left
    spans = (0, left), (left, left + N)

    def merit(found: np.ndarray, alarms: np.ndarray) -> np.ndarray:
        found = found + P - left
        if search.criterion == "f1":
            return 2 * found / (P + found + alarms)
        return harmonic_mean(found / P, 1 - alarms / N)

    added: list[int] = []
    sums, best = np.zeros(met.shape[1]), merit(np.zeros(1), np.zeros(1))[0]
    result: tuple[list[int], np.ndarray, float] = [], sums, 1.0
    while len(added) < min(len(met), search.max_rules, len(result[0]) + _PATIENCE):
        ill, healthy = (_moments(met, weights, sums, *span) for span in spans)
        midway = (INTERVALS[search.s0](*healthy)[1] + INTERVALS[search.s0](*ill)[0]) / 2
        # A sample that meets no rule is never ill.
        limits = np.maximum(midway, np.minimum(weights, weights[added].min(initial=np.inf)) / 2)
        ramps = np.stack([limits, np.maximum(search.blur * (ill[1] + healthy[1]), 1e-9)])
        merits = merit(*(_above(met, weights, sums, ramps, *span) for span in spans))
        merits[added] = -1
        added.append(rule := int(merits.round(9).argmax()))
        sums = sums + weights[rule] * met[rule]
        if merits[rule] > best + 1e-9:
            best, result = merits[rule], (added[:], sums, float(limits[rule]))
    return result


@kernel(fastmath=True)
def _moments(
    met: np.ndarray, weights: np.ndarray, sums: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Mean and standard deviation of a span of `sums`, were each rule added to them."""
    out, part = np.empty((2, len(met))), sums[start:stop]
    for rule in range(len(met)):
        row, total, squares = met[rule, start:stop], 0.0, 0.0
        for i in range(len(part)):
            value = part[i] + weights[rule] * row[i]
            total += value
            squares += value * value
        out[0, rule] = mean = total / len(part)
        out[1, rule] = max(squares / len(part) - mean * mean, 0.0) ** 0.5
    return out


@kernel(fastmath=True)
def _above(
    met: np.ndarray, weights: np.ndarray, sums: np.ndarray, ramps: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """How many of a span of `sums` would exceed S0, were each rule added.

    `ramps` gives S0 and a width about it, within which a sample counts in part. Counted whole, the
    few samples nearest S0 would choose each rule.
    """
    out, part = np.empty(len(met)), sums[start:stop]
    for rule in range(len(met)):
        row, s0, steepness, count = met[rule, start:stop], ramps[0, rule], 1 / ramps[1, rule], 0.0
        for i in range(len(part)):
            count += min(1.0, max(0.0, 0.5 + (part[i] + weights[rule] * row[i] - s0) * steepness))
        out[rule] = count
    return out
