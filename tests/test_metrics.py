import numpy as np
import pytest
from sklearn import metrics as oracle

from medclf.core import metrics
from medclf.sound.scores import icbhi_score


def random_predictions(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), random.integers(classes, size=random.integers(80, 300))]
    votes = random.integers(1, 6, (len(truth), classes)) + 2 * np.eye(classes)[truth]  # many ties
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    return truth, probabilities.argmax(axis=1), probabilities


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_scores_agree_with_scikit_learn(seed, classes):
    truth, predicted, p = random_predictions(seed, classes)
    two = classes == 2
    average = "binary" if two else "macro"
    expected = {
        "accuracy": oracle.accuracy_score(truth, predicted),
        "balanced_accuracy": oracle.balanced_accuracy_score(truth, predicted),
        "sensitivity": oracle.recall_score(truth, predicted, average=average),
        "precision": oracle.precision_score(truth, predicted, average=average),
        "f1": oracle.f1_score(truth, predicted, average=average),
        "mcc": oracle.matthews_corrcoef(truth, predicted),
        "auc": oracle.roc_auc_score(truth, p[:, 1] if two else p, multi_class="ovr"),
        "brier": oracle.brier_score_loss(truth, p, scale_by_half=True),
    }
    for name, value in expected.items():
        found = metrics.score(name, truth, predicted, p, positive=1 if two else None)
        assert found == pytest.approx(value, abs=1e-12), name
    np.testing.assert_array_equal(
        metrics.confusion_matrix(truth, predicted, classes),
        oracle.confusion_matrix(truth, predicted),
    )


def test_each_class_is_scored_against_the_rest():
    truth, predicted, p = random_predictions(0, 4)
    units = np.arange(len(truth)) % 7
    total = metrics.Tally(*metrics.tally(truth, predicted, p, units, 7).sum(axis=1))
    for index in range(4):
        member, called = truth == index, predicted == index
        sensitivity = oracle.recall_score(member, called)
        specificity = oracle.recall_score(~member, ~called)
        expected = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "fall_out": 1 - specificity,
            "precision": oracle.precision_score(member, called),
            "f1": oracle.f1_score(member, called),
            "d": 2 / (1 / sensitivity + 1 / specificity),
            "mcc": oracle.matthews_corrcoef(member, called),
            "auc": oracle.roc_auc_score(member, p[:, index]),
            "accuracy": oracle.accuracy_score(member, called),
            "balanced_accuracy": oracle.balanced_accuracy_score(member, called),
        }
        found = {name: score(total)[index] for name, score in metrics.PER_CLASS.items()}
        assert found == pytest.approx(expected)


def test_the_icbhi_score_needs_the_right_abnormal_class():
    truth = np.array([0, 0, 0, 0, 1, 1, 2, 2, 2])
    predicted = np.array([0, 0, 0, 1, 1, 2, 2, 0, 1])
    sums = metrics.tally(truth, predicted, np.eye(3)[predicted], np.zeros(9, int), 1)
    assert icbhi_score(metrics.Tally(*sums[:, 0]), 0) == pytest.approx((3 / 4 + 2 / 5) / 2)


def test_undefined_scores_stay_undefined():
    truth, never = np.array([0, 0, 1]), np.zeros(3, int)
    p = np.full((3, 2), 0.5)
    assert np.isnan(metrics.score("precision", truth, never, p, positive=1))
    assert np.isnan(metrics.score("mcc", truth, never, p))
    assert np.isnan(metrics.score("auc", never, never, p, positive=1))
    assert metrics.score("precision", truth, never, p) == pytest.approx((2 / 3 + 0) / 2)
    assert metrics.score("d", truth, never, p, positive=1) == 0
    assert metrics.score("auc", truth, never, p, positive=1) == 0.5
