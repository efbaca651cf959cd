"""`medclf evaluate` from the command line and from Python, on small synthetic tables."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

import medclf
from medclf.learn.projections import Pca


def cohort(patients=40, each=3, classes=("healthy", "ill"), signal=1.0, seed=0, prefix="P"):
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    truth = patient % len(classes)
    X = random.normal(size=(len(patient), 5))
    X[:, :2] += signal * truth[:, None]
    return pl.DataFrame(X, list("abcde")).with_columns(
        id=pl.Series([f"{prefix}-sample-{row}" for row in range(len(X))]),
        patient=pl.Series([f"{prefix}{number:03}" for number in patient]),
        label=pl.Series(np.array(classes)[truth]),
    )


def read(folder="report"):
    record = json.loads(Path(folder, "metrics.json").read_text())
    return record, pl.read_csv(Path(folder, "predictions.csv"))


def value(record, metric, result=0):
    return record["results"][result]["metrics"][metric]["value"]


@pytest.fixture
def evaluate(medclf_cli):
    """Evaluate a frame through the command line, and read the report."""

    def run(frame, *options, model="logistic"):
        frame.write_csv("table.csv")
        medclf_cli("evaluate", "table.csv", "--model", model, "--jobs", 1, *options)
        return read()

    return run


def test_the_report_has_its_format_and_agrees_with_its_predictions(medclf_cli):
    frame = cohort(classes=("x", "y", "z"))
    frame.write_csv("features.csv")
    ran = medclf_cli("evaluate", "--model", "logistic")
    assert ran.out == "report\n"
    assert "Balanced accuracy" in ran.err
    record, rows = read()
    assert rows.columns == [
        *("id", "patient", "label", "model", "reduce", "fold", "predicted", "p_x", "p_y", "p_z"),
        "caution",
    ]
    assert rows["id"].to_list() == frame["id"].to_list()
    assert rows.group_by("patient").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert rows["fold"].n_unique() == 10
    p = rows.select("p_x", "p_y", "p_z").to_numpy()
    assert np.array(list("xyz"))[p.argmax(axis=1)].tolist() == rows["predicted"].to_list()
    (result,) = record["results"]
    assert (result["model"], result["reduce"], record["warnings"]) == ("logistic", "none", [])
    assert all(m["low"] <= m["value"] <= m["high"] for m in result["metrics"].values())
    truth, predicted = rows["label"], rows["predicted"]
    assert value(record, "f1") == pytest.approx(oracle.f1_score(truth, predicted, average="macro"))
    pooled = oracle.roc_auc_score(truth, p, multi_class="ovr")
    assert value(record, "auc") == pytest.approx(pooled, abs=0.04)  # it is taken within folds
    assert result["confusion"] == oracle.confusion_matrix(truth, predicted).tolist()
    assert record["baseline"]["accuracy"]["value"] == pytest.approx(14 / 40)

    patients = pl.read_csv("report/predictions_by_patient.csv").sort("patient")
    means = rows.group_by("patient").agg(pl.col("p_x").mean()).sort("patient")
    np.testing.assert_allclose(patients["p_x"], means["p_x"])
    assert result["levels"]["patient"]["metrics"]["accuracy"]["value"] == pytest.approx(
        (patients["label"] == patients["predicted"]).mean()
    )


def test_patients_that_can_only_be_memorised_score_at_chance(evaluate):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), 8)
    X = random.normal(size=(80, 10))[patient] + random.normal(0, 0.01, (len(patient), 10))
    labels = random.permutation(np.arange(80) % 2)[patient]
    frame = pl.DataFrame(X).with_columns(patient=patient, label=labels)
    record, _ = evaluate(frame, "--compare-leaky", model="knn")
    accuracy = record["results"][0]["metrics"]["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"] < 0.75
    assert record["leaky"]["accuracy"]["value"] > 0.98
    assert any("not shown to beat chance" in text for text in record["warnings"])


def test_a_reducer_is_refitted_in_each_fold(medclf_cli):
    X = np.random.default_rng(0).normal(size=(120, 90))
    pl.DataFrame(X).with_columns(label=np.arange(120) % 2).write_csv("noise.csv")
    medclf_cli("reduce", "noise.csv", "--method", "lda")
    medclf_cli("train", "reduced.csv", "--model", "logistic")
    ran = medclf_cli("evaluate", "model.medclf", "--compare-leaky", "--jobs", 1)
    assert "is tested anew" in ran.err
    record, _ = read()
    assert record["results"][0]["reduce"] == "lda"
    assert value(record, "accuracy") < 0.65 and record["leaky"]["accuracy"]["value"] > 0.75
    assert "rows are taken as independent" in record["warnings"][0]


def test_the_grid_shares_folds_and_fits_each_reducer_once_a_fold(evaluate, monkeypatch):
    fits, fit = [], Pca.fit
    monkeypatch.setattr(Pca, "fit", lambda self, X, y: fits.append(len(X)) or fit(self, X, y))
    options = ("--reduce", "none,pca,forward", "--folds", 4, "--param", "k=3")
    record, rows = evaluate(cohort(), *options, model="knn,logistic")
    assert fits == [90] * 4
    assert rows.group_by("model", "reduce").len()["len"].to_list() == [120] * 6
    assert rows.group_by("id").agg(pl.col("fold").n_unique())["fold"].max() == 1
    ranked = sorted(record["results"], key=lambda result: result["rank"])
    aucs = [result["metrics"]["auc"]["value"] for result in ranked]
    assert aucs == sorted(aucs, reverse=True)
    assert ["against_best" in result for result in ranked] == [False] + [True] * 5
    assert record["best"]["corrected"]["value"] <= aucs[0]
    assert record["selection"]["forward"]["a"] == 1
    assert pl.read_csv("report/tables/ranking.csv")["Seconds"].max() > 0


def test_a_pair_scores_the_same_in_a_grid_as_alone(evaluate):
    frame = cohort(classes=("x", "y", "z"))
    grid, _ = evaluate(frame, "--reduce", "forward,stepwise", "--folds", 3, model="knn,ann")
    for place, method in ((2, "forward"), (3, "stepwise")):  # ann has another size after each
        alone, _ = evaluate(frame, "--reduce", method, "--folds", 3, model="ann")
        assert grid["results"][place]["metrics"] == alone["results"][0]["metrics"]


def test_the_result_does_not_depend_on_the_cores(tmp_path):
    cohort().write_csv(tmp_path / "table.csv")
    for jobs in (1, 2):
        done = medclf.evaluate(
            tmp_path / "table.csv",
            output=tmp_path / str(jobs),
            model=["knn", "logistic"],
            folds=4,
            jobs=jobs,
        )
        assert done.metrics == read(done.path)[0]
    for name in ("metrics.json", "predictions.csv"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_sweep_varies_one_setting_at_a_time(evaluate):
    options = ("--sweep", "k=1,9", "--sweep", "C=0.1", "--folds", 3)
    record, rows = evaluate(cohort(), *options, model="knn,smo")
    assert [(r["model"], r["setting"]) for r in record["results"]] == [
        ("knn", "k=1"),
        ("knn", "k=9"),
        ("smo", "C=0.1"),
    ]
    spreads = dict(rows.group_by("setting").agg(pl.col("p_ill").round(6).n_unique()).rows())
    assert spreads["k=1"] == 2 < spreads["k=9"]


def test_repeats_and_hold_outs(evaluate):
    record, rows = evaluate(cohort(), "--folds", 3, "--repeats", 2)
    assert rows["repeat"].to_list() == [1] * 120 + [2] * 120
    assert value(record, "accuracy") == pytest.approx((rows["label"] == rows["predicted"]).mean())
    assert record["protocol"]["samples"] == 120
    _, rows = evaluate(cohort(), "--holdout", 0.25)
    assert (len(rows), rows["patient"].n_unique()) == (30, 10)
    _, rows = evaluate(cohort(patients=12), "--folds", "patient")
    assert rows["fold"].n_unique() == 12


def test_a_split_column_is_followed_and_mended(evaluate, medclf_cli):
    split = pl.Series("split", ["train"] * 60 + ["validation"] * 30 + ["test"] * 30)
    record, rows = evaluate(cohort().with_columns(split))
    assert (record["protocol"]["kind"], rows["id"][0], len(rows)) == ("split", "P-sample-90", 30)
    cohort().with_columns(split.scatter(89, "test")).write_csv("mixed.csv")
    assert "1 of the 31 rows" in medclf_cli("evaluate", "mixed.csv").err
    assert pl.read_csv("report/predictions.csv")["id"].to_list() == rows["id"].to_list()


def test_a_site_that_is_left_out_does_not_predict(evaluate):
    frame = cohort().with_columns(site=np.repeat(["north", "south", "west"], [30, 48, 42]))
    record, rows = evaluate(frame, "--leave-out", "site")
    assert rows["fold"].to_list() == frame["site"].to_list()
    assert record["results"][0]["dimensions"] == 5
    assert pl.read_csv("report/tables/left_out.csv")["Trained on"].to_list() == [90, 72, 78]


def test_the_threshold_comes_from_training_and_decides_the_verdict(evaluate):
    plain, _ = evaluate(cohort(120), "--folds", 3)
    keen, rows = evaluate(cohort(120), "--folds", 3, "--sensitivity", 0.95)
    assert value(plain, "sensitivity") < 0.85 and 0.9 < value(keen, "sensitivity") < 1
    for fold in rows.partition_by("fold"):
        called = fold["predicted"] == "ill"
        assert fold["p_ill"].filter(~called).max() < fold["p_ill"].filter(called).min() < 0.5


def test_permutations_tell_signal_from_noise(evaluate):
    options = ("--folds", 2, "--permutations", 19)
    assert evaluate(cohort(signal=2), *options)[0]["permutation"]["p"] == 0.05
    test = evaluate(cohort(signal=0), *options)[0]["permutation"]
    assert test["p"] > 0.1 and np.mean(test["scores"]) == pytest.approx(0.5, abs=0.05)


def test_warnings_name_confounders_leaks_and_rare_classes(evaluate):
    frame = cohort().with_columns(
        ward=pl.col("label").replace({"ill": "3b", "healthy": "clinic"}),
        meta_hand=np.repeat(["left", "right"], 60),
        treated=(pl.col("label") == "ill").cast(int),
    )
    record, _ = evaluate(frame, "--confounders", "ward")
    text = " ".join(record["warnings"])
    assert "meta_ward alone nearly gives the label" in text and "meta_hand" not in text
    assert "treated alone gives the label away" in text
    assert record["results"][0]["dimensions"] == 6  # flagged, and kept
    assert list(record["audits"]["confounders"]["meta_hand"]["groups"]) == ["left", "right"]

    lone = pl.when(pl.col("patient") == "P000").then(pl.lit("lone")).otherwise("label")
    record, rows = evaluate(cohort().with_columns(label=lone))
    assert rows["fold"].n_unique() == 10
    assert any("lone (1 patient)" in text for text in record["warnings"])
    assert record["results"][0]["per_class"]["lone"]["sensitivity"]["value"] == 0


def test_a_model_on_a_test_set(medclf_cli):
    cohort().write_csv("train.csv")
    cohort(seed=1, prefix="Q").write_csv("new.csv")
    cohort(seed=2).write_csv("same_ids.csv")
    medclf_cli("train", "train.csv", "--model", "logistic")
    medclf_cli("predict", "model.medclf", "new.csv")
    medclf_cli("evaluate", "model.medclf", "new.csv", "--permutations", 99)
    record, rows = read()
    np.testing.assert_allclose(rows["p_ill"], pl.read_csv("predictions.csv")["p_ill"], atol=1e-6)
    assert (record["protocol"]["kind"], record["permutation"]["p"]) == ("test", 0.01)
    assert "--external" in medclf_cli("evaluate", "model.medclf", "same_ids.csv", code=1).err
    medclf_cli("evaluate", "model.medclf", "same_ids.csv", "--external")
    assert read()[0]["protocol"]["kind"] == "external"

    cohort(seed=1, prefix="Q").head(1).write_csv("one.csv")
    medclf_cli("evaluate", "model.medclf", "one.csv")
    assert read()[0]["results"][0]["metrics"]["auc"] == {"value": None, "low": None, "high": None}


def test_several_labels_get_a_report_each(evaluate):
    frame = cohort().rename({"label": "liver"}).with_columns(kidney=pl.col("c") > 0)
    record, rows = evaluate(frame, "--label", "liver,kidney", "--folds", 3)
    assert [result["target"] for result in record["results"]] == ["liver", "kidney"]
    assert rows["target"].to_list() == ["liver"] * 120 + ["kidney"] * 120
    assert value(read("report/2-kidney")[0], "auc") == value(record, "auc", 1) > 0.95
    assert 'href="1-liver/report.html"' in Path("report/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t.csv --model nope", "Choose from"),
        ("t.csv --reduce nope", "Choose from"),
        ("t.csv --param nope=1", "no parameter 'nope'"),
        ("t.csv --sweep c", "KEY=A,B,C"),
        ("t.csv --components 2", "--reduce"),
        ("t.csv --metric nope", "Choose from"),
        ("t.csv --permutations -1", "--permutations"),
        ("t.csv --external", "test set"),
        ("t.csv t.csv", "model file"),
        ("model.medclf --model svm", "trained model"),
        ("model.medclf t.csv --folds 3", "as it was saved"),
        ("model.medclf --patient id", "medclf train"),
    ],
)
def test_wrong_usage_is_explained(medclf_cli, arguments, message):
    cohort().write_csv("t.csv")
    medclf_cli("train", "t.csv", "--model", "knn")
    ran = medclf_cli("evaluate", *arguments.split(), code=2)
    assert message in ran.err and not ran.out and not Path("report").exists()


def test_age_or_device_nearly_gives_the_icbhi_diagnosis(medclf_cli, data):
    medclf_cli("features", data / "sound/icbhi", "--set", "audio", "--task", "chronic")
    medclf_cli("evaluate", "features.csv", "--model", "logistic", "--folds", 5)
    record, rows = read()
    assert "meta_age alone nearly gives the label" in " ".join(record["warnings"])
    assert set(record["results"][0]["levels"]) == {"recording", "patient"}
    right, healthy = rows["label"].eq_missing(rows["predicted"]), rows["label"] == "healthy"
    score = (right.filter(healthy).mean() + right.filter(~healthy).mean()) / 2
    assert value(record, "icbhi_score") == pytest.approx(score)
