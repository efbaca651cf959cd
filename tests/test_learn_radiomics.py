"""The lasso, and the reducers that radiomics studies use."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

import medclf
from medclf.core.errors import InputError, MedclfError
from medclf.learn.catalog import make_model, make_reducer


def sparse_table(classes=2, rows=200, columns=30, seed=0):
    """Only columns 3, 7 and 11 tell the class."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    score = X[:, [3, 7, 11]] @ [2.0, -1.5, 1.0] + rng.logistic(size=rows)
    return X, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("penalty", [0.05, 0.005])
def test_the_lasso_agrees_with_scikit_learn(classes, penalty):
    X, y = sparse_table(classes)
    ours = make_model("lasso", {"penalty": penalty}).fit(X, y)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    theirs = LogisticRegression(
        alpha=penalty * len(X), l1_ratio=1, solver="saga", tol=1e-8, max_iter=10_000
    ).fit(standard, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(standard), atol=0.01)
    assert ours.coef_.any(axis=0).sum() == pytest.approx(theirs.coef_.any(axis=0).sum(), abs=1)


def test_the_lasso_finds_the_columns_that_count_and_shows_no_others():
    X, y = sparse_table()
    least, sparse = (make_model("lasso", {"rule": rule}).fit(X, y) for rule in ("min", "1se"))
    assert sparse.penalty_ > least.penalty_
    assert set(np.argsort(-sparse.importances_)[:3]) == {3, 7, 11}
    assert sparse.describe().count("\nx") == np.count_nonzero(sparse.coef_) < 10
    assert set(make_reducer("lasso", 3).fit(X, y).kept_) == {3, 7, 11}
    assert set(make_reducer("lasso").fit(X, y).kept_) == set(np.flatnonzero(least.importances_))


def test_mrmr_passes_over_a_near_copy_of_what_it_has():
    X, y = sparse_table(rows=600)
    X[:, 0] = X[:, 3] + 0.01 * X[:, 0]
    first, *others = make_reducer("mrmr", 3).fit(X, y).kept_
    assert first in (0, 3) and set(others) == {7, 11}


@pytest.mark.parametrize("limit", [0.3, 0.9])
def test_no_two_kept_columns_correlate_and_each_dropped_one_has_a_reason(limit):
    X, y = sparse_table()
    X[:, 0], X[:, 1] = np.exp(X[:, 3] + 0.2 * X[:, 0]), -X[:, 2]
    kept = make_reducer("uncorrelated", limit).fit(X, y).kept_
    alike = np.abs(spearmanr(X).statistic) - np.eye(X.shape[1])
    assert alike[np.ix_(kept, kept)].max() <= limit and 3 in kept
    assert (np.delete(alike[kept].max(axis=0), kept) > limit).all()


def test_the_icc_is_that_of_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 4)), np.arange(30) % 2
    second = X + rng.normal([0, 0, 2, 0], [0.1, 2, 0.1, 0.1], X.shape)
    second[20:] = np.nan  # the second reader drew only some
    retests = np.rec.fromarrays(second.T[:3], names="x1,x2,x3")
    icc = make_reducer("icc").fit(X, y, retests=retests)
    for column, found in enumerate(icc.iccs_):
        table = np.column_stack([X[:20, column], second[:20, column]])
        rows, readers = 2 * table.mean(axis=1).var(ddof=1), 20 * table.mean(axis=0).var(ddof=1)
        error = (table.var() * 40 - 19 * rows - readers) / 19
        assert found == pytest.approx((rows - error) / (rows + error + (readers - error) / 10))
    assert icc.kept_.tolist() == [0, 3]  # a constant bias is disagreement too
    with pytest.raises(InputError, match="--second-mask or --perturb"):
        make_reducer("icc").fit(X, y)


def sites_table(rows=240):
    """Three sites, each with a shift and a scale of its own. Column `a` tells the class."""
    rng = np.random.default_rng(0)
    site, ill = np.arange(rows) % 3, rng.random(rows) < 0.5
    X = rng.normal(size=(rows, 6))
    X[:, 0] += 2.5 * ill
    X = X * np.array([1, 2, 0.5])[site, None] + np.array([0, 8, -6])[site, None]
    frame = pl.DataFrame(X, schema=list("abcdef"), orient="row")
    return frame.with_columns(
        label=pl.Series(np.where(ill, "cancer", "healthy")),
        patient=pl.Series([f"p{k}" for k in range(rows)]),
        meta_site=pl.Series(np.array(["x", "y", "z"])[site]),
    )


def test_combat_makes_sites_alike_and_leaves_a_new_site_as_it_is():
    frame = sites_table().drop("label", "patient")
    combat = make_reducer("combat").fit(frame)
    found, site = combat.transform(frame), np.arange(len(frame)) % 3
    means, spreads = (
        np.array([f(found[site == k], 0) for k in range(3)]) for f in (np.mean, np.std)
    )
    assert np.ptp(means, axis=0).max() < 0.5 and np.ptp(np.log(spreads), axis=0).max() < 0.5
    np.testing.assert_array_equal(combat.transform(frame[:1]), found[:1])
    new = frame[:3].with_columns(meta_site=pl.lit("never seen"))
    np.testing.assert_array_equal(combat.transform(new), new.drop("meta_site").to_numpy())


def test_combat_is_fitted_in_the_folds_and_travels_with_the_model(tmp_path):
    table = sites_table()
    table[:180].write_csv(tmp_path / "train.csv")
    report = medclf.evaluate(
        tmp_path / "train.csv",
        model="logistic",
        reduce="none,combat:site",
        folds=3,
        output=tmp_path / "report",
    )
    plain, harmonised = (result["metrics"]["auc"]["value"] for result in report.metrics["results"])
    assert harmonised > 0.9 and harmonised > plain + 0.03
    model = medclf.train(
        tmp_path / "train.csv", model="lasso", reduce="combat+mrmr:2", output=tmp_path / "m.medclf"
    )
    new = table[180:].filter(pl.col("meta_site") != "x")  # so the sites' codes would differ
    assert medclf.load(model.path).score(new, new["label"]) > 0.8
    reduced = medclf.reduce(tmp_path / "train.csv", method="combat:site", output=tmp_path / "r.csv")
    assert reduced.table.group_by("meta_site").agg(pl.col("b").mean())["b"].std() < 0.3
    again = medclf.train(reduced.path, model="logistic", output=tmp_path / "again.medclf")
    assert again.model.plan.reduce == "combat:site"


@pytest.mark.parametrize(
    ("reduce", "message"),
    [
        ("pca+combat", "out of order"),
        ("combat:scanner", "meta_scanner, and the table has meta_site"),
        ("mrmr:few", "give a number"),
        ("uncorrelated:5", "a correlation such as 0.9"),
        ("icc", "needs a second measurement"),
    ],
)
def test_a_chain_that_cannot_work_is_refused(tmp_path, reduce, message):
    with pytest.raises(MedclfError, match=message):
        medclf.train(sites_table(60), model="logistic", reduce=reduce, output=tmp_path / "m.medclf")
