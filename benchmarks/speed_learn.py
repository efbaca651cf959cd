"""Backward selection against R's stepAIC, c45 against Weka's J48, and the time of auto.

The peers come from Debian's `weka`, `r-cran-mass` and `r-cran-nnet`. They take minutes, so
each side is timed once, after a run of medclf on a small table that compiles its loops.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import MEDCLF, Row, best_time, command_time, data_folder
from sklearn.datasets import make_classification

from medclf.core.options import Options
from medclf.io.table_writing import write_table
from medclf.io.tables import read_table
from medclf.learn.auto import Auto

WEKA = ["java", "-cp", "/usr/share/java/weka.jar"]
STEP_AIC = """
table <- read.csv("study.csv", stringsAsFactors = TRUE)
full <- nnet::multinom(label ~ ., table, trace = FALSE, maxit = 2000)
best <- MASS::stepAIC(full, direction = "backward", k = log(nrow(table)), trace = 0)
cat(attr(terms(best), "term.labels"))
"""


def backward(folder):
    """Both whole commands, on a synthetic table of the lung study's size."""
    X, y = make_classification(
        3252, 28, n_informative=14, n_redundant=0, n_classes=6, n_clusters_per_class=1,
        random_state=0,
    )  # fmt: skip
    X = X @ (np.eye(28) + 0.05 * np.random.default_rng(0).normal(size=(28, 28)))
    table = pl.DataFrame(X).with_columns(label=pl.Series([f"class{k}" for k in y]))
    table.write_csv(folder / "study.csv")
    ours = command_time([MEDCLF, "reduce", "study.csv", "--method", "backward"], 1, cwd=folder)
    start = time.perf_counter()
    kept = subprocess.check_output(["Rscript", "-e", STEP_AIC], cwd=folder, text=True).split()
    peer = time.perf_counter() - start
    reduced = read_table(folder / "reduced.csv", Options())
    assert [column.name for column in reduced.columns] == kept
    return Row("backward selection, 3,252 x 28, 6 classes", ours, peer, "R's stepAIC", 10)


def c45(folder):
    """Both whole commands. Weka is given the table as ARFF, without the row numbers."""
    source = data_folder() / "table/cardio_train.csv"
    table = pl.read_csv(source, separator=";").drop("id")
    classes = pl.format("class{}", "cardio").alias("cardio")
    write_table(table.with_columns(classes), folder / "cardio.arff")
    command = [MEDCLF, "evaluate", source, "--label", "cardio", "--model", "c45"]
    ours = command_time(command, 1, cwd=folder)
    j48 = [*WEKA, "weka.classifiers.trees.J48", "-t", "cardio.arff", "-x", "10", "-o"]
    return Row("10-fold c45, 69,301 rows", ours, command_time(j48, 1, cwd=folder), "Weka's J48", 3)


def auto():
    table = read_table(data_folder() / "table/hypothyroid.arff", Options())
    X, y = table.X[:1000], table.labels.to_numpy()[:1000, 0].astype(str)
    seconds = best_time(lambda: Auto().fit(X, y, columns=table.columns), 2)
    return Row("one fit of `auto`, 1,000 x 29, one core", seconds)


def auto_folds(folder):
    command = [MEDCLF, "evaluate", data_folder() / "table/heart-c.arff"]
    return Row("`evaluate` with `auto`, 303 rows", command_time(command, 2, cwd=folder))


def run():
    with tempfile.TemporaryDirectory() as folder:
        small = [data_folder() / "table/column3C.arff", "--model", "c45", "--reduce", "backward"]
        command_time([MEDCLF, "evaluate", *small], 1, cwd=folder)
        return [backward(Path(folder)), c45(Path(folder)), auto(), auto_folds(Path(folder))]
