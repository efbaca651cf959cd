"""The networks' figures in docs/sound-accuracy.md. Together they take hours on a CPU, so name some:

MEDCLF_DATA=... python benchmarks/accuracy_sound_networks.py FOLDER sprsound/light icbhi/paper

Pictures and reports stay in FOLDER. Every run that is there is printed at the end.
"""

import sys
from pathlib import Path

from harness import data_folder
from sound_scores import event_cells, marked_events, paired, scores

import medclf

EVENTS = {"task": "abnormal", "segments": "events"}
PICTURES = {
    "sprsound": EVENTS,
    "sprsound-hybrid": EVENTS | {"decomposition": "emd"},
    "sprsound-repeated": EVENTS | {"context": False},
    "sprsound-windows": {"task": "abnormal"},
    "icbhi": {"task": "chronic", "decomposition": "none"},
    "icbhi-hybrid": {"task": "chronic"},
}
LIGHT, TRANSFER = {"model": "light-cnn"}, {"model": "transfer"}
MODELS = {
    "light": LIGHT,
    "paper": LIGHT | {"preset": "paper"},
    "mixed": LIGHT | {"params": {"mix": 0.4}},
    "distilled": LIGHT | {"params": {"teacher": "convnext_tiny.fb_in22k"}},
    "convnext": TRANSFER,
    "resnet18": TRANSFER | {"params": {"backbone": "resnet18.a1_in1k"}},
}
FOLDS = 3


def draw(folder, pictures, **options):
    source = data_folder() / "sound" / pictures.partition("-")[0]
    medclf.scalogram(source, output=folder / pictures / "pictures", **PICTURES[pictures] | options)


def run(folder, name, **options):
    pictures, model = name.split("/")
    if not (folder / pictures / "pictures").exists():
        draw(folder, pictures)
    options = {"folds": FOLDS} | MODELS[model] | options
    return medclf.evaluate(folder / pictures / "pictures", output=folder / name, **options)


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
    for name in sys.argv[2:]:
        run(Path(sys.argv[1]), name)
    summary(Path(sys.argv[1]))
