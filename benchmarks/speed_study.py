"""The grid of `evaluate` against scikit-learn's `cross_validate`, and the cost of the report.

The table is synthetic, of the size of the CT study: 3,252 rows, 28 correlated columns, 6 classes.
"""

import os
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import MEDCLF, Row, best_time, command_time
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import medclf
from medclf.assess.protocols import divide
from medclf.assess.settings import Protocol
from medclf.assess.trials import Candidate, run_trials
from medclf.core import folds
from medclf.core.options import Options
from medclf.core.step import Run
from medclf.learn.plan import Plan
from medclf.learn.reductions import Reduction
from medclf.study.training import load_training

MODELS = ("knn", "gmm", "svm", "ann")
REDUCERS = ("none", "pca", "lda", "forward", "backward", "stepwise")


def write_table(path, rows=3252, columns=28, classes=6, patients=160):
    random = np.random.default_rng(0)
    patient = random.integers(patients, size=rows)
    label = patient % classes
    hidden = 1.1 * random.normal(size=(classes, 10))[label]
    hidden += 0.5 * random.normal(size=(patients, 10))[patient] + random.normal(size=(rows, 10))
    X = hidden @ random.normal(size=(10, columns)) + random.normal(size=(rows, columns))
    frame = pl.DataFrame(X, [f"x{index}" for index in range(columns)])
    frame.with_columns(patient=patient, label=label).write_csv(path)


def loop_of_cross_validate(data):
    """The same estimators on the same folds, on all cores."""
    splits = folds.splits(data.y, data.groups, 10, seed=0)
    for model, method in product(MODELS, REDUCERS):
        plan = Plan(model=model, reducers=() if method == "none" else (Reduction(method),)).build()
        steps = make_pipeline(*plan.reducers, plan.model)
        with warnings.catch_warnings(action="ignore"):
            cross_validate(steps, data.X, data.y, cv=splits, n_jobs=-1, error_score="raise")


def run():
    with tempfile.TemporaryDirectory() as folder:
        table, report = Path(folder, "table.csv"), Path(folder, "report")
        write_table(table)
        data = load_training(table, Run(Options(), Path(folder)), Plan(model="svm")).datasets[0]
        # Compile, and start the peer's workers, outside the timings.
        medclf.evaluate(table, output=report, model=MODELS, reduce="forward", holdout=0.5)
        cross_validate(Plan(model="knn").build().model, data.X, data.y, n_jobs=os.cpu_count())

        grid = ["--model", ",".join(MODELS), "--reduce", ",".join(REDUCERS)]
        ours = command_time([MEDCLF, "evaluate", table, *grid, "-o", report], repeats=1)
        peer = best_time(lambda: loop_of_cross_validate(data), repeats=1)

        start = time.perf_counter()
        run_trials(
            data, [Candidate(Plan(model="svm"))], divide(Protocol(), data, seed=0), Options()
        )
        fitting = time.perf_counter() - start
        whole = best_time(lambda: medclf.evaluate(table, output=report, model="svm"), repeats=1)
    return [
        Row("`evaluate`, 4 models x 6 reducers, 3,252 rows", ours, peer, "`cross_validate`", 3),
        Row("`evaluate --model svm`: all but the fits (aim: under 3 s)", whole - fitting),
    ]
