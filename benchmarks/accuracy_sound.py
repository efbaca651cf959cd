"""The figures of docs/sound-accuracy.md that need no network. All take about ten minutes:

MEDCLF_DATA=... python benchmarks/accuracy_sound.py FOLDER [PART ...]

The parts are sprsound, unannotated, icbhi and fidelity. Tables and reports stay in FOLDER.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from harness import data_folder
from sound_scores import auc_cells, event_cells, marked_events, read, scores, second_half

import medclf
from medclf.sound.annotations import read_annotations
from medclf.sound.conditioning import SAMPLE_RATE
from medclf.sound.decomposition import choose, decompose
from medclf.sound.defaults import BAND
from medclf.sound.excerpts import signal_of
from medclf.sound.sifting import emd
from medclf.sound.transform import decibels, frequencies, picture

METRICS = ("auc", "sensitivity", "specificity", "icbhi_score", "sprsound_score")
MODELS = {"boosting": {}, "logistic": {"C": 0.03}}  # chosen on the first half of the children


def features(sound, folder, name):
    table = folder / f"{name}.csv"
    if not table.exists():
        medclf.features(sound / name, output=table, sets="audio", task="abnormal")
    return table


def score_cells(rows):
    found = scores(rows)
    return " | ".join(str(found.estimate(metric)) for metric in METRICS)


def cross_validated(sound, folder, name, model):
    """The predictions for marked events, and for recordings."""
    table, report = features(sound, folder, name), folder / f"{name}-{model}"
    if not report.exists():
        medclf.evaluate(table, model=model, params=MODELS[model], folds=5, output=report, jobs=1)
    return marked_events(report, table), read(report / "predictions_by_recording.csv")


def sprsound(sound, folder):
    source = sound / "sprsound"
    for model in MODELS:
        events, recordings = cross_validated(sound, folder, "sprsound", model)
        second = recordings.filter(pl.col("patient").is_in(second_half(source)))
        print(f"{model}, events | {event_cells(events, source)}")
        print(f"{model}, {len(recordings)} recordings | {score_cells(recordings)}")
        print(f"{model}, {len(second)} of the second half | {score_cells(second)}")
    shorter = -pl.col("meta_duration").rank() / len(events)
    by_duration = events.with_columns(p_abnormal=1 + shorter, p_normal=-shorter)
    print(f"Duration alone | {auc_cells(by_duration, source)}")


def icbhi(sound, folder):
    events, recordings = cross_validated(sound, folder, "icbhi", "logistic")
    print(f"{len(events)} cycles | {score_cells(events)}")
    print(f"{len(recordings)} recordings | {score_cells(recordings)}")


def unannotated(sound, folder):
    """Train on the first half of the children, and give `predict` the others' sound files alone."""
    source, known, new = sound / "sprsound", folder / "known", folder / "new"
    second, rows = second_half(source), []
    known.mkdir(exist_ok=True)
    new.mkdir(exist_ok=True)
    for path in (*(source / "wav").iterdir(), *(source / "json").iterdir()):
        if path.name.partition("_")[0] not in second:
            shutil.copyfile(path, known / path.name)
        elif path.suffix != ".json":
            shutil.copyfile(path, new / path.name)
    table, model = features(folder, folder, "known"), folder / "model.medclf"
    if not (folder / "new.csv").exists():
        medclf.train(table, model="logistic", params=MODELS["logistic"], output=model)
        medclf.predict(model, new, output=folder / "new.csv", explain=True)
    for row in read(folder / "new_by_recording.csv").to_dicts():
        marks = read_annotations(source / "json" / f"{row['recording']}.json")
        found = read_annotations(folder / "new-explained" / f"{row['recording']}.txt")
        marked = [event for event in marks.events if event[2] != "Normal"]
        rows.append(
            row
            | {"patient": row["recording"].partition("_")[0], "fold": 1, "own": marks.label}
            | {"right": overlapping(found.events, marked), "found": len(found.events)}
            | {"heard": overlapping(marked, found.events), "marked": len(marked)}
        )
    rows = pl.DataFrame(rows, infer_schema_length=None)
    poor, label = (
        pl.col("own") == "Poor Quality",
        pl.col("own").replace_strict({"Normal": "normal"}, default="abnormal"),
    )
    good = rows.filter(~poor).with_columns(label=label)
    print(f"{len(good)} recordings | {score_cells(good)}")
    for name, part in (("all", good), ("abnormal", good.filter(label="abnormal"))):
        right, found, heard, marked = part["right", "found", "heard", "marked"].sum().row(0)
        print(f"Stretches in {name} recordings: precision {right}/{found}, recall {heard}/{marked}")
    doubts = rows.group_by(poor=poor).agg(
        pl.len(), pl.col("caution").count(), no_verdict=pl.col("predicted").null_count()
    )
    print(doubts.sort("poor"))


def overlapping(spans, others):
    return sum(any(start < b and a < end for a, b, _ in others) for start, end, _ in spans)


def fidelity(sound, folder):
    from PyEMD import EMD
    from ssqueezepy import Wavelet, cwt

    files = sorted(file for file in sound.glob("*/*/*") if file.suffix == ".flac")
    wide = [file for file in files if soundfile.info(file).samplerate >= 8000]
    icbhi = [file for file in wide if "icbhi" in file.parts]
    morse = Wavelet(("gmw", {"gamma": 3, "beta": 20}), dtype="float32")
    scales = (20 / 3) ** (1 / 3) * SAMPLE_RATE / (2 * np.pi * frequencies())
    errors, agreement = [], []
    for path in icbhi[::15][:5] + wide[len(icbhi) :: 150][:5]:
        signal = signal_of(path, 2, 8, BAND)
        imf = choose(signal, decompose(signal))[0]
        edges = np.rint(np.linspace(0, len(imf), 225)).astype(int)
        waves = cwt(imf, morse, scales=scales)[0]
        power = np.add.reduceat(np.abs(waves) ** 2, edges[:-1], axis=1) / np.diff(edges)
        truth = 10 * np.log10(power / power.max())
        errors.append(np.percentile(np.abs(decibels(picture(imf)) - truth)[truth > -60], 99))
        pairs = zip(emd(signal, sifts=10)[:3], EMD(FIXE=10).emd(signal, max_imf=3), strict=False)
        agreement.append(
            [
                np.corrcoef(a[SAMPLE_RATE:-SAMPLE_RATE], b[SAMPLE_RATE:-SAMPLE_RATE])[0, 1]
                for a, b in pairs
            ]
        )
    print(f"\nWorst of {len(errors)} segments: 99% of the top 60 dB within {max(errors):.2f} dB")
    print(f"Correlation of IMFs 1 to 3 with PyEMD's, at least: {np.min(agreement, axis=0)}")


PARTS = {part.__name__: part for part in (sprsound, unannotated, icbhi, fidelity)}

if __name__ == "__main__":
    kept = Path(sys.argv[1])
    kept.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or PARTS:
        PARTS[part](data_folder() / "sound", kept)
