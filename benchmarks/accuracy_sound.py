"""The figures of docs/sound.md: AUC for abnormal events, and the fidelity of EMD and pictures.

MEDCLF_DATA=... python benchmarks/accuracy_sound.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from harness import data_folder

import medclf
from medclf.assess.intervals import Resampler
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.sound.batch import signals
from medclf.sound.conditioning import BAND, SAMPLE_RATE
from medclf.sound.decomposition import choose, decompose
from medclf.sound.sifting import emd
from medclf.sound.transform import decibels, frequencies, picture

MODELS = {
    "logistic": {"model": "logistic"},
    "svm, rbf": {"model": "svm", "params": {"kernel": "rbf"}},
    "svm": {"model": "svm"},
    "boosting": {"model": "boosting"},
}


def auc(rows, crossed=True):
    """The AUC of `p_abnormal`, with its 95% interval from resampling patients."""
    truth, p = (rows["label"] == "abnormal").to_numpy().astype(int), rows["p_abnormal"].to_numpy()
    predictions = Predictions(truth, (p > 0.5).astype(int), np.column_stack([1 - p, p]))
    patients = Resampler(rows["patient"].to_numpy(), seed=0, crossed=crossed)
    return str(Scores(predictions, Outcome(("normal", "abnormal"), 1), patients).estimate("auc"))


def cross_validated(table, folder, **model):
    """Each event's prediction from ten folds by patient."""
    known = table.drop("split", strict=False)
    report = medclf.evaluate(known, output=folder / "report", **model).path
    predictions = pl.read_csv(report / "predictions.csv").select("id", "p_abnormal")
    return table.select("id", "patient", "label", "meta_duration").join(predictions, on="id")


def second_half(table):
    """Every other patient. The features were chosen by their scores on the rest."""
    return table["patient"].cast(pl.String).unique().sort()[1::2].implode()


def score_table(name, table, folder, models):
    unseen = second_half(table)
    edges = np.percentile(table["meta_duration"], [100 / 3, 200 / 3])
    print(f"\n{name}: {len(table)} events; thirds of duration end at {edges.round(2)} s\n")
    print("| Features and model | All | Second half of patients | Short | Middle | Long |")
    described = table.select("id", "patient", "label", "meta_duration")
    runs = [(f"audio, {model}", table, MODELS[model]) for model in models]
    mfccs = described.hstack(table.select("^mfcc_(mean|std)_.*$"))
    runs.append(("MFCC means and deviations, svm, rbf", mfccs, MODELS["svm, rbf"]))
    duration = described.with_columns(duration=pl.col("meta_duration"))
    runs.append(("duration alone, logistic", duration, MODELS["logistic"]))
    for title, features, model in runs:
        rows = cross_validated(features, folder, **model)
        third = np.digitize(rows["meta_duration"], edges)
        parts = [rows, rows.filter(pl.col("patient").cast(pl.String).is_in(unseen))]
        parts += [rows.filter(third == number) for number in range(3)]
        print(f"| {title} | {' | '.join(map(auc, parts))} |", flush=True)


def new_recordings(table, folder):
    """Train on half the patients' events; judge the others' recordings without annotations."""
    unseen = pl.col("patient").cast(pl.String).is_in(second_half(table))
    for side, rows in (("known", table.filter(~unseen)), ("new", table.filter(unseen))):
        (folder / side).mkdir()
        for path in rows["path"].unique():
            audio = (folder / path).resolve()
            shutil.copy(audio, folder / side)
            if side == "known":
                shutil.copy(audio.parents[1] / "json" / f"{audio.stem}.json", folder / side)
    known = medclf.features(
        folder / "known", output=folder / "known.csv", sets="audio", task="abnormal"
    )
    model = medclf.train(known.path, model="boosting", output=folder / "model.medclf")
    medclf.predict(model.path, folder / "new", output=folder / "new.csv")
    name = pl.col("meta_recording").str.replace(".*/", "").alias("recording")
    truth = table.group_by(name, "patient").agg(pl.col("label").min())  # abnormal, if any event is
    rows = pl.read_csv(folder / "new_by_recording.csv").join(truth, on="recording")
    ill = rows["label"] == "abnormal"
    right = rows["predicted"] == rows["label"]
    print(f"\n{len(rows)} recordings without annotations: AUC {auc(rows, crossed=False)}")
    print(
        f"sensitivity {right.filter(ill).mean():.2f}, specificity {right.filter(~ill).mean():.2f}"
    )


def classification(sound, folder):
    for name, models in (("sprsound", MODELS), ("icbhi", ["svm, rbf"])):
        output = folder / f"{name}.csv"
        medclf.features(sound / name, output=output, sets="audio", task="abnormal")
        score_table(name, pl.read_csv(output), folder, models)
    new_recordings(pl.read_csv(folder / "sprsound.csv"), folder)


def fidelity(sound):
    from PyEMD import EMD
    from ssqueezepy import Wavelet, cwt

    files = sorted(file for file in sound.glob("*/*/*") if file.suffix == ".flac")
    wide = [file for file in files if soundfile.info(file).samplerate >= 8000]
    icbhi = [file for file in wide if "icbhi" in file.parts]
    morse = Wavelet(("gmw", {"gamma": 3, "beta": 20}), dtype="float32")
    scales = (20 / 3) ** (1 / 3) * SAMPLE_RATE / (2 * np.pi * frequencies())
    errors, agreement = [], []
    for path in icbhi[::15][:5] + wide[len(icbhi) :: 150][:5]:
        (signal,) = signals(path, [(2, 8)], BAND)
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


if __name__ == "__main__":
    fidelity(data_folder() / "sound")
    with tempfile.TemporaryDirectory() as scratch:
        classification(data_folder() / "sound", Path(scratch))
