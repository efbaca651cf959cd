"""Every chain of steps, from raw files to verdicts; and a new kind of data."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from samples import clinic, roi, rois, rows_of

import medclf
from medclf import InputError, UsageError
from medclf.core.catalog import STEPS
from medclf.ct import demo as scans
from medclf.photo import demo as photos
from medclf.sound import demo as sounds
from medclf.thermo import demo as exams

SMALL_CNN = {"model": "cnn", "params": {"epochs": 1, "size": 16, "depth": 1, "width": 2}}


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    for kind in (scans, sounds, exams, photos):
        kind.make(folder, 0)
    return folder


def traces(folder, first, count):
    for number in range(first, first + count):
        rng, trace = np.random.default_rng(number), np.zeros(1000)
        trace[np.cumsum(rng.normal(60, (2, 15)[number % 2], 12)).astype(int)] = 1
        path = Path(folder, ("normal", "fibrillation")[number % 2], f"patient{number}.ecg")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, trace + rng.normal(0, 0.02, 1000))
    return folder


def test_a_new_kind_of_data_is_one_package_and_one_line(medclf_cli, request):
    medclf.register("ecg")
    request.addfinalizer(lambda: STEPS.pop("ecg"))
    assert "For --set ecg:\n  --hertz" in medclf_cli("features", "--help").out
    medclf_cli("features", traces("traces", 0, 30), "--set", "ecg", "--hertz", 50)
    medclf_cli("train", "--model", "logistic")
    medclf_cli("evaluate", "model.medclf", "--metric", "found", "--folds", 3)
    page = Path("report/report.html").read_text()
    assert (
        "Beats were found in ECG traces." in page
        and "--hertz 50" in page
        and "Share of arrhythmias" in page
    )
    medclf_cli("predict", "model.medclf", traces("new", 100, 10))
    assert all(row["predicted"] == row["label"] for row in rows_of("predictions.csv"))
    report = medclf.evaluate("model.medclf", "new")
    assert report.metrics["results"][0]["metrics"]["found"]["value"] == 1
    assert "30 files" in medclf.describe("traces")
    with pytest.raises(InputError, match="hertz 100, not 50"):
        medclf.predict("model.medclf", medclf.features("new", sets="ecg"))


def made_by(steps, source, name):
    for number, (command, options) in enumerate(steps):
        output = f"{name}{number}{'.csv' * (command in ('features', 'reduce'))}"
        source = getattr(medclf, command)(source, output=output, **options)
    return source


SCALOGRAM = ("scalogram", {"task": "abnormal"})
ROIS = ("rois", {"size": 32, "classes": "0=normal,1=ill,2=ill,3=ill"})
TEXTURE, PCA = ("features", {}), ("reduce", {})
LOGISTIC = {"model": "logistic"}


@pytest.mark.parametrize(
    ("source", "steps", "fit"),
    [
        ("recordings", [("features", {"sets": "audio", "task": "abnormal"}), PCA], LOGISTIC),
        ("recordings", [SCALOGRAM, TEXTURE], LOGISTIC),
        ("recordings", [SCALOGRAM, ("features", {"sets": "ibsi"}), PCA], LOGISTIC),
        ("recordings", [SCALOGRAM], SMALL_CNN),
        ("recordings", [SCALOGRAM, "embedding"], LOGISTIC),
        ("scans", [ROIS, TEXTURE, PCA], LOGISTIC),
        ("scans", [ROIS], SMALL_CNN),
        ("scans", [ROIS, "embedding"], LOGISTIC),
        ("images", [TEXTURE], LOGISTIC),
        ("images", ["embedding"], LOGISTIC),
        ("images", [], SMALL_CNN),
        ("exams.csv", [("features", {"sets": "thermo"}), PCA], LOGISTIC),
        ("exams.csv", [], {"model": "thermo-score"}),
    ],
    ids=str,
)
def test_raw_files_get_the_verdicts_of_their_samples(raw, source, steps, fit):
    weights = {}
    if "embedding" in steps or fit is SMALL_CNN:
        timm, torch = pytest.importorskip("timm"), pytest.importorskip("safetensors.torch")
    if "embedding" in steps:
        torch.save_file(timm.create_model("resnet18").state_dict(), "w.safetensors")
        weights = {"weights": "w.safetensors"}
        steps = [
            *steps[:-1],
            ("features", {"sets": "embedding", "backbone": "resnet18", "size": 32, **weights}),
        ]
    reading = {
        "scans": {"mask": raw / "labels"},
        "images": {"labels": raw / "labels.csv", "label": "diagnosis"},
        "exams.csv": {"label": "Cancer"},
    }.get(source, {})
    first = [(command, options | reading) for command, options in steps[:1]]
    samples = made_by(first + steps[1:], raw / source, "step")
    model = medclf.train(samples, **fit, **({} if steps else reading))
    whole = {"map": False} if source == "scans" else {}
    from_raw = medclf.predict(model.path, raw / source, **reading, **weights, **whole).table
    if steps and steps[-1][0] == "reduce":  # the model reduces for itself
        samples = samples.recipe.last.inputs["input"].path
    expected = medclf.predict(model, samples, **({} if steps else reading)).table
    assert from_raw["id"].equals(expected["id"])
    np.testing.assert_allclose(from_raw.select("^p_.*$"), expected.select("^p_.*$"), atol=2e-3)
    if source == "scans":
        assert medclf.predict(model, raw / "new_scan", **weights).table["lung_voxels"][0] > 0


def test_a_chain_that_makes_no_sense_is_refused_at_its_start(raw):
    pictures = medclf.scalogram(raw / "recordings", task="abnormal")
    audio = medclf.features(raw / "recordings", sets="audio", task="abnormal")
    texture = medclf.features(rois("patches"), output="texture.csv")
    before = set(Path().iterdir())
    for job, source, options in (
        (medclf.scalogram, pictures, {"output": "x"}),
        (medclf.rois, pictures, {}),
        (medclf.features, pictures, {"sets": "audio"}),
        (medclf.features, pictures, {"sets": "thermo"}),
        (medclf.features, audio, {"output": "x.csv"}),
        (medclf.scalogram, texture, {"output": "x"}),
        (medclf.train, audio, {"model": "thermo-score"}),
    ):
        with pytest.raises(InputError, match=r"was made by `medclf \w+`, and holds .* reads"):
            job(source, **options)
    with pytest.raises(InputError, match=r"nothing that .* can read. Give images, or a table"):
        medclf.predict(medclf.train(texture, output="x/m.medclf"), raw / "recordings")
    assert set(Path().iterdir()) == before | {Path("x")}


def test_the_texture_of_a_scalogram_is_that_of_its_levels(raw):
    def contrast(colormap):
        drawn = medclf.scalogram(raw / "new_recording.wav", colormap=colormap, output=colormap)
        return medclf.features(drawn).table["glcm_contrast"].to_list()

    assert contrast("viridis") == contrast("jet") == contrast("gray")
    loose = shutil.copytree("jet", "loose", ignore=shutil.ignore_patterns(".*", "*.json", "*.csv"))
    assert medclf.features(loose).table["glcm_contrast"].to_list() == contrast("hot")


def test_a_colour_photo_is_never_mapped_and_a_grey_picture_is_asked_about(raw):
    labels = {"labels": raw / "labels.csv", "label": "diagnosis"}
    of_photos = medclf.train(medclf.features(raw / "images", **labels), model="logistic")
    of_patches = medclf.train(medclf.features(rois("patches")), model="logistic")
    Image.open(next((raw / "images").iterdir())).resize((600, 450)).save("large.jpg")
    for model, picture in (
        (of_photos, "large.jpg"),
        (of_patches, "large.jpg"),
        (of_photos, roi("g.png", size=400)),
    ):
        assert medclf.predict(model, picture).table["predicted"].len() == 1
    with pytest.raises(UsageError, match="map= if it holds slices"):
        medclf.predict(of_patches, "g.png")
    assert medclf.predict(of_patches, "g.png", map=False).table["predicted"].len() == 1
    with pytest.raises(UsageError, match="needs a model of grey tiles"):
        medclf.predict(of_patches, "large.jpg", map=True)


def test_each_candidate_sees_what_it_would_see_alone(raw):
    frame = pl.read_csv(raw / "exams.csv")
    frame = frame.with_columns(
        age=40 + 30 * frame["Cancer"] + np.random.default_rng(0).normal(0, 5, len(frame))
    )

    def scores(models):
        report = medclf.evaluate(frame, label="Cancer", model=models, folds=3)
        return {
            result["model"]: result["metrics"]["auc"]["value"]
            for result in report.metrics["results"]
        }

    assert scores("thermo-score,logistic") == scores("thermo-score") | scores("logistic")


def test_other_sounds_are_not_called_lung_sounds(raw):
    rng = np.random.default_rng(0)
    for number in range(8):
        path = Path("heart", ("normal", "murmur")[number % 2], f"patient{number}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.normal(0, 0.1, 16_000), 4000)
    for source, lungs in (("heart", False), (raw / "recordings", True)):
        report = medclf.evaluate(medclf.features(source, sets="audio"), model="knn", folds=2)
        assert ("lung sound" in report.page, "ICBHI" in report.page) == (lungs, lungs)
        assert ("icbhi_score" in json.dumps(report.metrics)) == lungs


def test_a_parameter_that_was_given_is_not_tuned():
    trained = medclf.train(clinic(), model="logistic", tune=True)
    assert trained.model.pipeline.model_.scores_
    with pytest.raises(UsageError, match="nothing to search"):
        medclf.train(clinic(), model="knn", params={"k": np.int64(5)}, tune=True)
