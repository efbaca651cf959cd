import json
import zipfile

import numpy as np
import polars as pl
import pytest
from samples import clinic, damage, rois, saved

import medclf
from medclf.core.catalog import MODELS
from medclf.core.errors import InputError
from medclf.io import models
from medclf.study.models import open_model


@pytest.fixture
def model(tmp_path):
    return medclf.train(clinic(), output=tmp_path / "m.medclf", model="logistic").path


@pytest.mark.parametrize("name", [n for n in MODELS if not MODELS[n].opens_with and n != "dfnn"])
def test_a_saved_model_answers_as_the_fitted_one(tmp_path, name):
    trained = medclf.train(clinic(), output=tmp_path / "m.medclf", model=name, reduce="pca", jobs=1)
    X = trained.datasets[0].X
    opened = open_model(trained.path).pipeline
    np.testing.assert_array_equal(opened.predict_proba(X), trained.model.pipeline.predict_proba(X))
    assert (opened.predict(X) == trained.datasets[0].y).mean() > 0.8


def test_a_model_holds_no_patient_and_no_path(tmp_path):
    folder = rois(tmp_path / "secret_ward", first=70770)
    table = medclf.features(folder, output=tmp_path / "secret_table.csv")
    content = medclf.train(table, output=tmp_path / "m.medclf").path.read_bytes()
    for text in ("secret", "p7077", tmp_path.name):
        assert text.encode() not in content and text.encode("utf-32-le") not in content
    assert "p70770" in (tmp_path / "m.medclf.recipe.json").read_text()


def test_the_same_training_gives_the_same_bytes(tmp_path, model):
    again = medclf.train(clinic(), output=tmp_path / "n.medclf", model="logistic", jobs=1)
    assert again.path.read_bytes() == model.read_bytes()


def rewritten(model, change):
    manifest, arrays = models.read_model(model)
    manifest = json.loads(change(json.dumps(manifest), arrays) or json.dumps(manifest))
    models.write_model(model, manifest, arrays)


def test_a_newer_model_is_refused(model):
    rewritten(model, lambda text, _: text.replace('{"format": 2', '{"format": 3', 1))
    with pytest.raises(InputError, match="newer medclf"):
        open_model(model)


def test_only_catalogued_classes_are_built(model):
    rewritten(model, lambda text, _: text.replace('"encoder", "p', '"subprocess:Popen", "p'))
    with pytest.raises(InputError, match="not that of a medclf model"):
        open_model(model)


def test_a_model_that_answers_differently_is_refused(model):
    def shift(_, arrays):
        last = list(arrays)[-1]
        arrays[last] = arrays[last] + 0.01

    rewritten(model, shift)
    with pytest.raises(InputError, match="no longer gives the answers"):
        open_model(model)


def test_an_altered_model_is_refused(model, tmp_path):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile(tmp_path / "new.medclf", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"marker", b"tinker"))
    with pytest.raises(InputError, match="altered"):
        open_model(tmp_path / "new.medclf")


def test_a_model_that_unpacks_past_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(models, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit is 100"):
        open_model(model)


def test_damaged_models_are_refused_or_unharmed(model):
    sound, rng, X = model.read_bytes(), np.random.default_rng(0), np.ones((1, 4))
    answer, refused = open_model(model).pipeline.predict_proba(X), 0
    for _ in range(300):
        model.write_bytes(damage(sound, rng))
        try:
            np.testing.assert_array_equal(open_model(model).pipeline.predict_proba(X), answer)
        except InputError:
            refused += 1
    assert refused > 250


def test_several_labels_give_a_model_each(tmp_path):
    frame = clinic().with_columns(heavy=pl.col("weight") > 70).rename({"label": "disease"})
    table = saved(frame, tmp_path / "t.csv")
    model = medclf.train(table, output=tmp_path / "m.medclf", model="c45", label="disease,heavy")
    assert [column.name for column in model.model.columns] == ["marker", "noise", "weight", "sex"]
    found = medclf.predict(model, table, output=tmp_path / "p.csv").table
    right = found.group_by("target").agg((pl.col("label") == pl.col("predicted")).mean())
    assert dict(right.rows()) == pytest.approx({"disease": 1, "heavy": 1}, abs=0.1)


@pytest.mark.parametrize("balance", ["oversample", "undersample", "weights"])
def test_balancing_finds_more_of_a_rare_class(tmp_path, balance):
    def sensitivity(**arguments):
        model = medclf.train(known, output=tmp_path / "m.medclf", model="logistic", **arguments)
        return (model.model.pipeline.predict(ill) == "1").mean()

    rng = np.random.default_rng(0)
    rare = np.arange(600) < 40
    known = pl.DataFrame({"label": rare.astype(int), "x": rng.normal(size=600) + rare})
    ill = rng.normal(1, size=(500, 1))
    assert sensitivity(threshold="likeliest") < 0.15
    assert 0.55 < sensitivity(balance=balance) < 0.85  # and is not made up for a second time


@pytest.mark.parametrize("calibrate", [False, True])
def test_the_threshold_reaches_its_sensitivity_on_new_patients(tmp_path, calibrate):
    def weak(frame):
        return frame.with_columns(pl.col("marker") + 3 * pl.col("noise")).drop("noise")

    model = medclf.train(
        weak(clinic(600, 1)), output=tmp_path / "m.medclf", model="forest", sensitivity=0.9,
        calibrate=calibrate,
    )  # fmt: skip
    found = medclf.predict(model, weak(clinic(2000, 1, seed=1)), output=tmp_path / "p.csv").table
    assert (found.filter(label="ill")["predicted"] == "ill").mean() == pytest.approx(0.9, abs=0.05)
    threshold = model.model.pipeline.threshold_
    assert ((found["p_ill"] >= threshold) == (found["predicted"] == "ill")).all()
