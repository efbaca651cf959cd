"""The Python API in a notebook: results in memory, frames, arrays and scikit-learn."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import clinic, rois
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import medclf


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(**options):
    return pd.DataFrame(clinic(**options).to_dict(as_series=False))


def files():
    return {path.name for path in Path().iterdir()}


def auc(report, at=0):
    return report.metrics["results"][at]["metrics"]["auc"]["value"]


def test_the_guide_runs():
    guide = (Path(__file__).parents[1] / "docs/python.md").read_text()
    names = {}
    for block in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(block, names)
    assert auc(names["report"]) > 0.9
    assert files() == {"tumours.medclf", "tumours.medclf.recipe.json"}


def test_calls_on_frames_chain_and_leave_no_file():
    data = frame()
    model = medclf.train(medclf.reduce(data, method="lda"), model="logistic")
    data["marker"] = 0.0
    assert auc(medclf.evaluate(model)) > 0.9
    assert auc(medclf.evaluate(model, frame(seed=1, first=50))) > 0.9
    assert len(medclf.predict(model, data).table) == 90 and not files()


def test_a_result_does_not_change_with_a_later_call():
    first = medclf.features(rois("a"))
    model = medclf.train(first, model="knn")
    before = medclf.predict(model, "a").table
    for classes in (("x", "y"), ("u", "v")):
        medclf.train(medclf.features(rois(classes[0], classes=classes)), model="logistic")
    assert {"features.csv", "model.medclf", "predictions.csv"} <= set(files())
    assert medclf.predict(model, "a").table.equals(before)
    assert medclf.evaluate(model, folds=2).metrics["classes"] == ["dark", "light"]
    assert medclf.load(medclf.train(first)).classes_.tolist() == ["dark", "light"]


def test_arrays_of_rows_and_of_pictures():
    data = frame()
    X, y = data[["marker", "noise"]].to_numpy(), data["label"].to_numpy()
    report = medclf.evaluate(
        X, label=y, patient=data["patient"], folds=np.int64(3), seed=np.int32(1)
    )
    assert report.metrics["protocol"]["patients"] == 30 and auc(report) > 0.9
    assert len(medclf.predict(medclf.train((X, y)), X[:4]).table) == 4
    patches = np.random.default_rng(0).integers(200, size=(6, 16, 16), dtype=np.uint8)
    table = medclf.features(patches, levels=np.int64(32), label=np.arange(6) % 2).table
    assert table["mean"].to_list() == pytest.approx(patches.mean(axis=(1, 2)))
    assert table["label"].to_list() == list("010101") and not files()


def test_a_pandas_index_is_the_id_and_never_predicts():
    data = frame().drop(columns="patient").sort_values("label")
    data.index = pd.Index(np.arange(90) * 7.5, name="when")
    model = medclf.train(data, model="logistic")
    assert list(medclf.load(model).feature_names_in_) == ["marker", "noise", "weight", "sex"]
    assert medclf.predict(model, data[:2]).table["id"].to_list() == ["0.0", "7.5"]
    assert medclf.evaluate(frame().set_index("patient")).metrics["protocol"]["patients"] == 30


def test_a_loaded_model_is_a_scikit_learn_classifier():
    data = frame().assign(label=lambda table: 2 + 8 * (table["label"] == "ill"))
    trained = medclf.train(data, model="logistic", output="model.medclf")
    model, X = medclf.load("model.medclf"), data[["sex", "weight", "noise", "marker"]]
    expected = medclf.predict(trained, data).table
    assert model.classes_.tolist() == [2, 10]
    np.testing.assert_allclose(model.predict_proba(X), expected.select("p_2", "p_10"))
    assert model.predict(X).tolist() == expected["predicted"].cast(int).to_list()
    for scoring in (None, "roc_auc", "balanced_accuracy"):
        found = permutation_importance(model, X, data["label"], scoring=scoring, random_state=0)
        assert found.importances_mean.argmax() == 3
    assert np.all(np.diff(partial_dependence(model, X, ["marker"])["average"]) > 0)
    scores = cross_val_score(model, X, data["label"], groups=data["patient"], cv=GroupKFold(3))
    assert scores.mean() > 0.85


def test_scikit_learn_classifiers_share_the_folds_and_audits():
    report = medclf.evaluate(frame(), model=[GaussianNB(), "logistic", SVC(), SVC(C=0.1)])
    names = [result["model"] for result in report.metrics["results"]]
    assert names == ["GaussianNB", "logistic", "SVC()", "SVC(C=0.1)"] and auc(report) > 0.9
    assert auc(report, 1) == auc(medclf.evaluate(frame(), model="logistic"))
    assert "marker" in report.metrics["audits"]["predictors"]


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(medclf_cli):
    unlabelled = clinic().rename({"label": "--force"})
    with pytest.raises(medclf.InputError, match="Name the class column with label=: "):
        medclf.train(unlabelled)
    unlabelled.write_csv("t.csv")
    assert "with --label: " in medclf_cli("train", "t.csv", code=1).err


def test_functions_and_results_show_well():
    assert inspect.signature(medclf.features).parameters["levels"].default == 256
    assert "leave_out: Test on each site" in medclf.evaluate.__doc__
    data = frame().rename(columns={"marker": "<b>"})
    model = medclf.train(data, model="c45")
    assert "&lt;b&gt;" in model._repr_html_() and "Model: c45" in repr(model)
    assert "predicted" in medclf.predict(model, data)._repr_html_()
    assert "AUC" in repr(report := medclf.evaluate(model)) and "<iframe" in report._repr_html_()
