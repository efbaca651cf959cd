"""The figures of docs/dermoscopy.md. Training takes long on a CPU, so the parts are named:

MEDCLF_DATA=... python benchmarks/accuracy_melanoma.py FOLDER default-0 quick-0 cameras sweeps

The number is the seed. Models and reports stay in FOLDER, and a stopped run goes on from there.
`--weights FILE` stands in for the download of the backbone.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from cameras import CAMERAS, other_pictures
from harness import data_folder
from PIL import Image
from sklearn.metrics import roc_auc_score

import medclf
from medclf.core import allocator
from medclf.core.folds import holdout

FLOAT32 = {"precision": "float32"}
SWEEPS = ["rate=0.00002,0.0002,0.002", "l2=0,50", "augment=none,rotate+reflect,shear"]


def photo_sets():
    """Four fifths of HAM10000 to train on, the other fifth, and ISIC 2017 as an outside set."""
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
    return {"known": ham[known], "ham10000": ham[unseen], "isic2017": isic}


def melanomas_and(count, rows):
    """All the melanomas among the rows, and so many other lesions."""
    others = rows.filter(pl.col("label") != "mel").sample(count, seed=0)
    return pl.concat([rows.filter(label="mel"), others])


def estimate(report, metric):
    found = report.metrics["results"][0]["metrics"][metric]
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**found)


def trained_and_tested(preset, seed, folder, shared):
    name, cpu, wall = f"{preset or 'default'}-{seed}", time.process_time(), time.perf_counter()
    model = medclf.train(
        folder / "known.csv",
        model="transfer",
        preset=preset,
        positive="mel",
        params=FLOAT32,
        seed=seed,
        output=folder / f"{name}.medclf",
        **shared,
    )
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(f"{name}: trained in {cpu / 60:.1f} core-minutes, {wall:.0f} s by the clock", flush=True)
    for test in ("ham10000", "isic2017"):
        cpu, output = time.process_time(), folder / f"{name}-{test}"
        report = medclf.evaluate(model, folder / f"{test}.csv", output=output, jobs=shared["jobs"])
        rows, cpu = pl.read_csv(output / "predictions.csv"), time.process_time() - cpu
        print(
            f"{name}, {test}: AUC {estimate(report, 'auc')}; sensitivity "
            f"{estimate(report, 'sensitivity')} at fall-out {estimate(report, 'fall_out')}; "
            f"mean probability {rows['p_mel'].mean():.3f} for a share of "
            f"{(rows['label'] == 'mel').mean():.3f}; {cpu / len(rows):.3f} core-seconds a photo",
            flush=True,
        )


def cameras(folder, shared):
    """The held-out melanomas and as many other lesions again, as other cameras would give them."""
    held_out = pl.read_csv(folder / "ham10000.csv")
    rows = melanomas_and(len(held_out.filter(label="mel")), held_out)
    truth = (rows["label"] == "mel").to_numpy()

    def predicted(name, pictures):
        (folder / name).mkdir(exist_ok=True)
        for number, picture in enumerate(pictures):
            picture.save(folder / name / f"{number:03}.jpg", quality=95)
        model, output = folder / "default-0.medclf", folder / f"{name}.csv"
        table = medclf.predict(model, folder / name, output=output, jobs=shared["jobs"]).table
        return table.sort("id").with_columns(pl.col("predicted", "caution").fill_null(""))

    print("| Photos | AUC | Sensitivity | Fall-out | Cautions | No verdict |")
    for number, (name, change) in enumerate(CAMERAS.items()):
        random = np.random.default_rng(0)
        found = predicted(f"camera{number}", (change(Image.open(p), random) for p in rows["path"]))
        called = (found["predicted"] == "mel").to_numpy()
        print(
            f"| {name} | {roc_auc_score(truth, found['p_mel']):.3f} | {called[truth].mean():.2f} | "
            f"{called[~truth].mean():.2f} | {(found['caution'] != '').sum()} | "
            f"{(found['predicted'] == '').sum()} |",
            flush=True,
        )
    found = predicted("others", other_pictures().values())
    print(
        f"Of {len(found)} other pictures, {(found['caution'] != '').sum()} get a caution, and "
        f"{(found['predicted'] == '').sum()} no verdict"
    )


def sweeps(folder, shared):
    """The thesis' three sweeps, small enough for a CPU: all melanomas and 800 other lesions."""
    melanomas_and(800, pl.read_csv(folder / "known.csv")).write_csv(folder / "small.csv")
    report = medclf.evaluate(
        folder / "small.csv",
        model="transfer",
        positive="mel",
        preset="quick",
        params=FLOAT32 | {"size": 64, "epochs": 3, "validation": 0.2, "views": 1},
        holdout=0.3,
        sweep=SWEEPS,
        output=folder / "sweeps",
        **shared,
    )
    print("| Setting | AUC | Accuracy | Sensitivity | Fall-out |")
    for result in report.reports[0].study.results:
        scores = map(result.scores.value, ("auc", "accuracy", "sensitivity", "fall_out"))
        print(f"| `{result.candidate.setting}` |", *(f"{score:.3f} |" for score in scores))


PARTS = {"cameras": cameras, "sweeps": sweeps} | {
    f"{preset or 'default'}-{seed}": partial(trained_and_tested, preset, seed)
    for preset in (None, "quick")
    for seed in range(4)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    allocator.allow_tuning()  # as the command line does
    given.folder.mkdir(parents=True, exist_ok=True)
    for name, rows in photo_sets().items():
        rows.write_csv(given.folder / f"{name}.csv")
    for part in given.parts:
        PARTS[part](given.folder, {"weights": given.weights, "jobs": given.jobs})
