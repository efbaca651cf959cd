"""The check of accuracy_intervals.py with medclf's own models, on fewer kinds of study.

    python benchmarks/accuracy_intervals_models.py [--studies 200] [--models knn,c45] [--jobs N]

There are two truths, each from new synthetic patients: the score of the folds' models together,
which is what cross-validation estimates, and that of the one model fitted to all rows.
"""

import argparse
from dataclasses import replace
from itertools import count, product

import numpy as np
import polars as pl
from accuracy_intervals import METRICS, OUTCOME, SIGNALS, World, cohort, noise, summary, table
from joblib import Parallel, delayed

from medclf.assess.protocols import divide
from medclf.assess.scorer import Scorer
from medclf.assess.settings import Protocol
from medclf.assess.trials import apply, predictions_of
from medclf.core import metrics
from medclf.core.dataset import numbered_columns
from medclf.learn.plan import Plan

CASES = [
    *((10, World(100, 0.4, 5), signal) for signal in SIGNALS),
    ("patient", World(30, 0.5, 3, most_rows=3), "no"),
]


def measured(random, world, signal):
    data, _, truth, _ = cohort(random, world)
    X = noise(random, world, data.groups) + signal * truth[:, None] / np.sqrt(world.columns)
    rows = pl.DataFrame({"id": np.arange(len(X))})
    return replace(
        data, X=X, columns=numbered_columns(X.shape[1]), rows=rows, positive="ill"
    ), truth


def true_scores(random, pipelines, world, signal):
    """On 4,000 new patients, who are dealt to the models."""
    new, truth = measured(random, world._replace(patients=4000, most_rows=1), signal)
    model = np.arange(len(truth)) * len(pipelines) // len(truth)
    p = [pipeline.predict_proba(new.X[model == n]) for n, pipeline in enumerate(pipelines)]
    called = np.concatenate([one.decide(own) for one, own in zip(pipelines, p, strict=True)])
    sums = metrics.tally(truth, called == "ill", np.vstack(p), 0 * truth, 1, metrics.Pairing(model))
    return np.nan_to_num([OUTCOME.headline(name, metrics.Tally(*sums[:, 0])) for name in METRICS])


def simulate(model, folds, world, signal, studies):
    random, plan, found = np.random.default_rng(0), Plan(model=model), {"folds": [], "all rows": []}
    for study in range(studies):
        data = measured(random, world, SIGNALS[signal])[0]
        division = divide(Protocol(folds=folds), data, seed=study)
        scorer = Scorer(data, division, OUTCOME, seed=0)
        pipelines = [plan.fit(data.take(fold.train)) for fold in division.folds]
        fits = [
            apply(pipelines[number], plan, data.take(fold.test), describe=False)
            for number, fold in zip(
                scorer.whole.models or count(), scorer.whole.folds, strict=False
            )
        ]
        estimates = list(map(scorer(predictions_of(fits, scorer.truth)).estimate, METRICS))
        for rows, kept in zip(found.values(), (pipelines, [plan.fit(data)]), strict=True):
            rows.append(table(true_scores(random, kept, world, SIGNALS[signal]), estimates))
    return {truth: summary(np.array(rows)) for truth, rows in found.items()}


def main(studies, models, jobs):
    cases = [(model, *case) for model, case in product(models.split(","), CASES)]
    done = Parallel(jobs, return_as="generator")(delayed(simulate)(*c, studies) for c in cases)
    print("| Bias, and coverage in % | Folds | Signal | Models of |", " | ".join(METRICS), "|")
    for (model, folds, _, signal), found in zip(cases, done, strict=True):
        for truth, figures in found.items():
            cells = (f"{bias:+.3f}, {covered:.1f}" for bias, covered in zip(*figures, strict=True))
            print(f"| {model} | {folds} | {signal} | {truth} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--models", default="knn,c45")
    parser.add_argument("--jobs", type=int, default=-1)
    main(**vars(parser.parse_args()))
