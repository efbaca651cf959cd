"""The networks' figures in docs/sound-accuracy.md. Together they take hours on a CPU, so name some:

MEDCLF_DATA=... python benchmarks/accuracy_sound_networks.py FOLDER sprsound/light sprsound/convnext

Pictures and reports stay in FOLDER. Every run that is there is printed at the end.
"""

import sys
import time
from pathlib import Path

from harness import data_folder
from sound_scores import event_cells, marked_events, paired, scores

import medclf
from medclf.core import allocator

EVENTS = {"task": "abnormal", "segments": "events"}
PICTURES = {
    "sprsound": EVENTS,
    "sprsound-hybrid": EVENTS | {"decomposition": "emd"},
    "icbhi": {"task": "chronic", "decomposition": "none"},
    "icbhi-hybrid": {"task": "chronic"},
}
LIGHT, TRANSFER = {"model": "light-cnn"}, {"model": "transfer"}
FOLDS, THIRD = {"folds": 3}, {"holdout": 1 / 3}
MODELS = {
    "light": LIGHT | FOLDS,
    "light-third": LIGHT | THIRD,
    "mixed": LIGHT | THIRD | {"params": {"mix": 0.4}},
    "distilled": LIGHT | THIRD | {"params": {"teacher": "resnet18.a1_in1k"}},
    "paper": LIGHT | THIRD | {"preset": "paper"},
    "convnext": TRANSFER | THIRD,
    "resnet18": TRANSFER | THIRD | {"params": {"backbone": "resnet18.a1_in1k"}},
    "mobilenet": TRANSFER | THIRD | {"params": {"backbone": "mobilenetv2_100.ra_in1k"}},
}


def run(folder, name):
    kind, model = name.split("/")
    if not (pictures := folder / kind / "pictures").exists():
        source = data_folder() / "sound" / kind.partition("-")[0]
        medclf.scalogram(source, output=pictures, **PICTURES[kind])
    start = time.process_time()
    medclf.evaluate(pictures, output=folder / name, jobs=1, **MODELS[model])
    print(f"{name}: {time.process_time() - start:.0f} s of CPU", flush=True)


def summary(folder):
    found = {
        f"{report.parent.name}/{report.name}": marked_events(
            report, report.parent / "pictures/index.csv"
        )
        for report in sorted(path.parent for path in folder.glob("*/*/metrics.json"))
    }
    for name, rows in found.items():
        if name.startswith("sprsound"):
            metric, cells = "auc", event_cells(rows, data_folder() / "sound/sprsound")
        else:
            metric, whole = "balanced_accuracy", scores(rows)
            cells = f"{whole.estimate(metric)} | {whole.estimate('icbhi_score')}"
        print(f"{name} | {cells}")
        if "-hybrid" in name and (conventional := name.replace("-hybrid", "")) in found:
            print(f"  hybrid less conventional: {paired(found[conventional], rows, metric)}")


if __name__ == "__main__":
    allocator.allow_tuning()  # as the command line does
    for name in sys.argv[2:]:
        run(Path(sys.argv[1]), name)
    summary(Path(sys.argv[1]))
