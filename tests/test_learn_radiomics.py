"""The lasso, and the reducers that radiomics studies use."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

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
        C=1 / (penalty * len(X)), l1_ratio=1, solver="saga", tol=1e-8, max_iter=10_000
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
