"""`scorecard` on the two-class tables, by the same folds as other models or as FasterRisk.

python benchmarks/accuracy_scorecard.py [TABLE...]
python benchmarks/accuracy_scorecard.py --peer VENV/bin/python [--folds 5] [--once] [TABLE...]

FasterRisk takes binary columns. It is given the conditions that `scorecard` chooses from, and ten
lines; making them counts in our time only. Times are CPU seconds of one fit, on one thread.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import data_folder
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from medclf.core.folds import splits
from medclf.core.options import Options
from medclf.io.tables import read_table
from medclf.learn.plan import Plan
from medclf.learn.scorecard.conditions import ladders
from medclf.study.datasets import datasets_of

TABLES = {
    "acute-inflammations.data": {"label": ("column7",), "ignore": ("column8",)},
    "breast-cancer.arff": {},
    "breast-w.arff": {},
    "cardio_train.csv": {"label": ("cardio",)},
    "chronic_kidney_disease.arff": {},
    "diabetes.arff": {},
    "heart-c.arff": {},
    "hepatitis.arff": {},
    "parkinsons.data": {"label": ("status",)},
    "wdbc.csv": {},
    "z-alizadeh-sani.xlsx": {"label": ("Cath",)},
}


def ours(name):
    def fit(train, test):
        start = time.process_time()
        pipeline = Plan(model=name).fit(train)
        return time.process_time() - start, pipeline.predict_proba(test.X)[:, 1]

    return fit


def fasterrisk(python, folder):
    peer = subprocess.Popen(
        [python, Path(__file__).with_name("fasterrisk_peer.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )

    def fit(train, test):
        steps, typical = ladders(train.X, train.columns)
        conditions = [split.condition for ladder in steps[::2] for split in ladder]
        filled = (np.where(np.isnan(part.X), typical, part.X) for part in (train, test))
        seen, unseen = (np.array([each.met(X) for each in conditions]).T for X in filled)
        np.savez(folder / "fold.npz", train=seen, test=unseen, ill=train.y == train.classes[1])
        print(folder / "fold.npz", file=peer.stdin, flush=True)
        answer = json.loads(peer.stdout.readline())
        return answer["seconds"], answer["risks"]

    return fit


def scored(fit, data, folds):
    """The AUC of all held-out risks together, and the mean seconds of a fit."""
    seconds, risks = zip(*(fit(data.take(a), data.take(b)) for a, b in folds), strict=True)
    truth = np.concatenate([data.y[test] == data.classes[1] for _, test in folds])
    return roc_auc_score(truth, np.concatenate(risks)), np.mean(seconds)


def main(given, folder):
    fits = {"scorecard": ours("scorecard")}
    if given.peer:
        fits["FasterRisk"] = fasterrisk(given.peer, folder)
    else:
        fits |= {name: ours(name) for name in ("logistic", "boosting")}
    print("| Table | Rows |", " | ".join(fits), "| Lead | Seconds | Speed |")
    lines = []
    for name in given.tables or TABLES:
        options = Options(**TABLES[name])
        (data,) = datasets_of(read_table(data_folder() / "table" / name, options), options)
        folds = splits(data.y, data.groups, given.folds, seed=0)[: 1 if given.once else None]
        if not lines:
            scored(fits["scorecard"], data, folds[:1])  # loads the compiled loops
        aucs, seconds = np.array([scored(fit, data, folds) for fit in fits.values()]).T
        lines.append([*aucs, aucs[0] - aucs[1:].max()])
        speed = f"{seconds[1] / seconds[0]:.0f}x" if given.peer else ""
        cells = " | ".join(f"{value:.3f}" for value in lines[-1])
        times = ", ".join(f"{value:.2f}" for value in seconds)
        print(f"| {name} | {len(data):,} | {cells} | {times} | {speed} |", flush=True)
    print("| mean | |", " | ".join(f"{value:.4f}" for value in np.mean(lines, axis=0)), "| | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--peer", help="the Python of an environment with fasterrisk")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--once", action="store_true", help="fit the first fold only")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(parser.parse_args(), Path(scratch))
