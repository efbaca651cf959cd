"""How often the 95% intervals cover the truth, and the paired test rejects a true null.

    python benchmarks/accuracy_intervals.py [STUDIES]

Every study is simulated: patients with 1 to 15 rows each, whose scores share a patient effect.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from medclf.assess.comparison import compare_with_best, score_of_picking
from medclf.assess.intervals import Resampler
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.core import folds, metrics

METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "f1", "d", "mcc", "auc")


class World(NamedTuple):
    """Where studies are drawn from. `shared` is the patient's share of the variance."""

    patients: int
    prevalence: tuple[float, ...]
    signal: float
    shared: float
    one_label: bool = True

    @property
    def outcome(self):
        count = len(self.prevalence)
        return Outcome(tuple("abcdef"[:count]), 1 if count == 2 else None)

    def cohort(self, random, patients=None):
        """The patient and the class of each row."""
        count = patients or self.patients
        groups = np.repeat(np.arange(count), random.integers(1, 16, count))
        labels = random.choice(len(self.prevalence), len(groups), p=self.prevalence)
        return groups, labels[groups] if self.one_label else labels

    def evidence(self, random, groups, truth):
        """One column a class, higher for the true one."""
        classes = len(self.prevalence)
        own = random.normal(size=(groups.max() + 1, classes))[groups] * np.sqrt(self.shared)
        noise = random.normal(size=(len(groups), classes)) * np.sqrt(1 - self.shared)
        return self.signal * np.eye(classes)[truth] + own + noise

    def predictions(self, random, groups, truth):
        evidence = self.evidence(random, groups, truth)
        return Predictions(truth, evidence.argmax(axis=1), softmax(evidence, axis=1))

    def truth(self, random):
        """The scores on a population too large to differ from the limit."""
        groups, labels = self.cohort(random, 60_000)
        scores = Scores(
            self.predictions(random, groups, labels), self.outcome, Resampler(groups, seed=0)
        )
        return {name: scores.value(name) for name in METRICS}


WORLDS = {
    "20 patients": World(20, (0.5, 0.5), 1.0, 0.5),
    "50 patients": World(50, (0.5, 0.5), 1.0, 0.5),
    "30 patients, rows independent": World(30, (0.5, 0.5), 1.2, 0.0),
    "50 patients, rows nearly alike": World(50, (0.5, 0.5), 1.0, 0.95),
    "50 patients, accuracy 0.95": World(50, (0.5, 0.5), 2.33, 0.5),
    "50 patients, labels vary within them": World(50, (0.7, 0.3), 1.0, 0.5, one_label=False),
    "200 patients, 10% ill": World(200, (0.9, 0.1), 1.5, 0.5),
    "100 patients, 4 classes": World(100, (0.4, 0.3, 0.2, 0.1), 1.5, 0.5),
}


def coverage(world, studies, seed=0):
    """The share of studies whose interval holds the population's score, by metric."""
    random = np.random.default_rng(seed)
    truth, covered = world.truth(random), {name: [] for name in METRICS}
    for study in range(studies):
        groups, labels = world.cohort(random)
        predictions = world.predictions(random, groups, labels)
        scores = Scores(predictions, world.outcome, Resampler(groups, seed=study))
        for name in METRICS:
            if (found := scores.estimate(name)).defined:
                covered[name].append(found.low <= truth[name] <= found.high)
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


def equal_candidates(world, count, metric, studies, seed=0):
    """With `count` equally good models: the share of studies that call any of them worse than the
    best, and the mean error of the best one's own score and of the corrected score."""
    random = np.random.default_rng(seed)
    truth, results = world.truth(random)[metric], []
    for study in range(studies):
        groups, labels = world.cohort(random)
        resampler = Resampler(groups, seed=study)
        candidates = [
            Scores(world.predictions(random, groups, labels), world.outcome, resampler)
            for _ in range(count)
        ]
        values = [scores.value(metric) for scores in candidates]
        tests = compare_with_best(candidates, int(np.argmax(values)), metric)
        rejected = any(test.p_adjusted < 0.05 for test in tests if test)
        corrected = score_of_picking(candidates, metric).value
        results.append((rejected, max(values) - truth, corrected - truth))
    return np.nanmean(results, axis=0)


def coverage_when_refitted(world, studies, seed=0):
    """Coverage when the predictions come from 10-fold cross-validation of a linear discriminant.
    The truth is the accuracy of the fold models on new patients."""
    random = np.random.default_rng(seed)
    new_groups, new_labels = world.cohort(random, 2000)
    new, covered = world.evidence(random, new_groups, new_labels), []
    for study in range(studies):
        groups, labels = world.cohort(random)
        X = world.evidence(random, groups, labels)
        probabilities, later = np.empty_like(X), []
        for train, test in folds.splits(labels, groups, 10, seed=study):
            model = LinearDiscriminantAnalysis().fit(X[train], labels[train])
            probabilities[test] = model.predict_proba(X[test])
            later.append(np.mean(model.predict(new) == new_labels))
        predictions = Predictions(labels, probabilities.argmax(axis=1), probabilities)
        found = Scores(predictions, world.outcome, Resampler(groups, seed=study, crossed=True))
        found = found.estimate("accuracy")
        covered.append(found.low <= np.mean(later) <= found.high)
    return float(np.mean(covered))


def main(studies):
    print(
        f"| Coverage, % of {studies} studies |", " | ".join(map(metrics.TITLES.get, METRICS)), "|"
    )
    for name, world in WORLDS.items():
        shares = coverage(world, studies).values()
        print(f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)
    world = WORLDS["50 patients"]
    for signal in (2.0, 1.0, 0.4, 0.0):
        covered = coverage_when_refitted(world._replace(signal=signal), studies)
        print(f"Accuracy, cross-validated, classes {signal} apart: {100 * covered:.1f}%")
    print("| Equal models | Metric | Nulls rejected, % | Bias of the best | Bias, corrected |")
    for count, metric in [(2, "accuracy"), (2, "auc"), (6, "balanced_accuracy"), (6, "auc")]:
        rejected, own, corrected = equal_candidates(world, count, metric, studies)
        print(f"| {count} | {metric} | {100 * rejected:.1f} | {own:+.3f} | {corrected:+.3f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
