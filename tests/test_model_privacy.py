"""A model file holds no patient, path or key, whichever steps made its table.

Every patient, file, folder and key here has `hush` in its name.
"""

import re
import zipfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from samples import roi

import medclf
from medclf.ct.demo import dicom_slice
from medclf.io.pseudonyms import KEY_VARIABLE
from medclf.thermo import demo as exams

CLASSES = ("healthy", "ill")
SMALL_CNN = {"size": 16, "depth": 1, "width": 4, "epochs": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "hush-study").mkdir()
    monkeypatch.chdir(tmp_path / "hush-study")
    monkeypatch.setenv(KEY_VARIABLE, "hush-the-key")


def assert_names_no_one(source, **options):
    model = medclf.train(source, output="hush.medclf", jobs=1, **options).path
    telling = re.compile(r"hush|p-[0-9a-f]{12}|" + re.escape(Path.cwd().parent.name), re.I)
    assert telling.search(Path("hush.medclf.recipe.json").read_text())  # so the check can fail
    with zipfile.ZipFile(model) as archive:
        for name in archive.namelist():
            text = archive.read(name).replace(b"\0", b"").decode("latin-1")  # arrays hold UTF-32
            assert not telling.search(name + text), name


def photos():
    for number in range(8):
        roi(f"hush-photos/{CLASSES[number % 2]}/hush{number}/hush.png", seed=number, size=32)
    return "hush-photos"


def weights():
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    torch.save(timm.create_model("test_resnet").state_dict(), "hush.pth")
    return Path("hush.pth").absolute()


def test_tiles_from_coordinates_with_features_and_a_reducer():
    rng, lines = np.random.default_rng(0), ["scan,row,column,label"]
    Path("hush-scans").mkdir()
    for number in range(8):
        scan = dicom_slice(rng.integers(-900, 0, (32, 32)), 0, (1, 1, 1), f"hush{number}")
        scan.save_as(f"hush-scans/hush{number}.dcm", enforce_file_format=True)
        lines += [f"hush{number},{at},16,{CLASSES[number % 2]}" for at in (8, 24)]
    Path("hush.csv").write_text("\n".join(lines))
    tiles = medclf.rois("hush-scans", output="hush-rois", coordinates="hush.csv", size=16, jobs=1)
    table = medclf.features(tiles, output="hush-features.csv", jobs=1)
    reduced = medclf.reduce(table, output="hush-reduced.csv", method="pca")
    assert_names_no_one(reduced, model="knn")
    for path in Path().rglob("*.*"):
        assert path.is_dir() or b"the-key" not in path.read_bytes(), path


def test_features_with_labels_masks_and_a_pattern():
    for number in range(8):
        roi(f"hush-images/hush{number}_a.png", seed=number)
    Image.fromarray(np.pad(np.full((12, 12), 255, np.uint8), 2)).save("hush-mask.png")
    rows = [f"hush{number}_a,{CLASSES[number % 2]}" for number in range(8)]
    Path("hush-labels.csv").write_text("\n".join(["id,label", *rows]))
    reading = {"labels": "hush-labels.csv", "patient_pattern": r"(hush\d)"}
    table = medclf.features("hush-images", mask="hush-mask.png", jobs=1, **reading)
    assert_names_no_one(table, model="c45")


@pytest.mark.parametrize("step", ["audio", "scalogram"])
def test_recordings(step):
    rng = np.random.default_rng(0)
    for number in range(6):
        path = Path(f"hush-sounds/{CLASSES[number % 2]}/hush{number}/hush.wav")
        path.parent.mkdir(parents=True)
        soundfile.write(path, rng.normal(0, 0.1, 16000), 8000)
    options = {"decomposition": "none", "jobs": 1}
    if step == "audio":
        table = medclf.features("hush-sounds", sets="audio", **options)
    else:
        table = medclf.features(medclf.scalogram("hush-sounds", output="hush", **options), jobs=1)
    assert_names_no_one(table, model="logistic")


@pytest.mark.parametrize("model", ["logistic", "thermo-score"])
def test_exams_with_a_layout_file(model):
    exams.make(Path(), 0)
    frame = pl.read_csv("exams.csv").head(120)
    frame.with_columns(pl.col(pl.String).str.replace("synthetic", "hush")).write_csv("hush.csv")
    organ = Path("hush.toml").absolute()
    organ.write_bytes(files("medclf.thermo").joinpath("breast.toml").read_bytes())
    if model == "logistic":
        table = medclf.features("hush.csv", sets="thermo", organ=organ, label="Cancer")
        assert_names_no_one(table, model=model)
    else:
        assert_names_no_one("hush.csv", model=model, params={"organ": organ}, label="Cancer")


def test_embeddings_from_a_file_of_weights():
    network = {"backbone": "test_resnet", "weights": weights(), "size": 32}
    table = medclf.features(photos(), sets="embedding", jobs=1, **network)
    assert_names_no_one(table, model="logistic")


@pytest.mark.parametrize("model", ["cnn", "transfer"])
def test_networks(model):
    start = {"backbone": "test_resnet", "weights": str(weights()), "size": 32, "epochs": 1}
    assert_names_no_one(photos(), model=model, params=SMALL_CNN if model == "cnn" else start)
