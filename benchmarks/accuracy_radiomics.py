"""The AUCs of docs/radiomics.md: `auto` on three sets of features of nodules, and volume alone.

    [PICTOLOGICS_PYTHON=...] python benchmarks/accuracy_radiomics.py

The folds are those of `medclf evaluate`. That command also learns a verdict for each patient, which
takes four times as long and does not change the AUC of nodules, so the model is fitted directly.
"""

import logging
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder
from sklearn.metrics import roc_auc_score
from speed_radiomics import PEER_SCRIPT, write_list

import medclf
from medclf.core.folds import splits
from medclf.learn.catalog import make_model


def ours(root, name, folder):
    inputs = {"mask": root / "masks", "labels": root / "labels.csv"}
    return medclf.features(root / "images", sets=name, output=folder / "ours.csv", **inputs).table


def pictologics(root, ids, folder):
    pairs = [[root / kind / f"{name}.nii.gz" for kind in ("images", "masks")] for name in ids]
    listed = write_list(folder / "cases.csv", pairs)
    command = [os.environ["PICTOLOGICS_PYTHON"], PEER_SCRIPT, "pictologics", "1", f"plain={listed}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return pl.read_csv(folder / "cases.pictologics.plain.csv", infer_schema_length=None)


def main(folder):
    root = data_folder() / "image/lidc-nodules"
    table = ours(root, "radiomics", folder)
    y, patients = table["label"].to_numpy(), table["patient"].to_numpy()
    folds = splits(y, patients, 10, seed=0)

    def report(title, risks):
        aucs = [roc_auc_score(y[test], risks(train, test)) for train, test in folds]
        error = np.std(aucs, ddof=1) / len(aucs) ** 0.5
        print(f"| {title} | {np.mean(aucs):.3f} | {error:.3f} |", flush=True)

    def auto(features):
        X = features.to_numpy()

        def risks(train, test):
            model = make_model("auto").fit(X[train], y[train], groups=patients[train])
            return model.predict_proba(X[test])[:, 1]

        return risks

    print("| Features | AUC | Its standard error over the folds |")
    report("volume alone", lambda _, test: table["meta_baseline_volume"][test])
    report("`radiomics`", auto(table.select("^radiomics_.*$")))
    report("`ibsi`", auto(ours(root, "ibsi", folder).select("^ibsi_.*$")))
    if "PICTOLOGICS_PYTHON" in os.environ:
        report("Pictologics 0.9", auto(pictologics(root, table["id"], folder)))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
