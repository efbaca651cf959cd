"""`scorecard` and `--explain` for tables, on synthetic data whose truth is known."""

import math
import re
from itertools import islice, pairwise, permutations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import medclf
from medclf.core.dataset import Column
from medclf.learn.catalog import make_model
from medclf.learn.plan import Plan, Reduction
from medclf.learn.reasons import effects, explain
from medclf.learn.scorecard.conditions import roundest
from medclf.learn.scorecard.search import GRADES, Search

COLUMNS = (
    Column("age", unit="years"),
    Column("sugar"),
    Column("pain", ("none", "mild", "severe", "declared only")),
    Column("noise"),
)


def patients(count, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.integers(20, 90, count),
            rng.normal(7, 2, count),
            rng.integers(3, size=count),
            rng.normal(size=count),
        ]
    )
    logits = (X[:, 0] - 70) / 10 + (X[:, 1] - 7) / 2 + 2 * (X[:, 2] == 2) - 1
    return X, np.where(rng.random(count) < expit(logits), "sick", "healthy"), logits


def fitted(name, X, y, **settings):
    return Plan(model=name, **settings).build().fit(X, y, columns=COLUMNS, positive="sick")


def by_hand(description, row):
    """A row's total, from the printed card alone."""
    cells = {c.name: c.values[int(v)] if c.values else v for c, v in zip(COLUMNS, row, strict=True)}
    total = 0
    for name, test, points in re.findall(r"^  (\w+) (.*): (-?\d) points?$", description, re.M):
        match test.replace(" years", "").split():
            case ["over", cut]:
                met = cells[name] > float(cut)
            case [cut, "or", "less"]:
                met = cells[name] <= float(cut)
            case ["is", *denied, value]:
                met = (cells[name] == value) != bool(denied)
        total += int(points) * met
    return total


@pytest.mark.parametrize("settings", [{}, {"calibrate": True, "sensitivity": 0.97}])
def test_the_printed_card_gives_the_risk_and_the_verdict(settings):
    pipeline, (X, y, logits) = (
        fitted("scorecard", *patients(500, 0)[:2], **settings),
        patients(1500, 1),
    )
    text, risks = pipeline.describe_model(), pipeline.predict_proba(X)[:, 1]
    assert 3 <= len(re.findall(r": -?[1-5] points?$", text, re.M)) == text.count("\n  ") <= 10
    totals = np.array([by_hand(text, row) for row in X])
    table = {
        int(total): float(risk) for total, risk in re.findall(r"^(-?\d+) +([\d.]+)%", text, re.M)
    }
    listed = np.isin(totals, list(table))
    assert listed.mean() > 0.9
    assert [table[total] for total in totals[listed]] == pytest.approx(
        100 * risks[listed], abs=0.051
    )
    cut = int(re.search(r"From (-?\d+) points? up", text)[1])
    assert np.array_equal(pipeline.predict(X) == "sick", totals >= cut)
    assert roc_auc_score(y, risks) > roc_auc_score(y, logits) - 0.025
    assert risks.mean() == pytest.approx(np.mean(y == "sick"), abs=0.04)
    for reason, total in zip(explain(pipeline, X[:50], COLUMNS), totals, strict=False):
        assert reason.startswith(f"Total for 'sick': {total} point")
        assert sum(map(int, re.findall(r"\(([+-]\d)\)", reason))) == total


def test_a_sharp_limit_is_found_with_no_line_to_spare():
    X = patients(800, 2)[0]
    card = make_model("scorecard").fit(X, X[:, 0] > 60, columns=COLUMNS)
    assert re.findall(r"^  (.*):", card.describe(), re.M) == ["age over 60 years"]


def test_an_unknown_or_unseen_value_scores_nothing():
    pipeline = fitted("scorecard", *patients(300, 0)[:2])
    X = np.array([[np.nan] * 4, [np.nan, np.nan, 3, np.nan]])
    assert len(set(pipeline.predict_proba(X)[:, 1])) == 1
    assert re.match(r"Total for 'sick': 0 points.* Unknown: age", explain(pipeline, X, COLUMNS)[0])


def test_a_card_of_noise_knows_that_it_tells_nothing():
    X, y, _ = patients(400, 3)
    card = make_model("scorecard").fit(X, np.random.default_rng(0).permutation(y))
    assert card.predict_proba(X)[:, 1].std() < 0.06


def test_cut_offs_are_the_roundest_in_their_interval():
    for low, high in np.sort(np.random.default_rng(0).integers(1, 3000, (300, 2))).tolist():
        if low < high:
            zeros = max(len(str(n)) - len(str(n).rstrip("0")) for n in range(low, high))
            assert low <= (cut := roundest(low, high)) < high and cut % 10**zeros == 0
            assert roundest(low / 1000, high / 1000) == cut / 1000
    assert roundest(0.1, math.nextafter(0.1, 1)) == 0.1


def test_a_line_is_chosen_by_the_score_statistic_of_the_textbook():
    rng = np.random.default_rng(0)
    grades = rng.integers(6, size=(5, 200)).astype(np.uint8)
    target = 1.0 * (rng.random(200) < expit(grades[:3].sum(axis=0) - 7.0))
    search = Search(grades, target, np.ones((5, GRADES), bool), np.arange(5), 1.0)
    stages = list(search.forward())
    for before, after in pairwise(stages[:4]):
        statistics = {}
        for scale in set(range(5)) - {scale for scale, _ in before.lines}:
            for grade in range(1, 6):
                design, p = np.vstack([before.fit.design, grades[scale] >= grade]), before.fit.p[1]
                ridge = np.diag(np.arange(len(design)) > 0)
                variance = np.linalg.inv(design * p * (1 - p) @ design.T + ridge)[-1, -1]
                statistics[scale, grade] = max(design[-1] @ (target - p), 0) ** 2 * variance
        assert after.lines[-1] == max(statistics, key=statistics.get)
    assert search.exchanged(stages[3]).fit.deviance <= stages[3].fit.deviance


@pytest.mark.parametrize("count", [2000, 30_000])
def test_a_shortlist_holds_the_lines_that_a_search_of_all_scales_finds(monkeypatch, count):
    rng = np.random.default_rng(0)
    grades = rng.integers(40, size=(150, count)).astype(np.uint8)
    target = 1.0 * (rng.random(count) < expit((grades[::30] > 25).sum(axis=0) - 5.0))
    search = Search(grades, target, np.ones((150, GRADES), bool), np.arange(150), 1.0)
    *_, shortlisted = islice(search.forward(), 6)
    monkeypatch.setattr("medclf.learn.scorecard.search._SHORTLIST", 150)
    *_, complete = islice(search.forward(), 6)
    assert shortlisted.lines == complete.lines
    assert {scale for scale, _ in complete.lines} == set(range(0, 150, 30))


def test_effects_are_shapley_values_where_columns_interact_in_pairs():
    def log_odds(X):
        a, b, c = np.nan_to_num(X).T
        return a - 2 * b + a * c + b * c**2 - 1

    def predict(X):
        return expit(np.outer(log_odds(X), [-1, 1]))

    X, shapley = np.random.default_rng(0).normal(size=(20, 3)), np.zeros((20, 3))
    for order in permutations(range(3)):
        filled = np.full_like(X, np.nan)
        for column in order:
            before, filled[:, column] = log_odds(filled), X[:, column]
            shapley[:, column] += (log_odds(filled) - before) / 6
    found, p = effects(predict, X, [0, 1, 2], np.ones(20, int)), predict(X)[:, 1]
    np.testing.assert_allclose(found.sum(axis=1), p - expit(-1))
    np.testing.assert_allclose(found * ((logit(p) + 1) / (p - expit(-1)))[:, None], shapley)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("logistic", "lasso", "boosting", "knn", "smo", "gmm", "ann")),
        ("forest", {"params": {"trees": 30}}),
        ("svm", {"params": {"kernel": "rbf"}}),
        ("auto", {"params": {"models": "logistic,knn"}}),
        ("c45", {"reducers": (Reduction("lda"),)}),
    ],
)
def test_every_model_names_the_value_that_matters_in_the_user_s_terms(name, settings):
    pipeline = fitted(name, *patients(400, 0)[:2], **settings)
    X = np.array([[89, 9, 1, np.nan], [22, 7, 2, np.nan]])
    old, young = explain(pipeline, X, COLUMNS)
    assert "Raised by age = 89 years (+" in old and "Lowered by age = 22 years (-" in young
    assert "LD1" not in old and "noise =" not in old


def test_predict_writes_an_explanation_for_each_verdict(tmp_path):
    X, y, _ = patients(200, 0)
    frame = pl.DataFrame(X, [column.name for column in COLUMNS]).with_columns(label=y)
    model = medclf.train(frame, model="logistic", reduce="forward")
    frame[0, "age"] = 30_000
    table = medclf.predict(model, frame, output=tmp_path / "p.csv", explain=True).table
    assert table["explanation"].is_null().to_list() == [True] + [False] * 199
    assert not table["explanation"].str.contains("noise").any()
