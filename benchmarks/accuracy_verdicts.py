"""Sensitivity and specificity of each model by its likeliest class, and by the default verdict.

MEDCLF_DATA=... python benchmarks/accuracy_verdicts.py [MODELS [TABLES]]

Both come from the same cross-validated fits. A table of several diseases is scored as ill against
healthy, and a missing verdict is a wrong one. The last column is the share of those.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder

import medclf
from medclf.core.catalog import MODELS

FOLDS, FOLDS_OF_COSTLY = 5, 2
COSTLY = ("auto", "dfnn")
MOST_ROWS = 4_000  # of cardio
TABLES = {  # file, label column and healthy class
    "thermo": ("thermo/breast.csv", "Cancer", "0"),
    "hypothyroid": ("table/hypothyroid.arff", None, "negative"),
    "hepatitis": ("table/hepatitis.arff", None, "LIVE"),
    "breast-cancer": ("table/breast-cancer.arff", None, "no-recurrence-events"),
    "breast-w": ("table/breast-w.arff", None, "benign"),
    "diabetes": ("table/diabetes.arff", None, "tested_negative"),
    "wdbc": ("table/wdbc.csv", None, "benign"),
    "heart-c": ("table/heart-c.arff", None, "<50"),
    "cardio": ("table/cardio_train.csv", "cardio", "0"),
    "kidney": ("table/chronic_kidney_disease.arff", None, "notckd"),
    "alizadeh": ("table/z-alizadeh-sani.xlsx", "Cath", "Normal"),
    "parkinsons": ("table/parkinsons.data", "status", "0"),
    "inflammation": ("table/acute-inflammations.data", "column7", "no"),
}
IGNORED = {"inflammation": "column8"}  # a second diagnosis


def predictions(table, models, folds):
    file, label, _ = TABLES[table]
    with tempfile.TemporaryDirectory() as folder:
        source, report = data_folder() / file, Path(folder, "report")
        if table == "cardio":
            lines = source.read_text().splitlines()[: MOST_ROWS + 1]
            (source := Path(folder, source.name)).write_text("\n".join(lines))
        reading = {"label": label, "ignore": IGNORED.get(table)}
        medclf.evaluate(source, output=report, model=models, folds=folds, jobs=1, **reading)
        return pl.read_csv(report / "predictions.csv", infer_schema=False)


def rates(rows, healthy):
    """Sensitivity and specificity by the likeliest class, then by the verdict."""
    shares = rows.select(pl.col("^p_.*$").cast(float))
    likeliest = np.array(shares.columns)[shares.to_numpy().argmax(axis=1)] != f"p_{healthy}"
    ill = (rows["label"] != healthy).to_numpy()
    right = ((rows["predicted"] != healthy) == ill).fill_null(False).to_numpy()
    return [found[side].mean() for found in (likeliest == ill, right) for side in (ill, ~ill)]


def main(models="", tables=""):
    logging.disable(logging.WARNING)
    names = models.split(",") if models else [n for n, e in MODELS.items() if not e.opens_with]
    print("| Table | Ill |", " | ".join(names), "| No verdict |")
    print("|---" * (len(names) + 3) + "|")
    for table in tables.split(",") if tables else TABLES:
        healthy, parts = TABLES[table][2], []
        for costly, folds in ((False, FOLDS), (True, FOLDS_OF_COSTLY)):
            if chosen := [name for name in names if (name in COSTLY) == costly]:
                parts.append(predictions(table, chosen, folds))
        rows = pl.concat(parts)
        found = (np.multiply(100, rates(rows.filter(model=name), healthy)) for name in names)
        cells = " | ".join("{:.0f}/{:.0f} → {:.0f}/{:.0f}".format(*each) for each in found)
        ill, lost = (rows["label"] != healthy).mean(), parts[0]["predicted"].is_null().mean()
        print(f"| {table} | {ill:.0%} | {cells} | {lost:.1%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
