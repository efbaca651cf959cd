"""No tested patient may reach anything that is fitted."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import clinic, rois, saved

import medclf
from medclf import InputError


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def accuracy(report):
    return report.metrics["results"][0]["metrics"]["accuracy"]["value"]


def noise(rows=200, columns=150):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(rows, columns)))
    return frame.with_columns(label=rng.permutation(np.arange(rows) % 2))


@pytest.mark.parametrize("method", ["lda", "forward"])
def test_a_reduced_table_of_noise_scores_at_chance(method):
    reduced = medclf.reduce(saved(noise(), "noise.csv"), method=method)
    assert 0.38 < accuracy(medclf.evaluate(medclf.train(reduced, model="knn"))) < 0.62
    assert 0.38 < accuracy(medclf.evaluate(reduced, model="knn")) < 0.62


@pytest.mark.parametrize("method", ["lda", "forward"])
def test_a_reduced_table_without_its_recipe_is_refused(method):
    medclf.reduce(saved(clinic(), "t.csv"), method=method)
    shutil.copy("reduced.csv", "sent.csv")
    with pytest.raises(InputError, match="recipe is lost"):
        medclf.evaluate("sent.csv")


def test_a_changed_table_stops_what_needs_it():
    reduced = medclf.reduce(saved(clinic(), "t.csv"))
    model = medclf.train("t.csv", model="knn")
    saved(clinic(seed=1), "t.csv")
    for later in (reduced, model):
        with pytest.raises(InputError, match=r"t\.csv has changed"):
            medclf.evaluate(later)


def test_a_test_split_is_not_fitted_on():
    def outputs(frame):
        reduced = pl.read_csv(medclf.reduce(saved(frame, "t.csv"), method="lda").path)
        return reduced["LD1"][:60].to_list(), medclf.train("t.csv").model.pipeline.predict_proba(X)

    X = np.eye(4)
    frame = clinic().with_columns(split=np.where(np.arange(90) < 60, "train", "test"))
    moved = frame.with_columns(pl.col("marker") + 50 * (pl.col("split") == "test"))
    np.testing.assert_equal(outputs(frame), outputs(moved))


def test_copies_without_a_patient_column_share_a_fold():
    tripled = pl.concat([noise(100, 5)] * 3)
    assert accuracy(medclf.evaluate(tripled, model="knn", params={"k": 1})) < 0.65


def test_shared_patients_are_refused_unless_they_are_other_people():
    model = medclf.train(clinic(), model="knn")
    with pytest.raises(InputError, match=r"shares 5 patient\(s\)"):
        medclf.evaluate(model, clinic(seed=1, first=25))
    assert accuracy(medclf.evaluate(model, clinic(seed=1, first=25), external=True)) > 0.8


def test_training_rows_are_refused_under_any_name():
    model = medclf.train(clinic(), model="knn")
    renamed = clinic().head(30).with_columns(pl.col("patient") + "x")
    with pytest.raises(InputError, match="are training rows"):
        medclf.evaluate(model, renamed, external=True)
    report = medclf.evaluate(model, pl.concat([renamed.head(2), clinic(seed=1, first=50)]))
    assert len(pl.read_csv(report.path / "predictions.csv")) == 90
    assert any("2 test row(s) are copies" in text for text in report.metrics["warnings"])


def test_equal_symptoms_are_counted_and_not_refused():
    def symptoms(seed):
        flags = np.random.default_rng(seed).integers(2, size=(120, 4))
        return pl.DataFrame(flags).with_columns(label=flags[:, 0])

    report = medclf.evaluate(medclf.train(symptoms(0), model="c45"), symptoms(1))
    assert accuracy(report) == 1
    assert any(
        "120 test row(s) equal a training row" in text for text in report.metrics["warnings"]
    )


def test_a_shared_file_is_refused():
    model = medclf.train(medclf.features(rois("rois")), model="knn")
    assert accuracy(medclf.evaluate(model, rois("test", first=20))) == 1
    shutil.copy("rois/dark/p0/roi0.png", "test/dark/p20/copy.png")
    with pytest.raises(InputError, match=r"shares 1 source file"):
        medclf.evaluate(model, "test", external=True)


def test_without_the_record_a_test_set_must_be_declared_external():
    model = medclf.train(clinic(), model="knn", output="model.medclf").path
    Path("model.medclf.recipe.json").unlink()
    with pytest.raises(InputError, match="overlap"):
        medclf.evaluate(model, clinic(seed=1, first=50))
    assert accuracy(medclf.evaluate(model, clinic(seed=1, first=50), external=True)) > 0.8
