"""The networks' figures in docs/sound-accuracy.md. Together they take hours on a CPU, so name some:

MEDCLF_DATA=... python benchmarks/accuracy_sound_networks.py FOLDER sprsound/light icbhi/light

Pictures and reports stay in FOLDER. Every run that is there is printed at the end.
"""

import sys
import time
from pathlib import Path

import numpy as np
from harness import data_folder
from sound_scores import event_cells, marked_events, paired, read, scores

import medclf
from medclf.core import allocator
from medclf.core.folds import assign_folds

EVENTS = {"task": "abnormal", "segments": "events"}
PICTURES = {
    "sprsound": EVENTS,
    "sprsound-hybrid": EVENTS | {"decomposition": "emd"},
    "icbhi": {"task": "chronic", "decomposition": "none"},
    "icbhi-hybrid": {"task": "chronic"},
}
LIGHT, TRANSFER = {"model": "light-cnn"}, {"model": "transfer"}
SHORT = {"size": "64x224", "epochs": 2}
MODELS = {
    "light": LIGHT,
    "mixed": LIGHT | {"params": {"mix": 0.4}},
    "distilled": LIGHT | {"params": {"teacher": "resnet18.a1_in1k"}},
    "paper": LIGHT | {"preset": "paper"},
    "convnext": TRANSFER,
    "convnext-short": TRANSFER | {"params": SHORT},
    "resnet18": TRANSFER | {"params": {"backbone": "resnet18.a1_in1k"}},
    "mobilenet": TRANSFER | {"params": {"backbone": "mobilenetv2_100.ra_in1k"}},
}
# Any other run is tested on the first of these three folds of SPRSound.
FOLDS = {
    "sprsound/light": 3,
    "sprsound/convnext": 3,
    "sprsound-hybrid/light": 3,
    "icbhi/light": 2,
    "icbhi-hybrid/light": 2,
}


def first_fold(pictures):
    """The index of the pictures, with the first of `evaluate`'s three folds as its test split."""
    index, path = read(pictures / "index.csv"), pictures / "first-fold.csv"
    folds = assign_folds(index["label"].to_numpy(), index["patient"].to_numpy(), 3, seed=0)
    index.with_columns(split=np.where(folds == 0, "test", "train")).write_csv(path)
    return path


def run(folder, name):
    kind, model = name.split("/")
    if not (pictures := folder / kind / "pictures").exists():
        source = data_folder() / "sound" / kind.partition("-")[0]
        medclf.scalogram(source, output=pictures, jobs=1, **PICTURES[kind])
    samples = pictures if name in FOLDS else first_fold(pictures)
    start = time.process_time()
    medclf.evaluate(samples, output=folder / name, folds=FOLDS.get(name), jobs=1, **MODELS[model])
    print(f"{name}: {time.process_time() - start:.0f} s of CPU", flush=True)


def summary(folder):
    found = {
        f"{report.parent.name}/{report.name}": marked_events(
            report, report.parent / "pictures/index.csv"
        )
        for report in sorted(path.parent for path in folder.glob("*/*/metrics.json"))
    }
    for name in ("sprsound/light", "sprsound/convnext"):
        if name in found:
            found[f"{name}, first fold"] = found[name].filter(fold=1)
    for name, rows in found.items():
        if name.startswith("sprsound"):
            metric, cells = "auc", event_cells(rows, data_folder() / "sound/sprsound")
        else:
            metric, whole = "balanced_accuracy", scores(rows)
            cells = " | ".join(
                str(whole.estimate(each)) for each in (metric, "accuracy", "icbhi_score")
            )
        print(f"{name} | {len(rows)} of {rows['patient'].n_unique()} | {cells}")
        if "-hybrid" in name and (conventional := name.replace("-hybrid", "")) in found:
            same = found[conventional].join(rows, on="id", how="semi", maintain_order="left")
            print(f"  hybrid less conventional: {paired(same, rows, metric)}")


if __name__ == "__main__":
    allocator.allow_tuning()  # as the command line does
    for name in sys.argv[2:]:
        run(Path(sys.argv[1]), name)
    summary(Path(sys.argv[1]))
