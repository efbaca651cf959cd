"""Informativeness and best intervals against brute force."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from medclf.core.errors import UsageError
from medclf.thermo.functions import MISSING, OPEN
from medclf.thermo.informativeness import MEANS, MEASURES, Measure, informativeness
from medclf.thermo.mining import (
    CHARACTERISTIC,
    INFORMATIVE,
    any_intervals,
    half_lines,
    inside,
    limit_between,
)
from medclf.thermo.two_stage import least_support

CHOICES = [
    (names, mean)
    for size in (1, 2, 3)
    for names in itertools.combinations(MEASURES, size)
    for mean in MEANS[: 1 + (size > 1)]
]


def entropy(*counts):
    return -sum(count * math.log2(count / sum(counts)) for count in counts if count)


def by_definition(s, h, P, N, names, mean):
    if s * N <= h * P:
        return 0.0
    each = {
        "statistical": -math.log(math.comb(P, s) * math.comb(N, h) / math.comb(P + N, s + h)),
        "heuristic": (s / P) / (max(h, 1) / N),
        "entropic": entropy(P, N) - entropy(s, h) - entropy(P - s, N - h),
    }
    values = [each[name] for name in names]
    if mean == "geometric":
        return math.prod(values) ** (1 / len(values))
    return len(values) / sum(1 / value for value in values)


@pytest.mark.parametrize(("names", "mean"), CHOICES)
def test_informativeness_follows_its_definition(names, mean):
    for s, h in itertools.product(range(8), range(13)):
        ours = informativeness(s, h, 7, 12, Measure.of(names, mean))
        assert ours == pytest.approx(by_definition(s, h, 7, 12, names, mean), abs=1e-9)


def test_informativeness_agrees_with_other_libraries_on_large_counts():
    s, h, P, N = 3_000, 2_000, 11_000, 89_000
    table = np.array([[s, h], [P - s, N - h]])
    bits = mutual_info_score(None, None, contingency=table) / math.log(2)
    assert informativeness(s, h, P, N, Measure.of("entropic")) == pytest.approx(bits * (P + N))
    expected = -stats.hypergeom.logpmf(s, P + N, P, s + h)
    assert informativeness(s, h, P, N, Measure.of("statistical")) == pytest.approx(expected)


@pytest.mark.parametrize("given", [("gini", "harmonic"), ("", "harmonic"), ("entropic", "median")])
def test_unknown_measure_is_refused(given):
    with pytest.raises(UsageError):
        Measure.of(*given)


def counts(values, ill, low, high):
    met = inside(values, low, high).any(axis=0)
    return int((met & ill).sum()), int((met & ~ill).sum())


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize(("names", "mean"), CHOICES)
def test_best_intervals_equal_a_search_of_every_interval(sides, names, mean):
    rng = np.random.default_rng([sides, len(names), len(mean)])
    ill = rng.random(24) < 0.4
    values = rng.integers(-6, 7, (20, sides, 24)) * rng.choice([1, 7, 10], (20, 1, 1))
    values[:5] += 25 * ill
    values[10:][rng.random(values[10:].shape) < 0.25] = MISSING
    values[0], values[1] = MISSING, 3
    values = values.astype(np.int16)
    measure = Measure.of(names, mean)
    lines, bands = half_lines(values, ill, measure), any_intervals(values, ill, measure)
    for f, function in enumerate(values):
        P, N = counts(function, ill, -OPEN, OPEN)
        levels = np.unique(function[function != MISSING]).tolist()
        for found, shape, intervals in (
            (lines, 0, [(level, OPEN) for level in levels]),
            (lines, 1, [(-OPEN, level) for level in levels]),
            (bands, 0, itertools.combinations_with_replacement(levels, 2)),
        ):
            held = [counts(function, ill, *interval) for interval in intervals]
            best = max((by_definition(*sh, P, N, names, mean) for sh in held), default=0)
            assert found.informativeness[f, shape, INFORMATIVE] == pytest.approx(best)
            purest = max((s for s, h in held if h == 0 and N), default=0)
            assert found.ill[f, shape, CHARACTERISTIC] == purest
            assert found.healthy[f, shape, CHARACTERISTIC] == 0
            for kind in (INFORMATIVE, CHARACTERISTIC):
                low, high, s, h, worth = (part[f, shape, kind] for part in found)
                if s:
                    assert counts(function, ill, low, high) == (s, h)
                    assert worth == pytest.approx(by_definition(s, h, P, N, names, mean))


def test_a_limit_lies_in_the_gap_between_the_classes():
    values = np.array([[[0, 20, 60, 140, 200]]], np.int16)
    found = half_lines(values, np.array([0, 0, 0, 1, 1], bool), Measure())
    assert (found.low[0, 0, INFORMATIVE], found.high[0, 0, INFORMATIVE]) == (100, OPEN)
    for outer, inner in itertools.combinations(range(-25, 25), 2):
        assert outer < limit_between(outer, inner) <= inner


def test_mining_refuses_arrays_that_do_not_fit():
    with pytest.raises(ValueError, match="int16"):
        half_lines(np.zeros((1, 1, 3), np.int16), np.zeros(4, bool), Measure())


def test_least_support_is_beyond_chance():
    s = least_support(100, 300, 1500)
    chance = [1500 * math.comb(100, k) / math.comb(400, k) for k in (s - 1, s)]
    assert chance[0] >= 0.05 > chance[1]
