"""How many real test samples get a caution or lose their verdict, and whether nonsense does.

MEDCLF_DATA=... python benchmarks/accuracy_cautions.py FOLDER [PART ...]

The parts are tables, exams, images, scans and sound. Features and models stay in FOLDER. Real
samples are judged in five folds by patient. The model is `logistic`, as the limits do not depend
on it, or for exams `thermo-rules`.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from accuracy_scorecard import TABLES
from harness import data_folder

import medclf
from medclf.core.folds import splits
from medclf.core.options import Options
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.io.tables import read_table
from medclf.learn.plan import Plan
from medclf.study.datasets import datasets_of

SEVERAL_CLASSES = ("arrhythmia", "audiology", "column3C", "dermatology", "hypothyroid", "lymph")
COVID = "image/ct-patches/covid19-medseg"
SCANS = ("lungmask-test", "nsclc-radiogenomics-R01-001", "ibsi-lung-ct/dicom/image")


def real(name, path, **reading):
    options = Options(**reading)
    (data,) = datasets_of(read_table(path, options), options)
    found = Verdicts.gathered(
        [
            Plan(model="logistic").fit(data.take(train)).judge(data.X[test], data.rows[test])
            for train, test in splits(data.y, data.groups, 5, seed=0)
        ]
    )
    shares(name, found.cautions != "", found.called == NO_VERDICT)


def shares(name, doubted, lost):
    print(f"| {name} | {len(lost):,} | {doubted.mean():.1%} | {lost.mean():.1%} |", flush=True)


def nonsense(name, model, source, folder):
    row = medclf.predict(model, source, output=folder / "new.csv").table.row(0, named=True)
    verdict = "a map" if "map" in row else row["predicted"] or "no verdict"
    print(f"| {name} | {verdict} | {row['caution']} |", flush=True)


def trained(source, folder, model="logistic", **reading):
    return medclf.train(source, model=model, output=folder / "model.medclf", **reading)


def tables(data, folder):
    for name, reading in (TABLES | {f"{name}.arff": {} for name in SEVERAL_CLASSES}).items():
        real(name, data / "table" / name, **reading)
    rows = pl.read_csv(data / "table/cardio_train.csv", separator=";", n_rows=4000)
    model = trained(rows, folder, label="cardio")
    nonsense("a blank row", model, rows.clear(1).with_columns(id=1), folder)
    nonsense("age in years", model, rows[:1].with_columns(pl.col("age") // 365), folder)


def exams(data, folder):
    source = data / "thermo/breast.csv"
    real("thermometry, as a table", source, label=("Cancer",))
    settings = {"label": "Cancer", "model": "thermo-rules"}
    report = medclf.evaluate(source, folds=5, output=folder / "report", **settings)
    rows = pl.read_csv(report.path / "predictions.csv")
    shares("thermometry, by rules", rows["caution"].is_not_null(), rows["predicted"].is_null())
    exam = pl.read_csv(source, n_rows=1)
    new = pl.concat([exam.clear(1), exam]).with_row_index("id")
    nonsense("a blank exam", trained(source, folder, **settings), new, folder)


def images(data, folder):
    table = medclf.features(data / "image/covid-rois", sets="classic,lung", output=folder / "t.csv")
    real("CT regions, `classic,lung`", table.path)


def scans(data, folder):
    """A model of one scanner's tiles maps scans of its own kind, and of others."""

    def model_of(source, **cutting):
        tiles = medclf.rois(source, size=16, output=folder / "rois", **cutting)
        return trained(medclf.features(tiles, sets="classic,lung", output=folder / "s.csv"), folder)

    medclf.demo(folder / "demo", only="scans", data_only=True)
    phantom, classes = folder / "demo/scans", "0=normal,1=ground_glass,2=consolidation"
    model = model_of(phantom / "scans", mask=phantom / "labels", classes=f"{classes},3=emphysema")
    nonsense("model of the phantom: a new phantom", model, phantom / "new_scan", folder)
    for name in SCANS:
        nonsense(f"model of the phantom: {name}", model, data / "image/ct-slices" / name, folder)

    for number, path in enumerate(sorted((data / COVID / "Imgs").iterdir())):
        link = folder / ("known" if number % 2 else "unseen") / path.name
        link.parent.mkdir(exist_ok=True)
        link.write_bytes(path.read_bytes())
    model = model_of(folder / "known", mask=data / COVID / "GT", classes=classes)
    found = medclf.predict(model, folder / "unseen", output=folder / "new.csv").table
    print(f"| unseen COVID-19 slices | {found['caution'].count()} of {len(found)} with a caution |")


def sound(data, folder):
    if not (table := folder / "sprsound.csv").exists():
        medclf.features(data / "sound/sprsound", sets="audio", task="abnormal", output=table)
    real("SPRSound, `audio`", table)
    soundfile.write(folder / "silence.wav", np.zeros(80_000), 8000)
    nonsense("silence", trained(table, folder), folder / "silence.wav", folder)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    (place := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    parts = {part.__name__: part for part in (tables, exams, images, scans, sound)}
    print("| Samples | Tested | With a caution | Without a verdict |")
    for chosen in sys.argv[2:] or parts:
        parts[chosen](data_folder(), place)
