"""Intervals, paired tests and curves, against known answers and in small simulations."""

import numpy as np
import pytest
from scipy.special import expit, ndtr
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from medclf.assess import curves
from medclf.assess.comparison import best_of, compare_with_best
from medclf.assess.intervals import MAX_UNITS, Resampler
from medclf.assess.permutation import shuffled_rows
from medclf.assess.scoring import Outcome, Predictions, Scores

TWO = Outcome(("a", "b"), 1)


def scored(truth, evidence, resampler):
    p = np.column_stack([expit(-evidence), expit(evidence)])
    return Scores(Predictions(truth, p.argmax(axis=1), p), TWO, resampler)


def cohort(random, patients=40):
    groups = np.repeat(np.arange(patients), random.integers(1, 12, patients))
    return groups, groups % 2


def evidence(random, groups, truth, shift=0.7):
    """Unit variance, half of it the patient's: accuracy is ndtr(shift)."""
    noise = random.normal(size=groups.max() + 1)[groups] + random.normal(size=len(groups))
    return shift * (2 * truth - 1) + noise / np.sqrt(2)


def test_intervals_cover_the_truth_with_several_rows_a_patient():
    random, covered = np.random.default_rng(0), []
    truths = {"accuracy": ndtr(0.7), "sensitivity": ndtr(0.7), "auc": ndtr(0.7 * np.sqrt(2))}
    for study in range(500):
        groups, truth = cohort(random)
        scores = scored(truth, evidence(random, groups, truth), Resampler(groups, seed=study))
        found = {name: scores.estimate(name) for name in truths}
        covered.append([found[n].low <= value <= found[n].high for n, value in truths.items()])
    assert all(0.92 <= share <= 0.98 for share in np.mean(covered, axis=0))


@pytest.mark.parametrize("rows", [200, 5 * MAX_UNITS])
def test_independent_rows_get_wilsons_interval(rows):
    truth = np.arange(rows) % 2
    right = np.arange(rows) % 10 < 8
    signs = np.where(right == truth, 1.0, -1.0)
    found = scored(truth, signs, Resampler(np.arange(rows), seed=0)).estimate("accuracy")
    wilson = binomtest(int(right.sum()), rows).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=0.05 * (wilson[1] - wilson[0]))


def test_copying_rows_inside_patients_does_not_narrow_an_interval():
    random = np.random.default_rng(1)
    groups, truth = cohort(random)
    values = evidence(random, groups, truth)
    once = scored(truth, values, Resampler(groups, seed=0)).overall
    crossed = scored(truth, values, Resampler(groups, seed=0, crossed=True)).estimate("auc")
    assert crossed.value == once["auc"].value
    assert 1.05 < (crossed.high - crossed.low) / (once["auc"].high - once["auc"].low) < 1.35
    many = scored(np.tile(truth, 9), np.tile(values, 9), Resampler(np.tile(groups, 9), seed=0))
    for name, found in many.overall.items():
        assert (found.low, found.high) == pytest.approx((once[name].low, once[name].high))


def test_a_perfect_score_is_as_uncertain_as_its_patients_are_few():
    groups = np.repeat(np.arange(10), 30)
    found = scored(groups % 2, groups % 2 - 0.5, Resampler(groups, seed=0)).estimate("accuracy")
    assert found.value == found.high == 1
    assert found.low == pytest.approx(binomtest(10, 10).proportion_ci(method="wilson").low, 1e-3)


def test_a_small_class_that_is_all_wrong_widens_balanced_accuracy():
    truth = (np.arange(203) >= 200).astype(int)
    evidence = np.where(np.arange(203) < 4, 1.0, -1.0)
    found = scored(truth, evidence, Resampler(np.arange(203), seed=0)).estimate("balanced_accuracy")
    assert found.value == 0.49 and found.high > 0.75


def test_a_class_that_was_never_tested_is_undefined_and_left_out_of_means():
    truth = np.arange(20) % 2
    p = np.eye(3)[truth]
    scores = Scores(
        Predictions(truth, truth, p), Outcome(("a", "b", "c")), Resampler(np.arange(20), seed=0)
    )
    assert not scores.per_class["c"]["sensitivity"].defined
    assert scores.per_class["c"]["specificity"].value == 1
    assert scores.overall["balanced_accuracy"].value == scores.macro["auc"].value == 1


def test_the_paired_test_keeps_its_level_and_picking_is_corrected():
    random, rejected, own, corrected = np.random.default_rng(2), [], [], []
    for study in range(200):
        groups, truth = cohort(random)
        resampler = Resampler(groups, seed=study)
        equals = [scored(truth, evidence(random, groups, truth), resampler) for _ in range(4)]
        values = [scores.value("accuracy") for scores in equals]
        tests = compare_with_best(equals, int(np.argmax(values)), "accuracy")
        rejected.append(any(test.p_adjusted < 0.05 for test in tests if test))
        own.append(max(values))
        corrected.append(best_of(equals, "accuracy", ["accuracy"])["accuracy"].value)
    assert np.mean(rejected) <= 0.07
    assert np.mean(own) > ndtr(0.7) + 0.03
    assert np.mean(corrected) == pytest.approx(ndtr(0.7), abs=0.012)


@pytest.mark.parametrize("metric", ["auc", "balanced_accuracy"])
def test_the_paired_test_finds_a_worse_model_and_not_a_twin(metric):
    random = np.random.default_rng(3)
    groups, truth = cohort(random, 80)
    resampler, good = Resampler(groups, seed=0), evidence(random, groups, truth, 1.2)
    poor = evidence(random, groups, truth, 0.2)
    candidates = [scored(truth, values, resampler) for values in (good, good, poor)]
    best, twin, worse = compare_with_best(candidates, 0, metric)
    assert best is None
    assert (twin.p, twin.p_adjusted, twin.difference.value) == (1, 1, 0)
    assert worse.p <= worse.p_adjusted < 0.01
    assert worse.difference.high < 0


def test_with_one_row_a_patient_the_difference_in_auc_has_delongs_interval():
    random, truth = np.random.default_rng(5), np.arange(400) % 3 == 0
    first = truth + random.normal(size=400)
    second = first + random.normal(size=400)
    wins = [values[truth][:, None] > values[~truth] for values in (first, second)]
    gap = wins[0] * 1.0 - wins[1]
    error = np.sqrt(sum(gap.mean(axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1)))
    resampler = Resampler(np.arange(400), seed=0)
    scores = [scored(truth * 1, values, resampler) for values in (second, first)]
    test = compare_with_best(scores, 0, "auc")[1]
    assert test.difference.value == pytest.approx(gap.mean())
    assert test.difference.high - gap.mean() == pytest.approx(1.96 * error, rel=0.05)
    assert (test.p < 0.05) == (test.difference.low > 0)


def test_curves_lie_on_scikit_learns_and_inside_their_bands():
    random = np.random.default_rng(4)
    groups, truth = cohort(random, 100)
    p = expit(evidence(random, groups, truth))
    roc, pr = curves.discrimination(truth == 1, p, Resampler(groups, seed=0))

    def points(x, y):
        return set(zip(np.round(x, 9), np.round(y, 9), strict=True))

    assert points(roc.x, roc.y) <= points(*roc_curve(truth, p, drop_intermediate=False)[:2])
    assert points(pr.y, pr.x) <= points(*precision_recall_curve(truth, p)[:2])
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(roc_auc_score(truth, p), abs=2e-3)
    for curve in (roc, pr):
        assert (curve.low <= curve.y + 1e-9).all() and (curve.y <= curve.high + 1e-9).all()


def test_net_benefit_on_paper():
    p = np.repeat([0.205, 0.805], 50)
    event = np.r_[np.arange(50) < 10, np.arange(50) < 30]
    resampler = Resampler(np.arange(100), seed=0)
    benefit, everyone = curves.net_benefit(event, p, resampler)
    assert benefit.y[[0, 50, 90]] == pytest.approx([0.4, 0.3 - 0.2, 0])
    assert everyone[50] == pytest.approx(0.4 - 0.6)


def test_shuffling_keeps_the_pattern_of_labels_inside_patients():
    groups = np.repeat(np.arange(30), 4)
    truth = np.where(groups < 20, groups % 2, np.arange(120) % 4 == 0).astype(int)
    shuffled = truth[shuffled_rows(truth, groups, np.random.default_rng(0))]
    sums = shuffled.reshape(30, 4).sum(axis=1)
    assert sorted(sums[:20]) == [0] * 10 + [4] * 10 and (sums[20:] == 1).all()
    assert (shuffled != truth)[:80].any() and (shuffled != truth)[80:].any()
