"""The classifiers against scikit-learn, and against what can be worked out on paper."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_wine, make_classification, make_moons
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from medclf.core.errors import InputError, UsageError
from medclf.core.options import Options
from medclf.learn import svm
from medclf.learn.ann import Ann
from medclf.learn.auto import Auto
from medclf.learn.c45 import C45
from medclf.learn.ensembles import Boosting, Forest
from medclf.learn.forest_growth import grow_forest
from medclf.learn.gmm import FORMS, Gmm
from medclf.learn.knn import Knn
from medclf.learn.logistic import Logistic
from medclf.learn.margin import widest_margin
from medclf.learn.plan import Plan
from medclf.learn.svm import Smo, Svm
from medclf.learn.tuning import Tuned


@pytest.fixture(params=[load_wine, load_breast_cancer])
def table(request):
    """Standardised rows, their classes, and other rows near them."""
    X, y = request.param(return_X_y=True)
    return scale(X), y, scale(X) + np.random.default_rng(0).normal(size=X.shape)


def twins():
    """Patients with random labels and six nearly equal rows each."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 6)
    X = rng.normal(size=(60, 6))[groups] + rng.normal(scale=0.01, size=(360, 6))
    return X, rng.choice(["a", "b"], 60)[groups], groups


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Knn(), KNeighborsClassifier()),
        (Logistic(), LogisticRegression(max_iter=1000)),
        (
            Boosting(rounds=10, features=1.0, min_rows=20),
            HistGradientBoostingClassifier(max_iter=10, max_leaf_nodes=8, l2_regularization=1),
        ),
    ],
)
def test_plain_arrays_give_the_probabilities_of_scikit_learn(table, ours, theirs):
    X, y, new = table
    expected = theirs.fit(X, y).predict_proba(new)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(new), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_forests_tree_is_that_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, 4)).astype(np.float32).astype(float)
    X[:, 0] = X[:, 0].round()
    y, weights = (X[:, :3] + rng.normal(size=(700, 3))).argmax(axis=1), rng.uniform(0.5, 2, 700)
    gains, shape = np.zeros(4), {"trees": 1, "drawn": None, "tried": 4, "min_rows": 15}
    ((tests, _, _, cuts, _),) = grow_forest(X, y, weights, gains, extra=False, seed=0, **shape)
    theirs = DecisionTreeClassifier(min_samples_leaf=15, random_state=0).fit(X, y, weights)
    their_cuts = theirs.tree_.threshold[theirs.tree_.feature >= 0]
    np.testing.assert_allclose(np.sort(cuts[tests >= 0]), np.sort(their_cuts))
    np.testing.assert_allclose(gains / gains.sum(), theirs.feature_importances_)


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_forests_agree_with_scikit_learns_to_their_noise(table, kind):
    X, y, new = table
    ours = Forest(extra=kind is ExtraTreesClassifier).fit(X, y).predict_proba(new)
    assert np.abs(ours - kind(300, random_state=0).fit(X, y).predict_proba(new)).mean() < 0.03


def test_tied_neighbours_all_vote():
    X, y = np.zeros((20, 1)), ["a"] * 5 + ["b"] * 15
    np.testing.assert_allclose(Knn().fit(X, y).predict_proba([[0.0]]), [[0.25, 0.75]])


def test_a_tied_vote_goes_to_the_nearer_row():
    assert list(Knn(k=2).fit([[0.0], [1.0]], ["a", "b"]).predict([[0.4], [0.6]])) == ["a", "b"]


@pytest.mark.parametrize("kernel", ["poly", "rbf", "linear"])
def test_the_likeliest_class_is_that_of_libsvm(table, kernel):
    X, y, new = table
    gamma = 0.5 if kernel == "poly" else "scale"
    expected = SVC(kernel=kernel, degree=2, gamma=gamma, coef0=3).fit(X, y).predict(new)
    assert np.mean(Svm(kernel).fit(X, y).predict(new) == expected) > 0.98


def test_the_factored_solver_finds_the_plane_of_libsvm():
    X, y = make_classification(300, 6, flip_y=0.2, random_state=0)
    costs = np.random.default_rng(0).uniform(0.1, 3, 300)
    exact = SVC(kernel="linear", tol=1e-7).fit(X, y, costs)
    plane = widest_margin(X, 2.0 * y - 1, costs)
    np.testing.assert_allclose(plane, np.append(exact.coef_, exact.intercept_), atol=1e-3)


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_many_rows_are_solved_on_a_factored_kernel(monkeypatch, kernel):
    X, y = make_classification(600, 3, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
    exact = SVC(kernel=kernel, degree=2, gamma=0.5, coef0=3).fit(scale(X), y).predict(scale(X))
    monkeypatch.setattr(svm, "MANY_ROWS", 100)
    monkeypatch.setattr(svm, "MAX_RANK_OF_MANY_ROWS", 60)
    model = Svm(kernel, gamma=0.5).fit(X, y)
    assert len(model.support_) == (10 if kernel == "poly" else 60)
    assert np.mean(model.predict(X) == exact) > 0.98


def test_overlapping_classes_pass_from_libsvm_to_the_factored_solver():
    X, y = np.random.default_rng(0).normal(size=(400, 4)), np.tile([0, 1], 200)
    assert len(Svm(C=100).fit(X, y).support_) == 15  # the terms of a quadratic in four columns


def test_a_label_with_too_many_classes_is_refused():
    with pytest.raises(InputError, match=r"202 classes.*at most 100"):
        Svm().fit(np.zeros((404, 1)), np.repeat(np.arange(202), 2).astype(str))


def test_a_linear_machine_keeps_no_rows():
    model = Smo().fit(*load_wine(return_X_y=True))
    assert not model.keeps_rows and model.support_.shape == (3, 13)


def test_the_svm_is_not_made_confident_by_a_patients_other_rows():
    X, y, groups = twins()
    assert np.median(Svm().fit(X, y).predict_proba(X).max(axis=1)) > 0.75
    assert np.median(Svm().fit(X, y, groups=groups).predict_proba(X).max(axis=1)) < 0.6


@pytest.mark.parametrize("form", FORMS)
def test_mixtures_are_those_of_scikit_learn(form):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 400)
    X = rng.normal(size=(800, 3)) @ (np.eye(3) + 0.3) + np.tile([[8], [-8]], (400, 3))
    X = scale(X + 0.5 * y[:, None])
    ours = Gmm(components=2, form=form).fit(X, y)
    theirs = [
        GaussianMixture(2, covariance_type=form, random_state=0).fit(X[y == k]) for k in (0, 1)
    ]
    scores = np.array([mixture.score_samples(X) for mixture in theirs])
    np.testing.assert_allclose(
        ours.predict_proba(X).T, np.exp(scores - logsumexp(scores, 0)), atol=0.01
    )
    np.testing.assert_allclose(ours.bics_, [theirs[k].bic(X[y == k]) for k in (0, 1)], atol=0.1)


def test_bic_finds_the_number_and_form_of_components():
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(600, 4)) + 9 * np.eye(4)[np.arange(600) % 3]
    slanted = rng.normal(size=(600, 4)) @ rng.normal(size=(4, 4))
    model = Gmm().fit(np.vstack([blobs, slanted]), np.repeat([0, 1], 600))
    assert [len(shares) for shares in model.shares_] == [3, 1] and model.forms_[1] == "full"


def test_the_networks_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    problem = rng.normal(size=(4, 30)), np.eye(3)[:, rng.integers(3, size=30)] * rng.random(30), 0.1
    loss, gradient = (lambda w, i=i: Ann(hidden=2)._loss(w, *problem)[i] for i in (0, 1))
    assert check_grad(loss, gradient, rng.normal(size=19)) < 1e-5


@pytest.mark.parametrize("solver", ["lbfgs", "backprop"])
def test_the_network_learns_a_curved_border(solver):
    X, y = make_moons(300, noise=0.1, random_state=0)
    model = Ann(solver=solver).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.96
    assert model.history_["loss"][-1] < model.history_["loss"][0] / 5


def test_tuning_keeps_a_patient_on_one_side():
    X, y, groups = twins()
    assert min(Tuned(Knn()).fit(X, y).scores_) < 0.005
    honest = Tuned(Knn()).fit(X, y, groups=groups)
    assert min(honest.scores_) > 0.2 and honest.chosen_["k"] > 9 and honest.keeps_rows


def test_tuning_leaves_given_parameters_alone_and_passes_explanations_on():
    X, y = load_wine(return_X_y=True)
    tuned = Tuned(C45(min_rows=7), fixed=("min_rows",)).fit(X, y)
    assert tuned.model_.min_rows == 7 and list(tuned.chosen_) == ["confidence"]
    assert tuned.explain(X) == tuned.model_.explain(X) and "Leaves: " in tuned.describe()
    with pytest.raises(UsageError, match="--param fixes k"):
        Plan(model="knn", params={"k": 5}, tune=True).build().fit(X, y)


def test_auto_leans_on_the_model_that_suits_and_says_so():
    X, y = make_moons(300, noise=0.1, random_state=0)
    curved = Auto("logistic,svm").fit(X, y)
    assert curved.keeps_rows and curved.score(X, y) > 0.97 and "svm" in curved.describe()
    assert not Auto("logistic,c45").fit(X, y).keeps_rows
    with pytest.raises(UsageError, match="crystal-ball"):
        Auto("crystal-ball").fit(X, y)


def test_auto_keeps_a_patient_on_one_side_with_any_number_of_jobs():
    X, y, groups = twins()
    one, two = (Auto("svm,c45").fit(X, y, groups=groups, options=Options(jobs=n)) for n in (1, 2))
    assert min(one.scores_) > 0.2
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    "model", [Forest(trees=20), Boosting(rounds=20)], ids=["forest", "boosting"]
)
def test_trees_answer_a_row_alike_whatever_row_comes_before(model):
    X, y = load_wine(return_X_y=True)
    random, rows = np.random.default_rng(0), [X[0]]
    for changes in random.integers(3, size=200):
        taken = np.isin(np.arange(13), random.choice(13, changes))
        rows.append(np.where(taken, random.choice(X), rows[-1]))
    model.fit(X, y)
    alone = np.vstack([model.predict_proba(row[None]) for row in rows])
    assert np.array_equal(model.predict_proba(np.array(rows)), alone)
