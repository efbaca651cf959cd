"""The paper's tables, against statsmodels and SciPy. All data is synthetic."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_softmax

import medclf
from medclf.learn.logistic import Logistic

FORMULA = "ill ~ age + crp + sex + ward"


def study(patients=240, visits=1, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "patient": np.arange(patients),
            "age": rng.normal(60, 10, patients),
            "crp": rng.lognormal(1, 1, patients),
            "sex": rng.choice(["female", "male"], patients),
            "ward": rng.choice(["a", "b", "c"], patients),
        }
    )
    risk = (frame.age - 60) / 10 + (frame.sex == "male") - (frame.ward == "c")
    frame["label"] = np.where(risk + rng.logistic(size=patients) > 0.5, "cancer", "control")
    frame = frame.loc[frame.index.repeat(visits)].reset_index(drop=True)
    return frame.assign(crp=frame.crp * rng.lognormal(0, 0.2, len(frame)))


def tables(frame, **options):
    options = {"model": "logistic", "params": {"penalty": None}, "jobs": 1, "folds": 2, **options}
    done = medclf.evaluate(frame, **options)
    names = ("odds_ratios", "characteristics")
    return *(pl.read_csv(done.path / f"tables/{name}.csv") for name in names), done.page


def wald(fit, name):
    return [*np.exp([fit.params[name], *fit.conf_int().loc[name]]), fit.pvalues[name]]


@pytest.mark.parametrize("visits", [1, 3])
def test_odds_ratios_are_statsmodels(visits):
    frame = study(visits=visits)
    odds, _, page = tables(frame)
    assert odds.columns[:5] == ["term", "odds_ratio", "low", "high", "p"]
    assert odds["term"].to_list() == ["age", "crp", "sex=male", "ward=b", "ward=c"]
    assert odds["reference"].to_list() == [None, None, "female", "a", "a"]
    frame["ill"] = (frame.label == "cancer").astype(int)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": frame.patient}} if visits > 1 else {}
    adjusted = smf.logit(FORMULA, frame).fit(disp=0, **errors)
    for row in odds.iter_rows():
        column, _, level = row[0].partition("=")
        name = f"{column}[T.{level}]" if level else column
        crude = smf.logit(f"ill ~ {column}", frame).fit(disp=0, **errors)
        assert row[1:9] == pytest.approx(wald(adjusted, name) + wald(crude, name), rel=1e-5)
    assert ("clustered by patient" in page) == (visits > 1) and "not valid" not in page


def test_several_classes_are_set_against_the_healthy_one():
    frame = study(400)
    frame.loc[(frame.label == "cancer") & (frame.index % 2 == 0), "label"] = "polyp"
    odds, *_ = tables(frame)
    frame["ill"] = frame.label.map({"control": 0, "cancer": 1, "polyp": 2})
    fit = smf.mnlogit(FORMULA, frame).fit(disp=0)
    age = odds.filter(term="age")
    assert age["class"].to_list() == ["cancer", "polyp"] and set(odds["against"]) == {"control"}
    assert age["odds_ratio"].to_list() == pytest.approx(np.exp(fit.params.loc["age"]).tolist())
    assert age["p"].to_list() == pytest.approx(fit.pvalues.loc["age"].tolist(), rel=1e-4)


def test_separation_is_named_and_a_collinear_term_is_not_estimable():
    frame = study()
    frame["mass"] = ((frame.label == "cancer") & (frame.index % 9 == 0)).astype(int)
    odds, _, page = tables(frame.assign(months=frame.age * 12))
    (mass,) = odds.filter(term="mass").iter_rows(named=True)
    # Firth's estimate for a 2x2 table adds a half to each cell.
    (a, b), (c, d) = pd.crosstab(frame.mass, frame.label == "cancer").to_numpy() + 0.5
    assert mass["crude_odds_ratio"] == pytest.approx(a * d / (b * c), rel=1e-5)
    assert 1 < mass["odds_ratio"] < 1000 and "Separation: some values of mass" in page
    assert odds.filter(pl.col("odds_ratio").is_null())["term"].to_list() == ["age", "months"]


def test_firths_estimate_maximises_the_penalised_likelihood_of_three_classes():
    X, y = np.arange(9.0)[:, None], np.repeat([0, 1, 2], 3)
    design = np.c_[np.ones(9), X]

    def log_p(coef):
        return log_softmax(np.c_[np.zeros(9), design @ coef.reshape(2, 2)], axis=1)

    def loss(coef):
        rows = zip(np.exp(log_p(coef))[:, 1:], design, strict=True)
        information = sum(np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x)) for p, x in rows)
        return -log_p(coef)[np.arange(9), y].sum() - np.linalg.slogdet(information)[1] / 2

    model = Logistic(penalty=None).fit(X, y)
    assert model.separated_
    assert model.predict_proba(X) == pytest.approx(
        np.exp(log_p(minimize(loss, np.zeros(4)).x)), abs=1e-3
    )


def test_a_penalty_or_a_selection_is_said_to_spoil_the_intervals():
    odds, _, page = tables(study(), params={}, reduce="forward")
    assert "not valid" in page and "too narrow" in page and "not valid" in odds["note"][0]


def test_characteristics_are_scipys_and_count_patients():
    rows = study(visits=3)
    rows["rare"] = (rows.patient % 40 == 0).astype(int)
    rows.loc[rows.patient < 7, "age"] = np.nan
    _, table, _ = tables(rows, folds=None, holdout=0.25)
    frame = rows.groupby("patient").first().assign(crp=rows.groupby("patient").crp.mean())
    ill, well = (frame[frame.label == name] for name in ("cancer", "control"))
    expected = {
        "age": stats.ttest_ind(ill.age, well.age, equal_var=False, nan_policy="omit"),
        "crp": stats.mannwhitneyu(ill.crp, well.crp),
        "sex": stats.chi2_contingency(pd.crosstab(frame.sex, frame.label)),
        "ward": stats.chi2_contingency(pd.crosstab(frame.ward, frame.label)),
        "rare": stats.fisher_exact(pd.crosstab(frame.rare, frame.label)),
    }
    by_class = table.filter(by="class")
    found = {row["column"]: row for row in by_class.drop_nulls("p").iter_rows(named=True)}
    assert {k: row["p"] for k, row in found.items()} == pytest.approx(
        {k: result.pvalue for k, result in expected.items()}
    )
    assert (by_class["all"][0], by_class["cancer"][0]) == ("240", str(len(ill)))
    age, pooled = found["age"], np.sqrt((ill.age.var() + well.age.var()) / 2)
    assert age["smd"] == pytest.approx((ill.age.mean() - well.age.mean()) / pooled)
    assert (age["missing"], age["cancer"]) == (7, f"{ill.age.mean():.1f} ({ill.age.std():.1f})")
    a, b = (np.mean(side.sex == "male") for side in (ill, well))
    assert found["sex"]["smd"] == pytest.approx(abs(a - b) / np.sqrt((a - a * a + b - b * b) / 2))
    sides = table.filter(by="side of the split").row(0, named=True)
    assert (sides["training"], sides["test set"]) == ("180", "60")


def test_the_page_says_where_a_patient_of_several_classes_is_counted():
    frame = study(60, visits=2)
    assert "rows of several classes" not in tables(frame)[2]
    frame.loc[(frame.label == "cancer") & (frame.index % 2 == 1), "label"] = "polyp"
    _, characteristics, page = tables(frame)
    assert characteristics["polyp"][0] == "0"
    assert "several classes counts once, in the commonest of them" in page
