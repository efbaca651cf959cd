"""Agreement with the recorded runs of Weka and R on real tables."""

import csv
import re

import numpy as np
import pytest

from medclf.core.fitting import fit
from medclf.core.options import Options
from medclf.io.tables import read_table
from medclf.learn.catalog import make_model, make_reducer

ARFF = [
    "arrhythmia", "audiology", "breast-cancer", "breast-w", "chronic_kidney_disease", "column3C",
    "dermatology", "diabetes", "heart-c", "hepatitis", "hypothyroid", "lymph", "weather.nominal",
]  # fmt: skip
DIRECTIONS = {"forward": "forward", "backward": "backward", "stepwise": "both"}


@pytest.fixture(scope="module")
def recorded(data):
    with (data / "table/reference/summary.tsv").open() as file:
        return {(run["table"], run["method"]): run for run in csv.DictReader(file, delimiter="\t")}


def fitted(estimator, data, name):
    """The estimator fitted on a whole table, and that table's rows and classes."""
    table = read_table(data / "table" / name, Options())
    (label,) = table.labels
    y = label.to_numpy().astype(str)
    fit(estimator, table.X, y, columns=table.columns, declared=table.declared.get(label.name))
    return estimator, table.X, y


def printed_matrix(data, run, columns):
    """The matrix that R printed with a line for each column of the table."""
    text = (data / "table/reference" / run["output"]).read_text()
    lines = [re.search(rf"^{name} +(.*)$", text, re.MULTILINE)[1] for name in columns]
    return np.loadtxt(lines, ndmin=2)


@pytest.mark.parametrize("name", ARFF)
def test_c45_grows_the_tree_of_j48(data, recorded, name):
    tree, X, y = fitted(make_model("j48"), data, f"{name}.arff")
    run = recorded[f"{name}.arff", "J48"]
    assert f"Leaves: {run['leaves']}\nSize: {run['tree_size']}\n" in tree.describe()
    assert 100 * tree.score(X, y) == pytest.approx(float(run["train_acc_pct"]), abs=1e-3)


def test_id3_grows_the_weather_tree(data):
    ours = fitted(make_model("id3"), data, "weather.nominal.arff")[0].describe().split("\n\n")[0]
    theirs = (data / "table/reference/weka/weather.nominal.Id3.txt").read_text()
    assert re.sub(r" \(\d+\)", "", ours).replace("|   ", "|  ") in theirs and ours.count("\n") == 6


@pytest.mark.parametrize("name", ARFF)
def test_smo_has_the_training_accuracy_of_weka(data, recorded, name):
    model, X, y = fitted(make_model("smo"), data, f"{name}.arff")
    expected = float(recorded[f"{name}.arff", "SMO"]["train_acc_pct"])
    assert 100 * model.score(X, y) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("method", "name"),
    [("prcomp", "wine"), ("prcomp", "wdbc")]
    + [("lda", name) for name in ("wine", "wdbc", "column3C", "column3C-5")],
)
def test_scores_are_those_of_r(data, recorded, method, name):
    reducer, X, _ = fitted(make_reducer("lda" if method == "lda" else "pca"), data, f"{name}.csv")
    axes = printed_matrix(data, recorded[f"{name}.csv", method], reducer.encoder_.names_)
    expected = (X - X.mean(axis=0)) / (1 if method == "lda" else X.std(axis=0, ddof=1)) @ axes
    scores = reducer.transform(X)[:, : axes.shape[1]]
    np.testing.assert_allclose(scores * np.sign(scores[0] * expected[0]), expected, atol=1e-6)


def recorded_steps(run):
    selected, bics = (part.split("=")[1].split() for part in run["result"].split(";"))
    return selected, [float(bic) for bic in bics]


@pytest.mark.parametrize("method", DIRECTIONS)
@pytest.mark.parametrize(
    ("name", "peer"), [("diabetes", "step-glm"), ("column3C-5", "stepAIC-multinom")]
)
def test_selection_takes_the_steps_of_r(data, recorded, method, name, peer):
    selector = fitted(make_reducer(method), data, f"{name}.csv")[0]
    selected, bics = recorded_steps(recorded[f"{name}.csv", f"{peer}-{DIRECTIONS[method]}"])
    assert [column.name for column in selector.columns_out_] == selected
    np.testing.assert_allclose(selector.bics_, bics, atol=1e-4)


def test_on_wine_selection_picks_the_columns_of_r_though_the_classes_separate(data, recorded):
    selector = fitted(make_reducer("forward"), data, "wine.csv")[0]
    selected, bics = recorded_steps(recorded["wine.csv", "stepAIC-multinom-forward"])
    assert [column.name for column in selector.columns_out_] == selected
    np.testing.assert_allclose(selector.bics_[:4], bics[:4], atol=1e-3)
    np.testing.assert_allclose(selector.bics_[-1], bics[-1], atol=0.1)
    assert "separate the training classes" in selector.describe()
