"""The figures of docs/networks.md. All take hours on a CPU, so the parts can be named:

MEDCLF_DATA=... python benchmarks/accuracy_networks.py FOLDER melanoma

Models and reports stay in FOLDER, and a run that was stopped goes on from there.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder
from sklearn.metrics import roc_curve

import medclf
from medclf.core.folds import holdout


def estimate(report, metric):
    found = report.metrics["results"][0]["metrics"][metric]
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**found)


def tested(model, photos, folder):
    report = medclf.evaluate(model, photos, output=folder)
    rows = pl.read_csv(report.path / "predictions.csv")
    fall_out, sensitivity, _ = roc_curve(rows["label"] == "mel", rows["p_mel"])
    print(
        f"{folder.name}, {len(rows)} photos: AUC {estimate(report, 'auc')}; "
        f"sensitivity {np.interp(0.2, fall_out, sensitivity):.3f} at fall-out 0.20; as called, "
        f"{estimate(report, 'sensitivity')} at {estimate(report, 'fall_out')}",
        flush=True,
    )


def melanoma(folder):
    """Train on four fifths of HAM10000; test on the rest, and on ISIC 2017 as an outside set."""
    photos = data_folder() / "image/dermoscopy"
    ham = pl.read_csv(photos / "ham10000/HAM10000_metadata.csv").select(
        path=f"{photos}/ham10000/images/" + pl.col("image_id") + ".jpg",
        patient="lesion_id",
        label="dx",
    )
    isic = pl.read_csv(photos / "isic2017/ISIC-2017_Training_Part3_GroundTruth.csv").select(
        path=f"{photos}/isic2017/ISIC-2017_Training_Data/" + pl.col("image_id") + ".jpg",
        label=pl.when(pl.col("melanoma") == 1).then(pl.lit("mel")).otherwise(pl.lit("nv")),
    )
    known, unseen = holdout(ham["label"].to_numpy(), ham["patient"].to_numpy(), 0.2, seed=0)
    for name, rows in {"known": ham[known], "ham10000": ham[unseen], "isic2017": isic}.items():
        rows.write_csv(folder / f"{name}.csv")
    start = time.perf_counter()
    model = medclf.train(
        folder / "known.csv", model="transfer", positive="mel", output=folder / "melanoma.medclf"
    )
    print(f"Trained on {len(known)} photos in {(time.perf_counter() - start) / 60:.1f} min")
    for name in ("ham10000", "isic2017"):
        tested(model, folder / f"{name}.csv", folder / name)


PARTS = {"melanoma": melanoma}

if __name__ == "__main__":
    kept = Path(sys.argv[1])
    kept.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or PARTS:
        PARTS[part](kept)
