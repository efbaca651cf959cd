"""The reducers against plain, slow statements of what they compute."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import load_wine

from medclf.core.dataset import Column
from medclf.core.errors import UsageError
from medclf.learn.elimination import Rfe
from medclf.learn.likelihood import Point, maximise, smoothed_labels
from medclf.learn.projections import Lda, Pca, Svd
from medclf.learn.selection import Backward, Forward, Stepwise

WINE = load_wine(return_X_y=True)


def test_principal_components_are_uncorrelated_with_the_variances_of_the_eigenvalues():
    scores = Pca(13).fit_transform(WINE[0])
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(WINE[0].T))[::-1]
    np.testing.assert_allclose(np.cov(scores.T), np.diag(eigenvalues), atol=1e-10)


@pytest.mark.parametrize(
    ("components", "kept"), [(1, 1), (0.5, 2), (0.99, 12), (1.0, 13), (50, 13)]
)
def test_components_are_a_count_or_a_share(components, kept):
    collinear = np.column_stack([WINE[0], WINE[0][:, 0]])
    assert len(Pca(components).fit(collinear).columns_out_) == kept


@pytest.mark.parametrize("reducer", [Pca(0), Pca(1.5), Lda(-1), Forward(0.9), Rfe(0.5)])
def test_impossible_components_are_refused(reducer):
    with pytest.raises(UsageError, match="'components'"):
        reducer.fit(*WINE)


def test_svd_is_that_of_the_uncentred_table():
    left, values, _ = np.linalg.svd(WINE[0], full_matrices=False)
    scores = Svd(3, scale=None).fit_transform(WINE[0])
    np.testing.assert_allclose(np.abs(scores), np.abs(left * values)[:, :3], atol=1e-6)


def test_discriminants_have_unit_variance_within_classes():
    scores, y = Lda().fit_transform(*WINE), WINE[1]
    within = np.vstack([scores[y == k] - scores[y == k].mean(axis=0) for k in range(3)])
    np.testing.assert_allclose(within.T @ within / (len(y) - 3), np.eye(2), atol=1e-10)


def test_discriminants_of_a_wide_table_hold_on_new_rows():
    y = np.tile([0, 1], 120)
    X = np.random.default_rng(0).normal(size=(240, 100)) + 0.5 * y[:, None]
    side = Lda().fit(X[:40], y[:40]).transform(X[40:])[:, 0] > 0
    assert abs(np.mean(side == y[40:]) - 0.5) > 0.42


@pytest.mark.parametrize("columns", [25, 60, 88, 98])
def test_discriminants_hold_as_the_columns_near_the_rows(columns):
    y = np.tile([0, 1], 550)
    X = np.random.default_rng(0).normal(size=(1100, columns)) + 3.4 * y[:, None] / columns**0.5
    side = Lda().fit(X[:100], y[:100]).transform(X[100:])[:, 0] > 0
    assert abs(np.mean(side == y[100:]) - 0.5) > 0.41  # the best rule has 0.455


def mixed_table(seed):
    """Correlated and heavy-tailed columns, a nominal one, a wild value, and three classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(250, 6)) @ (np.eye(6) + 0.5 * rng.normal(size=(6, 6)))
    X[:, 1], X[:, 5] = np.exp(X[:, 1]), rng.integers(3, size=250)
    logits = X[:, [0, 2, 3]] @ rng.normal(size=(3, 3)) + 1.5 * np.eye(3)[X[:, 5].astype(int)]
    y = (logits + rng.gumbel(size=(250, 3))).argmax(axis=1)
    X[np.argmax(X[:, 0]), 0] *= 300
    return X, y, (*(Column(f"x{i}") for i in range(5)), Column("site", ("a", "b", "c")))


def bic(X, y, kept):
    parts = [X[:, [c]] / X[:, c].std() if c < 5 else X[:, [c]] == [1, 2] for c in kept]
    design, truth = np.hstack([np.ones((len(X), 1)), *parts]), np.eye(3)[y]

    def deviance(flat):
        log_p = log_softmax(np.c_[np.zeros(len(X)), design @ flat.reshape(-1, 2)], axis=1)
        return -2 * np.sum(truth * log_p), 2 * (design.T @ (np.exp(log_p) - truth))[:, 1:].ravel()

    found = minimize(deviance, np.zeros(2 * design.shape[1]), jac=True, method="BFGS")
    return found.fun + np.log(len(X)) * len(found.x)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("selector", [Forward(), Backward(), Stepwise()])
def test_selection_takes_the_steps_of_a_search_that_refits_every_candidate(selector, seed):
    X, y, columns = mixed_table(seed)
    kept = set() if selector.adds else set(range(6))
    trace = [bic(X, y, kept)]
    while True:
        moves = [c for c in range(6) if (selector.drops if c in kept else selector.adds)]
        score, column = min(((bic(X, y, kept ^ {c}), c) for c in moves), default=(np.inf, None))
        if score >= trace[-1]:
            break
        kept ^= {column}
        trace.append(score)
    selector.fit(X, y, columns)
    assert set(selector.kept_) == kept
    np.testing.assert_allclose(selector.bics_, trace, atol=1e-3)


def test_stepwise_drops_a_column_that_later_ones_make_needless():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = 2 * (X[:, 0] + X[:, 1]) + rng.logistic(size=1000) > 0
    X[:, 2] = X[:, 0] + X[:, 1] + 0.7 * X[:, 2]
    stepwise = Stepwise().fit(X, y)
    assert stepwise.steps_[1::3] == ["+ x3", "- x3"]
    assert Forward().fit(X, y, stepwise=stepwise).steps_ == Forward().fit(X, y).steps_


@pytest.mark.parametrize("seed", range(4))
def test_forward_may_take_over_the_steps_of_stepwise(seed):
    table = mixed_table(seed)
    guided = Forward().fit(*table, stepwise=Stepwise().fit(*table))
    assert guided.describe() == Forward().fit(*table).describe()


def test_backward_first_drops_the_last_of_collinear_columns():
    X, y, _ = mixed_table(0)
    selector = Backward().fit(np.column_stack([X, X[:, 2] + X[:, 3]]), y)
    assert selector.steps_[1] == "- x7" and selector.bics_[1] == selector.bics_[0]


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("kind", [Forward, Backward, Stepwise, Rfe])
def test_a_fixed_number_of_columns_is_passed_on_unchanged(kind, count):
    X, y, columns = mixed_table(1)
    X[::9, 2] = np.nan
    selector = kind(count).fit(X, y, columns=columns)
    assert selector.columns_out_ == tuple(columns[index] for index in selector.kept_)
    assert len(selector.kept_) == count
    np.testing.assert_array_equal(selector.transform(X), X[:, selector.kept_])


@pytest.mark.parametrize("kind", [Forward, Backward, Stepwise])
def test_on_noise_one_column_is_kept_and_that_is_said(kind):
    selector = kind().fit(np.random.default_rng(1).normal(size=(200, 3)), np.tile([0, 1], 100))
    assert len(selector.kept_) == 1 and "No column lowers the BIC" in selector.describe()


def test_elimination_finds_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(300, 12))
    assert list(Rfe().fit(X, X[:, 3] - X[:, 8] > 0).kept_) == [3, 8]


@pytest.mark.parametrize("part", [0.6, 1.0])
def test_the_bound_for_a_dropped_term_lies_between_the_two_deviances(part):
    random = np.random.default_rng(0)
    design = np.vstack([np.ones(1500), random.normal(size=(4, 1500))])
    logits = random.normal(size=(3, 5)) * [1, 2, 2, 2, 0.2] @ design
    truth = smoothed_labels((logits + random.gumbel(size=logits.shape)).argmax(axis=0))
    full, reduced = (
        maximise(Point(design[:terms], truth, np.zeros((2, terms))))[0] for terms in (5, 4)
    )
    assert full.information == pytest.approx(full.information_of(design, design))
    step = full.newton(design[:4], full.information[:, :4, :, :4], full.coef[:, :4], part)
    assert full.deviance < step.floor <= reduced.deviance
