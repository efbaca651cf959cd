"""Samples unlike those of training get a reason, and no verdict where none is defensible."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import leg_exams

import medclf
from medclf.core.folds import splits
from medclf.core.options import Options
from medclf.io.tables import read_table
from medclf.learn.ranges import Ranges


def ward(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.3
    return pl.DataFrame(
        {
            "label": np.where(ill, "ill", "healthy"),
            "age": rng.integers(4 * 365, 90 * 365, rows),
            "glucose": rng.normal(110 + 40 * ill, 15).round() * (rng.random(rows) > 0.02),
            "crp": rng.lognormal(1 + ill, 1).round(1),
            "sex": rng.integers(2, size=rows),
            "pain": rng.choice(["dull", "sharp"], rows),
        }
    )


@pytest.fixture(scope="module")
def model():
    return medclf.train(ward(), model="c45", jobs=1)


USUAL = {"age": 20_000, "glucose": 120.0, "crp": 3.0, "sex": 1, "pain": "dull"}


@pytest.mark.parametrize(
    ("change", "words", "judged"),
    [
        ({}, None, True),
        ({"glucose": 0.0}, None, True),  # as in training
        ({"crp": 0.0}, None, True),
        ({"age": 62}, "age is 62, but was", False),
        ({"glucose": 6.5}, "glucose is 6.5", False),
        ({"glucose": 12_000.0}, "glucose is 12000", False),
        ({"glucose": 300.0}, "glucose is 300", True),
        ({"sex": 2}, "sex is 2, but was 0 to 1", True),
        ({"pain": "burning"}, "pain is 'burning'", True),
        ({"crp": None}, "missing than in training: crp", True),
        ({"age": None, "glucose": None, "crp": None}, "age, glucose, crp", False),
        (dict.fromkeys(USUAL), "every value is missing", False),
    ],
)
def test_the_caution_names_the_value(model, change, words, judged):
    new = pl.DataFrame([USUAL | change, USUAL])
    row, other = medclf.predict(model, new, explain=True).table.to_dicts()
    assert row["caution"] is None if words is None else words in row["caution"]
    assert (row["predicted"] is not None) == (row["explanation"] is not None) == judged
    assert other["caution"] is None
    assert medclf.load(model.path).cautions(new).tolist() == [row["caution"] or "", ""]


def test_evaluate_counts_a_missing_verdict_as_a_wrong_one(model):
    new = ward(200, seed=1).with_columns(
        age=pl.when(pl.int_range(200) < 30).then(62).otherwise("age")
    )
    report = medclf.evaluate(model, new, external=True, jobs=1)
    (result,), rows = report.metrics["results"], pl.read_csv(report.path / "predictions.csv")
    assert len(rows) == 200 and result["no_verdict"] == rows["predicted"].null_count() == 30
    right = rows["predicted"].eq_missing(rows["label"]).mean()
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(right)
    assert any("30 got no verdict" in text for text in report.metrics["warnings"])


def test_a_step_gives_its_own_cautions_and_an_unfit_sample_is_not_trained_on():
    first = pl.int_range(400) < 100
    table = ward().with_columns(
        meta_unfit=pl.when(first).then(pl.lit("silent")),
        meta_caution=pl.when(pl.int_range(400) == 100).then(pl.lit("clipped")),
    )
    models = (medclf.train(each, model="logistic", jobs=1) for each in (table, table[100:]))
    found, without = (medclf.predict(model, table).table for model in models)
    np.testing.assert_allclose(found["p_ill"], without["p_ill"])
    assert found["predicted"].null_count() == 100
    assert found["caution"][99:101].to_list() == ["silent", "clipped"]


def test_a_blank_exam_gets_no_verdict_on_its_page_either():
    table = leg_exams(100)
    trained = medclf.train(table, model="thermo-rules", params={"organ": "legs"}, jobs=1)
    new = pl.concat([table[:1], table.clear(1)]).with_columns(id=np.array(["whole", "blank"]))
    found = medclf.predict(trained, new, explain=True)
    assert found.table["predicted"].is_null().to_list() == [False, True]
    page = (found.path.with_name("predictions-explained") / "exam-2.html").read_text("utf-8")
    assert "No verdict: every value is missing" in page and "point to illness" not in page


def test_a_model_of_format_1_gives_every_row_the_verdict_that_it_gave():
    stored = Path(__file__).parent / "stored/format1"
    rows = pl.read_csv(stored / "clinic.csv").with_row_index("id")
    rows = pl.concat([rows, rows.clear(1).with_columns(id=pl.lit(999, pl.UInt32))])
    found = medclf.predict(stored / "logistic.medclf", rows).table
    shares = found.select("^p_.*$")
    likeliest = [shares.columns[at][2:] for at in shares.to_numpy().argmax(axis=1)]
    assert found["predicted"].to_list() == likeliest


def test_the_limits_hold_no_training_value_and_follow_the_unit():
    X = np.random.default_rng(0).lognormal(size=(300, 20))
    ranges, larger = Ranges().fit(X), Ranges().fit(1000 * X)
    for name in ("usual_", "low_", "high_", "floor_", "ceiling_"):
        assert not np.isin(getattr(ranges, name), X).any()
        np.testing.assert_allclose(getattr(larger, name), 1000 * getattr(ranges, name))


@pytest.mark.parametrize("seed", range(20))
def test_training_rows_of_any_shape_keep_their_verdicts(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 60), rng.integers(1, 9)
    X = (rng.standard_cauchy(shape) * 10.0 ** rng.integers(-9, 9, shape[1])).round(seed % 4)
    X = abs(X) if seed % 2 else X
    X[:, 1:][rng.random(X[:, 1:].shape) < rng.choice([0, 0.3, 1])] = np.nan
    assert not Ranges().fit(X).cautions(X).reasons.any()


@pytest.mark.parametrize(
    "name", ["arrhythmia", "hepatitis", "hypothyroid", "chronic_kidney_disease"]
)
def test_few_real_patients_lose_their_verdict(data, name):
    table = read_table(data / f"table/{name}.arff", Options())
    folds = splits(table.labels[:, 0].to_numpy().astype(str), None, 5, seed=0)
    lost = [Ranges().fit(table.X[a], table.columns).grades(table.X[b])[1] for a, b in folds]
    assert np.concatenate(lost).mean() < 0.03
